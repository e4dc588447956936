"""What the boosting kernel is given, and the memory that it works in.

Rows are cut into one shard a thread. A leaf is two stretches of each shard: the rows DRAWN for this tree, and
the IDLE ones, which only follow the splits so that their state stays current.
"""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.kernels.lanes import aligned_zeros
from upslope.trees.assembly import blank_tree
from upslope.trees.boosted.interactions import Interactions
from upslope.trees.format import Tree
from upslope.trees.histogram import N_CELLS, Sample, new_sample
from upslope.trees.splitting import SCRATCH_SHAPE, Caution

DRAWN, IDLE = range(2)
ALL_DRAWN = 1 << 31

# The job in hand. PART parts `leaf`'s rows at `split`, and gives the smaller side to `new_leaf`.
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


class Problem(NamedTuple):
    """What does not change from tree to tree."""

    loss: int
    constant: float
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
    penalty: float  # A hessian, not yet in fixed point,
    caution: Caution  # as is this one's weight. Its luck is in units of the noise's variance.
    drawn_rows: int  # Out of ALL_DRAWN.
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
    # The rest have one entry a part.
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
