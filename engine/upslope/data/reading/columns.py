"""Columns of text become a typed table, in the same way for every format."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upslope import progress
from upslope.data.reading import dates, numbers
from upslope.data.reading.cells import (
    BLANKS,
    MISSING,
    MOST_LEVELS,
    NO_VALUE,
    TEXT,
    Cells,
    Parsed,
    excerpt,
    without_markers,
)
from upslope.data.reading.layout import Grid, drop_totals
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.data.values import loose_name
from upslope.errors import listed
from upslope.kernels.parallel import run_tasks

_STRAY_SHARE = 0.1  # Up to this share of words in a column of numbers or dates may be slips.
_TYPEWRITER = str.maketrans("‘’“”–—−", "''\"\"---")


def typed_frame(grid: Grid, options: ReadOptions) -> pd.DataFrame:
    """Give each column its type, and add to the grid's notes whatever was more than plain reading."""
    names = grid.table.column_names
    columns = _read_columns(grid, options)
    _raise_first_question(columns)

    sharing: defaultdict[str, list[str]] = defaultdict(list)
    for name, column in columns.items():
        for note in dict.fromkeys(column.notes):
            sharing[note].append(name)
    grid.notes += [note.replace("{columns}", listed(names), 1) for note, names in sharing.items()]
    grid.table = pa.table({name: column.values for name, column in columns.items()})
    drop_totals(grid)
    table = grid.table
    frame = pa.table(run_tasks(_narrowed, table.columns, grid.n_jobs), names).to_pandas()
    gapped = [name for name in names if table[name].type == pa.bool_() and table[name].null_count]
    return frame.astype(dict.fromkeys(gapped, "boolean")) if gapped else frame


def _read_columns(grid: Grid, options: ReadOptions) -> dict[str, Parsed]:
    """Read each column alone, then those that were in doubt again, with what the others have shown."""
    inexact = {loose_name(name) for name in {*options.text_columns} - {*grid.table.column_names}}

    def read(names: list[str], options: ReadOptions) -> dict[str, Parsed]:
        def read_one(name: str) -> Parsed:
            column = grid.table[name]
            if column.type != TEXT:
                return numbers.ready_numbers(column) if column.type == pa.float64() else Parsed(column)
            cells = column.combine_chunks()
            if name in options.text_columns or loose_name(name) in inexact:
                return _read_text(Cells.of(cells), options, as_typed=True)
            if (parsed := numbers.bare_numbers(cells)) and parsed.values.type != TEXT:
                return parsed
            return _read_column(Cells.of(cells), grid.rows, options)

        return dict(zip(names, run_tasks(read_one, names, grid.n_jobs), strict=True))

    def shown(option: str, usual: str | None) -> Any:
        values = {column.shows[option] for column in columns.values() if option in column.shows}
        return getattr(options, option) or (None if len(values) > 1 else min(values, default=usual))

    assumed = replace(options, decimal=options.decimal or grid.usual_decimal)
    columns = read(grid.table.column_names, assumed)
    found = {"decimal": shown("decimal", grid.usual_decimal), "date_order": shown("date_order", None)}
    grid.resolved |= found
    settled = replace(options, **found)
    in_doubt = [
        name
        for name, column in columns.items()
        if column.question or (column.values.type == pa.float64() and not column.shows)
    ]
    with progress.stage(1, 1):
        return columns if settled == assumed else columns | read(in_doubt, settled)


def _raise_first_question(columns: dict[str, Parsed]) -> None:
    questions = {name: column.question for name, column in columns.items() if column.question}
    for name, question in questions.items():
        cause = question.cause.replace("{columns}", repr(name), 1)
        alike = [other for other in questions if questions[other].option == question.option]
        if others := alike[1:]:
            cause += f" The choice also applies to {listed(others)}."
        raise AmbiguousFile(cause, question.option, question.choices)


def _read_column(cells: Cells, rows: np.ndarray, options: ReadOptions) -> Parsed:
    texts = [text for cell in cells.sample() if (text := cell.strip(BLANKS)) not in NO_VALUE]
    if len(texts) > 20 and not _reader(texts, options):
        return _read_text(cells, options)
    levels, notes = without_markers(cells.levels, NO_VALUE)
    if levels.null_count == len(levels):
        if (words := _read_text(cells, options)).values.null_count < len(rows):
            return words
        return Parsed(pa.nulls(len(rows), pa.float64()), ["Found no values in {columns}."])
    filled = replace(cells, levels=levels)
    read = _reader(filled.sample(), options)
    parsed = read(filled) if read else None
    if not parsed or parsed.values.null_count == len(levels):
        return _read_text(cells, options)
    if parsed.values.type == TEXT:
        return _read_text(cells, options, parsed.notes)
    has_strays = parsed.values.null_count > levels.null_count
    parsed.values = cells.spread(parsed.values)
    parsed.notes += notes
    return _settle_strays(parsed, cells, cells.spread(levels), rows, options) if has_strays else parsed


def _reader(texts: list[str], options: ReadOptions) -> Callable[[Cells], Parsed | None] | None:
    """The reader that is worth trying on a column with these cells, if it is not plainly text."""
    distinct = set(texts)

    def often(test: Callable[[str], bool]) -> bool:
        passing = set(filter(test, distinct))
        return 4 * sum(text in passing for text in texts) > len(texts)

    if often(numbers.is_number):
        return partial(numbers.written_numbers, decimal=options.decimal)
    if often(dates.is_date):
        return partial(dates.written_dates, date_order=options.date_order)
    return _truths if {text.lower() for text in distinct} <= {"true", "false"} else None


def _truths(cells: Cells) -> Parsed | None:
    truths = pc.index_in(pc.ascii_lower(cells.levels), pa.array(["false", "true"]))
    # A third answer, such as "maybe", makes it a category.
    return Parsed(truths.cast(pa.bool_())) if truths.null_count == cells.levels.null_count else None


def _settle_strays(
    parsed: Parsed, cells: Cells, filled: pa.Array, rows: np.ndarray, options: ReadOptions
) -> Parsed:
    """Decide whether the cells that are not of the column's type are slips, or make it a column of text."""
    is_stray = pc.and_(parsed.values.is_null(), filled.is_valid())
    strays = filled.filter(is_stray)
    kind = "dates" if parsed.values.type == dates.TIMESTAMP else "numbers"
    read = len(filled) - parsed.values.null_count
    few = len(strays) <= max(1, _STRAY_SHARE * (read + len(strays))) and read > len(strays)
    few_words = len(strays.unique()) <= 3 and len(parsed.values.unique()) > 20
    example = f"{excerpt([strays[0].as_py()])} in row {rows[pc.index(is_stray, True).as_py()]:,}"
    which = example if len(strays) == 1 else f"{len(strays):,} other cells, such as {example}"
    if options.stray_text == "keep" or not (few or few_words):
        note = f"Kept {{columns}} as text: beside {kind}, it has {which}."
        return _read_text(cells, options, [note] if read > len(strays) or few_words else [])
    parsed.notes.append(f"In {{columns}}, which holds {kind}, read as missing {which}.")
    if not options.stray_text and not parsed.question:
        choices = {"missing": "read such cells as missing values", "keep": "keep the whole column as text"}
        parsed.question = AmbiguousFile(f"{{columns}} holds {kind}, but also {which}.", "stray_text", choices)
    return parsed


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Make a column of whole floats integers, since a spreadsheet does not tell 12.0 from 12."""
    if column.type != pa.float64() or column.null_count:
        return column
    for part in (column[:5000], column):
        values = part.to_numpy()
        if not np.all((values == np.trunc(values)) & (np.abs(values) < numbers.EXACT_INTEGERS)):
            return column
    return column.cast(pa.int64())


def _read_text(cells: Cells, options: ReadOptions, why: Sequence[str] = (), as_typed: bool = False) -> Parsed:
    """A column of text, without invisible differences and, unless `as_typed`, with one spelling a level."""
    levels = _normalized(cells.levels)
    # Among two-letter codes, NA is Namibia or North America.
    codes = {code.strip(BLANKS) for code in cells.sample(200)} - MISSING
    has_na = (as_typed or len(codes) > 1) and all(re.fullmatch("[A-Z]{2}", code) for code in codes)
    kept = {*options.kept_levels, "NA"} if has_na else set(options.kept_levels)
    levels, notes = without_markers(levels, MISSING - kept | {""})
    if not as_typed and len(levels) <= MOST_LEVELS:
        names = levels.to_pylist()
        usual = _usual_spellings(names, cells)
        if changed := [f"{excerpt([old])} as {excerpt([new])}" for old, new in usual.items()]:
            more = f" and {len(changed) - 3} more like them" if len(changed) > 3 else ""
            notes.append(f"In {{columns}}, read {', '.join(changed[:3])}{more}.")
            levels = pa.array([usual.get(name, name) for name in names], levels.type)
    return Parsed(cells.spread(levels), [*notes, *why])


def _normalized(cells: pa.Array) -> pa.Array:
    if pc.all(pc.ascii_is_printable(cells)).as_py():
        return cells
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\xa0", " ")
    return pc.replace_substring(cells, "\r\n", "\n")


def _usual_spellings(levels: list[str | None], cells: Cells) -> dict[str, str]:
    """Map each level that differs from a commoner one only in case, spacing or a full stop to that one."""
    keys = {
        name: " ".join(
            unicodedata.normalize("NFKC", name).translate(_TYPEWRITER).casefold().removesuffix(".").split()
        )
        for name in levels
        if name
    }
    if len(set(keys.values())) == len(keys):
        return {}
    alike: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, count in zip(levels, cells.counts().tolist(), strict=True):
        if name:
            alike[keys[name]][name] += count
    usual = {}
    for key, spellings in alike.items():
        most, commonest = max((count, level) for level, count in spellings.items())
        # Case can carry meaning in a short code, such as Aa and AA, unless one spelling is a rare slip.
        is_word = (len(key) > 2 and len(set(key)) > 1) or key == "no"
        for level, count in spellings.items():
            if level != commonest and most > 1 and (is_word or count * 20 <= most):
                usual[level] = commonest
    return usual
