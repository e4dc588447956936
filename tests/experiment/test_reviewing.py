import lightgbm
import numpy as np
import pytest

from tests.experiment.own_models import FEATURES, features_of, homes, lightgbm_of, xgboost_of
from upslope import InputError
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import directly, fit_pair
from upslope.experiment.review.own_model import from_object
from upslope.experiment.review.reviewing import (
    Answers,
    restarted,
    with_own_model,
)
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.pair.scores import score_lines
from upslope.explain.rules import check_rules
from upslope.explain.stability.finding import worst_finding
from upslope.files import app_folder
from upslope.findings.accuracy import Accuracy
from upslope.findings.cost import NOT_A_COST, Gap
from upslope.questions import Question, UnmatchedColumns

HOMES = homes()


def reviewed(frame, source, **answers):
    experiment, table = open_file(frame.to_csv(index=False).encode(), "homes.csv")
    own = from_object(source)
    return with_own_model(experiment, table, own, Answers(**answers)), table.having(own)


def assert_predicts_as(pair, predict, frame):
    found = held_out_responses(pair)[pair.reference_label]
    np.testing.assert_allclose(found, predict(frame.loc[pair.test.X.index]), rtol=1e-5)


def test_columns_match_by_name_and_the_others_are_left_out():
    source = lightgbm_of(HOMES)
    frame = HOMES.rename(columns={"floor area": "Floor_Area"}).assign(rooms=HOMES.age % 5).iloc[:, ::-1]
    experiment, table = reviewed(frame, source)
    assert experiment.left_out == ("rooms",)
    assert experiment.boosting.tune
    assert {name: sign.plain for name, sign in experiment.signs.items()} == {"Floor_Area": 1, "age": -1}
    assert experiment_from_text(experiment_to_text(experiment)) == experiment
    for used in (experiment, experiment.edit(left_out=(), model="forest")):
        assert_predicts_as(fit_pair(used, table), lambda rows: source.predict(features_of(rows)), HOMES)
    assert restarted(experiment.edit(signs={}, model="forest"), table) == experiment


def test_the_model_sees_numbers_where_upslope_would_guess_a_code_or_an_id():
    frame = HOMES.assign(zipcode=98000 + HOMES.age % 9, id=np.arange(600) * 7, age=HOMES.age.replace(3, -999))
    X = frame[["zipcode", "id", "age"]]
    source = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, frame.price), 20)
    assert_predicts_as(fit_pair(*reviewed(frame, source)), source.predict, X)


def test_unnamed_and_absent_columns_are_asked_for():
    with pytest.raises(UnmatchedColumns, match="no names") as unnamed:
        reviewed(HOMES, lightgbm_of(HOMES, named=False))
    assert unnamed.value.guess == FEATURES
    with pytest.raises(UnmatchedColumns, match="no column named 'age'") as absent:
        reviewed(HOMES.rename(columns={"age": "years"}), lightgbm_of(HOMES))
    assert absent.value.guess == ["floor area", None, "town"]


def test_the_logarithm_is_asked_about_only_if_the_scores_suggest_it():
    assert not reviewed(HOMES, xgboost_of(HOMES))[0].logs_target
    with pytest.raises(Question, match="logarithm"):
        reviewed(HOMES, source := xgboost_of(HOMES, logged=True))
    assert len(Gap(fit_pair(*reviewed(HOMES, source, logged=True)), directly).cautions) == 1
    with pytest.raises(InputError, match="does not fit the table"):
        reviewed(HOMES, source, logged=False)
    # An experiment that an earlier release saved can still hold such a model.
    experiment, table = reviewed(HOMES, source, logged=True)
    saved = experiment.edit(log_target=False, reference=experiment.reference.edit(usage={}))
    assert "misses by much more" in Gap(fit_pair(saved, table), directly).cautions[1].text


def test_the_target_is_asked_about_if_the_predictions_follow_another_column():
    frame = HOMES.rename(columns={"price": "paid"}).assign(target=np.random.default_rng(0).normal(size=600))
    with pytest.raises(Question, match="follow 'paid'"):
        reviewed(frame, lightgbm_of(HOMES))
    assert reviewed(frame, lightgbm_of(HOMES), target="paid")[0].features == tuple(FEATURES)


def test_a_files_class_is_asked_about_if_it_ranks_the_other_one():
    frame = HOMES.assign(price=np.where(HOMES.price > HOMES.price.median(), "yes", "no"))
    settings = {"objective": "binary", "monotone_constraints": [0, 0, 0]}
    assert reviewed(frame, lightgbm_of(HOMES, y=frame.price == "yes", **settings))[0].roles.positive == "yes"
    with pytest.raises(Question, match="highest where price is no"):
        reviewed(frame, lightgbm_of(HOMES, y=frame.price == "no", **settings))


def test_both_models_are_scored_by_the_models_own_loss_and_the_gap_is_no_cost():
    frame = HOMES.assign(price=np.random.default_rng(0).poisson(HOMES.price / 1e5))
    pair = fit_pair(*reviewed(frame, lightgbm_of(frame, objective="poisson")))
    found, line = Gap(pair, directly), score_lines(pair)[0]
    assert line.name == found.difference.metric == "Poisson deviance"
    assert float(line.reference) == pytest.approx(found.difference.baseline, abs=1e-4)
    assert found.sentences[-1] == NOT_A_COST


def test_a_large_gap_that_rests_on_one_row_is_unclear():
    frame = homes(50)
    outlier = fit_pair(*reviewed(frame, lightgbm_of(frame))).test.X.index[0]
    frame.loc[outlier, "price"] *= 10
    source = lightgbm_of(frame, monotone_constraints=[0, 0, 0], min_data_in_leaf=1, min_data_in_bin=1)
    found = Gap(fit_pair(*reviewed(frame, source)), directly)
    assert found.difference.cost > 1
    assert found.verdict == "The gap between the two models is unclear, and could be large."


def test_the_worst_stability_finding_is_about_the_model_under_review():
    source = lightgbm_of(HOMES, y=HOMES.price * np.where(HOMES.town == "Birch", 1.5, 1))
    found = worst_finding(fit_pair(*reviewed(homes(2000, seed=1), source)))
    assert "too high where town is Birch" in found.sentence
    assert "On those rows the constrained model" in found.detail


def test_an_evident_column_names_the_test_rows():
    frame = HOMES.assign(sample=["train"] * 450 + ["test"] * 150)
    pair = fit_pair(*reviewed(frame, lightgbm_of(HOMES[:450])))
    assert pair.test.X.index.tolist() == list(range(450, 600))
    assert not Gap(pair, directly).cautions


def test_the_example_was_trained_with_its_signs_and_lightgbm_confirms_that_it_breaks_them():
    experiment, table = open_named("rents")
    pair = fit_pair(experiment, table)
    source = lightgbm.Booster(model_file=app_folder() / "data_cache" / experiment.reference.name)
    assert source.params["monotone_constraints"] == [1, 1, 0, 0]
    assert not Gap(pair, directly).cautions
    assert Accuracy(pair, directly).sentences[0].startswith("For the constrained model")
    for rule in check_rules(pair):
        assert (rule.constrained.status, rule.reference.status) == ("proved", "violated")
        lower, higher = source.predict(rule.reference.example)
        assert lower > higher + 5
    assert restarted(experiment.edit(signs={}), table) == experiment


def test_an_edit_that_the_model_cannot_follow_is_refused():
    experiment, table = reviewed(HOMES, lightgbm_of(HOMES))
    for change, message in [({"left_out": ["age"]}, "takes 'age'"), ({"log_target": True}, "as it is")]:
        with pytest.raises(InputError, match=message):
            experiment.edit(**change)
    with pytest.raises(InputError, match="Give that model"):
        fit_pair(experiment, table.alone)
