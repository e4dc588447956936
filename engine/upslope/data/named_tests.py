"""Test rows that the user names: by a mark in a column, or by a second file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Flags
from upslope.data.kinds import words_of
from upslope.data.limits import MAX_ROWS
from upslope.data.presets import PRESETS
from upslope.data.roles import Roles, under_names
from upslope.data.split import Holdout
from upslope.data.table import Table
from upslope.data.values import YES_WORDS, as_levels, as_text, folded, is_text, matched
from upslope.errors import InputError, listed

MOST_MARKS = 50

_TEST_WORDS = ("test", "testing", "holdout", "hold-out", "oot", "validation", "valid", "val")
_TRAIN_WORDS = ("train", "training", "dev", "development")
_FLAG_WORDS = {"is", "in", "set", "row", "flag", "sample"}


def marks_of(table: Table, column: str) -> tuple[str, ...]:
    """The values that could mark test rows, the likeliest first. Empty if there is one, or too many."""
    if not 1 < table.sample[column].nunique(dropna=False) <= MOST_MARKS:
        return ()
    levels = as_levels(table.frame[column])
    rarest = levels.categories[np.argsort(levels.value_counts().to_numpy(), kind="stable")][:MOST_MARKS]
    ranks = {word: rank for rank, word in enumerate(_TEST_WORDS)}
    likely = [ranks.get(word, len(ranks)) for word in folded(rarest)]
    return tuple(rarest[np.argsort(likely, kind="stable")])


def evident_holdout(table: Table, columns: list[str]) -> Holdout | None:
    """The holdout by a column that plainly marks test rows: "train" and "test", or a flag `is_test`."""
    for column in columns:
        marks, words = marks_of(table, column), set(words_of(column))
        found = dict(zip(folded(marks), marks, strict=True))
        if not found.keys().isdisjoint(_TRAIN_WORDS) and next(iter(found)) in _TEST_WORDS:
            return Holdout(by="mark", column=column, mark=marks[0])
        yes = [mark for word, mark in found.items() if word in YES_WORDS]
        if len(marks) <= 2 and len(yes) == 1 and words - _FLAG_WORDS in ({"test"}, {"holdout"}):
            return Holdout(by="mark", column=column, mark=yes[0])
    return None


def joined_with_test_file(table: Table, needed: tuple[str, ...], roles: Roles | None = None) -> Table:
    """The table's rows and then its test file's, which must have the `needed` columns.

    Headings and levels are matched as when a saved model scores a file.
    If the table holds all the test rows already, they are marked where they are, so that none is trained on.
    """
    test = table.test_file
    assert test is not None, "The experiment checks that it has its files."
    rows = under_names(test.frame, list(table.frame.columns))
    for preset in (preset for preset in PRESETS.values() if preset.quantities == table.quantities):
        rows = preset.completed(rows, preset.formulas)
    if absent := [name for name in needed if name not in rows.columns]:
        raise InputError(
            f"The test file {test.title!r} lacks the column(s) {listed(absent)}. "
            "Give it the same columns as the table, the target included."
        )
    shared = [name for name in table.frame.columns if name in rows.columns]
    missing = {column.name: column.missing for column in roles.columns} if roles else {}
    both = pd.DataFrame(
        {name: _stacked(table.frame[name], rows[name], missing.get(name, ())) for name in shared}
    )
    size, plain = len(table.frame), replace(table, test_file=None, private=True)
    if (held := _places_in_table(both, size)) is not None:
        note = f"The table already holds all the rows of {test.title}, so those rows are held out."
        return replace(plain, test_rows=held, notes=(*table.notes, note))
    if len(both) > MAX_ROWS:
        raise InputError(
            f"The table and its test file have {len(both):,} rows together, and the limit is {MAX_ROWS:,}. "
            "Give fewer rows."
        )
    others = table.frame.drop(columns=shared).reindex(both.index)
    return replace(
        plain,
        frame=pd.concat([both, others], axis=1)[table.frame.columns],
        test_rows=np.arange(len(both)) >= size,
        notes=(*table.notes, f"Rows {size + 1:,} to {len(both):,} are those of {test.title}.", *test.notes),
    )


def _stacked(first: "pd.Series[Any]", second: "pd.Series[Any]", missing: tuple[str, ...]) -> "pd.Series[Any]":
    """Join two files' columns. Each was typed alone, so one may be numbers where the other is text."""
    if second.isna().all():
        return first.reindex(range(len(first) + len(second)))
    stacked = pd.concat([first, second], ignore_index=True)
    if not is_text(stacked):
        return stacked
    cells = _text(second)
    known = matched(as_levels(cells), list(as_levels(first, missing).categories), ordered=False)
    is_respelled = known.notna() & ~cells.isin(_text(first))
    return pd.concat([_text(first), cells.mask(is_respelled, known.astype("str"))], ignore_index=True)


def _text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    codes, found = pd.factorize(values)
    return pd.Series(as_text(found).array.take(codes, allow_fill=True))


def _places_in_table(both: pd.DataFrame, size: int) -> Flags | None:
    """Which of the table's `size` rows equal the test rows after them, or None if any is not there."""
    hashes = pd.util.hash_pandas_object(both, index=False)
    if not hashes.iloc[size:].isin(hashes.iloc[:size]).all():
        return None
    table, test = (
        pd.MultiIndex.from_arrays([part, part.groupby(part).cumcount()])
        for part in (hashes.iloc[:size], hashes.iloc[size:])
    )
    held = table.isin(test)
    return held if held.sum() == len(test) else None
