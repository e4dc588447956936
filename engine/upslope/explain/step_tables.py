"""A tree's long runs of steps, summed by bin, so that a row takes each run in one look-up."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Bytes, Floats, Ints
from upslope.jit import routine
from upslope.trees.format import MISSING, Tree, exceeds

MOST_TABLES = 2048
TABLE_STEPS = 4  # A split with fewer steps than this has no tables.


class StepTables(NamedTuple):
    values: Floats  # (tables, 256)
    features: Ints  # (tables,)
    starts: Ints  # (splits + 1,) split n has the tables from [n] to [n + 1]: for all its steps, or none
    has_steps: Bytes  # (splits,)

    @classmethod
    def allocate(cls, most_splits: int) -> Self:
        return cls(
            np.empty((MOST_TABLES, MISSING + 1)),
            np.empty(MOST_TABLES, np.uint32),
            np.empty(most_splits + 1, np.uint32),
            np.empty(most_splits, np.uint8),
        )


@routine
def tabulate_steps(tree: Tree, counts: Ints, tables: StepTables) -> None:
    """Give each split with many steps one table a feature, for as long as there is room."""
    n_tables = first = 0
    for node in range(len(tree.splits)):
        end = tree.splits[node]["steps_end"]
        tables.starts[node], tables.has_steps[node] = n_tables, end > first
        if end - first >= TABLE_STEPS and n_tables + min(end - first, len(counts)) <= len(tables.features):
            while first < end:
                tables.features[n_tables] = feature = tree.steps[first]["feature"]
                table, count = tables.values[n_tables], counts[feature]
                for bin_ in range(count):
                    table[bin_] = 0.0
                missing = level = 0.0
                while first < end and tree.steps[first]["feature"] == feature:
                    step, value = tree.steps[first], tree.step_values[first]
                    table[min(step["threshold"] + 1, MISSING)] += value
                    missing += value * exceeds(np.uint8(MISSING), step["threshold"], step["kind"])
                    first += 1
                for bin_ in range(count):
                    table[bin_] = level = level + table[bin_]
                table[MISSING] = missing
                n_tables += 1
        first = end
    tables.starts[len(tree.splits)] = n_tables
