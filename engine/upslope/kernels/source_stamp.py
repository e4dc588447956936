"""A digest of all the source that a module's kernels can be compiled from.

numba stamps cached code with the kernel's own file alone, but a kernel also holds the functions and
constants that it takes from other modules.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path


@cache
def source_digest(name: str) -> str:
    """Digest a loaded module, and every module of its package that it imports, directly or not."""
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
