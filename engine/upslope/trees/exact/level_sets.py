"""The bins that pass a test, as the words of a level set."""

from typing import Any

import numpy as np

from upslope.kernels.jit import helper
from upslope.trees.format import LEVEL_SET, Tree, exceeds, missing_bin


@helper
def bits_from(first: int) -> Any:
    return ~np.uint64(0) << np.uint64(max(first, 0)) if first < 64 else np.uint64(0)


@helper
def missing_passes(threshold: Any, kind: Any) -> bool:
    return exceeds(missing_bin(threshold), threshold, kind)


@helper
def threshold_word(tree: Tree, threshold: Any, kind: Any, word: int) -> Any:
    bits = bits_from(threshold + 1 - 64 * word)
    if word + 1 < tree.level_sets.shape[1]:
        return bits
    return bits & ~bits_from(63) | np.uint64(missing_passes(threshold, kind)) << np.uint64(63)


@helper
def split_word(tree: Tree, split: Any, word: int) -> Any:
    if split["kind"] == LEVEL_SET:
        return tree.level_sets[split["level_set"], word]
    return threshold_word(tree, split["threshold"], split["kind"], word)
