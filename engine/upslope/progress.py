"""Progress and cancellation for long work, without a callback in every signature.

Work calls `report`. Whoever started it listens with `watching`, and cancels it by raising from the listener.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[float, str], None]


def _ignore(done: float, label: str) -> None:
    pass


_listener: ContextVar[Listener] = ContextVar("listener", default=_ignore)


def listener() -> Listener:
    """The current listener, for work that moves to another thread."""
    return _listener.get()


def report(done: float, label: str = "") -> None:
    """Say that a share `done` of the current stage is finished."""
    listener()(done, label)


@contextmanager
def watching(listen: Listener) -> Iterator[None]:
    """Send the progress of the work inside to `listen(done, label)`, which any thread may call."""
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)


def unreported() -> AbstractContextManager[None]:
    """Keep brief work from moving the bar, or being cancelled."""
    return watching(_ignore)


def stage(start: float, end: float, label: str = "") -> AbstractContextManager[None]:
    """Count the work inside as the stretch from `start` to `end` of the current stage."""
    outer = listener()
    outer(start, label)
    return watching(lambda done, inner: outer(start + done * (end - start), label or inner))
