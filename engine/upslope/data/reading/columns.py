"""Columns of text become a typed table, in the same way for every format."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading import dates, numbers
from upslope.data.reading.cells import BLANKS, MISSING, NO_VALUE, Parsed, excerpt, sample
from upslope.data.reading.layout import Grid, without_sums
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.data.reading.text import tidy_text
from upslope.errors import listed
from upslope.parallel import run_tasks

_STRAY_SHARE = 0.1
_THREADED_ROWS = 10_000
_CODES_NOTE = "Kept {columns} as text: as numbers, these codes would lose leading zeros or digits."


def typed_frame(grid: Grid, options: ReadOptions) -> pd.DataFrame:
    """Give each column its type, and add to the grid's notes whatever was more than plain reading."""
    names = grid.table.column_names

    def read(name: str, options: ReadOptions = options) -> Parsed:
        cells = grid.table[name].combine_chunks()
        if cells.type != pa.string():
            return Parsed(cells)
        if name in options.text_columns:
            return _as_text(pc.utf8_trim(cells, BLANKS), lambda cells: Parsed(cells))
        return _read_column(cells, grid.rows, options)

    n_jobs = None if len(grid.rows) > _THREADED_ROWS else 1
    columns = dict(zip(names, run_tasks(read, names, n_jobs), strict=True))
    settled = replace(options, **_shown(list(columns.values()), grid, options))  # type: ignore[arg-type]
    columns |= {name: read(name, settled) for name in names if columns[name].question}
    _raise_first_question(columns)

    sharing: defaultdict[str, list[str]] = defaultdict(list)
    for name, column in columns.items():
        for note in dict.fromkeys(column.notes):
            sharing[note].append(name)
    grid.notes += [note.replace("{columns}", listed(names), 1) for note, names in sharing.items()]
    table = without_sums(pa.table({name: column.values for name, column in columns.items()}), grid)
    frame = pa.table([_narrowed(column) for column in table.columns], names).to_pandas()
    gapped = [name for name in names if table[name].type == pa.bool_() and table[name].null_count]
    return frame.astype(dict.fromkeys(gapped, "boolean")) if gapped else frame


def _shown(columns: list[Parsed], grid: Grid, options: ReadOptions) -> dict[str, str]:
    """The open options on whose value all the columns that prove one agree."""
    shown = {}
    for option, usual in (("decimal", grid.usual_decimal), ("date_order", None)):
        values = {column.shows[option] for column in columns if option in column.shows} or {usual}
        if getattr(options, option) is None and len(values) == 1 and (value := values.pop()):
            shown[option] = value
    return shown


def _raise_first_question(columns: dict[str, Parsed]) -> None:
    questions = {name: column.question for name, column in columns.items() if column.question}
    for name, question in questions.items():
        cause = question.cause.replace("{columns}", repr(name), 1)
        if others := [
            other for other in questions if other != name and questions[other].option == question.option
        ]:
            cause += f" The choice also applies to {listed(others)}."
        raise AmbiguousFile(cause, question.option, question.choices)


def _read_column(cells: pa.Array, rows: np.ndarray, options: ReadOptions) -> Parsed:
    parsed = numbers.plain_numbers(cells)
    filled = cells
    if not parsed:
        cells = pc.utf8_trim(cells, BLANKS)
        filled, notes = _without(cells, NO_VALUE)
        if filled.null_count == len(filled) and _without(cells, MISSING)[0].null_count == len(cells):
            return Parsed(pa.nulls(len(cells), pa.float64()), ["Found no values in {columns}."])
        parsed = numbers.plain_numbers(filled) or _read_written(filled, options)
        if not parsed or parsed.values.null_count == len(cells):
            return _as_text(cells)
        parsed.notes += notes
    if parsed.values.type in (pa.int64(), pa.float64()) and numbers.are_codes(filled, parsed.values):
        return _as_text(cells, note=_CODES_NOTE)
    if parsed.values.null_count > filled.null_count:
        return _settle_strays(parsed, cells, filled, rows, options)
    return parsed


def _read_written(cells: pa.Array, options: ReadOptions) -> Parsed | None:
    texts = sample(cells)
    distinct = set(texts)

    def often(test: Callable[[str], bool]) -> bool:
        passing = set(filter(test, distinct))
        return 4 * sum(text in passing for text in texts) > len(texts)

    if often(numbers.is_number):
        return numbers.written_numbers(cells, options.decimal)
    if often(dates.is_date):
        return dates.written_dates(cells, options.date_order)
    if {text.lower() for text in distinct} <= {"true", "false"}:
        truth = pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"]))
        # A third answer, such as "maybe", makes it a category.
        return Parsed(truth.cast(pa.bool_())) if truth.null_count == cells.null_count else None
    return None


def _settle_strays(
    parsed: Parsed, cells: pa.Array, filled: pa.Array, rows: np.ndarray, options: ReadOptions
) -> Parsed:
    """Some cells are not of the column's type: are they slips, or is this a column of text?"""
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
        return _as_text(cells, note=note if read > len(strays) or few_words else None)
    parsed.notes.append(f"In {{columns}}, which holds {kind}, read as missing {which}.")
    if not options.stray_text and not parsed.question:
        choices = {"missing": "read such cells as missing values", "keep": "keep the whole column as text"}
        parsed.question = AmbiguousFile(f"{{columns}} holds {kind}, but also {which}.", "stray_text", choices)
    return parsed


def _as_text(
    cells: pa.Array, tidy: Callable[[pa.Array], Parsed] = tidy_text, note: str | None = None
) -> Parsed:
    texts = set(sample(cells)) - MISSING
    # Among two-letter codes, NA is Namibia or North America.
    has_na = len(texts) > 1 and all(
        len(text) in (2, 4) and text.isalpha() and text.isupper() for text in texts
    )
    filled, notes = _without(cells, MISSING - {"NA"} if has_na else MISSING)
    parsed = tidy(filled)
    parsed.notes += [*notes, note] if note else notes
    return parsed


def _without(cells: pa.Array, markers: frozenset[str]) -> tuple[pa.Array, list[str]]:
    """The cells with null for each marker, and notes on the markers found."""
    marked = pc.is_in(cells, pa.array(list(markers)))
    if not pc.any(marked).as_py():
        return cells, []
    found = cells.filter(marked).unique().to_pylist()
    notes = [f"Read {marker!r} as missing in {{columns}}." for marker in found if marker]
    return cells.take(pa.array(np.arange(len(cells)), mask=marked.to_numpy(zero_copy_only=False))), notes


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """12.0 is 12, since a spreadsheet does not tell them apart."""
    if column.type != pa.float64() or column.null_count:
        return column
    for part in (column[:100].to_numpy(), column.to_numpy()):
        if not np.all((part == np.trunc(part)) & (np.abs(part) < numbers.EXACT_INTEGERS)):
            return column
    return column.cast(pa.int64())
