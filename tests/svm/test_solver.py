"""The solver against Clarabel and against the definition of the problem."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from tests.svm.reference import KINDS, Problem, random_problem
from upslope import MonotoneSVC, progress
from upslope.svm import interior, solver
from upslope.svm.cone import Solution

CS = (1e-4, 1e-2, 1, 1e2, 1e4)


def certified(problem):
    """Fit, and check every claim that needs no other solver."""
    model = problem.fit()
    coefficients, intercept = model.coef_[0], model.intercept_[0]
    assert (problem.constraints() @ coefficients >= 0).all()
    assert problem.intercept or intercept == 0
    assert model.objective_ == pytest.approx(problem.objective(coefficients, intercept), rel=1e-7, abs=0)
    assert model.converged_
    assert 0 <= model.duality_gap_ <= 1e-7 * model.objective_
    return model


@pytest.fixture(params=["as usual", "as a last resort"])
def method(request, monkeypatch):
    if request.param == "as a last resort":
        nothing = Solution(None, np.inf, -np.inf, 0)
        monkeypatch.setattr(solver._Search, "run", lambda self: nothing)


@cache
def solved_by_clarabel(kind):
    """Problems of one kind with their optima, which the tests of both methods share."""
    rng = np.random.default_rng(KINDS.index(kind))
    problems = [random_problem(rng, [kind], C, n_rows) for C in CS for n_rows in (12, 150, 900)]
    return [(problem, problem.clarabel()) for problem in problems]


@pytest.mark.parametrize("kind", KINDS)
def test_objective_matches_clarabel(kind, method):
    compared = 0
    for problem, optimum in solved_by_clarabel(kind):
        model = certified(problem)
        if optimum is not None:
            compared += 1
            assert model.objective_ == pytest.approx(optimum, rel=1e-6, abs=0)
    assert compared >= 10


@pytest.mark.parametrize("seed", range(8))
def test_several_troubles_at_once_still_converge(seed, method):
    rng = np.random.default_rng(100 + seed)
    for _ in range(25):
        certified(random_problem(rng, rng.choice(KINDS, 3), rng.choice(CS), rng.choice([8, 700, 6000])))


def simulated():
    X, y = make_classification(10_000, 5, n_redundant=0, random_state=42)
    return scale(X), y


@pytest.mark.parametrize(
    ("order", "coefficients", "intercept", "objective", "accuracy"),
    [
        (None, [-0.00404, 1.30939, 0.11948, -0.02016, 0.00349], -0.02244, 4.3175593, 0.887),
        ("decreasing", [0.68849, 0.68849, 0.06304, -0.01696, -0.01696], -0.00251, 6.8330971, 0.732),
    ],
)
def test_simulated_example_reaches_the_known_optimum(order, coefficients, intercept, objective, accuracy):
    model = MonotoneSVC(0.001, order=order).fit(*simulated())
    assert model.coef_[0] == pytest.approx(coefficients, abs=1e-5)
    assert model.intercept_[0] == pytest.approx(intercept, abs=1e-5)
    assert model.objective_ == pytest.approx(objective, abs=1e-7)
    assert round(model.score(*simulated()), 3) == accuracy


def test_reproduces_the_coefficients_that_rehline_publishes():
    X, y = simulated()
    X = np.column_stack([X, np.ones(len(X))])
    model = MonotoneSVC(0.001, order="decreasing", fit_intercept=False).fit(X, y)
    assert model.coef_[0] == pytest.approx([0.68991, 0.68991, 0.05950, *[-0.01269] * 3], abs=1e-5)
    assert model.coef_[0, :5] == pytest.approx([0.6899, 0.68989, 0.05962, -0.0126, -0.01276], abs=2e-4)
    assert model.objective_ == pytest.approx(6.8334858, abs=1e-7)
    assert model.score(X, y) == pytest.approx(0.7332)


def test_a_sign_spares_the_intercept():
    model = MonotoneSVC(100, monotonic_cst=[1]).fit([[1], [2], [3], [4]], [-1, -1, 1, 1])
    assert (model.coef_[0, 0], model.intercept_[0]) == pytest.approx((2, -5), abs=1e-8)


@pytest.mark.parametrize("n_rows", [10, 228, 229, 5000, 40_000])
def test_a_sign_against_the_data_gives_exactly_zero(n_rows):
    x = np.linspace(-1, 1, n_rows)
    assert MonotoneSVC(monotonic_cst=[1]).fit(x[:, None], x < 0.2).coef_[0, 0] == 0


def test_an_order_against_the_data_gives_exact_ties():
    first, second, third, fourth, fifth = MonotoneSVC(0.001, order="decreasing").fit(*simulated()).coef_[0]
    assert first == second > third > fourth == fifth


def test_signs_that_the_order_contradicts_pin_the_weights_between_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 5))
    y = np.sign(X @ [-1, 1, 1, -1, 1] + rng.normal(size=800))
    problem = Problem(X, y, 1.0, np.array([0, 1, 0, -1, 0]), [0, 1, 2, 3, 4], np.ones(800))
    model = certified(problem)
    assert np.sign(model.coef_[0]).tolist() == [-1, 0, 0, 0, 1]
    assert model.objective_ == pytest.approx(problem.clarabel(), rel=1e-6)


def test_thousands_of_columns_need_no_square_matrix():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 30_000)), np.tile([-1.0, 1.0], 10)
    model = MonotoneSVC(monotonic_cst=np.ones(30_000, int), order=list(range(500))).fit(X, y)
    assert model.converged_ and model.coef_.min() == 0 and (np.diff(model.coef_[0, :500]) >= 0).all()


@pytest.fixture
def free_rows(monkeypatch):
    """How many rows had free duals, at each attempt. Falling back on the slow method fails."""
    sizes, narrow = [], solver.narrow

    def recording(examples, cone, active, *rest):
        sizes.append(len(active.rows))
        return narrow(examples, cone, active, *rest)

    monkeypatch.setattr(solver, "narrow", recording)
    monkeypatch.delattr(solver, "solve_by_interior_point")
    return sizes


@pytest.mark.parametrize("kind", ["noisy", "tied", "rare"])
def test_a_large_table_is_solved_exactly_on_few_of_its_rows(kind, free_rows):
    problem = random_problem(np.random.default_rng(1), [kind], 1.0, 1_000_000)
    certified(problem)
    certified(replace(problem, signs=0 * problem.signs, order=[]))
    assert max(free_rows) < 200_000


def test_a_few_rows_speak_for_a_crowd_on_the_margin(free_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 6))
    y = np.where(rng.random(100_000) < 0.1 * np.exp(0.3 * X[:, 0]), 1.0, -1.0)
    model = certified(Problem(X, y, 1.0, np.array([1, -1, 1, -1, 1, -1]), [], np.ones(100_000)))
    assert not model.coef_.any() and model.intercept_ == pytest.approx(-1)
    assert max(free_rows) < 20_000


def test_useless_samples_cost_no_accuracy(free_rows, monkeypatch):
    problem = random_problem(np.random.default_rng(2), ["noisy"], 1.0, 3000)
    problem = replace(problem, order=[])
    expected, learn = problem.fit(), solver._Search.learn_from_samples

    def misled(search):
        examples, search.examples = (
            search.examples,
            search.examples._replace(target=1 - search.examples.target),
        )
        learn(search)
        search.examples = examples

    monkeypatch.setattr(solver._Search, "learn_from_samples", misled)
    n_attempts = len(free_rows)
    assert certified(problem).coef_ == pytest.approx(expected.coef_, abs=1e-6)
    assert len(free_rows) > 2 * n_attempts


def test_rare_flags_that_the_samples_lack_are_still_fitted(free_rows):
    rng = np.random.default_rng(4)
    X = np.column_stack([rng.normal(size=(6000, 3)), rng.random((6000, 12)) < 0.001])
    y = np.sign(X @ rng.normal(0, 3, 15) + rng.logistic(size=6000))
    problem = Problem(X, y, 100.0, rng.choice([-1, 0, 1], 15), [], np.ones(6000))
    assert certified(problem).objective_ == pytest.approx(problem.clarabel(), rel=1e-6)


def test_pauses_between_rounds_change_nothing(monkeypatch):
    problem = random_problem(np.random.default_rng(5), ["outliers"], 10.0, 5000)
    expected = problem.fit()
    monkeypatch.setattr(solver, "_CALL_CELLS", 0)
    assert np.array_equal(problem.fit().coef_, expected.coef_)


@pytest.mark.parametrize(("rounds", "steps"), [(1, 1), (1, 4), (1, 7), (2, 0), (3, 1)])
def test_a_solver_cut_short_says_so_and_its_gap_is_still_true(rounds, steps, monkeypatch):
    problem = random_problem(np.random.default_rng(3), ["noisy"], 100.0, 200)
    problem = replace(problem, signs=np.ones(problem.X.shape[1], int))
    monkeypatch.setattr(solver, "_MOST_ROUNDS", rounds)
    monkeypatch.setattr(interior, "_MAX_STEPS", steps)
    with pytest.warns(ConvergenceWarning):
        model = problem.fit()
    assert not model.converged_ and (model.coef_ >= 0).all()
    assert model.objective_ - model.duality_gap_ <= problem.clarabel() < model.objective_


@pytest.mark.parametrize("n_rows", [50, 2000])
def test_values_that_overflow_give_a_warning_and_feasible_weights(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)) * 1e200
    with pytest.warns(ConvergenceWarning, match="Standardise"):
        model = MonotoneSVC(monotonic_cst=[1, 1, 1]).fit(X, X[:, 0] < 0)
    assert np.isfinite(model.coef_).all() and (model.coef_ >= 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_share_a_large_offset_are_solved(seed):
    rng = np.random.default_rng(seed)
    X, signs = rng.normal(size=(300, 8)), np.array([1, -1, 0, 1, -1, 0, 1, -1])
    y = X[:, :3].sum(axis=1) + rng.normal(size=300) > 0
    model = MonotoneSVC(monotonic_cst=signs).fit(X + 1e8, y)
    assert model.converged_ and (model.coef_ * signs >= 0).all()
    assert model.score(X + 1e8, y) > 0.65


def test_a_fit_can_be_cancelled():
    def cancel(done, label):
        if done > 0:
            raise KeyboardInterrupt

    with progress.watching(cancel), pytest.raises(KeyboardInterrupt):
        MonotoneSVC().fit(*simulated())
