"""Long work on a page: cached, shared between viewers, with a progress bar, and cancelled when pointless."""

from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import streamlit as st

from pages._server import JOBS, is_shared, request_for
from pages._text import text
from pages._viewer import Viewer, viewer
from upslope.data.table import Table
from upslope.experiment.compiler import COMPILING
from upslope.experiment.jobs import Abandoned, Job, Request

Result = TypeVar("Result")

_POLL = 0.03
_BAR_AFTER, _CANCEL_AFTER = 0.7, 2.0
# Seconds for which work outlives the run that asked for it, so that the next run can take it over.
_LEASE, _BACKGROUND_LEASE = 1.5, 15.0


class Cancelled(Exception):
    """The viewer pressed Cancel. The shell offers to resume."""


class NotReady(Exception):
    """The work goes on in the background."""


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
    if request not in me.results:
        if request in me.earlier_results:
            me.results[request] = me.earlier_results[request]
        else:
            me.results[request] = _wait(me, request, partial(function, *arguments), label, background)
    return me.results[request]


def if_ready(function: Callable[..., Result], *arguments: Any) -> Result:
    """Like `cached`, but raises `NotReady` rather than wait, and leaves the work running."""
    me = viewer()
    request = _request(me, function, arguments, private=False)
    if request not in me.results and request not in me.earlier_results:
        if request == me.cancelled:
            raise NotReady
        job = JOBS.want(request, partial(function, *arguments), (me.id, "background"), _BACKGROUND_LEASE)
        if not job.future.done():
            raise NotReady
    return cached(function, *arguments, background=True)


def forget(function: Callable[..., Any]) -> None:
    """Drop the results of a function whose answer has changed, such as a table's after a refresh."""
    stale, me = request_for(function, ()).function, viewer()
    JOBS.cache.discard(lambda request: request.function == stale)
    me.results, me.earlier_results = {}, {}


def end_run(me: Viewer) -> None:
    """The page is complete: whatever is still running for this viewer is no longer wanted."""
    _release(me)
    me.earlier_results = {}


def begin_run(me: Viewer) -> None:
    _until_disconnected(me)
    # After a burst of clicks in which no run ended, only the last two runs' results are kept.
    if me.results:
        me.earlier_results, me.results = me.results, {}
    me.awaited = None


def _release(me: Viewer) -> None:
    JOBS.release((me.id, "foreground"))
    JOBS.release((me.id, "background"))


def _disconnected(me: Viewer) -> None:
    _release(me)
    JOBS.forget(me.id)
    me.results, me.earlier_results = {}, {}


@st.cache_resource(scope="session", on_release=_disconnected, show_spinner=False)
def _until_disconnected(_me: Viewer) -> Viewer:
    return _me


def _request(me: Viewer, function: Callable[..., Any], arguments: tuple[Any, ...], private: bool) -> Request:
    tables = [value for value in (*arguments, *(me.opened or ())) if isinstance(value, Table)]
    if not private and all(is_shared(table) for table in tables):
        return request_for(function, arguments)
    return request_for(function, arguments, owner=me.id)


def _wait(me: Viewer, request: Request, work: Callable[[], Any], label: str, background: bool) -> Any:
    if request == me.cancelled:
        raise Cancelled
    holder = me.id, "background" if background else "foreground"
    lease = _BACKGROUND_LEASE if background else _LEASE
    bar = _Bar(me, request, label)
    job = JOBS.want(request, work, holder, lease)
    while True:
        if not wait([job.future], _POLL).done:
            viewer()
            JOBS.renew(holder, lease)
            JOBS.renew((me.id, "background"), _BACKGROUND_LEASE)
            bar.show(job)
        elif isinstance(job.future.exception(), Abandoned):
            job = JOBS.want(request, work, holder, lease)
        else:
            bar.hide()
            return job.future.result()


class _Bar:
    """Appears only once the wait is noticeable."""

    def __init__(self, me: Viewer, request: Request, label: str) -> None:
        self.me, self.request, self.label = me, request, label
        self.start = monotonic()
        self.bar: Any = None
        self.button: Any = None
        self.drawn: tuple[int, str] | None = None

    def show(self, job: Job) -> None:
        waited = monotonic() - self.start
        if waited < _BAR_AFTER or self.me.progress is None:
            return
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
