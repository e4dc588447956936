"""A user's table opens with tuned boosting, and the search runs once."""

import numpy as np
import pandas as pd
import pytest

from upslope.experiment.cache_keys import identify
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_model, fit_pair
from upslope.experiment.recipe import Recipe, search
from upslope.explain import pricing
from upslope.explain.cost import Difference
from upslope.explain.pair.diagnostics import what_was_tuned


def opened(n_rows=600, proxy_effect=0.0, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.random((3, n_rows))
    place = 2 * np.sin(6 * a) * np.cos(6 * b)
    proxy = place + 0.5 * random.normal(size=n_rows)
    y = place + c + proxy_effect * proxy + 0.3 * random.normal(size=n_rows)
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "proxy": proxy, "y": y})
    return open_file(frame.to_csv(index=False).encode(), "places.csv")


class Steps:
    """A `call` that caches, and lists the steps that it had to run."""

    def __init__(self):
        self.results, self.run = {}, []

    def __call__(self, function, *arguments):
        if (key := (function, identify(arguments))) not in self.results:
            self.run.append(function)
            self.results[key] = function(*arguments)
        return self.results[key]


def test_the_search_runs_once_and_a_sign_is_one_fit_with_the_same_settings():
    (experiment, table), steps = opened(), Steps()
    assert experiment.model == "boosting" and experiment.boosting.tune
    first = fit_pair(experiment, table, steps)
    assert (steps.run.count(search), steps.run.count(fit_model)) == (1, 1)
    steps.run.clear()
    pair = fit_pair(first.experiment.with_signs({"c": 1}), table, steps)
    assert steps.run == [fit_model]
    assert pair.constrained.get_params() == pair.reference.get_params() | {"monotonic_cst": {"c": 1}}
    assert f"{pair.reference.n_estimators_} trees" in what_was_tuned(pair.experiment)
    assert pricing.total_cost(pair, steps).boosted is None and steps.run.count(fit_model) == 1


def test_the_held_out_rows_have_no_say_in_the_settings():
    (experiment, table), seen = opened(), []

    def watching(function, *arguments):
        seen.extend(arguments[1:2] * (function is search))
        return function(*arguments)

    pair = fit_pair(experiment, table, watching)
    assert [list(rows.X.index) for rows in seen] == [list(pair.train.X.index)]


def test_an_override_keeps_the_other_chosen_settings_and_is_saved():
    (experiment, table), steps = opened(), Steps()
    chosen = fit_pair(experiment, table).experiment.boosting
    own = experiment.edit(boosting=chosen.edit(tune=False, n_estimators=7))
    pair = fit_pair(experiment_from_text(experiment_to_text(own)), table, steps)
    assert search not in steps.run and not what_was_tuned(pair.experiment)
    assert (pair.constrained.n_estimators_, pair.constrained.subsample) == (7, chosen.subsample)


def test_a_preview_does_not_wait_for_the_search():
    (experiment, table), steps = opened(), Steps()
    preview = fit_pair(experiment, table, steps, most_rows=10_000)
    assert preview.preview and search not in steps.run
    assert Recipe.of(preview.experiment) != Recipe.of(fit_pair(experiment, table).experiment)


@pytest.mark.parametrize("model", ["boosting", "forest"])
def test_true_signs_cost_nothing_and_a_false_one_is_found(model):
    def signed(proxy_effect):
        experiment, table = opened(10_000, proxy_effect)
        return fit_pair(experiment.edit(model=model, signs={"c": 1, "proxy": 1}), table)

    true, false = pricing.total_cost(signed(0.0)), pricing.total_cost(pair := signed(-0.2))
    assert true.finding != "cost" and true.of_rules.cost < 0.02
    assert false.finding == "cost" and 0.02 < false.of_rules.cost < 0.08
    assert [pricing.sign_cost(pair, name).of_rules.is_cost for name in ("c", "proxy")] == [False, True]


def test_rules_that_the_free_model_keeps_anyway_cost_nothing(monkeypatch):
    random = np.random.default_rng(0)
    a, b = random.integers(2, size=(2, 600))
    frame = pd.DataFrame({"a": a, "b": b, "y": 3 * a + 3 * b + random.normal(size=600)})
    experiment, table = open_file(frame.to_csv(index=False).encode(), "steps.csv")
    luck = Difference("RMSE", 1.0, 1.02, 0.02, 0.01, 0.03, True)
    monkeypatch.setattr(pricing, "held_out_difference", lambda *_: luck)

    true, mixed = (fit_pair(experiment.edit(signs={"a": 1, "b": sign}), table) for sign in (1, -1))
    cost = pricing.total_cost(true)
    assert cost.headline == "No measurable cost" and "proved to keep" in pricing.cost_text(true, cost)[1]
    assert pricing.total_cost(mixed).finding == "cost"
    said = pricing.sign_costs_text(mixed, {name: pricing.sign_cost(mixed, name) for name in "ab"})
    assert said.startswith(
        "There is a measurable cost to the sign of b (RMSE 2.0% higher). A bar shows a loss for a,"
    )
