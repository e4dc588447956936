"""A table as it was loaded, before anyone has said what its columns are for."""

import hashlib
import json
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from upslope.arrays import Flags
from upslope.data.reading.options import ReadOptions
from upslope.data.units import Quantity
from upslope.data.values import as_text, without_zone

if TYPE_CHECKING:
    from upslope.model.fitted import FittedModel

SAMPLE_ROWS = 25_000


@dataclass(frozen=True)
class FileKey:
    """What a table was read from. Unlike the digest of its cells, no fix to the reader changes it."""

    sha256: str
    options: ReadOptions  # those that were given, and those that were worked out


@dataclass(frozen=True, eq=False)
class OwnModel:
    """A model that the user has brought for review. It is as private as an uploaded table."""

    name: str  # of its file, or of its class
    digest: str | None  # of its file, if it came in one
    fitted: Any  # an imported model, or any other that predicts
    shipped: bool = False  # whether it is an example's, and so no secret
    cause: str = ""  # why it is known only by its predictions, if it is

    @property
    def imported(self) -> "FittedModel | None":
        """The model, unless it is known only by its predictions."""
        from upslope.model.estimator import own_form

        return self.fitted if (form := own_form(self.fitted)) and form.is_import else None


@dataclass(frozen=True, eq=False)
class Table:
    """A table as it was loaded. Its `frame` must not be changed, since viewers share tables.

    Parameters
    ----------
    frame : pandas.DataFrame
        With unique column names. They are made text, and the rows are numbered from 0.
    title : str
        What pages and reports call the table.
    target : str, optional
        The column to predict, if the source says which.

    Examples
    --------
    >>> table = Table(read_table("loans.csv"), "Loans", target="default")  # doctest: +SKIP
    """

    frame: pd.DataFrame
    title: str
    credit: str = ""
    private: bool = False  # an upload, whose rows must not leave the viewer's session unasked
    notes: tuple[str, ...] = ()  # what loading skipped or retyped
    quantities: Mapping[str, Quantity] = field(default_factory=dict)
    target: str | None = None  # the column that the source says is the target
    unfit: Mapping[str, str] = field(default_factory=dict)  # why the source says that a column is no feature
    file: FileKey | None = None  # that an upload was read from
    # What the user has given with the table. Neither is part of its digest.
    model: OwnModel | None = None
    test_file: "Table | None" = None
    test_rows: Flags | None = None  # which rows are a test file's, in a table that has been joined with one
    _alone: Self | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        frame = self.frame.reset_index(drop=True).rename(columns=str)
        frame.attrs = {}  # pandas would copy them in every operation
        object.__setattr__(self, "frame", frame)

    def having(self, model: OwnModel | None = None, test_file: "Table | None" = None) -> Self:
        """This table with these files and no others. It shares the cells, and keeps the digest."""
        if model is None and test_file is None:
            return self.alone
        table, private = copy(self), self.alone.private or bool(test_file and test_file.private)
        vars(table).update(model=model, test_file=test_file, private=private, _alone=self.alone)
        return table

    @property
    def alone(self) -> Self:
        """What `having` was called on. Work that is cached for it outlasts a change of model."""
        return self if self._alone is None else self._alone

    def quantity(self, name: str) -> Quantity:
        return self.quantities.get(name) or Quantity(name)

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Enough rows, in their order, to judge a column by; always the same ones."""
        if len(self.frame) <= SAMPLE_ROWS:
            return self.frame
        return self.frame.take(np.sort(np.random.default_rng(0).choice(len(self.frame), SAMPLE_ROWS, False)))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of every name and cell, in hex. Saved experiments hold it, so its recipe never changes.

        It ignores how cells are stored: 1 and 1.0 are the same, as are text and categories.
        """
        digest = hashlib.sha256(json.dumps([len(self.frame), *self.frame.columns]).encode())
        for name in self.frame.columns:
            values = self.frame[name]
            if self.quantity(name).logged:
                # Processors differ in a logarithm's last bit, so go back to the whole numbers behind it.
                values = pd.Series(np.exp(values.to_numpy()).astype(np.float32))
            for part in _content(values):
                digest.update(part)
        return digest.hexdigest()


def _content(values: "pd.Series[Any]") -> list[Any]:
    if types.is_datetime64_any_dtype(values):
        return [b"date", without_zone(values).to_numpy("datetime64[ms]").astype("<i8")]
    if types.is_numeric_dtype(values):
        numbers = values.to_numpy(np.float64, na_value=np.nan) + 0.0  # adding zero turns -0.0 into 0.0
        numbers[np.isnan(numbers)] = np.nan
        return [b"number", numbers.astype("<f8", copy=False)]
    codes, found = pd.factorize(values)
    return [b"text", codes.astype("<i4"), json.dumps(as_text(found).tolist()).encode()]
