"""A column of text, with one spelling for each level."""

import re
import unicodedata
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import (
    MISSING,
    MOST_LEVELS,
    Cells,
    Parsed,
    content,
    excerpt,
    trimmed,
    without_markers,
)

_FIRST_ACCENT = "\u0300".encode()[0]  # Text without such bytes is already in normal form.
_TYPEWRITER = str.maketrans("‘’“”–—−", "''\"\"---")


def read_text(cells: Cells, as_typed: bool = False) -> Parsed:
    """Remove differences that nobody can see and, unless `as_typed`, those that nobody meant."""
    levels = _normalized(trimmed(cells.levels))
    # Among two-letter codes, NA is Namibia or North America.
    codes = set(Cells(levels, cells.codes).sample(200)) - MISSING
    has_na = (as_typed or len(codes) > 1) and all(re.fullmatch("[A-Z]{2}", code) for code in codes)
    levels, notes = without_markers(levels, MISSING - {"NA"} if has_na else MISSING)
    if not as_typed and len(levels) <= MOST_LEVELS:
        names = levels.to_pylist()
        usual = _usual_spellings(names, cells)
        if changed := [f"{excerpt([old])} as {excerpt([new])}" for old, new in usual.items()]:
            more = f" and {len(changed) - 3} more like them" if len(changed) > 3 else ""
            notes.append(f"In {{columns}}, read {', '.join(changed[:3])}{more}.")
            levels = pa.array([usual.get(name, name) for name in names], levels.type)
    return Parsed(cells.spread(levels), notes)


def _normalized(cells: pa.Array) -> pa.Array:
    """Each step is slow on long text, so it is taken only if the bytes call for it."""
    text = content(cells)
    if text.view("int8").min(initial=127) >= ord(" "):  # As signed bytes, all that is not ASCII lies below.
        return cells
    if text.max() >= _FIRST_ACCENT and not unicodedata.is_normalized("NFC", str(text.data, "utf-8")):
        cells = pc.utf8_normalize(cells, "NFC")
    for unseen, plain in (("\xa0", " "), ("\r\n", "\n")):
        if ord(unseen[0]) in text:
            cells = pc.replace_substring(cells, unseen, plain)
    return cells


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
    totals: Counter[str] = Counter()
    for name, count in zip(levels, cells.counts().tolist(), strict=True):
        if name:
            totals[name] += count
    alike: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for level, count in totals.items():
        alike[keys[level]].append((count, level))
    usual = {}
    for key, spellings in alike.items():
        most, commonest = max(spellings)
        # Case can carry meaning in a short code, such as Aa and AA, unless one spelling is a rare slip.
        is_word = (len(key) > 2 and len(set(key)) > 1) or key == "no"
        for count, level in spellings:
            if level != commonest and most > 1 and (is_word or count * 20 <= most):
                usual[level] = commonest
    return usual
