"""A column of text, with one spelling for each level."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import BLANKS, MISSING, MOST_LEVELS, Cells, Parsed, excerpt, without_markers
from upslope.data.reading.options import ReadOptions

_TYPEWRITER = str.maketrans("‘’“”–—−", "''\"\"---")


def read_text(cells: Cells, options: ReadOptions, why: Sequence[str] = (), as_typed: bool = False) -> Parsed:
    """Remove differences that nobody can see and, unless `as_typed`, those that nobody meant."""
    levels = _normalized(cells.levels)
    # Among two-letter codes, NA is Namibia or North America.
    codes = {code.strip(BLANKS) for code in cells.sample(200)} - MISSING
    has_na = (as_typed or len(codes) > 1) and all(re.fullmatch("[A-Z]{2}", code) for code in codes)
    levels, notes = without_markers(levels, MISSING - {*options.kept_levels, *["NA"] * has_na} | {""})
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
