"""Which rows are held out to test a model."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Ints
from upslope.data.copies import MANY, equal_rows
from upslope.data.dataset import Dataset
from upslope.data.roles import require_columns
from upslope.data.values import as_dates, as_levels, as_numbers, position_of
from upslope.errors import InputError, suggestion

SMALLEST_SHARE, LARGEST_SHARE = 0.05, 0.5
LARGEST_SEED = 2**32 - 1
FEWEST_NAMED = 5

# The fields that each way of holding out rows needs.
_NEEDS = {"random": (), "file": (), "date": ("column",), "group": ("column",), "mark": ("column", "mark")}


@dataclass(frozen=True)
class Holdout:
    """Which rows are held out to test a model.

    Parameters
    ----------
    share : float, default=0.2
        The share of the rows to hold out, from 0.05 to 0.5.
    seed : int, default=766
        Fixes which rows, or which groups, are drawn.
    by : {"random", "date", "group", "mark", "file"}, default="random"
        Hold out rows at random (stratified by class), the latest dates, whole groups, the rows
        that have a mark, or the rows of a test file. The last two ignore `share` and `seed`. At random,
        copies of a row stay on one side.
    column : str, optional
        The column that holds the date, the group or the mark.
    mark : str, optional
        The value that test rows have in `column`.

    Examples
    --------
    >>> from upslope import load_dataset
    >>> train, test = Holdout(share=0.25).split(load_dataset("simulated"))
    >>> len(train), len(test)
    (7500, 2500)
    """

    share: float = 0.2
    seed: int = 766
    by: Literal["random", "date", "group", "mark", "file"] = "random"
    column: str | None = None
    mark: str | None = None

    def __post_init__(self) -> None:
        if not SMALLEST_SHARE <= self.share <= LARGEST_SHARE:
            raise InputError(
                f"The held-out share is {self.share}. Choose one from {SMALLEST_SHARE} to {LARGEST_SHARE}."
            )
        if not 0 <= self.seed <= LARGEST_SEED:
            raise InputError(f"The seed is {self.seed}. Choose a whole number from 0 to {LARGEST_SEED:,}.")
        given = tuple(name for name in ("column", "mark") if getattr(self, name) is not None)
        if _NEEDS.get(self.by) != given:
            raise InputError(
                "Hold out rows at random, by 'date' or 'group' with the column that holds it, by 'mark' with "
                "the column and the value that test rows have in it, or by 'file'."
            )

    @property
    def is_named(self) -> bool:
        """Whether the user has said which rows are test rows, rather than left the choice to Upslope."""
        return self.by in ("mark", "file")

    def split(self, dataset: Dataset) -> tuple[Dataset, Dataset]:
        """The training part and the held-out part."""
        train, test = self.rows(dataset)
        return dataset.take(train), dataset.take(test)

    def rows(self, dataset: Dataset) -> tuple[Ints, Ints]:
        """The positions in `dataset` of the training rows and of the held-out rows."""
        if self.by == "random":
            train, test = self._at_random(dataset)
            if self.parts_copies(dataset):
                records = dataset.records
                distinct = dataset.take(np.unique(records, return_index=True)[1])
                train, test = (np.flatnonzero(np.isin(records, part)) for part in self._at_random(distinct))
        else:
            held = self._named(dataset) if self.is_named else self._by_column(dataset)
            train, test = np.flatnonzero(~held), np.flatnonzero(held)
        if dataset.ordered is None:  # Ordered classes have the same rows, whichever is chosen.
            require_both_classes(dataset.classes, dataset.y.take(train), dataset.y.take(test))
        return train, test

    def parts_copies(self, dataset: Dataset) -> bool:
        """Whether drawing single rows would put copies on both sides, so that records are drawn instead."""
        if self.by != "random" or dataset.originals is None:
            return False
        train, test = (dataset.records[part] for part in self._at_random(dataset))
        return bool(np.isin(test, train).any())

    def groups(self, dataset: Dataset) -> Ints | None:
        """Each row's group from 0, if rows are held out by group, or else if many are copies of others.

        A row without a group is one of its own.
        """
        if self.by != "group":
            return dataset.records if dataset.n_copies >= MANY * len(dataset) else None
        codes = as_levels(*self._cells(dataset)).codes
        return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]

    def origins(self, dataset: Dataset) -> dict[str, Ints]:
        """The `groups` or the `dates` that any further split of these rows must respect, as keywords."""
        if self.by == "date":
            return {"dates": self._days(dataset)}
        return {} if (groups := self.groups(dataset)) is None else {"groups": groups}

    def _at_random(self, dataset: Dataset) -> tuple[Ints, Ints]:
        """The rows of scikit-learn's `train_test_split`. It is slow to import, so it only stratifies."""
        n_train = min(int(round(1 - self.share, 12) * len(dataset)), len(dataset) - 2)
        if dataset.classes is None:
            shuffled = np.random.RandomState(self.seed).permutation(len(dataset))
            return shuffled[-n_train:], shuffled[:-n_train]
        if dataset.ordered is not None:  # Evenly spaced in the classes' order, since some may have one row.
            shuffled = np.random.RandomState(self.seed).permutation(len(dataset))
            places = (np.arange(len(dataset) - n_train) + 0.5) * len(dataset) / (len(dataset) - n_train)
            held = np.argsort(dataset.ranks[shuffled], kind="stable")[places.astype(np.intp)]
            return np.delete(shuffled, held), shuffled[np.sort(held)]
        classes = dataset.y.to_numpy(np.int8)
        counts = np.bincount(classes, minlength=2)
        if counts.min() < 2:
            raise InputError(
                f"Only {counts.min()} row has the class {dataset.classes[counts.argmin()]!r}, too few to "
                "train on some and test on the others. Choose another class or target, or add rows."
            )
        from sklearn.model_selection import train_test_split

        return train_test_split(
            np.arange(len(dataset)), train_size=n_train, random_state=self.seed, stratify=classes
        )

    def _named(self, dataset: Dataset) -> Flags:
        if self.by == "mark":
            levels = as_levels(*self._cells(dataset))
            if (place := position_of(str(self.mark), levels.categories)) < 0:
                raise InputError(
                    f"No usable row has {self.mark!r} in {self.column!r}. "
                    + suggestion(self.mark, levels.categories)
                )
            held: Flags = levels.codes == place
        elif dataset.table.test_rows is None:
            raise InputError("The test rows come from a second file. Give that file too.")
        else:
            held = dataset.table.test_rows[dataset.X.index]
        if min(n_test := np.count_nonzero(held), len(held) - n_test) < FEWEST_NAMED:
            raise InputError(
                f"That leaves {len(held) - n_test:,} usable row(s) to train on and {n_test:,} to test on. "
                f"Each part needs at least {FEWEST_NAMED}, so name other test rows."
            )
        return held

    def _by_column(self, dataset: Dataset) -> Flags:
        """Hold out the last days or shuffled groups, as many as come closest to the wanted share."""
        if self.by == "date" or (groups := self.groups(dataset)) is None:
            ranks = self._days(dataset)
        else:
            # RandomState's stream is frozen, so a saved seed gives the same rows under any later NumPy.
            ranks = np.random.RandomState(self.seed).permutation(groups.max() + 1)[groups]
        after = len(ranks) - np.cumsum(np.bincount(ranks))[:-1]
        if not len(after):
            raise InputError(
                f"{self.column!r} is the same in every row, so it cannot divide them. Choose another column."
            )
        return ranks > np.abs(after - self.share * len(ranks)).argmin()

    def undated(self, dataset: Dataset) -> int:
        """How many rows lack the date to hold out by. They are not known to be late, so they train."""
        return int(np.isnan(self._moments(dataset)).sum()) if self.by == "date" else 0

    def _days(self, dataset: Dataset) -> Ints:
        """Each row's place in time, from 0. A row without a date goes with the earliest."""
        moments = self._moments(dataset)
        earliest = np.nanmin(moments, initial=np.inf)
        return np.unique(np.where(np.isnan(moments), earliest, moments), return_inverse=True)[1]

    def _moments(self, dataset: Dataset) -> Any:
        """Each row's date as a number, or NaN. A column of numbers, such as years, serves as it is."""
        values, missing = self._cells(dataset)
        if values.dtype.kind in "iuf":
            return as_numbers(values, missing)
        dates = as_dates(values, missing)
        return np.where(np.isnat(dates), np.nan, dates.view(np.int64))

    def _cells(self, dataset: Dataset) -> tuple["pd.Series[Any]", tuple[str, ...]]:
        """The column's cells in the dataset's rows, and its missing-value codes."""
        name = str(self.column)
        require_columns(dataset.table.frame, [name])
        return dataset.table.frame[name].take(dataset.X.index.to_numpy()), dataset.roles[name].missing


def seen_rows(dataset: Dataset, train: Dataset, test: Dataset) -> "pd.Index[int]":
    """The numbers of the held-out rows that are copies of training rows.

    Where rows can coincide, they count only if held-out rows match training rows far more often than those
    match each other.
    """
    before, after = train.X.index, test.X.index
    if (kinds := dataset.originals) is None:
        if (equal := equal_rows([dataset.y, *(dataset.X[name] for name in dataset.X)])) is None:
            return after[:0]
        kinds = pd.Series(equal, dataset.X.index)
    matched = after[kinds.loc[after].isin(kinds.loc[before])]
    if dataset.originals is not None:
        return matched
    usual = kinds.loc[before].duplicated(keep=False).mean()
    by_chance = len(after) * (usual + MANY) + 5 * np.sqrt(len(after) * usual * (1 - usual) + 1)
    return matched if len(matched) > by_chance else after[:0]


def require_both_classes(
    classes: tuple[str, str] | None, train: "pd.Series[float]", test: "pd.Series[float]"
) -> None:
    for y, part in ((train, "training"), (test, "held-out")):
        if classes and y.min() == y.max():
            raise InputError(
                f"None of the {part} rows has the class {classes[1 - int(y.min())]!r}. "
                "Change the held-out share, hold out another way, or add rows of that class."
            )
