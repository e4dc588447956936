"""Watches numba, so that a page can say when kernels are compiling and a fit's time can leave that out."""

from threading import Lock
from time import perf_counter

from numba.core import event


class Stopwatch(event.Listener):
    """Runs while any thread is inside one kind of numba event."""

    def __init__(self, kind: str) -> None:
        self._depth = 0
        self._total = self._since = 0.0
        self._lock = Lock()
        event.register(kind, self)

    @property
    def running(self) -> bool:
        return self._depth > 0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._total + self.running * (perf_counter() - self._since)

    def on_start(self, _: object) -> None:
        self._count(1)

    def on_end(self, _: object) -> None:
        self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            now = perf_counter()
            self._total += self.running * (now - self._since)
            self._since, self._depth = now, max(0, self._depth + change)


COMPILING = Stopwatch("numba:compile")
COMPILING_OR_LOADING = Stopwatch("numba:compiler_lock")
