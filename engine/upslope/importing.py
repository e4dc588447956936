"""Importing the engine quickly, for the server and the commands, which own their process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def uncollected() -> Iterator[None]:
    """Modules live for ever, so collecting while they load, or scanning them later, is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_sklearn() -> None:
    with _postponed("scipy.stats"):  # scikit-learn imports it for a function that is rarely called.
        import_module("sklearn")


@contextmanager
def _postponed(name: str) -> Iterator[None]:
    """Make `import name` do nothing for now. SciPy loads a subpackage by itself when it is first used."""

    def load(attribute: str) -> Any:
        withdraw()
        return getattr(import_module(name), attribute)

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = load  # in case a later release takes a name from it at once
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()
