from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, TweedieRegressor

from benchmarks.known_effects import RIGHT_ADVICE, credit_like, logistic_scores, simulate
from upslope import BoostedRegressor, InputError, load_dataset, progress
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair, prepare
from upslope.explain import advising
from upslope.explain.advice import advise
from upslope.explain.evidence import advice as module
from upslope.explain.evidence import regression
from upslope.explain.evidence.regression import Ramps, regress
from upslope.explain.evidence.sample import Sample
from upslope.explain.evidence.trends import best_shape


def suggestions(*arguments, **options):
    return {name: each.suggestion for name, each in advise(*arguments, **options).evidence.items()}


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "poisson", "gamma"])
def test_known_effects_are_mostly_recognised(loss):
    right = []
    for seed in range(3):
        table = simulate(seed, 3000, loss)
        found = suggestions(table.X, table.y, loss=loss).values()
        right += [RIGHT_ADVICE[kind] == got for kind, got in zip(table.kinds, found, strict=True)]
    assert np.mean(right) >= 0.9


def test_the_effect_is_judged_with_other_features_fixed_not_by_correlation():
    random = np.random.default_rng(0)
    x, g = np.tile([0.0, 1, 2, 3], 100) + random.normal(0, 0.7, 400), np.tile([0, 0, 1, 1], 100)
    y = 10 + x - 12 * g + random.normal(0, 0.5, 400)
    found = advise(pd.DataFrame({"x": x, "g": g}), y)
    assert found.signs == {"x": 1, "g": -1}
    x = found.evidence["x"]
    assert x.correlation < -0.3 and x.down.is_cost
    assert (x.fights(-1), x.fights(0), x.fights(1)) == (True, False, False)


def test_bedrooms_raise_the_price_alone_and_lower_it_at_a_given_living_area():
    houses = load_dataset("king_county")
    assert suggestions(houses.X[["bedrooms"]], houses.y) == {"bedrooms": "up"}
    assert suggestions(houses.X[["bedrooms", "sqft_living"]], houses.y)["bedrooms"] == "down"


def test_an_effect_that_turns_with_a_category_fights_both_signs():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=1500), "town": random.choice(["a", "b"], 1500)})
    found = advise(X, np.where(X.town == "a", 1, -1) * X.x + (X.town == "a") + random.normal(0, 0.5, 1500))
    assert list(found.evidence) == ["x"]
    assert found.evidence["x"].fights(1) and found.evidence["x"].fights(-1)


def test_ordered_levels_follow_their_order_and_missing_values_have_no_direction():
    random = np.random.default_rng(0)
    level, gap = random.integers(3, size=900), random.random(900) < 0.3
    X = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(level, ["low", "medium", "high"], ordered=True),
            "gappy": np.where(gap, np.nan, random.normal(size=900)),
        }
    )
    assert suggestions(X, level + 3 * gap + random.normal(size=900)) == {"size": "up", "gappy": "unclear"}


def test_weights_decide_which_rows_count():
    random = np.random.default_rng(0)
    x, side = random.normal(size=(1000, 1)), random.choice([-1, 1], 1000)
    y = side * x[:, 0] + random.normal(size=1000)
    assert suggestions(x, y, side > 0) == {"x0": "up"}
    assert suggestions(x, y, np.where(side > 0, 0.05, 1)) == {"x0": "down"}


def test_copies_of_a_row_in_one_group_rarely_make_a_pattern():
    random = np.random.default_rng(0)
    groups, grouped, loose = np.repeat(np.arange(60), 20), [], []
    for _ in range(5):
        X, y = random.normal(size=(60, 2))[groups], random.normal(size=60)[groups]
        grouped += suggestions(X, y, groups=groups).values()
        loose += suggestions(X, y).values()
    assert grouped.count("unclear") >= 8 and loose.count("unclear") <= 2


def test_a_large_wide_table_is_cut_down_but_keeps_rare_events_and_named_features(monkeypatch):
    monkeypatch.setattr(module, "MOST_FEATURES", 4)
    monkeypatch.setattr(module, "MOST_ROWS", 1500)
    random = np.random.default_rng(0)
    X = random.normal(size=(40_000, 12))
    y = X[:, 3] - X[:, 7] + random.logistic(size=len(X)) > 6
    found = advise(X, y, loss="log_loss", include=["x11"])
    assert (found.n_rows, len(found.evidence), len(found.untested)) == (15_000, 4, 8)
    assert (found.signs["x3"], found.signs["x7"], found.signs["x11"]) == (1, -1, 0)


def test_constant_and_empty_columns_and_a_constant_target_are_unclear():
    X = pd.DataFrame({"same": np.ones(16), "empty": np.nan, "x": np.arange(16)})
    assert suggestions(X, X.x) == {"same": "unclear", "empty": "unclear", "x": "up"}
    assert set(suggestions(X, np.ones(16)).values()) == {"unclear"}


def test_progress_is_reported_to_the_end():
    table, seen = simulate(0, 300), []
    with progress.watching(lambda done, label: seen.append(done)):
        advise(table.X, table.y)
    assert len(set(seen)) > 8 and min(seen) >= 0 and 0.9 < max(seen) <= 1


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(30) == 0, {"loss": "log_loss"}, "two of each outcome"),
        (np.arange(30), {"groups": np.arange(30) % 3}, "five training rows or groups"),
        (np.arange(30), {"groups": [1, 2]}, "one group a row"),
        (np.arange(30), {"loss": "huber"}, "no loss 'huber'"),
        (np.arange(30), {"loss": "gamma"}, "above zero"),
        (np.arange(30), {"include": ["typo"]}, "no feature 'typo'"),
    ],
)
def test_bad_input_is_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        advise(np.arange(30.0)[:, None], y, **options)


@pytest.mark.parametrize("seed", [1, 4])
def test_a_rising_feature_with_near_copies_is_not_said_to_fight_its_sign(seed):
    random, n = np.random.default_rng(seed), 8000
    weight, grade, shade = random.lognormal(0, 0.6, n), random.integers(0, 8, n), random.integers(0, 6, n)
    sides = {side: np.cbrt(weight) * random.lognormal(0, 0.01, n) for side in "xyz"}
    X = pd.DataFrame(
        {"weight": weight, **sides, "grade": pd.Categorical(grade), "shade": pd.Categorical(shade)}
    )
    price = weight**1.8 * np.exp(0.15 * grade + 0.1 * shade) * random.lognormal(0, 0.1, n)
    assert not advise(X, price).evidence["weight"].fights(1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("flip", [1, -1])
def test_near_copies_are_judged_together(seed, flip):
    random, n = np.random.default_rng(seed), 4000
    a, coded = random.poisson(2, n) + 1, random.random(n) < 0.1
    b = a - (random.random(n) < 0.05)
    X = pd.DataFrame({"a": a, "b": 20 + flip * b})
    X[list("cdefg")] = np.where(coded[:, None], -9, random.poisson(8, (n, 5)))
    y = random.random(n) < 1 / (1 + np.exp(1.5 - 0.4 * a - (a - b)))
    found = advise(X, y, loss="log_loss")
    assert (found.signs["a"], found.signs["b"]) == (1, flip)
    assert found.trends["a"].copies == ("b",)


@pytest.mark.parametrize("seed", range(3))
def test_chance_is_never_said_to_explain_a_strong_effect(seed):
    random, n = np.random.default_rng(seed), 1500
    parts = random.normal(size=(n, 6))
    frame = pd.DataFrame(parts, columns=list("abcdef"))
    frame["score"] = parts.sum(axis=1) + random.normal(0, 0.3, n)
    frame["y"] = -frame["score"] + random.normal(0, 3, n)
    experiment, table = open_file(frame.to_csv(index=False).encode(), "scores.csv")
    train = prepare(experiment, table).train
    found = advising.advice_for(experiment, train)
    assert found.trends["score"].alone == -1 and found.signs["score"] == found.evidence["score"].lean <= 0
    assert "Chance" not in " ".join(advising.evidence_text(train, found, "score"))


def test_correlated_effects_that_a_logistic_fit_finds_are_signed_and_none_is_reversed():
    strong, null = [], []
    for seed in range(3):
        table = credit_like(seed, 4000)
        found, scores = advise(table.X, table.y, loss="log_loss"), logistic_scores(table.X, table.y)
        truth = np.array([{"rising": 1, "falling": -1, "null": 0}[kind] for kind in table.kinds])
        signs = np.array(list(found.signs.values()))
        assert (signs * truth >= 0).all()
        strong += list((signs == truth)[scores * truth > 4])
        null += list(signs[truth == 0] != 0)
    assert len(strong) > 10 and np.mean(strong) >= 0.8 and np.mean(null) < 0.1


@pytest.mark.parametrize(("side", "shape"), [(1, "valley"), (-1, "peak")])
def test_a_turn_is_suggested_as_a_rule_that_a_model_takes(side, shape):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.uniform(18, 80, 2000), "z": random.random(2000)})
    y = side * (X.age - 45) ** 2 * (1 + X.z) + random.normal(0, 50, 2000)
    found = advise(X, y)
    age = found.evidence["age"]
    assert found.rules == {"age": shape, "z": side} and found.signs == {"age": 0, "z": side}
    assert age.fights(1) and age.fights(-1) and age.fights(age.rule.flipped()) and not age.fights(shape)
    assert BoostedRegressor(monotonic_cst=found.rules).fit(X, y).turns_["age"] == pytest.approx(45, abs=3)


def test_a_wave_and_a_turn_that_depends_on_another_feature_get_no_rule():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (4000, 3))
    y = np.sin(8 * X[:, 0]) + (X[:, 1] ** 2 - 1 / 3) * (0.5 + 6 * X[:, 2]) + random.normal(0, 0.3, 4000)
    found = advise(X, y)
    assert [(found.evidence[name].suggestion, found.rules[name]) for name in ("x0", "x1")] == [
        ("neither", 0)
    ] * 2


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "poisson", "tweedie", "quantile"])
def test_a_clean_step_only_rises(loss):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    assert suggestions(X, 1.0 * (X[:, 0] > 0.3), loss=loss) == {"x0": "up", "x1": "unclear"}


def test_special_codes_are_off_the_scale_whether_declared_or_spotted():
    random = np.random.default_rng(0)
    score, code = random.integers(30, 95, 3000) * 1.0, random.random(3000) < 0.15
    y = np.where(code, -3, (60 - score) / 15) + random.logistic(size=3000) > 0
    spotted = advise(pd.DataFrame({"score": np.where(code, -9, score)}), y, loss="log_loss")
    assert (spotted.rules, spotted.undeclared) == ({"score": -1}, {"score": (-9,)})
    X = pd.DataFrame({"score": np.where(code, 17, score)})
    assert advise(X, y, loss="log_loss").rules == {"score": "peak"}
    declared = advise(X, y, loss="log_loss", codes=[17])
    assert (declared.rules, declared.undeclared) == ({"score": -1}, {})


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "poisson", "gamma"])
def test_the_regression_equals_scikit_learns_and_its_covariance_a_naive_one(loss, monkeypatch):
    monkeypatch.setattr(regression, "BLOCK_ROWS", 70)
    monkeypatch.setattr(regression, "RIDGE", 1e-9)
    monkeypatch.setattr(regression, "SETTLED", 1e-8)
    table, random = simulate(0, 3000, loss), np.random.default_rng(0)
    weights, groups, extra = random.uniform(1, 3, 3000), random.integers(90, size=3000), random.random(3000)
    sample = Sample.of(table.X[:, :2], table.y, weights, loss, groups).by_group()
    ramps, power = Ramps.of(sample), {"poisson": 1, "gamma": 2}.get(loss, 0)
    fit, design = regress(sample, ramps, extra), np.vstack([ramps.heights(slice(None)), extra]).T
    peer = LogisticRegression(C=1e6) if loss == "log_loss" else TweedieRegressor(power=power, alpha=0)
    peer.set_params(solver="newton-cholesky", tol=1e-8).fit(design, sample.y, sample.weights)
    np.testing.assert_allclose(fit.coefficients[:-2], peer.coef_.ravel()[:-1], atol=1e-4)

    mean = peer.predict_proba(design)[:, 1] if loss == "log_loss" else peer.predict(design)
    slope = mean * (1 - mean) if loss == "log_loss" else mean if power else 1
    factor = sample.weights * (mean ** (1 - power) if power else 1)
    design = np.column_stack([design, np.ones(3000)])
    pulls, curvatures, moves = (sample.y - mean) * factor, factor * slope, []
    for group in range(90):
        rest = sample.groups != group
        hessian = design[rest].T * curvatures[rest] @ design[rest]
        moves.append(np.linalg.solve(hessian, pulls[rest] @ design[rest]))
    np.testing.assert_allclose(fit.robust.diagonal()[:-2], np.square(moves).sum(axis=0)[:-2], rtol=0.02)

    fit = regress(replace(sample, groups=np.arange(3000)), ramps, extra)
    moves = design * pulls[:, None] @ np.linalg.inv(design.T * curvatures @ design)
    np.testing.assert_allclose(fit.robust.diagonal()[:-2], np.square(moves).sum(axis=0)[:-2], rtol=0.02)


def test_features_that_vary_only_between_a_few_groups_rarely_get_a_sign():
    random, groups, found = np.random.default_rng(0), np.repeat(np.arange(14), 60), []
    for _ in range(4):
        X = np.column_stack([random.normal(size=(14, 5))[groups], random.normal(size=840)])
        y = random.normal(size=14)[groups] + X[:, 5] + random.normal(size=840)
        found.append(list(suggestions(X, y, groups=groups).values()))
    assert (np.array(found)[:, :5] == "unclear").mean() >= 0.9 and {each[5] for each in found} == {"up"}


def test_strength_counts_in_standard_errors():
    assert best_shape(np.array([-2.5]), np.eye(1), 1e9, 3) == ("down", False, pytest.approx(2.5))
    means, differences = np.random.default_rng(0).normal(size=(1000, 7)), np.diff(np.eye(7), axis=0)
    found = [best_shape(np.diff(each), differences @ differences.T, 1e9, 2.6) for each in means]
    assert 0.02 < np.mean([each.shape != "free" for each in found]) < 0.07
    assert np.mean([each.clear for each in found]) < 0.02


def test_a_sign_is_cautioned_against_a_lean_and_praised_only_with_support():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 3)), columns=["size", "faint", "bend"])
    frame["target"] = frame["size"] + frame.bend**2 + random.normal(size=600)
    experiment, table = open_file(frame.to_csv(index=False).encode(), "table.csv")
    experiment = experiment.edit(model="forest", forest={"n_estimators": 2}, signs={"size": 1, "bend": 1})
    train = fit_pair(experiment, table).train
    advice = advising.advice_for(experiment, train)
    assert advising.suggested_changes(experiment, advice) == {"bend": "valley"}
    assert advising.suggested_changes(experiment.edit(model="svm"), advice) == {"bend": 0}
    followed = experiment.with_signs({"bend": "valley"})
    assert advising.support_text(followed, train, advice) == "The data support every sign that is set."

    doubtful = followed.with_signs({"faint": -1})
    assert advising.support_text(doubtful, train, advice) == "The data do not confirm faint ↓."
    assert not advising.conflicts(doubtful, train, advice.trends)
    lean = replace(advice.trends["faint"], shape="up")
    assert advising.verdict_text(lean) == "Leans ↑"
    assert "against the lean" in advising.conflicts(doubtful, train, {"faint": lean})["faint"]
    assert advising.trends_for(experiment, train.take(np.arange(4))) == {}
