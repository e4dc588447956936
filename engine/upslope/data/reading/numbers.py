"""Numbers as people write them: 1,234.5 and 1.234,5, with currencies, units, percents and brackets.

A column has few *shapes* (its cells with every digit made a 9), so Python studies each shape once and Arrow
converts all the cells that are spelled alike.
"""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import TEXT, Cells, Parsed
from upslope.data.reading.options import AmbiguousFile

EXACT_INTEGERS = 2**53

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč"
_ATTACHED_UNIT = r"%|°[CF]?|[kcm]?m[23]?|[km]?g|lbs?|ft2?|sqft|yrs?"
_WORD_UNIT = r"(?<= )[^\W\d]{1,12}(?:[ /][^\W\d]{1,2})?[23.]?"
_NUMBER = re.compile(
    rf"(?P<open>[-+(]?) *(?P<prefix>{_CURRENCY}|%)? *(?P<sign>[-+(]?) *"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<close>[-)]?) ?(?P<suffix>{_CURRENCY}|{_ATTACHED_UNIT}|{_WORD_UNIT})?(?P<end>[-)]?)"
)
_DIGITS = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}(?:,\d{3})*|(?:[ ']\d{3})+)|\d*)(?:\.\d*)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ ']\d{3})+)|\d*)(?:,\d+)?"),
}
_COMMA_NOTE = "Read the comma as the decimal mark in {columns}."
_LONGEST = 60
_MOST_SHAPES = 20_000
_TO_ASCII = str.maketrans("−–’", "--'")
# A shape keeps 0, which may be a leading zero, and 2 and 3, which may end a unit such as m2.
_TO_NINES = str.maketrans("145678", "9" * 6)


class _Spelling(NamedTuple):
    start: int  # the characters before the digits
    tail: int  # the characters after the digits and the exponent
    marks: str  # the decimal marks under which the digits make sense
    separators: str
    negative: bool
    unit: str

    @property
    def in_doubt(self) -> bool:
        return len(self.marks) == 2 and self.separators in (".", ",")


def is_number(text: str) -> bool:
    return _spelling(_ascii_forms(text)) is not None


def ready_numbers(values: pa.ChunkedArray) -> Parsed:
    """A column that the file stores as floats, with NaN and infinities made missing."""
    finite = pc.is_finite(values)
    has_gaps = pc.all(finite).as_py() is False
    notes = ["Read NaN and infinite values as missing in {columns}."] if has_gaps else []
    return Parsed(pc.if_else(finite, values, None), notes)


def _as_floats(cells: pa.Array, mark: str) -> pa.Array:
    """Convert bare digits with this decimal mark."""
    return (_translated(cells, b".,", b",.") if mark == "," else cells).cast(pa.float64())


def bare_numbers(cells: pa.Array) -> Parsed | None:
    """A fast path for whole numbers, and for bare digits whose first cells prove their decimal mark."""
    spellings = {_spelling(text) for text in cells[:100].to_pylist() if text}
    bare = [one for one in spellings if one and not one.unit and not one.tail]
    mark = "".join({one.separators for one in bare})
    if not bare or len(bare) < len(spellings):
        return None
    with suppress(pa.ArrowInvalid):
        if not mark:
            # Arrow also reads 0x1F as a number. Its leading zero makes it a code, like 0042.
            values = cells.cast(pa.int64())
            return _as_codes(cells) if _loses_digits(cells, values) else Parsed(values)
        if any(one.marks == one.separators == mark for one in bare):
            values = _as_floats(cells, mark)
            if not pc.is_finite(values).false_count:
                return Parsed(values, [_COMMA_NOTE] if mark == "," else [], {"decimal": mark})
    return None


def written_numbers(column: Cells, decimal: str | None) -> Parsed | None:
    """Read every cell that is a number in the column's usual unit. `decimal` settles the likes of 1,234."""
    if parsed := bare_numbers(cells := column.levels):
        return parsed
    if pc.string_is_ascii(cells).false_count:
        cells = _all_ascii_forms(cells)
    # An accounting format shows zero as a dash after the currency.
    if pc.any(pc.ends_with(cells, "-")).as_py():
        cells = pc.replace_substring_regex(cells, rf"^({_CURRENCY}) *-$", r"\1 0")
    groups = _group_by_spelling(cells)
    counts = column.counts()
    units: Counter[str] = Counter()
    for spelling, rows in groups.items():
        units[spelling.unit] += counts[rows].sum()
    if not units:
        return None
    # People leave a currency out here and there. Among percents or other units, a bare number is unclear.
    currencies = [unit for unit, _ in units.most_common() if re.fullmatch(_CURRENCY, unit)]
    unit = units.most_common(1)[0][0]
    unit = currencies[0] if currencies and not unit else unit
    allowed = (unit, "") if unit in currencies else (unit,)
    groups = {spelling: rows for spelling, rows in groups.items() if spelling.unit in allowed}

    proved = {spelling.marks for spelling in groups if len(spelling.marks) == 1}
    parsed = Parsed(cells, shows={"decimal": min(proved)} if len(proved) == 1 else {})
    usual = parsed.shows.get("decimal", decimal)
    values = np.full(len(cells), np.nan)
    for spelling, rows in groups.items():
        mark = spelling.marks if len(spelling.marks) == 1 else usual or "."
        values[rows] = _convert(cells.take(rows), spelling, mark)
        parsed.notes += _notes(spelling, mark)
        if spelling.in_doubt and not usual:
            parsed.question = _ask_decimal(cells[rows[0]].as_py(), spelling)
    parsed.values = pa.array(values, mask=~np.isfinite(values))
    if parsed.values.null_count < len(cells) and _loses_digits(cells, parsed.values):
        codes = _as_codes(cells.filter(parsed.values.is_valid()))
        return Parsed(cells, codes.notes) if codes else parsed
    return parsed


def _loses_digits(cells: pa.Array, values: pa.Array) -> bool:
    """Whether a cell has a leading zero, or more digits than a float can hold."""
    has_zero = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    is_long = pc.max(pc.binary_length(cells)).as_py() > 15
    return bool(has_zero.true_count or (is_long and pc.max(pc.abs(values)).as_py() >= EXACT_INTEGERS))


def _as_codes(cells: pa.Array) -> Parsed | None:
    """Cells of bare digits, left as text."""
    if not pc.match_substring_regex(cells, "[^-0-9]").true_count:
        return Parsed(cells, ["Kept {columns} as text: as numbers, these codes would lose zeros or digits."])
    return None


def _spelling(text: str) -> _Spelling | None:
    return _shape_spelling(text.translate(_TO_NINES)) if len(text) <= _LONGEST else None


@lru_cache(4096)
def _shape_spelling(text: str) -> _Spelling | None:
    match = _NUMBER.fullmatch(text)
    if not match or (match["prefix"] and match["suffix"]):
        return None
    digits = match["digits"]
    signs = "".join(match.group("open", "sign", "close", "end"))
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if not marks or signs not in ("", "+", "-", "()"):
        return None
    separators = "".join(separator for separator in ".,' " if separator in digits)
    if match["exponent"] and separators in (".", ","):
        marks = separators
    unit = match["prefix"] or match["suffix"] or ""
    if match["exponent"] and unit == "%":
        return None
    tail = len(text) - max(match.end("digits"), match.end("exponent"))
    return _Spelling(match.start("digits"), tail, marks, separators, signs in ("-", "()"), unit)


def _group_by_spelling(cells: pa.Array) -> dict[_Spelling, np.ndarray]:
    """The rows of each spelling."""
    shapes = _translated(cells, b"012345678", b"9" * 9).dictionary_encode()
    if len(shapes.dictionary) > _MOST_SHAPES:
        return {}
    # A leading zero is part of the shape: it shows that 0.125 has no thousands separator.
    zero_first = pc.match_substring_regex(cells, "^[^0-9]*0").fill_null(False).to_numpy(zero_copy_only=False)
    keys = (shapes.indices.fill_null(-1).to_numpy() + 1) * 2 + zero_first
    examples = np.full(keys.max() + 1, -1)
    examples[keys] = np.arange(len(keys))
    found = np.flatnonzero(examples >= 0)
    spellings: dict[_Spelling | None, int] = {}
    group_of_key = np.zeros(len(examples), np.int32)
    for key, text in zip(found, cells.take(examples[found]).to_pylist(), strict=True):
        group_of_key[key] = spellings.setdefault(_spelling(text or ""), len(spellings))
    group = group_of_key[keys]
    rows = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return _join_plurals({one: rows[index] for one, index in spellings.items() if one})


def _join_plurals(groups: dict[_Spelling, np.ndarray]) -> dict[_Spelling, np.ndarray]:
    """Count "1 year" among "2 years", but not "1 m" among "2 ms"."""
    units = {spelling.unit for spelling in groups}
    return {
        one._replace(unit=one.unit + "s") if len(one.unit) > 1 and one.unit + "s" in units else one: rows
        for one, rows in groups.items()
    }


def _convert(cells: pa.Array, spelling: _Spelling, mark: str) -> np.ndarray:
    if spelling.start or spelling.tail:
        cells = pc.utf8_slice_codeunits(cells, spelling.start, -spelling.tail or _LONGEST)
    for separator in spelling.separators.replace(mark, ""):
        cells = pc.replace_substring(cells, separator, "")
    if spelling.unit == "%":  # Dividing would round a second time.
        cells = pc.binary_join_element_wise(cells, *pa.array(["e-2", ""], TEXT))
    values = _as_floats(cells, mark).to_numpy()
    return -values if spelling.negative else values


def _notes(spelling: _Spelling, mark: str) -> list[str]:
    notes = [_COMMA_NOTE] if mark == "," and mark in spelling.separators else []
    for separator in spelling.separators.replace(mark, ""):
        notes.append(f"Read {separator!r} as a thousands separator in {{columns}}.")
    if spelling.unit == "%":
        notes.append("Read percents as fractions (12% as 0.12) in {columns}.")
    elif spelling.unit:
        notes.append(f"Read {{columns}} as numbers, without {spelling.unit!r}.")
    elif spelling.negative and spelling.tail:
        notes.append("Read numbers in brackets, or with a minus behind, as negative in {columns}.")
    return notes


def _ask_decimal(text: str, spelling: _Spelling) -> AmbiguousFile:
    def meaning(mark: str) -> str:
        kind = "a decimal point" if mark == "." else "a decimal comma"
        return f"the file uses {kind}, so it is {_convert(pa.array([text], TEXT), spelling, mark)[0]:g}"

    cause = f"In {{columns}}, {text!r} could have decimals or a thousands separator."
    return AmbiguousFile(cause, "decimal", {mark: meaning(mark) for mark in ".,"})


def _ascii_forms(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TO_ASCII)


def _all_ascii_forms(cells: pa.Array) -> pa.Array:
    # Without the first step, a footnote's mark would become a digit: 5² as 52.
    cells = pc.replace_substring_regex(cells, r"([0-9])\p{No}", r"\1*")
    cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-")
    return pc.replace_substring(cells, "’", "'")


def _translated(cells: pa.Array, old: bytes, new: bytes) -> pa.Array:
    """Like `bytes.translate`, for all the cells at once."""
    valid, ends, text = cells.buffers()
    text = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(old, new)))
    return pa.Array.from_buffers(cells.type, len(cells), [valid, ends, text], offset=cells.offset)
