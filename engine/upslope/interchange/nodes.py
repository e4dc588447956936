"""A sum of trees as one plain table of nodes with real thresholds, free of any library's conventions."""

from dataclasses import dataclass, field

import numpy as np

from upslope.arrays import Flags, Floats, Ints

LEAF = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """The raw output is `base` plus the value of one leaf in each tree. Rows are encoded, as by `Schema`.

    Tree t is the nodes from `starts[t]` to `starts[t + 1]`, its root first. At a split, a missing value goes
    as `missing_left` says. Otherwise a row goes right if its level is among the split's `levels` or, where
    the split has none, if its value exceeds the threshold in float64.
    """

    starts: Ints  # (trees + 1,)
    feature: Ints  # (nodes,) LEAF for a leaf
    threshold: Floats  # (nodes,) +inf parts the numbers from the missing values
    missing_left: Flags  # (nodes,)
    left: Ints  # (nodes,) counted from the tree's root
    right: Ints  # (nodes,)
    value: Floats  # (nodes,) read at leaves only
    base: float = 0.0
    levels: dict[int, Ints] = field(default_factory=dict)  # by node: the positions of those that go right
    # At the splits in `blanking`, the numbers in (blank[0], blank[1]] count as missing too.
    blank: tuple[float, float] = (0.0, 0.0)
    blanking: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def passes(self, node: int, values: Floats, blanking: bool) -> Flags:
        """Which values go right at a split. `blanking` says whether it is among those splits."""
        right = np.isin(values, self.levels[node]) if node in self.levels else values > self.threshold[node]
        missing = np.isnan(values)
        if blanking and node not in self.levels:
            missing |= (self.blank[0] < values) & (values <= self.blank[1])
        return np.where(missing, not self.missing_left[node], right)


def float32_bound(thresholds: Floats) -> Floats:
    """The largest float64 x for which float32(x) <= threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.asarray(thresholds).astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        ends = np.array([below, np.nextafter(below, np.float32(np.inf))], np.float64)
        halfway = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)  # Rounding takes infinity to be 2 ** 128.
        bound = np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
    return np.where(below == np.inf, np.inf, bound)
