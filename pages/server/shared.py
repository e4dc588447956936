"""What all viewers of one server share."""

import os
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from math import inf
from pathlib import Path
from typing import Any
from weakref import WeakSet

from upslope.cli.serve import FILE_VARIABLE
from upslope.data.limits import MEGABYTE
from upslope.data.reading import ReadOptions, read_bytes
from upslope.data.table import Table
from upslope.experiment.cache_keys import identify
from upslope.experiment.opening import open_file
from upslope.experiment.settings import Experiment
from upslope.serving.jobs import Jobs, Request
from upslope.serving.quotas import Quotas, machine_memory

# Far more workers than cores, so that long fits cannot hold up everyone's quick ones.
JOBS = Jobs(int(os.environ.get("UPSLOPE_CACHE_MB", "512")) * MEGABYTE, workers=32)
QUOTAS = Quotas(int(os.environ.get("UPSLOPE_MEMORY_MB", "0")) * MEGABYTE or machine_memory())

SERVED_FILE = Path(os.environ[FILE_VARIABLE]) if FILE_VARIABLE in os.environ else None

_served: WeakSet[Table] = WeakSet()


def request_for(function: Callable[..., Any], arguments: tuple[Any, ...], owner: Hashable = None) -> Request:
    return Request(owner, identify(function), identify(arguments))


def computed(owner: Hashable, function: Callable[..., Any], *arguments: Any) -> Any:
    """What a viewer's `cached` gives, for a thread that is no page's run: unseen, and never stopped."""
    request = request_for(function, arguments, owner)
    found = (
        QUOTAS.result(request)
        or JOBS.want(request, partial(function, *arguments), object(), inf).future.result()
    )
    return found.value


@lru_cache(maxsize=2)  # It may be too large for the cache of results, and all viewers should have one copy.
def open_served(options: ReadOptions) -> tuple[Experiment, Table]:
    """The FILE of `upslope FILE`, which whoever started the server has chosen to show to every viewer."""
    assert SERVED_FILE is not None
    experiment, table = open_file(read_bytes(SERVED_FILE), SERVED_FILE.name, options)
    _served.add(table)
    return experiment, table


def is_served(table: Table) -> bool:
    return table in _served


def is_shared(table: Table) -> bool:
    return not table.private or is_served(table)
