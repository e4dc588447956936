"""What the SVM page says and draws, without a browser."""

import numpy as np
import pandas as pd
import pytest

from upslope.charts.svm import paths_figure, scores_figure, weights_figure
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.effects.svm_weights import prominent
from upslope.explain.pair import svm
from upslope.explain.pair.comparison import held_out_responses


def svm_pair(experiment, table, **settings):
    return fit_pair(experiment.edit(model="svm", svm=experiment.svm.edit(**settings)), table)


@pytest.fixture(scope="module")
def decreasing():
    return svm_pair(*open_named("simulated"), order=["x5", "x4", "x3", "x2", "x1"])


@pytest.fixture(scope="module")
def houses():
    experiment, table = open_named("king_county")
    return svm_pair(experiment.with_signs({"building_age": -1}), table)


@pytest.fixture(scope="module")
def messy():
    rng = np.random.default_rng(0)
    size, shop = rng.normal(size=3000), rng.integers(0, 130, 3000)
    columns = {"<b>": np.where(shop < 9, np.nan, size), "shop": [f"shop {number}" for number in shop]}
    frame = pd.DataFrame(columns | {"target": np.where(size + rng.normal(size=3000) > 0, "yes", "no")})
    return svm_pair(*open_file(frame.to_csv(index=False).encode(), "messy.csv"), C=1)


def test_the_simulated_preset_gives_the_known_accuracies(decreasing):
    found = svm.accuracies_on_all_rows(decreasing)
    assert found == pytest.approx({CONSTRAINED: 0.732, UNCONSTRAINED: 0.887}, abs=5e-4)


def test_ties_are_marked_and_counted(decreasing):
    found = svm.both_weights(decreasing)
    assert [weight.binding for weight in found[CONSTRAINED]] == ["tied", "tied", "", "tied", "tied"]
    assert not any(weight.binding for weight in found[UNCONSTRAINED])
    assert svm.verdict(decreasing).startswith("All 5 constraints hold exactly, and 2 bind, on 4 weights (◆)")
    assert svm.order_in_words(decreasing) == "x1 ≥ x2 ≥ x3 ≥ x4 ≥ x5"


def test_the_verdict_reads_the_weights_not_the_settings():
    pair = svm_pair(*open_named("simulated"))
    assert "already agrees" in svm.verdict(pair)
    pair.constrained.coef_[0, 1] = -1e-300
    assert svm.verdict(pair) == "The constrained model breaks 1 of its 1 constraint."


@pytest.mark.parametrize("kind", ["none", "increasing", "decreasing", "custom"])
def test_each_kind_of_order_is_recognised_again(houses, kind):
    experiment = houses.experiment
    ordered = experiment.edit(svm=experiment.svm.edit(order=svm.order_of_kind(houses, kind)))
    assert svm.order_kind(ordered) == kind


def test_a_real_weight_is_the_change_in_score_for_one_real_unit(houses):
    found = {weight.feature: weight for weight in svm.both_weights(houses)[CONSTRAINED]}
    row = houses.test.X[:1]
    for name, step, unit in (("sqft_living", 1, "per sq ft"), ("log_sqft_lot", np.log(2), "per doubling")):
        before, after = houses.constrained.decision_function(
            pd.concat([row, row.assign(**{name: row[name] + step})])
        )
        assert (found[name].real, found[name].unit) == (pytest.approx(after - before), unit)
    assert (found["building_age"].binding, found["building_age"].real) == ("held at 0", 0)


def test_the_page_says_what_was_imputed_encoded_and_pooled(messy):
    said = svm.preparation(messy)
    assert "<b> are imputed" in said and "shop are one-hot" in said and "rarest levels of shop" in said
    assert svm.both_weights(messy)[CONSTRAINED][-1].label == "shop: 31 rarer levels"


def test_a_model_with_one_answer_for_all_gets_a_caution():
    pair = svm_pair(*open_named("king_county"), C=1e-4, threshold=2e6)
    assert "same class" in svm.cautions(pair, held_out_responses(pair))[0]


def test_constrained_weights_are_shown_before_larger_free_ones(houses):
    shown = prominent(svm.both_weights(houses), len(houses.signs))
    assert [weight.feature for weight in shown[UNCONSTRAINED]] == list(houses.signs)


def test_bars_sit_where_the_symmetric_log_ticks_say(houses):
    found = svm.both_weights(houses)
    figure = weights_figure(found, real=True, log=True)
    ticks = [float(text.replace("−", "-")) for text in figure.layout.xaxis.ticktext]
    real = [weight.real for weight in found[UNCONSTRAINED]]
    assert np.array_equal(
        np.digitize(figure.data[1].x, figure.layout.xaxis.tickvals), np.digitize(real, ticks)
    )


def test_paths_pass_through_the_fitted_weights(decreasing):
    paths, weights = svm.both_paths(decreasing), svm.both_weights(decreasing)[CONSTRAINED]
    drawn = [trace for trace in paths_figure(*paths, weights, 0.001).data if trace.name == "Constrained"]
    at = np.argmin(np.abs(np.array(paths.Cs) - 0.001))
    assert [trace.y[at] for trace in drawn] == pytest.approx([weight.standardised for weight in weights])


def test_histograms_hold_every_row_and_names_stay_text(messy):
    figure = scores_figure(svm.score_histograms(messy), ("<i>", "yes"))
    assert [sum(trace.y) for trace in figure.data] == pytest.approx([1] * 4)
    assert figure.data[0].name == "&lt;i&gt;"
    assert figure.layout.yaxis2.matches == "y"
    assert weights_figure(svm.both_weights(messy)).layout.yaxis.ticktext[0] == "&lt;b&gt;"
