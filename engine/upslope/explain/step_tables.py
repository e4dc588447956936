"""A tree's steps as look-ups of one form, so that pieces can take them without a branch."""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints, Records
from upslope.jit import helper, routine
from upslope.trees.format import MISSING, Tree, exceeds

LONG_RUN = 4  # This many steps of a split on one feature are summed into a table by bin.

# A table for steps `first` to `end` - 1. A long run's is indexed by the bin (`mask` is 255, and the test
# never passes). A single step's has two entries, and is indexed by its test (`mask` is 0).
LOOKUP = np.dtype(
    [
        *[(name, "<u4") for name in ("table", "first", "end")],
        ("feature", "<u2"),
        *[(name, "u1") for name in ("threshold", "kind", "mask", "has_next")],
    ],
    align=True,
)


class StepTables(NamedTuple):
    firsts: Ints  # (splits,) each split's first look-up, or -1
    lookups: Records
    values: Floats  # all the tables, end to end

    @classmethod
    def allocate(cls, most_splits: int, most_steps: int) -> Self:
        values = np.empty(most_steps * (MISSING + 1) // LONG_RUN)
        return cls(np.empty(most_splits, np.int32), np.empty(most_steps, LOOKUP), values)


@helper
def look_up(tables: StepTables, lookup: Any, bin_: Any) -> float:
    entry = np.uint32(bin_ & lookup["mask"] | exceeds(bin_, lookup["threshold"], lookup["kind"]))
    return tables.values[np.uint32(lookup["table"] + entry)]


@routine
def tabulate_steps(tree: Tree, counts: Ints, tables: StepTables) -> None:
    n_lookups = n_values = first = 0
    for node in range(len(tree.splits)):
        last = tree.splits[node]["steps_end"]
        tables.firsts[node] = n_lookups if first < last else -1
        while first < last:
            step, lookup, table = tree.steps[first], tables.lookups[n_lookups], tables.values[n_values:]
            end = first + 1
            while end < last and tree.steps[end]["feature"] == step["feature"]:
                end += 1
            lookup["table"], lookup["feature"] = n_values, step["feature"]
            if end - first >= LONG_RUN:
                lookup["threshold"], lookup["kind"], lookup["mask"] = MISSING, 0, MISSING
                _sum_run(tree, first, end, counts[step["feature"]], table)
                n_values += MISSING + 1
            else:
                lookup["threshold"], lookup["kind"], lookup["mask"] = step["threshold"], step["kind"], 0
                table[0], table[1], end = 0.0, tree.step_values[first], first + 1
                n_values += 2
            lookup["first"], lookup["end"], lookup["has_next"] = first, end, end < last
            n_lookups, first = n_lookups + 1, end


@helper
def _sum_run(tree: Tree, first: int, end: int, count: int, table: Floats) -> None:
    for bin_ in range(count):
        table[bin_] = 0.0
    missing = level = 0.0
    for index in range(first, end):
        step, value = tree.steps[index], tree.step_values[index]
        table[min(step["threshold"] + 1, MISSING)] += value
        missing += value * exceeds(np.uint8(MISSING), step["threshold"], step["kind"])
    for bin_ in range(count):
        table[bin_] = level = level + table[bin_]
    table[MISSING] = missing
