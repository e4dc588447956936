import numpy as np
import pandas as pd
import pytest

from benchmarks.known_effects import RIGHT_ADVICE, simulate
from upslope import InputError, load_dataset, progress
from upslope.explain import advice as module
from upslope.explain.advice import advise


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
    assert (found.n_rows, len(found.evidence), len(found.untested)) == (1500, 4, 8)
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
