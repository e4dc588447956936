import numpy as np
import pandas as pd
import pytest

from upslope.experiment.opening import describe_features, open_file
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.comparison import both_curves, finding, rule
from upslope.explain.pair.history import History, returning
from upslope.explain.pair.scores import score_lines


@pytest.fixture(scope="module")
def opened(awkward_csv):
    experiment, table = open_file(awkward_csv, "clinics.csv")
    return experiment.edit(signs={"$x$": -1}, forest={"n_estimators": 10}), table


@pytest.fixture(scope="module")
def pair(opened):
    return fit_pair(*opened)


def test_the_scores_give_held_out_errors_their_difference_and_the_wrong_way_share(pair):
    lines = {line.name: line for line in score_lines(pair)}
    signed, free = (
        np.sqrt(np.mean((m.predict(pair.test.X) - pair.test.y) ** 2)) for m in pair.models.values()
    )
    assert (float(lines["RMSE"].constrained), float(lines["RMSE"].reference)) == pytest.approx(
        (signed, free), abs=1e-3
    )
    assert lines["RMSE"].difference.endswith(f"(+{signed / free - 1:.1%})")
    assert lines["Wrong-way curves"][2:4] == ("0%", "100%")
    assert lines["Typical wrong move"].heading == f"Against any sign, on {len(pair.test)} held-out rows"


def test_the_sentences_state_the_rule_and_who_breaks_it(pair):
    assert rule(pair, "$x$") == "Increasing $x$ must never raise the predicted target"
    said = finding(pair, "$x$", *both_curves(pair, "$x$"))
    assert "for all of the 240 sampled rows" in said
    assert said.endswith("for none.")


def test_a_rule_that_neither_model_breaks_takes_one_line():
    frame = pd.DataFrame({"a": np.arange(200) % 2, "target": np.arange(200) % 2 * 9 + np.arange(200) / 99})
    experiment, table = open_file(frame.to_csv(index=False).encode(), "steps.csv")
    pair = fit_pair(experiment.edit(signs={"a": 1}), table)
    assert [line.name for line in score_lines(pair)] == ["RMSE", "MAE", "R²", "Wrong-way curves", "Fit time"]
    assert finding(pair, "a", *both_curves(pair, "a")).startswith("Both models keep this rule")


def test_a_users_features_are_described_by_their_range(pair):
    described, values = describe_features(pair.dataset), pair.dataset.X["âge"]
    assert described["âge"] == f"From −{-values.min():g} to {values.max():g}"
    assert described["clinic"] == "2 unordered levels"


def test_the_history_names_each_change_once_and_keeps_todays_reasons(opened, pair):
    (first, table), history, score = opened, History(), score_lines(pair)[0]
    second = first.with_signs({"<b>": 1})
    for experiment in (first, second, first.edit(reasons={"$x$": "Policy"}), first.edit(model="svm")):
        history.record(experiment, table, score)
    trials = history.trials(first)
    assert [trial.change for trial in trials] == ["Linear SVM", "<b> ↑", "Start"]
    assert returning(first.edit(reasons={"$x$": "Law"}), trials[1]) == second.edit(reasons={"$x$": "Law"})
    assert history.trials(first.edit(holdout={"seed": 1})) == []


def test_the_history_names_the_settings_and_the_features_that_changed(opened, pair):
    first, table = opened[0].edit(model="forest", forest={"n_estimators": 10}), opened[1]
    history, score = History(), score_lines(pair)[0]
    more = first.edit(forest={"n_estimators": 25})
    for experiment in (first, more, more.edit(left_out=["âge"]), more.edit(left_out=["<b>"])):
        history.record(experiment, table, score)
    changes = [trial.change for trial in history.trials(first)]
    assert changes == ["With âge. Without <b>", "Without âge", "Trees: 10 → 25", "Start"]


def test_the_history_leaves_other_models_settings_alone_and_starts_once(opened, pair):
    first, table = opened[0].edit(model="forest"), opened[1]
    history, score = History(), score_lines(pair)[0]
    logged = first.edit(model="boosting", log_target=True)
    gamma = logged.edit(boosting=logged.boosting.edit(loss="gamma"))
    for experiment in (first, logged, first.edit(holdout={"seed": 1}), gamma):
        history.record(experiment, table, score)
    trials = history.trials(first)
    assert [trial.change for trial in trials] == ["Gamma loss", "Boosting", "Start"]
    svm = {"order": ["âge", "$x$"], "threshold": 0.5}
    assert returning(gamma.edit(svm=svm), trials[-1]) == first.edit(svm=svm, boosting=gamma.boosting)
