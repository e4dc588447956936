"""How kernels are compiled and cached, and how long that takes.

Kernels run without numba's reference counting. They compile faster and pass arrays around for free, but
cannot allocate or return arrays: the Python caller supplies outputs and scratch space. They release the GIL
and run on the pool in `parallel.py`; `parallel=True` would abort the server when two requests overlap.
"""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# For type checkers, numba's int64 is int.
as_int = cast(Callable[[Any], int], np.int64)

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # No folder is writable: compile on every start.
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a small function that only kernels call, and inline it there."""
    return cast(Function, _Callee(function, forceinline=True))


def routine(function: Function) -> Function:
    """Compile a large function that only kernels call, once for all the places that call it."""
    # Left unsaid, the option is inherited from the calling helper, and compiling takes twice as long.
    return cast(Function, _Callee(function, forceinline=False))


class _CalleeLibrary(JITCodeLibrary):
    """LLVM code that waits for its kernel to be optimised and turned into machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleePipeline(Compiler):
    def __init__(
        self, typing: Any, target: Any, _: Any, args: Any, result: Any, flags: Any, local: Any
    ) -> None:
        flags.no_compile = True
        super().__init__(
            typing, target, _CalleeLibrary(target.codegen(), "callee"), args, result, flags, local
        )


class _Callee(CPUDispatcher):
    """A function for kernels only.

    numba would optimise it and emit its machine code at every level of nesting, and once more for each
    constant that it is called with. Doing so once, in the kernel, cuts the first start by over a third.
    """

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        options = {**_OPTIONS, **options, "nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_CalleePipeline)

    def compile(self, sig: Any) -> None:
        args = tuple(map(_unliteral, sig))
        if args not in self.overloads:
            result, key = self._compiler.compile(args, None), object()
            self.targetctx.insert_user_function(key, result.fndesc, [result.library])
            self.overloads[args] = result._replace(entry_point=key)


def _unliteral(kind: Any) -> Any:
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.Tuple(tuple(map(_unliteral, kind)))
    return types.unliteral(kind)


class _KernelCache(FunctionCache):
    """numba's cache, made to notice edits to callees in other files and to survive a bad or full disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # The public method first loads the whole compiler, which cached code does not need.
            return self._load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


@cache
def source_digest(name: str) -> str:
    """Digest a loaded module, and every module of its package that it imports, directly or not.

    numba stamps cached code with the kernel's own file alone, but a kernel also holds the functions and
    constants that it takes from other modules.
    """
    reached, waiting = set(), [name]
    while waiting:
        if (module := waiting.pop()) not in reached:
            reached.add(module)
            waiting += _imported(module)
    return hashlib.sha256(b"\0".join(_source(module) for module in sorted(reached))).hexdigest()


@cache
def _source(name: str) -> bytes:
    return Path(sys.modules[name].__file__ or "").read_bytes()


@cache
def _imported(name: str) -> list[str]:
    package = name.partition(".")[0]
    named = (found for statement in ast.parse(_source(name)).body for found in _names(statement))
    return [found for found in named if found.startswith(f"{package}.") and found in sys.modules]


def _names(statement: ast.stmt) -> Iterator[str]:
    """The modules that a statement may import."""
    if isinstance(statement, ast.Import):
        yield from (alias.name for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom) and statement.module:
        yield statement.module
        yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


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


# A page can then say when kernels are compiling, and a fit's time can leave that out.
COMPILING = Stopwatch("numba:compile")
COMPILING_OR_LOADING = Stopwatch("numba:compiler_lock")
