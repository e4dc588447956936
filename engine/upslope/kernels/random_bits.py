"""Random numbers for kernels: SplitMix64 (Steele, Lea and Flood, 2014)."""

import numpy as np

from upslope.arrays import Ints
from upslope.kernels.jit import as_int, helper

_INCREMENT = 0x9E3779B97F4A7C15


@helper
def bits_at(start: np.uint64, place: int | np.uint64) -> np.uint64:
    """The draw at any place in a stream, so that threads can share one without taking turns."""
    bits = start + np.uint64(place) * np.uint64(_INCREMENT)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def below(bits: np.uint64, limit: int) -> int:
    """Turn random bits into a whole number from 0 to `limit` − 1."""
    return as_int(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@helper
def random_bits(state: Ints) -> np.uint64:
    state[0] += np.uint64(_INCREMENT)
    return bits_at(state[0], 0)


@helper
def random_below(state: Ints, limit: int) -> int:
    return below(random_bits(state), limit)
