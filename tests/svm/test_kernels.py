"""The solver's building blocks against numpy and SciPy."""

import numpy as np
import pytest
from scipy.optimize import nnls

from tests.svm.reference import Problem
from upslope.svm.cone import Cone, implied_signs
from upslope.svm.examples import Examples, GramSpace, weighted_gram
from upslope.svm.systems import TallSystem, WideSystem


def random_examples(rng, n_rows, n_features):
    X, y = rng.normal(size=(n_rows, n_features)), rng.choice([-1.0, 1.0], n_rows)
    return Examples.of(X, y, np.ones(n_rows), 1.0), np.column_stack([X, np.ones(n_rows)]) * y[:, None]


def random_cone(rng, n_features):
    """A cone with an interior, and its G."""
    while True:
        signs = rng.choice([-1, 0, 0, 1], n_features)
        chain = rng.permutation(n_features)[: rng.integers(n_features + 1)]
        if signs.any() and not implied_signs(signs, chain)[1].any():
            problem = Problem(np.empty((0, n_features)), None, 1, signs, chain.tolist(), None)
            return Cone.of(signs, chain), np.pad(problem.constraints(), ((0, 0), (0, 1)))


@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 1), (7, 3), (513, 4), (1000, 37)])
def test_products_match_numpy(n_rows, n_features):
    rng = np.random.default_rng(n_rows)
    examples, A = random_examples(rng, n_rows, n_features)
    weights, amounts = rng.normal(size=n_features + 1), np.maximum(rng.normal(size=n_rows), 0)
    assert examples.shortfalls(weights) == pytest.approx(1 - A @ weights)
    assert examples.pull(amounts) == pytest.approx(amounts @ A)
    space = GramSpace.of(n_features + 1)
    weighted_gram(examples, amounts, space)
    expected = np.eye(n_features + 1) + A.T @ (amounts[:, None] * A)
    assert np.tril(space.gram[: n_features + 1, : n_features + 1]) == pytest.approx(np.tril(expected))


def test_projection_is_exactly_feasible_and_nearest():
    rng = np.random.default_rng(0)
    for _ in range(300):
        cone, G = random_cone(rng, 6)
        point = rng.normal(size=7)
        nearest = cone.project(point)
        assert (G @ nearest >= 0).all()
        assert nearest == pytest.approx(point + G.T @ nnls(G.T, -point)[0], abs=1e-10)
        tight = rng.random(len(G)) < 0.3
        slacks = G @ cone.project(point, tight)
        assert (slacks >= 0).all() and not slacks[tight].any()


@pytest.mark.parametrize("System", [TallSystem, WideSystem])
@pytest.mark.parametrize("stiffest", [1, 13])
def test_both_systems_solve_the_step_equations(System, stiffest):
    rng = np.random.default_rng(stiffest)
    for _ in range(20):
        (examples, A), (cone, G) = random_examples(rng, 3, 9), random_cone(rng, 9)
        B = np.vstack([A, G])
        stiffness = np.append(10.0 ** np.array([stiffest, 0, -2]), rng.lognormal(size=len(G)))
        imbalance, wanted = rng.normal(size=10), rng.normal(size=len(B)) / np.sqrt(stiffness)
        system, weights, duals = System(examples, cone), np.empty(10), np.empty(len(B))
        system.prepare(stiffness)
        system.solve(imbalance, wanted, weights, duals)
        assert weights - duals @ B == pytest.approx(imbalance, abs=1e-7)
        assert B @ weights + duals / stiffness == pytest.approx(wanted, abs=1e-7)
