"""The kernels against a dense design matrix, and the optimum against a general convex solver's."""

import clarabel
import numpy as np
import pytest
from scipy import sparse

from upslope.model.claim import Claim
from upslope.model.schema import Column
from upslope.model.signs import Sign
from upslope.smooth.basis import Basis
from upslope.smooth.solver import Objective, Solver
from upslope.trees.boosted.losses import loss_of

COLUMNS = [Column("a"), Column("b", codes=(-9.0,)), Column("c"), Column("d", "category", tuple("wxyz"))]
RULES = [
    {0: 1, 1: -1},
    {0: {"sign": 1, "shape": "concave"}, 2: "convex"},
    {0: {"sign": -1, "shape": "concave"}, 1: {"sign": 1, "shape": "convex", "lowest": [-9]}},
    {1: {"sign": ("peak", 0.4), "lowest": [-9]}, 2: ("valley", 0.7)},
]


def made_up(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random((n_rows, 3)), rng.integers(0, 4, n_rows)])
    signal = np.sin(7 * X[:, 0]) + np.cos(5 * X[:, 1]) * X[:, 2] + X[:, 3] % 2 / 2
    X[rng.random(n_rows) < 0.1, 1] = -9
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, signal, rng


def dense(basis):
    """Each coefficient's column is a tent over its own position."""
    tents = zip(basis.positions.astype(float), basis.layouts, strict=True)
    return np.hstack([(1 - np.abs(at[:, None] - np.arange(each.size))).clip(0) for at, each in tents])


def test_the_kernels_equal_products_with_the_design_matrix():
    X, signal, rng = made_up(0)
    basis = Basis.of(COLUMNS, list(X.T), {}, 9, 1)
    design, weights = dense(basis), rng.random(len(X))
    coefficients = rng.normal(size=design.shape[1])
    assert np.allclose(design.sum(axis=1), 4)
    assert np.allclose(basis.times(coefficients), design @ coefficients)
    assert np.allclose(basis.sums(signal), design.T @ signal)
    assert np.allclose(basis.gram(weights), design.T @ (weights[:, None] * design))


def by_definition(basis, claims):
    """The rules as rows G, for G·x ≥ 0, written out pair by pair."""
    rows, unit = [], np.eye(basis.starts[-1])
    for feature, (column, sign, turn) in claims.items():
        knots, own = basis.layouts[feature].knots, unit[basis.blocks[feature]]
        slopes = [(own[i + 1] - own[i]) / (knots[i + 1] - knots[i]) for i in range(len(knots) - 1)]
        rows += [
            sign.first_direction * (1 if knots[i] < turn else -1) * each for i, each in enumerate(slopes)
        ]
        rows += [sign.bend * (slopes[i + 1] - slopes[i]) for i in range(len(slopes) - 1)]
        for code, rank in sign.ranked.items():
            rows += [rank * (own[len(knots) + column.codes.index(code)] - own[i]) for i in range(len(knots))]
    return np.array([row for row in rows if row.any()])


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("seed", range(len(RULES)))
def test_no_allowed_step_of_clarabel_improves_on_the_fit(seed, loss):
    """A convex loss is at its optimum exactly where its quadratic approximation is."""
    X, signal, rng = made_up(seed)
    y = {
        "squared_error": rng.normal(signal, 0.3),
        "log_loss": 1.0 * (rng.logistic(2 * signal) > 0),
        "gamma": rng.gamma(3, np.exp(signal)),
    }.get(loss, 1.0 * rng.poisson(np.exp(signal)))
    signs = {feature: Sign.of(rule) for feature, rule in RULES[seed].items()}
    claims = {feature: Claim.of(COLUMNS[feature], sign) for feature, sign in signs.items()}
    basis, objective = (
        Basis.of(COLUMNS, list(X.T), signs, 9, 1),
        Objective(loss_of(loss), y, rng.random(len(y))),
    )
    solver = Solver(basis, objective)
    solver.learn_smoothness()
    solver.solve(claims)

    design = np.column_stack([dense(basis), np.ones(len(y))])
    ours, penalty = np.append(solver.coefficients, solver.intercept), np.pad(solver.penalty, (0, 1))
    value, pulls, curvatures = objective.at(design @ ours)
    nudge = 1e-6 * rng.normal(size=len(y))
    assert objective.at(design @ ours + nudge)[0] - value == pytest.approx(-pulls @ nudge, rel=1e-3)
    hessian = design.T @ (curvatures[:, None] * design) + penalty
    gradient, rules = (
        penalty @ ours - design.T @ pulls,
        np.pad(by_definition(basis, claims), ((0, 0), (0, 1))),
    )
    assert (rules @ ours).min() > -1e-7
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.NonnegativeConeT(len(rules))]
    step = clarabel.DefaultSolver(
        sparse.triu(hessian, format="csc"), gradient, sparse.csc_matrix(-rules), rules @ ours, cones, settings
    ).solve()
    assert str(step.status) == "Solved"
    assert abs(step.obj_val) < 1e-6 * solver.noise * len(y)
