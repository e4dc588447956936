"""The solver's building blocks against numpy and SciPy."""

import numpy as np
import pytest
from scipy.optimize import nnls

from tests.svm.reference import Problem
from upslope.svm.cone import Cone, implied_signs
from upslope.svm.examples import Examples, Sieve, screen
from upslope.svm.interior import Stack, TallSystem, WideSystem
from upslope.svm.narrowing import narrow, new_course
from upslope.svm.newton import ActiveSet, Model

SHAPES = [(1, 1), (7, 3), (513, 7), (300, 8), (1000, 37)]


def random_examples(rng, n_rows, n_features):
    X, y = rng.normal(size=(n_rows, n_features)), rng.choice([-1.0, 1.0], n_rows)
    examples = Examples.of(X, (y + 1) / 2, rng.uniform(0.5, 2, n_rows), 0.3, 1.0)
    return examples, np.column_stack([X, np.ones(n_rows)]) * y[:, None]


def random_cone(rng, n_features):
    """A cone with an interior, and its G."""
    while True:
        signs = rng.choice([-1, 0, 0, 1], n_features).astype(np.int8)
        chain = rng.permutation(n_features)[: rng.integers(n_features + 1)]
        if signs.any() and not implied_signs(signs, chain)[1].any():
            problem = Problem(np.empty((0, n_features)), None, 1, signs, chain.tolist(), None)
            return Cone.of(signs, chain), np.pad(problem.constraints(), ((0, 0), (0, 1)))


@pytest.mark.parametrize(("n_rows", "n_features"), SHAPES)
def test_screening_matches_numpy(n_rows, n_features):
    rng, width = np.random.default_rng(n_rows), n_features + 1
    examples, A = random_examples(rng, n_rows, n_features)
    weights, metric, move = vectors = np.zeros((3, len(Model.of(width).weights)))
    vectors[:, :width] = rng.normal(size=(3, width)) / np.sqrt(width)
    metric **= 2
    found = screen(examples, 1, weights, Sieve(0.4, metric, 0.4 * move[None]))
    shortfalls = 1 - A @ weights[:width]
    doubts = np.maximum(np.maximum(A**2 @ metric[:width], 1), abs(A @ move[:width])) ** 2
    near = (shortfalls**2 < 0.4**2 * doubts) | (shortfalls > 4)
    duals = examples.costs * (shortfalls > 0) * ~near
    assert found.rows.tolist() == np.flatnonzero(near).tolist()
    assert found.loss == pytest.approx(examples.costs @ np.maximum(shortfalls, 0))
    assert (found.total, *found.pull[:width]) == pytest.approx((duals.sum(), *duals @ A))


def test_a_sample_has_one_row_of_every_stretch_and_no_period():
    examples, _ = random_examples(np.random.default_rng(0), 6003, 2)
    rows = screen(examples, 6, np.zeros(8), Sieve(np.inf, np.zeros(8), np.empty((0, 8)))).rows
    assert (rows // 6).tolist() == list(range(1000))
    assert np.bincount(rows % 6).min() > 150


@pytest.mark.parametrize(("n_rows", "n_features"), SHAPES)
def test_every_round_keeps_the_pull_and_the_gram_matrix_true(n_rows, n_features):
    rng, width = np.random.default_rng(n_rows), n_features + 1
    (examples, A), (cone, _) = random_examples(rng, n_rows, n_features), random_cone(rng, n_features)
    active = ActiveSet.of(examples, np.arange(n_rows), np.ones(n_rows), np.zeros(cone.n_constraints))
    model, course = Model.of(width), new_course(4.0, np.inf, 0.0, 0.0, False)
    for _ in range(5):
        narrow(examples, cone, active, model, course, 1)
        real = active.y != 0
        rows, duals, costs = A[active.rows[real]], active.duals[real], active.costs[real]
        assert sorted(active.rows[real]) == list(range(n_rows))
        assert ((duals >= 0) & (duals <= costs)).all()
        assert model.pull[:width] == pytest.approx(duals @ rows, abs=1e-9)
        gram = rows.T @ (rows * (costs * (duals > 0) * (duals < costs))[:, None])
        assert np.triu(model.gram[:width, :width]) == pytest.approx(np.triu(gram), abs=1e-9)


def test_projection_is_exactly_feasible_and_nearest():
    rng = np.random.default_rng(0)
    for _ in range(300):
        cone, G = random_cone(rng, 6)
        point = rng.normal(size=7)
        nearest = cone.project(point)
        assert (G @ nearest >= 0).all()
        assert nearest == pytest.approx(point + G.T @ nnls(G.T, -point)[0], abs=1e-10)
        masses = rng.lognormal(size=7)
        roots = np.sqrt(masses)
        pull = G.T @ nnls(G.T / roots[:, None], -point * roots)[0]
        assert cone.project(point, masses=masses) == pytest.approx(point + pull / masses, abs=1e-10)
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
        system = System(Stack.of(examples, cone))
        system.prepare(stiffness)
        weights, duals = system.solve(imbalance, wanted)
        assert weights - duals @ B == pytest.approx(imbalance, abs=1e-7)
        assert B @ weights + duals / stiffness == pytest.approx(wanted, abs=1e-7)
