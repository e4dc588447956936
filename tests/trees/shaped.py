"""Small tables with peaks, valleys and special codes, and the rules' meaning by exhaustive search."""

from itertools import combinations, product

import numpy as np

from upslope.model.signs import Sign

CODES = {0: [-9, -7, 3], 1: [-1, 99]}  # 3 lies among the ordinary values
AXES = [
    [-20, -9, -8, -7, -3, 0, 1, 2, 2.8, 3, 3.2, 4, 5, 6, 50, np.nan],
    [-5, -1, 0, 1, 2, 3, 4, 5, 6, 99, 200, np.nan],
    [0, 1, 2, 3, np.nan],
]


def coded_table(seed, n_rows=1500):
    """Effects that obey no rule, so that every constraint binds."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [7, 7, 4], (n_rows, 3)).astype(float)
    for feature, codes in CODES.items():
        X[:, feature] = np.where(rng.random(n_rows) < 0.3, rng.choice(codes, n_rows), X[:, feature])
    a, b, c = rng.normal(size=3)
    y = np.sin(a * X[:, 0] + X[:, 2]) + np.cos(b * X[:, 1] + c * X[:, 2]) + rng.normal(0, 0.3, n_rows)
    return np.where(rng.random(X.shape) < 0.1 * (seed % 2), np.nan, X), y


def random_sign(rng, codes):
    shape = str(rng.choice(["up", "down", "peak", "valley"]))
    turn = rng.choice([None, 0, 2, 4, 6]) if shape in ("peak", "valley") else None
    ranks = rng.choice([-1, 0, 0, 1], len(codes))
    return Sign(shape, turn, np.compress(ranks < 0, codes), np.compress(ranks > 0, codes))


def obeys(model, feature, sign, codes=CODES):
    """Whether the response keeps the rule for every pair of values, in every cell of the other features."""
    cells = np.array(list(product(*AXES)))
    grid = np.moveaxis(model.response(cells).reshape([len(axis) for axis in AXES]), feature, 0)
    at = dict(zip(AXES[feature][:-1], grid, strict=False))
    values = [value for value in at if value not in codes.get(feature, ())]
    ranked = all(
        (end * (at[code] - at[value]) >= 0).all() for code, end in sign.ranked.items() for value in values
    )

    def turns_at(turn):
        return all(
            (sign.first_direction * way * (at[high] - at[low]) >= 0).all()
            for low, high in combinations(values, 2)
            if (way := 1 if high <= turn else -1 if low >= turn else 0)
        )

    turns = [np.inf] if not sign.turns else values if sign.turn is None else [sign.turn]
    return ranked and any(map(turns_at, turns))
