"""Keys under which the results of a step can be kept."""

import hashlib
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from upslope.data.table import Table


def identify(value: Any) -> Any:
    """A key that is equal only for the same argument, and that keeps no large object alive.

    A table or a file counts by its digest, and a value may name its own `cache_key`. Other values count
    by equality, and objects that have none, such as fitted models, by identity.
    """
    if isinstance(value, Table):
        return Table, value.digest, value.title, value.file, identify(value.model), identify(value.test_file)
    if isinstance(value, bytes):
        return bytes, hashlib.sha256(value).digest()
    if hasattr(value, "cache_key"):
        return type(value), identify(value.cache_key)
    if isinstance(value, Mapping):
        return Mapping, identify(list(value.items()))
    if isinstance(value, tuple | list):
        return tuple(identify(item) for item in value)
    kind: Any = type(value)
    if value is not None and kind.__hash__ is object.__hash__:
        return weakref.ref(value)
    return kind, value


class _Remembering:
    def __init__(self) -> None:
        self._results: dict[Any, Any] = {}

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if (key := (function, identify(arguments))) not in self._results:
            self._results[key] = function(*arguments)
        return self._results[key]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A pickled one starts empty, since its keys are the identities of objects in this process."""
        return _Remembering, ()


def remembering() -> Callable[..., Any]:
    """A `call(function, *arguments)` that keeps every result for as long as it is itself kept."""
    return _Remembering()
