"""The model file's container: an uncompressed ZIP of one JSON header and flat little-endian arrays.

Nothing in it is executed or inflated, so reading never takes much more memory than the file's own size.
"""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from upslope.errors import InputError

Header = dict[str, Any]
AddedArrays = dict[str, NDArray[Any]]


def _from_version_1(header: Header, arrays: AddedArrays) -> None:
    if header["estimator"].startswith("Boosted"):
        header["parameters"] |= {"fading": 0.0, "head_start": False}
    if header["estimator"] == "ForestRegressor":
        arrays["target_range"] = np.array([-np.inf, np.inf])


def _from_version_2(header: Header, arrays: AddedArrays) -> None:
    """Version 3 only adds fields, whose defaults give the old behaviour."""


# A step reads one version as the next. It edits the header in place, and adds the members that its version
# lacks. A saved model must predict as it did, so a new field gets the value that gives the old behaviour.
# Headers come unchecked: a step may raise KeyError, TypeError or AttributeError, which is reported as damage.
_STEPS = (_from_version_1, _from_version_2)
VERSION = len(_STEPS) + 1


def migrate(header: Header, version: int) -> AddedArrays:
    arrays: AddedArrays = {}
    for step in _STEPS[version - 1 :]:
        step(header, arrays)
    return arrays


FORMAT = "upslope-model"
SIGNATURE = b"PK"
MAX_HEADER_BYTES = 2**27

Arrays = Mapping[str, NDArray[Any]]

_HEADER = "model.json"


class Damaged(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The model file is damaged: {cause}. Save or download the model again.")


def require(holds: object, cause: str) -> None:
    if not holds:
        raise Damaged(cause)


def pack(header: Mapping[str, Any], arrays: Arrays) -> bytes:
    """The same model always gives the same bytes."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, indent=1)
    if len(text) > MAX_HEADER_BYTES:
        raise InputError("The model's categories have too many levels to save. Leave out identifier columns.")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(name), _stored(array))
    return content.getvalue()


def _stored(array: NDArray[Any]) -> bytes:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).tobytes()


class Contents:
    """An open model file whose format and version have been checked, seen as one of the current version."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._size = archive, size
        self._added: Arrays = {}
        if _HEADER not in archive.namelist():
            raise _not_a_model()
        try:
            header = json.loads(self._read(_HEADER, MAX_HEADER_BYTES))
        except (json.JSONDecodeError, UnicodeError, RecursionError):
            raise Damaged("its header is not JSON") from None
        if not isinstance(header, dict) or header.pop("format", None) != FORMAT:
            raise _not_a_model()
        version = header.pop("version", None)
        require(type(version) is int and version >= 1, "it states no version")
        if version > VERSION:
            raise InputError(
                f"This model is from a newer Upslope (format {version}; this one reads up to {VERSION}). "
                "Upgrade Upslope to open it."
            )
        try:
            self._added = migrate(header, version)
        except (KeyError, TypeError, AttributeError):
            raise Damaged(f"its header does not fit version {version}") from None
        self.header: dict[str, Any] = header

    def array(self, name: str, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        """A writable array. The first length may be -1, for as many as there are, and is so by default."""
        length, *rest = shape or (-1,)
        data, stride = self._read(name, self._size), np.dtype(dtype).itemsize * int(np.prod(rest))
        length = len(data) // stride if length == -1 else length
        require(len(data) == length * stride, f"{name!r} has the wrong size")
        return np.frombuffer(bytearray(data), dtype).reshape(length, *rest)

    def finite(self, name: str, *shape: int) -> NDArray[np.float64]:
        values = self.array(name, "<f8", *shape)
        require(np.isfinite(values).all(), f"{name!r} holds a value that is not a finite number")
        return values

    def _read(self, name: str, most: int) -> bytes:
        if name in self._added:
            return _stored(self._added[name])
        require(name in self._archive.namelist(), f"it lacks {name!r}")
        entry = self._archive.getinfo(name)
        require(entry.compress_type == zipfile.ZIP_STORED, "it has been packed again by another program")
        fits = entry.file_size == entry.compress_size <= min(most, self._size)
        require(fits, f"{name!r} has the wrong size")
        try:
            return self._archive.read(entry)
        except _ZIP_ERRORS:
            raise Damaged(f"{name!r} does not match its checksum") from None


def unpack(content: bytes) -> Contents:
    if not content.startswith(SIGNATURE):
        raise _not_a_model()
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except _ZIP_ERRORS:
        raise Damaged("it is cut short") from None
    return Contents(archive, len(content))


# What zipfile raises for wrong offsets, flags, names and checksums.
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def _not_a_model() -> InputError:
    return InputError(
        "This is not an Upslope model file. Give one from the Share page or from save_model. "
        "import_model reads the files of XGBoost and LightGBM."
    )


class Storage(NamedTuple):
    """How the fitted state of one kind of estimator is written and read."""

    store: Callable[[Any], tuple[dict[str, Any], Arrays]]  # its fields of the header, and its arrays
    restore: Callable[[Any, Any, Contents], None]  # completes one that has its `schema_`, from a header too
    # Rids a copy of the levels that it does not use, and gives the positions of the rest, by feature.
    narrow: Callable[[Any], dict[int, Any]] = lambda _: {}
