"""A column of text, with one spelling for each level."""

import re
import unicodedata
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import MISSING, Parsed, content, excerpt, sample, trimmed, without_markers

_MOST_LEVELS = 1000
_TYPEWRITER = str.maketrans("‘’“”–—−", "''\"\"---")


def read_text(cells: pa.Array, as_typed: bool = False) -> Parsed:
    """Remove differences that nobody can see and, unless `as_typed`, those that nobody meant."""
    texts = sample(cells, 200)
    # Work on a category's few levels, unless the cells hardly repeat and finding them would cost more.
    counted = (
        cells.value_counts() if len(cells) <= _MOST_LEVELS or len(set(texts)) < 0.98 * len(texts) else None
    )
    typed = cells if counted is None else counted.field("values")

    levels = trimmed(typed)
    if content(levels).view("int8").min(initial=127) < ord(" "):
        levels = pc.replace_substring(pc.utf8_normalize(levels, "NFC"), "\xa0", " ")
        levels = pc.replace_substring(levels, "\r\n", "\n")
    # Among two-letter codes, NA is Namibia or North America.
    codes = set(texts) - MISSING
    has_na = (as_typed or len(codes) > 1) and all(re.fullmatch("[A-Z]{2}", code) for code in codes)
    levels, notes = without_markers(levels, MISSING - {"NA"} if has_na else MISSING)
    if counted is None:
        return Parsed(levels, notes)

    if not as_typed and len(levels) <= _MOST_LEVELS:
        names = levels.to_pylist()
        usual = _usual_spellings(names, counted.field("counts").to_pylist())
        if changed := [f"{excerpt([old])} as {excerpt([new])}" for old, new in usual.items()]:
            more = f" and {len(changed) - 3} more like them" if len(changed) > 3 else ""
            notes.append(f"In {{columns}}, read {', '.join(changed[:3])}{more}.")
            levels = pa.array([usual.get(name, name) for name in names], levels.type)
    return Parsed(cells if levels.equals(typed) else levels.take(pc.index_in(cells, typed)), notes)


def _usual_spellings(levels: list[str | None], counts: list[int]) -> dict[str, str]:
    """Map each level that differs from a commoner one only in case, spacing or a full stop to that one."""
    alike: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    totals: Counter[str] = Counter()
    for name, count in zip(levels, counts, strict=True):
        if name:
            totals[name] += count
    for level, count in totals.items():
        key = unicodedata.normalize("NFKC", level).translate(_TYPEWRITER).casefold().removesuffix(".")
        alike[" ".join(key.split())].append((count, level))
    usual = {}
    for key, spellings in alike.items():
        most, commonest = max(spellings)
        # Case can carry meaning in a short code, such as Aa and AA, unless one spelling is a rare slip.
        is_word = (len(key) > 2 and len(set(key)) > 1) or key == "no"
        for count, level in spellings:
            if level != commonest and most > 1 and (is_word or count * 20 <= most):
                usual[level] = commonest
    return usual
