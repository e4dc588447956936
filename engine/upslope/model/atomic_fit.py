"""A fit replaces all of a model's fitted state, or none of it."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def atomic(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Run `fit` on an unfitted twin, and take over the twin's state in one assignment when it is done.

    Kernels check no bounds, so old trees beside a new schema, as an error or Ctrl-C would leave, could crash.
    """

    @wraps(fit)
    def atomic_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self).fit is not atomic_fit:  # Reached through super(), so this is the twin already.
            return fit(self, *args, **kwargs)
        twin = object.__new__(type(self))
        twin.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        fit(twin, *args, **kwargs)
        self.__dict__ = twin.__dict__
        return self

    return atomic_fit
