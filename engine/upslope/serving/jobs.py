"""Long work that viewers share: one run for identical requests, cancelled once nobody wants it."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic
from typing import Generic, NamedTuple, Self, TypeVar

from upslope import progress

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


class Request(NamedTuple):
    """What identifies a result. Requests with different owners never share anything."""

    owner: Hashable
    function: Hashable
    arguments: Hashable


class Abandoned(Exception):
    """Nobody is waiting for this work any more."""


@dataclass(eq=False)
class Job:
    future: Future[Sized] = field(default_factory=Future)
    done: float = 0.0
    label: str = ""
    abandoned: bool = False
    leases: dict[Hashable, float] = field(default_factory=dict)  # holder -> when its interest lapses


class Jobs:
    """Runs requests on worker threads and caches their results.

    A holder (a viewer) wants one job at a time, and must keep asking for it. A job stops at its next
    progress report once each holder has asked for something else or has let its lease lapse.
    """

    def __init__(self, cache_bytes: int, workers: int) -> None:
        self.cache: Cache[Request] = Cache(cache_bytes)
        self._running: dict[Request, Job] = {}
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="upslope-job")
        self._lock = Lock()

    def want(self, request: Request, work: Callable[[], object], holder: Hashable, seconds: float) -> Job:
        """The job for a request, started if need be, and kept going for `seconds` more."""
        with self._lock:
            job = self._running.get(request)
            if job is None or job.abandoned or job.future.done():
                job = Job()
                try:
                    job.future.set_result(self.cache[request])
                    return job
                except KeyError:
                    self._running[request] = job
                    self._pool.submit(self._run, request, job, work)
            self._release(holder)
            job.leases[holder] = monotonic() + seconds
            return job

    def has(self, request: Request) -> bool:
        """Whether asking for this would start no new work."""
        job = self._running.get(request)
        return (job is not None and not job.abandoned) or request in self.cache

    def renew(self, holder: Hashable, seconds: float) -> None:
        with self._lock:
            for job in self._running.values():
                if holder in job.leases:
                    job.leases[holder] = monotonic() + seconds

    def release(self, holder: Hashable) -> None:
        with self._lock:
            self._release(holder)

    def forget(self, owner: Hashable) -> None:
        """Drop all that was computed from one owner's table."""
        self.cache.discard(lambda request: request.owner == owner)

    def _release(self, holder: Hashable) -> None:
        for job in self._running.values():
            job.leases.pop(holder, None)

    def _run(self, request: Request, job: Job, work: Callable[[], object]) -> None:
        def listen(done: float, label: str) -> None:
            job.done, job.label = done, label or job.label
            with self._lock:
                job.abandoned = job.abandoned or max(job.leases.values(), default=0.0) < monotonic()
            if job.abandoned:
                raise Abandoned

        try:
            listen(0.0, "")
            with progress.watching(listen):
                result = Sized.of(work())
            self.cache[request] = result
            job.future.set_result(result)
        except BaseException as failure:
            job.future.set_exception(failure)
        finally:
            with self._lock:
                if self._running.get(request) is job:
                    del self._running[request]
