"""One of several classes is never picked for the user, and what they state beats a guessed role."""

import numpy as np
import pandas as pd
import pytest

from upslope import review
from upslope.cli import main
from upslope.data.assigning import with_missing, with_positive, with_role
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.opening import open_file
from upslope.questions import Question

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"x": RANDOM.normal(size=200).round(2), "exposure": RANDOM.uniform(0.1, 1, 200).round(2)})
BANDS = X.assign(label=np.array(["tin", "bronze", "gold"])[np.digitize(X.x, [-0.8, 0.8])])


def test_one_of_three_unordered_classes_is_asked_for(tmp_path):
    with pytest.raises(Question, match=r"3 classes with no known order.*positive='gold'"):
        review(BANDS, "label", {"x": 1})
    BANDS.to_csv(path := tmp_path / "bands.csv", index=False)
    with pytest.raises(SystemExit, match="--positive gold"):
        main(["report", str(path), "--target", "label", "-o", str(tmp_path / "report.html")])
    assert review(BANDS, "label", {"x": 1}, positive="gold").pair.dataset.classes == ("not gold", "gold")


def test_a_policy_can_answer_with_a_class_or_an_order():
    named = pd.DataFrame({"column": ["label"], "rule": ["target = tin"]})
    assert review(BANDS, "label", policy=named).experiment.roles.outcome == ("label", "tin")
    ordered = named.assign(rule="target", order="tin < bronze < gold")
    assert review(BANDS, "label", policy=ordered).experiment.roles.order == ("tin", "bronze", "gold")
    with pytest.raises(Question):
        review(BANDS, "label", policy=named.assign(rule="target"))


def test_the_question_stays_open_until_it_is_answered():
    experiment, table = open_file(BANDS.to_csv(index=False).encode(), "bands.csv")
    roles = experiment_from_text(experiment_to_text(experiment)).roles
    assert with_role(table, roles, "exposure", "ignored").positive_is_open
    assert not with_missing(table, roles, "label", ["tin"]).positive_is_open
    chosen = with_positive(roles, roles.positive)
    assert not chosen.positive_is_open
    assert not with_missing(table, chosen, "label", ["unknown"]).positive_is_open


@pytest.mark.parametrize(
    "stated",
    [
        {"signs": {"exposure": 1}},
        {"features": ["x", "exposure"]},
        {"policy": pd.DataFrame({"column": ["exposure"], "rule": ["up"]})},
    ],
)
def test_a_column_named_exposure_can_be_a_feature(stated):
    experiment = review(X.assign(damage=(X.exposure * 9 + X.x + 5).round(1)), "damage", **stated).experiment
    assert (experiment.features, experiment.roles.exposure) == (("x", "exposure"), None)
    assert experiment.loss == "squared_error"
