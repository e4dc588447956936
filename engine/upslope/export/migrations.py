"""The model file's version, and how a file of each earlier version is read as the current one.

A step edits the header in place, and adds to `arrays` the members that its version lacks. A saved model must
predict as it did, so a step fills a new field with the value that gives the old behaviour. Headers come
unchecked: a step may raise KeyError, TypeError or AttributeError, which is reported as damage.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Header = dict[str, Any]
AddedArrays = dict[str, NDArray[Any]]


def _from_version_1(header: Header, arrays: AddedArrays) -> None:
    if header["estimator"].startswith("Boosted"):
        header["parameters"] |= {"fading": 0.0, "head_start": False}
    if header["estimator"] == "ForestRegressor":
        arrays["target_range"] = np.array([-np.inf, np.inf])


_STEPS = (_from_version_1,)
VERSION = len(_STEPS) + 1


def migrate(header: Header, version: int) -> AddedArrays:
    arrays: AddedArrays = {}
    for step in _STEPS[version - 1 :]:
        step(header, arrays)
    return arrays
