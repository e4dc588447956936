"""XGBoost's JSON and UBJSON documents, read in memory that the file's size bounds.

Nearly all of a model is lists of numbers, which as Python objects would take many times the file's size. So
they stay as bytes until `numbers` is asked for one, and the rest of the document has small limits.
"""

import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upslope.interchange.limits import Unreadable, require, within_limit

_STRING_OR_NUMBERS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(\[[-+.,\dEe\sNaInfity]++\])', re.DOTALL)
_PLACE = "\0numbers"
_TYPES = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def numbers(listed: Any, limit: str = "nodes in one tree") -> NDArray[Any]:
    """One of a document's lists of numbers."""
    if isinstance(listed, memoryview):
        text = listed.tobytes()
        within_limit(text.count(b","), limit)
        within_limit(text.count(b","), "splits on levels")  # The most that is ever parsed at once.
        listed = json.loads(text)
    within_limit(len(listed), limit)
    if isinstance(listed, list):
        require(all(isinstance(item, int | float) for item in listed[:1]), "a list holds more than numbers")
        return np.array(listed, np.float64)
    require(isinstance(listed, np.ndarray), "a list of numbers is absent")
    return listed


def whole_numbers(listed: Any, limit: str = "nodes in one tree") -> NDArray[np.int32]:
    values = numbers(listed, limit)
    require(((values >= -(2**31)) & (values < 2**31)).all(), "a whole number is out of range")
    return values.astype(np.int32)


def read_json(content: bytes) -> Any:
    lists: list[memoryview] = []
    view, pieces, end, kept = memoryview(content), [], 0, 0
    for count, match in enumerate(_STRING_OR_NUMBERS.finditer(content)):
        within_limit(count, "names and settings")
        within_limit(
            kept + (match.start() if match.lastindex else match.end()) - end, "bytes of names and settings"
        )
        if match.lastindex:
            pieces += [content[end : match.start()], b'{"\\u0000numbers":%d}' % len(lists)]
            lists.append(view[match.start() : match.end()])
            kept, end = kept + match.start() - end, match.end()
    within_limit(kept + len(content) - end, "bytes of names and settings")
    outline = b"".join([*pieces, content[end:]])
    within_limit(outline.count(b"[") + outline.count(b"{"), "names and settings")
    try:
        return json.loads(outline, object_hook=lambda item: lists[item[_PLACE]] if _PLACE in item else item)
    except (json.JSONDecodeError, UnicodeError):
        raise Unreadable("it is cut short, or is not JSON") from None
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None


def read_ubjson(content: bytes) -> Any:
    return _BinaryReader(content).value(0)


class _BinaryReader:
    """The part of Universal Binary JSON that XGBoost writes: only arrays have counts and types."""

    def __init__(self, content: bytes) -> None:
        self._content, self._place, self._n_values, self._n_letters = content, 0, 0, 0

    def value(self, depth: int) -> Any:
        self._n_values += 1
        within_limit(self._n_values, "names and settings")
        within_limit(depth, "levels of nesting")
        marker = self._take(1)
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                name = self._text()
                members[name] = self.value(depth + 1)
            return members
        if marker == b"[":
            return self._array(depth)
        if marker == b"S":
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._numbers(marker, 1).item()

    def _array(self, depth: int) -> Any:
        if self._skip(b"$"):
            marker = self._take(1)
            require(self._skip(b"#"), "a list has no length")
            return self._numbers(marker, self._length())
        if self._skip(b"#"):
            return [self.value(depth + 1) for _ in range(self._length())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value(depth + 1))
        return items

    def _numbers(self, marker: bytes, count: int) -> NDArray[Any]:
        require(marker in _TYPES, "it holds a value of an unknown type")
        kind = np.dtype(_TYPES[marker])
        return np.frombuffer(self._content, kind, count, self._advance(count * kind.itemsize))

    def _length(self) -> int:
        kind = _TYPES.get(self._take(1), "")
        require(kind[1:2] in ("i", "u"), "a length is not a whole number")
        return int.from_bytes(self._take(int(kind[2])))  # A negative one reads as too long.

    def _text(self) -> str:
        length = self._length()
        require(length <= len(self._content), "it is cut short")
        self._n_letters += length
        within_limit(self._n_letters, "bytes of names and settings")
        return self._take(length).decode()

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._place)
        self._place += found
        return found

    def _take(self, size: int) -> bytes:
        return self._content[self._advance(size) : self._place]

    def _advance(self, size: int) -> int:
        require(size <= len(self._content) - self._place, "it is cut short")
        self._place += size
        return self._place - size
