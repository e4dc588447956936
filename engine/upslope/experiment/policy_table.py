"""A policy as a table: reading its cells into lines about columns, and writing an experiment's."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from upslope.data.limits import MAX_COLUMNS
from upslope.data.reading import AmbiguousFile, Reading, ReadOptions, read_bytes, read_file
from upslope.data.reading.options import unguarded
from upslope.data.roles import ColumnRole
from upslope.data.table import Table
from upslope.data.units import ColumnLabel, Quantity
from upslope.data.values import as_text, loose_name
from upslope.errors import InputError, listed, suggestion
from upslope.experiment.policy_cells import (
    LEAVE_OUT,
    PROTECTED,
    TARGET,
    read_bend,
    read_codes,
    read_rule,
    read_turn,
    write_codes,
    write_list,
    write_turn,
)
from upslope.experiment.protected import Bands, read_bands, write_bands
from upslope.experiment.settings import LONGEST_REASON, Experiment
from upslope.model.codes import Code, plain_codes
from upslope.model.frames import as_pandas
from upslope.model.signs import MARKS, Sign

EVERY_COLUMN = "*"
MAX_BYTES = 5 * 2**20
_LONGEST_CELLS = {"reason": LONGEST_REASON, "wording": LONGEST_REASON, "order": 32_767}
# Each heading, and others that mean the same.
HEADINGS = {
    "column": "feature variable name field",
    "rule": "sign direction shape constraint",
    "turn": "turningpoint",
    "reason": "why",
    "codes": "code specialcodes",
    "lowest": "",
    "highest": "",
    "best": "",
    "worst": "",
    "missing": "",
    "order": "levels levelorder",
    "label": "",
    "unit": "units",
    "wording": "",
    "bands": "band",
}
_MEANINGS = {word: heading for heading, others in HEADINGS.items() for word in (heading, *others.split())}
_HEADINGS_NEEDED = (
    f"A policy starts with a row of headings: column, and some of {', '.join([*HEADINGS][1:])}."
)
_RUN_TOGETHER = re.compile(
    r"[\s,;:|=](up|down|peak|valley|leave out|protected|[↑↓])\s*([,;|]|$)", re.IGNORECASE
)
_MOST_TITLE_ROWS = 5
_RANKS = ("lowest", "highest", "best", "worst")
_OPTIONS = ReadOptions(uneven_rows="pad", kept_levels=("NA", "N/A", "None", "null", "nan", "?", "-"))


@dataclass(frozen=True)
class Line:
    """What is empty stays as the experiment has it. The turn and the lists need the column to be read."""

    column: str
    rule: str = ""  # a shape, `TARGET`, `LEAVE_OUT` or `PROTECTED`
    turn: str = ""  # or the target's positive class
    reason: str = ""
    codes: Mapping[float, str | None] = field(default_factory=dict)  # with those that are ranked
    ranks: Mapping[float, str] = field(default_factory=dict)
    missing: str = ""
    order: str = ""
    label: ColumnLabel = field(default_factory=ColumnLabel)
    wording: str = ""
    bend: int = 0
    bands: Bands = ()  # of a protected number

    @property
    def is_signed(self) -> bool:
        return self.rule in MARKS and (self.rule != "free" or bool(self.bend))

    @property
    def is_blank(self) -> bool:
        return self in (Line(self.column), Line(self.column, "free"))

    def sign(self, quantity: Quantity, high_is_good: bool | None) -> Sign:
        """`high_is_good` is None where nobody has said it."""
        turn = read_turn(self.turn, quantity) if self.turn else None
        sign = Sign.of((self.rule, turn)).with_bend(self.bend)
        for code, rank in self.ranks.items() if sign else ():
            if rank in ("best", "worst") and high_is_good is None:
                raise InputError(
                    f"This model does not say whether a high prediction is good, so no code is {rank}. "
                    "Put the code under the heading lowest or highest."
                )
            sign = sign.with_rank(code, 1 if rank in ("highest", "best" if high_is_good else "worst") else -1)
        return sign


@dataclass(frozen=True)
class Policy:
    lines: tuple[Line, ...]
    shared: Line = Line(EVERY_COLUMN)  # the codes of every numeric feature
    notes: tuple[str, ...] = ()  # on headings that were not read
    misspelt: tuple[str, ...] = ()  # those of the notes whose heading is nearly one of a policy's

    def matched(self, labels: Mapping[str, str]) -> tuple[dict[str, Line], list[Line]]:
        """The lines by the name of their column, and those that have none and say something.

        A line names a column exactly or, if only one fits, loosely or by its label.
        """
        loose: dict[str, set[str]] = {}
        for name, label in labels.items():
            for spelling in (name, label):
                loose.setdefault(loose_name(spelling), set()).add(name)
        found: dict[str, Line] = {}
        strays = []
        for line in self.lines:
            fitting = {line.column} if line.column in labels else loose.get(loose_name(line.column), set())
            if len(fitting) != 1:
                if not line.is_blank:
                    strays.append(line)
                elif _RUN_TOGETHER.search(line.column):
                    raise InputError(
                        f"The policy's line {line.column[:100]!r} has its column and its rule in one cell. "
                        "Part them as the headings are parted."
                    )
            elif found.setdefault(name := min(fitting), line) is not line:
                raise InputError(f"The policy has two lines for {name!r}. Keep one.")
        return found, strays


def hint(column: str, names: Iterable[str]) -> str:
    """A policy may well have columns that a table lacks, so only a near miss gets a remedy."""
    return "".join(f" Did you mean {name!r}?" for name in get_close_matches(column, list(names), 1))


def read_policy(source: Any, name: str = "the policy") -> Policy:
    """From a file's path, a file's content as bytes, or a dataframe."""
    if isinstance(source, Policy):
        return source
    if isinstance(source, str | PathLike):
        source, name = read_bytes(source), Path(source).name
    frame = _read(source, name) if isinstance(source, bytes) else as_pandas(source)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A policy cannot be a {type(source).__name__}. Give a file's path or a dataframe.")
    if len(frame) > 2 * MAX_COLUMNS:
        raise InputError(f"A policy can have {2 * MAX_COLUMNS:,} lines, one a column. Is this the dataset?")
    headings = [_MEANINGS.get(loose_name(str(heading))) for heading in frame.columns]
    known = [heading for heading in headings if heading]
    if "column" not in known or len(known) < 2:
        raise InputError(f"{_HEADINGS_NEEDED} This one has {listed(frame.columns)}.")
    if len(set(known)) < len(known):
        raise InputError(f"The policy has two headings that mean {max(known, key=known.count)!r}. Keep one.")
    columns = {
        heading: _texts(values)
        for heading, (_, values) in zip(headings, frame.items(), strict=True)
        if heading
    }
    rows = [
        dict.fromkeys(HEADINGS, "") | dict(zip(columns, row, strict=True))
        for row in zip(*columns.values(), strict=True)
    ]
    lines = [_line(row) for row in rows if any(row.values())]
    if len(targets := [line.column for line in lines if line.rule == TARGET]) > 1:
        raise InputError(f"The policy has more than one target: {listed(targets)}. Keep one.")
    shared = [line for line in lines if line.column == EVERY_COLUMN] or [Line(EVERY_COLUMN)]
    if shared != [Line(EVERY_COLUMN, codes=shared[0].codes)]:
        raise InputError(f"A policy has one line for {EVERY_COLUMN}, with codes and nothing else.")
    notes = {
        given: f"The heading {given!r} is not one of a policy's. {suggestion(given.lower(), HEADINGS)}"
        for given, heading in zip(map(str, frame.columns), headings, strict=True)
        if not heading
    }
    misspelt = (note for given, note in notes.items() if get_close_matches(given.lower(), _MEANINGS, 1, 0.8))
    own = tuple(line for line in lines if line.column != EVERY_COLUMN)
    return Policy(own, shared[0], tuple(notes.values()), tuple(misspelt))


def _read(content: bytes, name: str) -> pd.DataFrame:
    if len(content) > MAX_BYTES:
        raise InputError(
            f"A policy can have {MAX_BYTES // 2**20} MB, and {name!r} has more. Is it the dataset?"
        )
    reading = _from_headings(content, name)
    # A line that is skipped would be a rule that is silently lost.
    if lost := [note for note in reading.notes if note.startswith("Skipped") and "cells" in note]:
        raise InputError(
            f"Part of {name!r} could not be read. {lost[0]} Put quotes round a cell that holds a comma."
        )
    return reading.frame


def _from_headings(content: bytes, name: str) -> Reading:
    """All of a policy is text, so its row of headings is known by its words, and is not guessed."""

    def read(row: int | None) -> Reading:
        options = replace(_OPTIONS, header_row=row)
        return read_file(content, name, options, needs_type=lambda column: False, every_row=True)

    for row in range(1, _MOST_TITLE_ROWS + 2):
        with suppress(InputError):
            reading = read(row)
            meanings = {_MEANINGS.get(loose_name(heading)) for heading in reading.frame.columns}
            if meanings - {None} > {"column"}:
                return reading
    try:
        return read(None)
    except AmbiguousFile as question:
        remedy = _HEADINGS_NEEDED if question.option == "header_row" else "Save it alone as a UTF-8 CSV file."
        raise InputError(f"{question.cause} {remedy}") from question


def _texts(values: "pd.Series[Any]") -> Iterable[str]:
    return (unguarded(text).strip() for text in as_text(pd.Index(values)).fillna(""))


def _line(row: dict[str, str]) -> Line:
    if not row["column"]:
        raise InputError(f"The policy's line with {listed(filter(None, row.values()), 2)} names no column.")
    try:
        for heading, cell in row.items():
            if len(cell) > (most := _LONGEST_CELLS.get(heading, 2000)):
                raise InputError(f"Its {heading} is too long. Use up to {most:,} characters.")
        cell, bend = read_bend(row["rule"])
        rule, detail = read_rule(cell)
        codes = read_codes(row["codes"])
        ranks: dict[float, str] = {}
        for rank in _RANKS:
            for code in read_codes(row[rank]):
                if ranks.setdefault(code, rank) != rank:
                    raise InputError(f"The code {code:g} is ranked twice. Keep one rank.")
        plain_codes(list(codes := dict.fromkeys(ranks) | codes))
        if row["turn"] and rule not in ("peak", "valley"):
            raise InputError("Only a peak or a valley has a turn.")
        if ranks and rule in ("", "free"):
            raise InputError("A code can be ranked only under a rule. Give the column one.")
        if (bands := read_bands(row["bands"])) and rule != PROTECTED:
            raise InputError("Only a protected column has bands. Write protected as its rule.")
        label = ColumnLabel(row["label"], row["unit"])
    except InputError as error:
        raise InputError(f"In the policy's line for {row['column'][:100]!r}: {error}") from None
    texts = {part: row[part] for part in ("reason", "missing", "order", "wording")}
    return Line(
        row["column"],
        rule,
        row["turn"] or detail,
        codes=codes,
        ranks=ranks,
        label=label,
        bend=bend,
        bands=bands,
        **texts,
    )


_ALWAYS = ("column", "rule", "turn", "reason", "codes", "order", "label", "unit")


def policy_table(experiment: Experiment, table: Table) -> pd.DataFrame:
    """A line for the target and for every feature, so that it also serves as a form to fill in."""
    roles = experiment.roles
    listed_names = {*roles.features, *experiment.protected} - {roles.target}
    columns = [roles[roles.target], *(column for column in roles.columns if column.name in listed_names)]
    frame = pd.DataFrame(
        [dict.fromkeys(HEADINGS, "") | _row(experiment, table, column) for column in columns]
    )
    return frame[[heading for heading in HEADINGS if heading in _ALWAYS or (frame[heading] != "").any()]]


def _row(experiment: Experiment, table: Table, column: ColumnRole) -> dict[str, str]:
    name, positive = column.name, experiment.roles.positive
    sign, label = experiment.sign(name), experiment.labels.get(name, ColumnLabel())
    row = {"column": name, "missing": " | ".join(column.missing), "label": label.text, "unit": label.unit}
    if column.role == "target":
        rule = TARGET if positive is None else f"{TARGET} = {positive}"
        return row | {"rule": rule, "order": write_list(experiment.roles.order)}
    row |= {
        "codes": write_codes(column.codes if column.role == "number" else ()),
        "order": write_list(column.order if column.role == "ordered" else ()),
        "wording": experiment.reason_wording.get(name, ""),
    }
    if name in experiment.protected:
        return row | {"rule": PROTECTED, "bands": write_bands(experiment.protected[name])}
    if name in experiment.left_out:
        # The features that a user's model does not take are left out by that, and by no policy.
        return row | {"rule": "" if experiment.reference else LEAVE_OUT}
    return row | {
        "rule": "" if column.role == "category" else sign.words,
        "turn": write_turn(sign.turn, table.quantity(name)),
        "reason": experiment.reasons.get(name, ""),
        "lowest": write_codes([*map(Code, sign.lowest)]),
        "highest": write_codes([*map(Code, sign.highest)]),
    }
