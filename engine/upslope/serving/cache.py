"""Results kept in memory, up to a number of bytes."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, NamedTuple, Self, TypeVar

Key = TypeVar("Key", bound=Hashable)

_ENTRY_BYTES = 1024  # A key and its bookkeeping, so that tiny results cannot pile up without end.


class Sized(NamedTuple):
    value: object
    size: int

    @classmethod
    def of(cls, value: object) -> Self:
        """A value's bytes are found by pickling it with its arrays left in place."""
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return cls(value, _ENTRY_BYTES + len(rest) + sum(buffer.raw().nbytes for buffer in buffers))


class Cache(Generic[Key]):
    """Drops the least recently used results first. Any thread may call it."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.size = 0
        self._entries: OrderedDict[Key, Sized] = OrderedDict()
        self._lock = Lock()

    def __contains__(self, key: Key) -> bool:
        with self._lock:
            return key in self._entries

    def __getitem__(self, key: Key) -> Sized:
        with self._lock:
            self._entries.move_to_end(key)
            return self._entries[key]

    def __setitem__(self, key: Key, entry: Sized) -> None:
        with self._lock:
            self._drop(key)
            self._entries[key] = entry
            self.size += entry.size
            while self.size > self.budget:
                self._drop(next(iter(self._entries)) if entry.size <= self.budget else key)

    def discard(self, unwanted: Callable[[Key], bool]) -> None:
        with self._lock:
            for key in [key for key in self._entries if unwanted(key)]:
                self._drop(key)

    def _drop(self, key: Key) -> None:
        self.size -= self._entries.pop(key, (None, 0))[1]
