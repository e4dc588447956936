"""Protected columns: never learned from, always reported, and with Fairlearn's figures."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.findings.test_surfaces import printed_by
from tests.report.test_report import Report
from upslope import InputError, review, save_model
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, to_link
from upslope.experiment.pair import fit_pair
from upslope.experiment.policy_table import policy_table
from upslope.experiment.protected import marks_of
from upslope.explain.stability.estimates import Outcomes, share_of
from upslope.explain.stability.fairness import fairness_frame, protected_study, ratio_of_shares

MARKS = {"sex": None, "age": [62]}


def loans(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    sex, age = random.choice(["F", "M"], rows), random.integers(20, 85, rows)
    table = pd.DataFrame(
        {
            "income": (random.normal(50, 12, rows) + 12 * (sex == "M")).round(1),
            "history": (age - 18 - 10 * random.random(rows)).clip(0).round(),
            "noise": random.random(rows),
            "sex": sex,
            "age": age,
        }
    )
    odds = (50 - table.income) / 8 + (age >= 62) - (sex == "M")
    return table.assign(default=(random.logistic(size=rows) < odds).astype(int))


LOANS = loans()


@pytest.fixture(scope="module")
def found():
    return review(LOANS, "default", {"income": -1}, protected=MARKS)


@pytest.fixture(scope="module")
def booster():
    rows = loans(seed=1)
    model = LGBMClassifier(n_estimators=20, verbose=-1, monotone_constraints=[-1, 0, 1])
    return model.fit(rows[["income", "history", "age"]], rows.default)


def held_out(found, table=LOANS):
    return table.loc[found.pair.test.X.index]


@pytest.mark.parametrize("model", ["constrained", "reference"])
@pytest.mark.parametrize("column", MARKS)
def test_the_figures_are_fairlearns(found, column, model):
    rows = held_out(found)
    groups = rows.sex if column == "sex" else np.where(rows.age >= 62, "62 or more", "under 62")
    chances = getattr(found, model).predict_proba(rows)[:, 1]
    said = (chances >= 0.5).astype(int)
    theirs = metrics.MetricFrame(
        metrics={
            "rows": metrics.count,
            "approval_rate": lambda y, said: metrics.selection_rate(y, said, pos_label=0),
            "false_positive_rate": metrics.false_positive_rate,
            "false_negative_rate": metrics.false_negative_rate,
            "error_rate": lambda y, said: np.mean(y != said),
        },
        y_true=rows.default,
        y_pred=said,
        sensitive_features=groups,
    ).by_group
    ours = found.fairness.query("column == @column and model == @model").set_index("group").loc[theirs.index]
    assert ours[theirs.columns].to_numpy() == pytest.approx(theirs.to_numpy())
    parity = metrics.demographic_parity_ratio(rows.default, 1 - said, sensitive_features=groups)
    assert sorted(ours.impact_ratio) == pytest.approx([parity, 1])
    gaps = (chances - rows.default).groupby(np.asarray(groups)).mean()
    assert ours.calibration_gap.tolist() == pytest.approx(gaps.tolist())
    assert (ours.approval_rate_low < ours.approval_rate).all()


def test_the_impact_ratios_interval_covers_the_truth():
    random, rows = np.random.default_rng(0), Outcomes(*np.ones((3, 60)))
    draws = ([share_of(rows, random.random(60) < rate) for rate in (0.2, 0.5)] for _ in range(1000))
    ratios = [ratio_of_shares(*shares) for shares in draws]
    assert 0.93 < np.mean([each.low <= 0.4 <= each.high for each in ratios]) < 0.98
    nobody = ratio_of_shares(share_of(rows, np.zeros(60, bool)), share_of(rows, np.ones(60, bool)))
    assert nobody.value == nobody.low == 0 < nobody.high < 0.1


def test_they_are_no_features_and_their_stand_ins_are_named(found):
    assert found.constrained.schema_.names == found.reference.schema_.names == ["income", "history", "noise"]
    for summary in (repr(found), Report(found.pair).sections["summary"]):
        assert "impact ratio" in summary
        assert "for age is history." in summary and "for sex is income." in summary


def test_nothing_is_shown_unless_a_column_is_protected():
    plain = review(LOANS, "default", kind="svm")
    assert "fairness" not in plain.findings
    assert plain.fairness.empty and "impact_ratio" in plain.fairness


def test_the_marks_survive_links_files_and_policies(found):
    experiment, marks = found.experiment, {"age": (62,), "sex": ()}
    assert experiment_from_text(experiment_to_text(experiment)).protected == marks
    assert from_link(to_link(experiment)).open(found._table).protected == marks
    policy = policy_table(experiment, found._table)
    assert review(LOANS, "default", policy=policy, kind="svm").experiment.protected == marks


@pytest.mark.parametrize("typed", [62, [62], "62", "62+", "62 and over", ">= 62"])
def test_bands_are_read_as_people_type_them(typed):
    assert marks_of({"age": typed}) == {"age": (62,)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signs": {"age": 1}}, "cannot have a sign"),
        ({"features": ["age", "income"]}, "cannot be a feature"),
        ({"policy": b"column,rule\nage,up\n"}, "cannot have a rule"),
        ({"policy": b"column,rule\nsex,protected\n", "features": ["sex", "income"]}, "cannot be a feature"),
        ({"policy": b"column,rule,bands\nincome,down,50\n"}, "Only a protected column has bands"),
        ({"protected": "default"}, "is the target"),
        ({"protected": "aeg"}, "lacks the column"),
        ({"protected": {"sex": 1}}, "does not hold numbers"),
        ({"protected": {"age": "old"}}, "no list of bands"),
    ],
)
def test_a_contradiction_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        review(LOANS, "default", **{"protected": ["age"]} | options)


def test_small_groups_are_withheld_and_an_approval_of_an_amount_needs_a_cutoff():
    table = LOANS.drop(columns="default").assign(sex=LOANS.sex.mask(LOANS.index < 4, "Rare"))
    table["is_test"] = table.index < 300
    found = review(table, "income", protected="sex", test="is_test", logged=True)
    rows, ours = held_out(found, table), found.fairness.query("model == 'constrained'")
    totals = rows.assign(predicted=found.constrained.predict(rows)).groupby("sex").sum().loc[["F", "M"]]
    assert ours.predicted_to_actual.tolist() == pytest.approx((totals.predicted / totals.income).tolist())
    assert ours.approval_rate.isna().all()
    section = Report(found.pair).sections["fairness"]
    assert "Rare" not in section and "withheld (4 rows in all)" in section
    pair = fit_pair(found.experiment.edit(decision={"cutoff": 40}), found._table, found._call)
    assert fairness_frame({"sex": protected_study(pair, "sex")}).impact_ratio.max() == 1


@pytest.mark.parametrize("kind", ["boosting", "forest", "smooth"])
def test_a_reviewed_model_is_said_to_use_it_and_its_challenger_does_not(booster, kind):
    found = review(LOANS, "default", model=booster, protected=MARKS, kind=kind)
    assert found.cautions.query("kind == 'protected'")["columns"].tolist() == [("age",)]
    assert "does not use sex directly" in repr(found.findings["fairness"])
    for model, changes in ((found.constrained, False), (found.reference, True)):
        young, old = (model.predict_proba(LOANS.assign(age=age)) for age in (30, 70))
        assert (young != old).any() == changes
    assert "directly" in Report(found.pair).sections["summary"]


def test_verify_fails_a_model_that_uses_it(booster, found, tmp_path):
    booster.booster_.save_model(theirs := tmp_path / "theirs.txt")
    save_model(found.constrained, ours := tmp_path / "ours")
    (policy := tmp_path / "policy.csv").write_text("column,rule,bands\nage,protected,62\n")
    for option in ("--protected=age=62", f"--policy={policy}"):
        for model, status in ((theirs, "violated"), (ours, "proved")):
            result = json.loads(printed_by("verify", model, option, "--json"))
            assert (result["status"], result["left_out"]) == (status, {"age": status})


@pytest.mark.parametrize("kind", ["boosting", "smooth"])
def test_verify_passes_a_challenger_that_takes_the_column_and_never_reads_it(booster, kind, tmp_path):
    save_model(
        review(LOANS, "default", model=booster, protected="age", kind=kind).constrained, tmp_path / "m"
    )
    assert json.loads(printed_by("verify", tmp_path / "m", "--protected=age", "--json"))["status"] == "proved"


@pytest.mark.parametrize("folds", [False, True])
def test_a_scorecard_uses_it_through_dummies_unless_a_step_drops_them(folds):
    rows = pd.get_dummies(LOANS[["income", "sex"]], drop_first=True)
    for kept in (1, 2):
        model = make_pipeline(SelectKBest(k=kept), LogisticRegression())
        model = (CalibratedClassifierCV(model, cv=2) if folds else model).fit(rows, LOANS.default)
        cautions = review(LOANS, "default", model=model, protected="sex").cautions
        assert ("protected" in set(cautions.kind)) == (kept == 2)


def test_the_command_line_takes_the_marks(found, tmp_path):
    LOANS.to_csv(table := tmp_path / "loans.csv", index=False)
    options = "--target=default", "--down=income", "--protected=sex", "--protected=age=62"
    printed = printed_by("report", table, *options, "-o", tmp_path / "report.html")
    assert found.findings["fairness"].verdict in printed
