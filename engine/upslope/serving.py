"""Sharing one server between viewers.

`Jobs` runs identical requests once, caches their results, and cancels work that nobody wants any more.
`Quotas` divides the server's memory and time among the open tabs, so that no one person can take it all.
"""

import gc
import pickle
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Generic, NamedTuple, Self, TypeVar
from weakref import WeakSet

import psutil

from upslope import progress
from upslope.data.limits import CELL_BYTES
from upslope.data.table import Table
from upslope.errors import InputError

Key = TypeVar("Key", bound=Hashable)

_ENTRY_BYTES = 1024  # A key and its bookkeeping, so that tiny results cannot pile up without end.
MOST_TABS, MOST_TABS_EACH, WORKING_TABS_EACH = 500, 30, 2
# Shares of the memory: for everyone's tables, for the results on their screens, and for work in progress.
_TABLES, _RESULTS, _WORK = 1 / 4, 1 / 4, 1 / 2
# Anything smaller is let through uncounted, so that large tables never keep out small ones.
_SLIGHT_TABLE, _SLIGHT_WORK = 1 / 1024, 1 / 64
_COPIES_AT_WORK = 4  # of a table: its features, their split, and their encoding for each model
_TURN = 3.0  # seconds for which a turn outlasts the last request for it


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
    forgotten: bool = False  # whether its result is for those who wait for it, and not for the cache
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
        """Drop all that was computed from one owner's table, and all that is being computed."""
        with self._lock:
            for request, job in self._running.items():
                job.forgotten = job.forgotten or request.owner == owner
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
            with self._lock:
                if not job.forgotten and self._running.get(request) is job:
                    self.cache[request] = result
            job.future.set_result(result)
        except BaseException as failure:
            job.future.set_exception(failure)
        finally:
            with self._lock:
                if self._running.get(request) is job:
                    del self._running[request]


class Full(InputError):
    """The server has no room for another tab or table."""


@dataclass(eq=False)
class TabUsage:
    """What one tab takes of the server."""

    person: Hashable
    tables: WeakSet[Table] = field(default_factory=WeakSet)
    file_bytes: int = 0  # of its latest upload
    model_bytes: int = 0  # of the model that it has brought for review
    # The results behind this run and the last, which must outlive the shared cache's evictions.
    results: dict[Hashable, Sized] = field(default_factory=dict)
    earlier_results: dict[Hashable, Sized] = field(default_factory=dict)
    seen: float = field(default_factory=monotonic)
    work_bytes: int = 0
    turn_ends: float = 0.0
    closed: float | None = None  # when the tab closed, or lost its connection

    @property
    def working(self) -> bool:
        return self.turn_ends > monotonic()

    def drop_results(self) -> None:
        self.results, self.earlier_results = {}, {}


class Quotas:
    """Each tab's usage, by the id of its session. Any thread may call it."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self._usages: dict[str, TabUsage] = {}
        self._lock = Lock()

    def usages(self) -> dict[str, TabUsage]:
        with self._lock:
            return dict(self._usages)

    def enter(self, session: str, person: Hashable) -> TabUsage:
        with self._lock:
            others = self._open_usages()
            if sum(usage.person == person for usage in others) >= MOST_TABS_EACH:
                raise Full(f"You have {MOST_TABS_EACH} tabs of Upslope open. Close one, and reload this one.")
            if len(others) >= MOST_TABS:
                raise Full(f"This server is full, with {MOST_TABS} tabs open. Reload this one in a while.")
            return self._usages.setdefault(session, TabUsage(person))

    def leave(self, session: str) -> None:
        with self._lock:
            self._usages.pop(session, None)

    def keep_file(self, usage: TabUsage, size: int, replaced: Table | None) -> None:
        """Count an upload's bytes in place of the tab's last one's, or raise `Full`."""
        with self._lock:
            self._require_room(usage, [size, usage.model_bytes], replaced)
            usage.file_bytes = size

    def keep_model(self, usage: TabUsage, size: int) -> None:
        """Count a user's model in place of the tab's last one, or raise `Full`."""
        with self._lock:
            self._require_room(usage, [size], None)
            usage.model_bytes = size

    def keep_table(self, usage: TabUsage, table: Table, replaced: Table | None) -> None:
        """Count a table for as long as anything holds it, or raise `Full`."""
        with self._lock:
            if table not in usage.tables:
                self._require_room(usage, [usage.file_bytes, usage.model_bytes, table_bytes(table)], replaced)
                usage.tables.add(table)

    def is_crowded(self) -> bool:
        """Whether closed tabs should give up their tables now, rather than wait to be reconnected."""
        with self._lock:
            return self._held(list(self._usages.values())) > _TABLES * self.memory

    def take_turn(self, usage: TabUsage, size: int) -> bool:
        """Whether the tab may work now on a table of `size` bytes. It should keep asking while it works."""
        share, wanted = _WORK * self.memory, _COPIES_AT_WORK * size
        if wanted <= _SLIGHT_WORK * self.memory:
            wanted = 0
        with self._lock:
            if not usage.working:
                others = [other for other in self._usages.values() if other.working]
                taken = sum(other.work_bytes for other in others)
                if sum(other.person == usage.person for other in others) >= WORKING_TABS_EACH:
                    return False
                if wanted and taken and wanted + taken > share:
                    return False
            usage.work_bytes, usage.turn_ends = wanted, monotonic() + _TURN
            return True

    def result(self, request: Hashable) -> Sized | None:
        """A result that is on someone's screen, though it may be too large for the cache."""
        held = (
            results for usage in self.usages().values() for results in (usage.results, usage.earlier_results)
        )
        return next(filter(None, (results.get(request) for results in held)), None)

    def trim_results(self, spared: TabUsage) -> None:
        """Past their share, the longest idle tabs lose their results until their next click."""
        counted: set[int] = set()
        total = 0
        for usage in sorted(self.usages().values(), key=lambda usage: (usage is not spared, -usage.seen)):
            held = [*usage.results.copy().values(), *usage.earlier_results.copy().values()]
            own = {id(each.value): each.size for each in held if id(each.value) not in counted}
            size = sum(own.values())
            if size and total + size > _RESULTS * self.memory and usage is not spared and not usage.working:
                usage.drop_results()
            else:
                counted.update(own)
                total += size

    def _open_usages(self) -> list[TabUsage]:
        return [usage for usage in self._usages.values() if usage.closed is None]

    def _require_room(self, usage: TabUsage, sizes: list[int], replaced: Table | None) -> None:
        if self._lack_of_room(usage, sizes, replaced):
            gc.collect()  # Tables that nobody holds any more may still be counted.
            if lack := self._lack_of_room(usage, sizes, replaced):
                raise Full(lack)

    def _lack_of_room(self, usage: TabUsage, sizes: list[int], replaced: Table | None) -> str:
        """A person may have half of the share for tables, or else a single table of any size."""
        share, wanted = _TABLES * self.memory, self._counted(sizes)
        others = [other for other in self._open_usages() if other is not usage]
        kept = [table for table in usage.tables if table is not replaced]
        own = self._held([other for other in others if other.person == usage.person], kept)
        if wanted and own and own + wanted > share / 2:
            return (
                "Your other tables take up your share of this server's memory. Close a tab that has a large "
                "one, and try again."
            )
        if wanted and (everyones := self._held(others, kept)) and everyones + wanted > share:
            return "This server has no room for so large a file just now. Try later, or with a smaller one."
        return ""

    def _held(self, usages: Sequence[TabUsage], more: Iterable[Table] = ()) -> int:
        tables = {*more, *(table for usage in usages for table in usage.tables)}
        files = (size for usage in usages for size in (usage.file_bytes, usage.model_bytes))
        return self._counted([*files, *map(table_bytes, tables)])

    def _counted(self, sizes: Iterable[int]) -> int:
        return sum(size for size in sizes if size > _SLIGHT_TABLE * self.memory)


def table_bytes(table: Table) -> int:
    """What a table takes as it is or, if that is more, as numbers."""
    return max(int(table.frame.memory_usage().sum()), CELL_BYTES * table.frame.size)


def machine_memory() -> int:
    """The computer's memory, or the container's."""
    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total
