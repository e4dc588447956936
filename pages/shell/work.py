"""Long work on a page: cached, shared between viewers, with a progress bar, and cancelled when pointless."""

from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from time import monotonic, sleep
from typing import Any, TypeVar, cast

import streamlit as st

from pages.controls.text import text
from pages.server.shared import JOBS, QUOTAS, computed, is_shared, request_for
from pages.shell.viewer import Viewer, viewer
from upslope.data.limits import MEGABYTE
from upslope.data.table import Table
from upslope.kernels.jit import COMPILING
from upslope.serving import Abandoned, Job, Request, Sized

Result = TypeVar("Result")

_POLL, _TURN_POLL = 0.03, 0.2
_BAR_AFTER, _CANCEL_AFTER = 0.7, 2.0
_BAR_EVERY = 0.25  # The browser goes over the whole page for each update.
# Seconds for which work outlives the run that asked for it, so that the next run can take it over.
_LEASE, _BACKGROUND_LEASE = 1.5, 15.0
_WORTH_TRIMMING = MEGABYTE


class Cancelled(Exception):
    """The viewer pressed Cancel. The shell offers to resume."""


class NotReady(Exception):
    """The work is not finished, and perhaps not started."""


def cached(
    function: Callable[..., Result],
    *arguments: Any,
    label: str = "Working",
    private: bool = False,
    background: bool = False,
) -> Result:
    """`function(*arguments)`, computed once on a worker thread. What it raises is raised here.

    `function` must be defined in a module (a page's script runs anew each time) and not call Streamlit.
    Arguments are a Pair, Dataset, Table, model, earlier result with no `==`, or hashable values and lists and
    dicts of those: not arrays or frames. The result must be picklable, and nobody may change it.

    While the viewer has an upload open nothing is shared; say `private` for other work on a viewer's data.
    """
    me = viewer()
    request = _request(me, function, arguments, private)
    found = _held(me, request) or _wait(me, request, partial(function, *arguments), label, background)
    me.usage.results[request] = found
    return cast(Result, found.value)


def labelled(label: str) -> Callable[..., Any]:
    """The `call` for a library function: each of its steps is cached, under one progress label."""
    return partial(cached, label=label)


def if_ready(function: Callable[..., Result], *arguments: Any) -> Result:
    """Like `cached`, but raises `NotReady` rather than wait. It keeps the work going, but starts none."""
    me = viewer()
    request = _request(me, function, arguments, private=False)
    if not _held(me, request):
        if request == me.cancelled or not JOBS.has(request):
            raise NotReady
        job = JOBS.want(request, partial(function, *arguments), (me.id, "background"), _BACKGROUND_LEASE)
        if not job.future.done():
            raise NotReady
    return cached(function, *arguments, background=True)


def cached_later() -> Callable[..., Any]:
    """`cached` for a download, which is made on another thread. It keeps no result alive until then."""
    return partial(computed, _owner(viewer(), (), private=False))


def forget(function: Callable[..., Any]) -> None:
    """Drop the results of a function whose answer has changed, such as a table's after a refresh."""
    stale = request_for(function, ()).function
    JOBS.cache.discard(lambda request: request.function == stale)
    for usage in QUOTAS.usages().values():
        usage.drop_results()


def forget_own(me: Viewer) -> None:
    JOBS.forget(me.id)
    me.usage.drop_results()


def end_run(me: Viewer) -> None:
    """The page is complete: whatever is still running for this viewer is no longer wanted."""
    _release(me)
    me.usage.earlier_results = {}


def begin_run(me: Viewer) -> None:
    _until_disconnected(me)
    usage = me.usage
    # After a burst of clicks in which no run ended, only the last two runs' results are kept.
    if usage.results:
        usage.earlier_results, usage.results = usage.results, {}
    usage.seen, me.runs, me.awaited = monotonic(), me.runs + 1, None


def _release(me: Viewer) -> None:
    JOBS.release((me.id, "foreground"))
    JOBS.release((me.id, "background"))
    me.usage.turn_ends = 0.0


def _disconnected(me: Viewer) -> None:
    _release(me)
    forget_own(me)


@st.cache_resource(scope="session", on_release=_disconnected, show_spinner=False)
def _until_disconnected(_me: Viewer) -> Viewer:
    return _me


def _request(me: Viewer, function: Callable[..., Any], arguments: tuple[Any, ...], private: bool) -> Request:
    return request_for(function, arguments, _owner(me, arguments, private))


def _owner(me: Viewer, arguments: tuple[Any, ...], private: bool) -> str | None:
    tables = [
        value
        for value in (*arguments, *(work.table for work in me.workspace.tables[:1]))
        if isinstance(value, Table)
    ]
    return me.id if private or not all(map(is_shared, tables)) else None


def _held(me: Viewer, request: Request) -> Sized | None:
    if found := me.usage.results.get(request) or me.usage.earlier_results.get(request):
        return found
    return None if request.owner or JOBS.has(request) else QUOTAS.result(request)


def _take_turn(me: Viewer) -> bool:
    return QUOTAS.take_turn(me.usage, max(me.table_bytes, me.usage.file_bytes))


def _wait(me: Viewer, request: Request, work: Callable[[], Any], label: str, background: bool) -> Sized:
    if request == me.cancelled:
        raise Cancelled
    holder = me.id, "background" if background else "foreground"
    lease = _BACKGROUND_LEASE if background else _LEASE
    bar = _Bar(me, request, label)
    while not (JOBS.has(request) or _take_turn(me)):
        bar.show(Job(label="waiting for other tabs to finish"))
        sleep(_TURN_POLL)
        viewer()
    job = JOBS.want(request, work, holder, lease)
    while True:
        if not wait([job.future], _POLL).done:
            viewer()
            JOBS.renew(holder, lease)
            JOBS.renew((me.id, "background"), _BACKGROUND_LEASE)
            if me.usage.working:
                _take_turn(me)
            bar.show(job)
        elif isinstance(job.future.exception(), Abandoned):
            job = JOBS.want(request, work, holder, lease)
        else:
            bar.hide()
            me.usage.results[request] = found = job.future.result()
            if found.size > _WORTH_TRIMMING:
                QUOTAS.trim_results(me.usage)
            return found


class _Bar:
    """Appears only once the wait is noticeable."""

    def __init__(self, me: Viewer, request: Request, label: str) -> None:
        self.me, self.request, self.label = me, request, label
        self.start, self.next_at = monotonic(), _BAR_AFTER
        self.bar: Any = None
        self.button: Any = None
        self.drawn: tuple[int, str] | None = None

    def show(self, job: Job) -> None:
        waited = monotonic() - self.start
        if waited < self.next_at or self.me.progress is None:
            return
        self.next_at = waited + _BAR_EVERY
        if self.bar is None:
            row = self.me.progress.container(horizontal=True, vertical_alignment="center")
            self.bar, self.button = row.empty(), row.container(width="content")
        state = min(100, max(0, int(job.done * 100))), self.words(job, waited)
        if state != self.drawn:
            self.drawn = state
            self.bar.progress(state[0], text(state[1]))
        if waited > _CANCEL_AFTER and self.button is not None:
            self.button.button("Cancel", key=f"cancel-{hash(self.request)}", on_click=self.cancel)
            self.button = None

    def words(self, job: Job, waited: float) -> str:
        if COMPILING.running:
            return f"Compiling the engine for this computer, which happens only once… {waited:.0f} s"
        return f"{self.label}…" if job.label in ("", self.label) else f"{self.label}… {job.label}"

    def hide(self) -> None:
        if self.bar is not None and self.me.progress is not None:
            self.me.progress.empty()

    def cancel(self) -> None:
        self.me.cancelled = self.request
        _release(self.me)
