import numpy as np
import pandas as pd
import pytest

from upslope.errors import InputError
from upslope.experiment.cache_keys import identify
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.experiment.opening import open_file, table_for
from upslope.experiment.pair import fit_model, fit_pair
from upslope.experiment.recipe import Recipe


@pytest.fixture(scope="module")
def opened(awkward_csv):
    experiment, table = open_file(awkward_csv, "clinics.csv")
    return experiment.edit(
        signs={"$x$": -1}, forest={"n_estimators": 10}, boosting={"n_estimators": 10}
    ), table


class Memo:
    def __init__(self):
        self.results, self.fits = {}, []

    def __call__(self, function, *arguments):
        key = identify((function, arguments))
        if key not in self.results:
            self.results[key] = function(*arguments)
            if function is fit_model:
                self.fits.append(dict(arguments[0].signs))
        return self.results[key]


@pytest.mark.parametrize("model", ["forest", "boosting", "svm"])
def test_only_the_constrained_model_obeys_a_sign_that_fights_the_data(opened, model):
    pair = fit_pair(opened[0].edit(model=model), opened[1])
    low, high = (pair.test.X.assign(**{"$x$": value}) for value in (-1.0, 1.0))
    rise = {name: m.response(m.encode(high)) - m.response(m.encode(low)) for name, m in pair.models.items()}
    assert rise[CONSTRAINED].max() <= 0 < rise[UNCONSTRAINED].mean()


def test_an_edit_refits_only_what_it_changes(opened):
    experiment, table, memo = opened[0].edit(model="forest"), opened[1], Memo()
    fit_pair(experiment, table, memo)
    for edited in (
        experiment.with_signs({"<b>": -1}),
        experiment.edit(reasons={"$x$": "Policy"}, decision={"cutoff": 1}, svm={"C": 3}),
        experiment.edit(signs={}),
        experiment.edit(forest=experiment.forest.edit(monotone_rule="bounds")),
    ):
        fit_pair(edited, table, memo)
    assert memo.fits == [{}, {"$x$": -1}, {"$x$": -1, "<b>": -1}, {"$x$": -1}]


def test_a_preview_keeps_a_rare_class():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000).round(2), "default": (np.arange(3000) % 600 == 7) * 1})
    experiment, table = open_file(frame.to_csv(index=False).encode(), "loans.csv")
    pair = fit_pair(experiment.edit(model="svm"), table, most_rows=50)
    assert (pair.preview, len(pair.train), pair.train.y.max(), pair.test.y.max()) == (True, 50, 1, 1)


def test_a_forest_on_a_huge_table_draws_a_bounded_number_of_rows(opened):
    largest = Recipe.of(opened[0].edit(model="forest", forest={"n_estimators": 500, "min_samples_leaf": 1}))
    assert largest.arguments(1_600_000)["max_samples"] == 20_000
    assert "max_samples" not in largest.arguments(17_290)


def test_a_loss_that_does_not_suit_the_target_is_refused(opened):
    with pytest.raises(InputError, match="Poisson loss needs a target of zero or more"):
        fit_pair(opened[0].edit(model="boosting", boosting={"loss": "poisson"}), opened[1])


def test_an_experiment_takes_only_the_table_that_it_was_made_on(opened, awkward_csv):
    assert table_for(opened[0], awkward_csv.replace(b"\n", b"\r\n")).digest == opened[1].digest
    with pytest.raises(InputError, match="not the table"):
        table_for(opened[0], awkward_csv.replace(b"North", b"South", 1))
    with pytest.raises(InputError, match=r"clinics\.csv"):
        table_for(opened[0])


def test_boosting_opens_on_noisy_claims_without_overfitting_them():
    random, n = np.random.default_rng(0), 20_000
    claims = pd.DataFrame({"age": random.integers(18, 80, n), "mileage": random.lognormal(9, 1, n).round()})
    claims["exposure"] = random.uniform(0.1, 1, n).round(2)
    claims["claims"] = random.poisson(claims["exposure"] * (0.05 + 3 / claims["age"]))
    pair = fit_pair(*open_file(claims.to_csv(index=False).encode(), "claims.csv"))
    assert pair.experiment.loss == "poisson"
    assert pair.reference.score(pair.test.X, pair.test.y, pair.test.weights) > 0
