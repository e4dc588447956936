"""Marking columns as protected, and reading the bands that a number's groups are cut at."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from upslope.data.assigning import split_codes
from upslope.data.roles import require_columns
from upslope.data.table import Table
from upslope.data.values import parse_numbers
from upslope.errors import InputError
from upslope.experiment.settings import Experiment
from upslope.model.codes import code_text

Bands = tuple[float, ...]  # in real units: the lowest value of each band but the first

_OR_MORE = re.compile(r"(?<=\d)\s*(?:\+|(?:and|or) (?:over|more|older|above|up))|>=|≥", re.IGNORECASE)


def read_bands(typed: str) -> Bands:
    """From "62", "25, 62" or "62 and over"."""
    edges = parse_numbers(split_codes(_OR_MORE.sub("", typed).replace("|", ";")))
    if not np.isfinite(edges).all():
        raise InputError(f"{typed[:60]!r} is no list of bands. Give where each starts, such as 62 or 25, 62.")
    return tuple(sorted(set(edges.tolist())))


def write_bands(bands: Bands) -> str:
    return ", ".join(map(code_text, bands))


def marks_of(given: Any) -> dict[str, Bands | None]:
    """From a name, a list of names, or the bands by name. None leaves a column's bands as they are."""
    if not isinstance(given, Iterable | None):
        raise InputError("protected must name columns. Give a list, or a dict such as {'age': [62]}.")
    if not isinstance(given, Mapping):
        given = dict.fromkeys([given] if isinstance(given, str) else () if given is None else given)
    return {
        str(name): None if bands is None else read_bands("; ".join(map(str, np.ravel(bands))))
        for name, bands in given.items()
    }


def can_be_banded(table: Table, name: str) -> bool:
    return table.frame[name].dtype.kind in "iuf"


def with_protected(experiment: Experiment, table: Table, marks: Mapping[str, Bands | None]) -> Experiment:
    """With these columns protected too. Each keeps its role and any sign, for when it no longer is."""
    require_columns(table.frame, marks)
    protected = dict(experiment.protected)
    for name, bands in marks.items():
        if name == experiment.roles.target:
            raise InputError(f"{name!r} is the target, so it cannot be protected. Name another column.")
        if bands and not can_be_banded(table, name):
            raise InputError(f"{name!r} does not hold numbers, so it has no bands. Leave them out.")
        protected[name] = protected.get(name, ()) if bands is None else bands
    return experiment.edit(protected=protected)
