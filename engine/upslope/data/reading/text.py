"""A column of text, with one spelling for each level."""

import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import Parsed, excerpt

_MOST_LEVELS = 1000
_TYPEWRITER = str.maketrans("‘’“”–—−", "''\"\"---")


def tidy_text(cells: pa.Array) -> Parsed:
    """Remove differences that nobody can see and, in a category, those that nobody meant."""
    distinct = cells.dictionary_encode()
    levels = pc.replace_substring(distinct.dictionary, "\r\n", "\n")
    if not pc.all(pc.string_is_ascii(levels)).as_py():
        levels = pc.replace_substring(pc.utf8_normalize(levels, "NFC"), "\xa0", " ")
    notes = []
    if len(levels) <= _MOST_LEVELS:
        typed = levels.to_pylist()
        usual = _usual_spellings(typed, np.bincount(distinct.indices.drop_null().to_numpy()).tolist())
        if changed := [f"{excerpt([old])} as {excerpt([new])}" for old, new in usual.items()]:
            more = f" and {len(changed) - 3} more like them" if len(changed) > 3 else ""
            notes.append(f"In {{columns}}, read {', '.join(changed[:3])}{more}.")
            levels = pa.array([usual.get(level, level) for level in typed], levels.type)
    return Parsed(cells if levels.equals(distinct.dictionary) else levels.take(distinct.indices), notes)


def _usual_spellings(levels: list[str], counts: list[int]) -> dict[str, str]:
    """Map each level that differs from a commoner one only in case, spacing or a full stop to that one."""
    alike: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for level, count in zip(levels, counts, strict=True):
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
