"""An experiment on ordered classes predicts a chosen class or higher."""

import numpy as np
import pandas as pd
import pytest

import upslope
from tests.model.test_ordered import at_least, graded
from upslope.charts.quality import classes_figure
from upslope.data.assigning import with_missing, with_order, with_positive, with_role
from upslope.errors import InputError
from upslope.experiment.cache_keys import identify
from upslope.experiment.case import Case
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.kinds import KINDS
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_model, fit_pair
from upslope.experiment.policy import apply_policy, check_outcome
from upslope.experiment.policy_table import policy_table, read_policy
from upslope.experiment.recipe import search
from upslope.experiment.remembered import with_roles
from upslope.explain.pair.scores import metric_lines
from upslope.explain.pair.what_if import class_chances, predictions
from upslope.explain.pricing import total_cost
from upslope.export.snippets import snippet
from upslope.export.table_model import table_model

ORDER = ("low", "medium", "high")


def risks(n_rows=400):
    X, y, _ = graded(n_rows)
    return X.round(3).assign(risk=np.array(ORDER)[y.cat.codes.clip(0, 2)])


def opened(frame=None):
    experiment, table = open_file((risks() if frame is None else frame).to_csv(index=False).encode(), "a.csv")
    return experiment.edit(signs={"up": 1}, boosting={"n_estimators": 30}, forest={"n_estimators": 10}), table


def choosing(experiment, name):
    return experiment.edit(roles=with_positive(experiment.roles, name, ordered=True))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ORDER[1:])
def test_every_kind_predicts_the_class_or_higher(kind, name):
    experiment, table = opened()
    assert experiment.roles.order == ORDER and not experiment.decision.high_is_good
    pair = fit_pair(choosing(experiment, name).edit(model=kind), table)
    assert (pair.dataset.y == risks().risk.isin(ORDER[ORDER.index(name) :])).all()
    assert pair.dataset.target.label == f"Chance that risk is {name.replace('medium', 'medium or higher')}"
    assert upslope.verify(pair.constrained, "up", 1).status == "proved"
    assert float(metric_lines(pair)[0].constrained) > 0.8
    if not experiment.edit(model=kind).kind.gives_score:
        response = pair.constrained.response(pair.constrained.encode(pair.train.X))
        assert response.mean() == pytest.approx(pair.train.y.mean(), abs=0.03)


@pytest.mark.parametrize("kind", ["boosting", "smooth"])
def test_another_class_refits_nothing_and_keeps_the_rules(kind):
    experiment, table = opened()
    experiment = experiment.edit(model=kind)
    experiment, kept, done = (
        experiment.edit(boosting={"tune": True}, labels={"risk": {"text": "Risk"}}),
        {},
        [],
    )

    def cached(function, *arguments):
        key = function, identify(arguments)
        if key not in kept:
            done.append(function)
            kept[key] = function(*arguments)
        return kept[key]

    first = fit_pair(choosing(experiment, "medium"), table, cached)
    cost = total_cost(first, cached)
    done.clear()
    changed = with_roles(first.experiment, choosing(experiment, "high").roles, table)
    second = fit_pair(changed, table, cached)
    assert total_cost(second, cached).own.cost == pytest.approx(cost.own.cost)
    assert cost.own.metric == "Ranked probability score"
    assert not {fit_model, search} & set(done)
    assert second.signs == first.signs and second.response.label == "Chance that Risk is high"
    chances = at_least(first.constrained.predict_proba(first.dataset.X[:1]))[0]
    for pair, chance in zip((first, second), chances, strict=True):
        assert next(iter(predictions(Case(pair, 0)).values())) == pytest.approx(chance)
        bars = classes_figure(class_chances(Case(pair, 0)), ORDER, pair.experiment.roles.positive).data[0]
        solid = np.equal(bars.marker.opacity, 1)
        assert [bars.y.sum(), bars.y[solid].sum()] == pytest.approx([1, chance])
        assert Case(pair, 0).description().endswith(f"Risk was {risks().risk[0]}.")


def test_whole_numbers_can_be_made_classes_and_keep_their_signs():
    frame = risks().assign(quality=lambda rows: rows.risk.map({"low": 8, "medium": 9, "high": 10}))
    frame.loc[0, "quality"] = 11
    experiment, table = opened(frame.drop(columns="risk"))
    assert experiment.roles.positive is None
    ordered = with_roles(experiment, with_order(experiment.roles, "quality", ["8", "9", "10", "11"]), table)
    assert ordered.signs == experiment.signs
    assert fit_pair(ordered, table).dataset.classes == ("below 10", "10 or higher")
    with pytest.raises(InputError, match="rows has the class '11'"):
        fit_pair(choosing(ordered, "11"), table)
    fewer = with_roles(ordered, with_missing(table, ordered.roles, "quality", ["11"]), table)
    assert fewer.roles.order == ("8", "9", "10") and fewer.signs == experiment.signs
    assert not with_roles(fewer, with_order(fewer.roles, "quality", ["10", "9", "8"]), table).signs


def test_an_order_that_the_user_gave_a_feature_serves_it_as_the_target():
    experiment, table = opened(risks().assign(band=["pear", "fig", "plum", "plum"] * 100))
    roles = with_order(experiment.roles, "band", ["plum", "fig", "pear"])
    assert with_role(table, roles, "band", "target").order == ("plum", "fig", "pear")
    assert not with_role(table, experiment.roles, "band", "target").order


def test_a_saved_experiment_without_an_order_stays_one_class_against_the_rest():
    experiment, table = opened()
    for roles, yes in (
        (experiment.roles, ORDER[1:]),
        (with_positive(experiment.roles, "medium"), ["medium"]),
    ):
        saved = experiment_from_text(experiment_to_text(choosing(experiment, "medium").edit(roles=roles)))
        saved = choosing(saved, "medium")
        assert (fit_pair(saved, table).dataset.y == risks().risk.isin(yes)).all()


def test_a_policy_keeps_the_order_or_the_lack_of_one():
    experiment, table = opened()
    against = experiment.edit(roles=with_positive(experiment.roles, "medium"))
    for source, other in ((experiment, against), (against, experiment)):
        policy = read_policy(policy_table(source, table))
        assert apply_policy(policy, other, table).experiment.roles == source.roles
    model = table_model(fit_pair(choosing(experiment, "high"), table))
    assert check_outcome(read_policy(policy_table(experiment, table)), model, ["risk"], dict) == []
    with pytest.raises(InputError, match="could mean the opposite"):
        check_outcome(read_policy(policy_table(against, table)), model, ["risk"], dict)


def test_the_model_file_and_the_script_give_the_same_model(tmp_path, monkeypatch):
    experiment, table = opened()
    pair = fit_pair(choosing(experiment, "high"), table)
    monkeypatch.chdir(tmp_path)
    upslope.save_model(table_model(pair), "risk.upslope-model")
    model, expected = upslope.load_model("risk.upslope-model"), pair.constrained.predict_proba(pair.dataset.X)
    assert model.classes_.tolist() == list(ORDER) and (model.predict_proba(risks()) == expected).all()
    assert model.score(risks(), risks().risk.str.upper()) == np.mean(model.predict(risks()) == risks().risk)
    risks().to_csv("a.csv", index=False)
    exec(snippet("Upslope", pair.experiment, pair.train), names := {})
    assert (names["constrained"].predict_proba(pair.dataset.X) == expected).all()
    assert names["model"].cuts_[-1] == 0


def test_a_forest_of_one_class_or_higher_is_scored_and_checked_on_the_tables_own_classes():
    experiment, table = opened()
    pair = fit_pair(choosing(experiment, "medium").edit(model="forest"), table)
    model = table_model(pair)
    assert model.score(risks(), risks().risk) == pair.constrained.score(pair.dataset.X, pair.dataset.y)
    assert check_outcome(read_policy(policy_table(pair.experiment, table)), model, ["risk"], dict) == []


def test_review_takes_an_ordered_categorical(tmp_path):
    names = {"low": "C", "medium": "A", "high": "B"}
    frame = risks().assign(risk=lambda rows: pd.Categorical(rows.risk.map(names), [*"CAB"], ordered=True))
    result = upslope.review(frame, target="risk", signs={"up": 1}, positive="A")
    assert result.constrained.classes_.tolist() == [*"CAB"]
    assert "Ranked probability score" in result.scores.index
    result.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert "risk is A or higher" in text and "C &lt; A &lt; B" in text and "Ranked probability score" in text
