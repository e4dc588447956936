"""What the boosting kernel is given, and the memory that it works in.

Each thread has a shard of the rows. A leaf is two ranges of each shard: the rows DRAWN for this tree, and
the IDLE ones, which only follow the splits so that their state stays current.

A row's *state* is its raw output so far, in the loss's own units, and its *pull* is its negative gradient.
Its *miss*, which only the quantile loss uses, is its absolute residual.
"""

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Literal, NamedTuple, Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.errors import InputError, suggestion
from upslope.kernels.jit import helper
from upslope.kernels.lanes import aligned_zeros
from upslope.trees.format import Tree, blank_tree
from upslope.trees.histogram import N_CELLS, Sample, new_sample
from upslope.trees.splitting import SCRATCH_SHAPE, LevelGuard

DRAWN, IDLE = range(2)
ALL_DRAWN = 1 << 31

# The current job. For example, PART partitions `leaf` at `split`, and gives the smaller side to `new_leaf`.
ORDERS = np.dtype(
    [(name, "i8") for name in ("job", "leaf", "new_leaf", "split", "new_is_left", "n_leaves")]
    + [("search", "i8"), ("by_feature", "i8"), ("row_stream", "u8")]
    + [(name, "f8") for name in ("total_scale", "weight_scale", "kept", "signed_share", "miss", "noise")]
)
FOUND = np.dtype(
    [(name, "i8") for name in ("score", "feature", "threshold", "kind", "left_total", "left_mass")]
    + [("level_set", "i8", (4,))]
)
LEAF = np.dtype(
    [(name, "i8") for name in ("total", "mass", "depth", "parent", "score", "finder")]
    + [(name, "f8") for name in ("value", "low", "high")]
    + [("stream", "u8")]
)


InteractionLimits = Literal["no_interactions", "pairwise"] | Sequence[Collection[str | int]] | None
_MOST_ON_A_BRANCH = {"no_interactions": 1, "pairwise": 2}


class Interactions(NamedTuple):
    """A branch tests at most `most` features, and all of them from one group."""

    groups: Flags  # (groups, features)
    most: int
    owners: Ints  # (columns,): the feature that each column to train on stands for

    @classmethod
    def unlimited(cls, n_features: int) -> Self:
        return cls(np.ones((1, n_features), bool), n_features + 1, np.arange(n_features))

    @classmethod
    def of(cls, limits: InteractionLimits, names: Sequence[str]) -> Self:
        """As in scikit-learn, the features that no group lists form one more group."""
        free = cls.unlimited(len(names))
        if limits is None:
            return free
        if isinstance(limits, str) and limits in _MOST_ON_A_BRANCH:
            return free._replace(most=_MOST_ON_A_BRANCH[limits])
        if not _is_list(limits) or not all(map(_is_list, limits)):
            raise InputError(
                f"interaction_cst is {limits!r}. Give 'no_interactions', 'pairwise', or groups of columns "
                "that may interact, such as [['lat', 'long'], ['age']]."
            )
        groups = np.zeros((len(limits) + 1, len(names)), bool)
        for flags, group in zip(groups, limits, strict=False):
            flags[[_position(member, names) for member in group]] = True
        groups[-1] = ~groups.any(axis=0)
        return free._replace(groups=groups)

    def over(self, owners: Ints) -> Self:
        """For a table in which several columns may stand for one feature."""
        return self._replace(owners=np.ascontiguousarray(owners, np.int64))


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _position(member: object, names: Sequence[str]) -> int:
    if isinstance(member, str) and member in names:
        return names.index(member)
    if isinstance(member, Integral) and not isinstance(member, bool) and 0 <= int(member) < len(names):
        return int(member)
    advice = (
        suggestion(member, names) if isinstance(member, str) else f"Positions run from 0 to {len(names) - 1}."
    )
    raise InputError(f"interaction_cst names {member!r}, which is not a column. {advice}")


@helper
def list_allowed(interactions: Interactions, used: Flags, allowed: Flags, listed: Ints) -> int:
    """List the columns that a branch may test after the `used` features, and return their number."""
    n_used = 0
    for feature in range(len(used)):
        allowed[feature], listed[n_used] = used[feature], feature
        n_used += used[feature]
    for group in range(len(interactions.groups) if n_used < interactions.most else 0):
        members, has_all = interactions.groups[group], True
        for place in range(n_used):
            has_all &= members[listed[place]]
        for feature in range(len(used) if has_all else 0):
            allowed[feature] |= members[feature]
    count = 0
    for column in range(len(interactions.owners)):
        listed[count] = column
        count += allowed[interactions.owners[column]]
    return count


class Problem(NamedTuple):
    """What does not change from tree to tree."""

    loss: int
    constant: float
    edges: Floats  # of ordered classes. They are refitted between calls of the kernel.
    y: Floats
    weights: Floats  # Empty for none. A row of weight zero is always idle.
    columns: Bytes  # (features, rows): the bins again, for partitions
    n_bins: Ints
    categorical: Flags
    signs: Ints
    interactions: Interactions
    learning_rate: float
    largest_step: float
    max_depth: int
    min_rows: int
    penalty: float  # The L2 penalty, in hessians, before conversion to fixed point.
    guard: LevelGuard  # Its weight is in hessians too, and its gain expected by chance in noise variances.
    drawn_rows: int  # The share of rows drawn for a tree, times ALL_DRAWN.
    feature_share: float
    n_thresholds: int
    row_cuts: Ints  # (parts + 1,)
    feature_cuts: Ints  # (parts + 1,)


class Work(NamedTuple):
    sample: Sample
    slopes: Floats  # (rows, 2): the memory of `sample.cells`, which holds floats between GRADIENTS and PLANT
    state: Floats  # (rows,)
    orders: Records  # (1,) ORDERS
    random: Ints  # (1,) uint64: the leader's generator
    leaves: Records  # (leaves,) LEAF
    used: Flags  # (leaves, features): those on the way to each leaf
    tried: Flags  # (leaves, columns): those that a leaf's search looks at
    listed: Ints  # (columns + 1,) scratch
    stack: Ints  # (leaves + 1, 2) scratch
    tree: Tree  # The growing tree, whose splits are in the order made.
    histograms: Ints  # (leaves, columns, N_CELLS, 2)
    # The rest have an entry for each part, which is one thread's share of a job.
    stretches: Ints  # (parts, leaves, DRAWN or IDLE, 2): the start in `sample.order`, and the rows' number
    partial: Ints  # (parts, columns, N_CELLS, 2): the new leaf's histograms
    largest: Floats  # (parts, 2): the largest pull and hessian
    squares: Ints  # (parts,): the sum of the drawn rows' squared pulls, in fixed point
    misses: Ints  # (parts, 2): the sum of the rows' misses in fixed point, and their number
    found: Records  # (parts, leaves) FOUND
    scratch: Ints  # (parts, *SCRATCH_SHAPE)

    @classmethod
    def of(cls, binned: Bytes, n_leaves: int, n_features: int, parts: int, seed: int) -> Self:
        sample, (n_rows, n_columns) = new_sample(binned), binned.shape
        return cls(
            sample,
            sample.cells.view(np.float64),
            np.zeros(n_rows),
            np.zeros(1, ORDERS),
            np.array([seed], np.uint64),
            np.zeros(n_leaves, LEAF),
            np.zeros((n_leaves, n_features), bool),
            np.ones((n_leaves, max(n_columns, n_features)), bool),
            np.empty(max(n_columns, n_features) + 1, np.int64),
            np.empty((n_leaves + 1, 2), np.int64),
            blank_tree(n_leaves, 0, n_leaves),
            aligned_zeros(n_leaves, n_columns, N_CELLS, 2),
            np.zeros((parts, n_leaves, 2, 2), np.int64),
            aligned_zeros(parts, n_columns, N_CELLS, 2),
            np.empty((parts, 2)),
            np.zeros(parts, np.int64),
            np.zeros((parts, 2), np.int64),
            np.empty((parts, n_leaves), FOUND),
            aligned_zeros(parts, *SCRATCH_SHAPE),
        )
