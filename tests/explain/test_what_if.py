import numpy as np
import pytest

from tests.explain.shapley_reference import SIGNS, houses
from upslope import InputError
from upslope.data.roles import ColumnRole, Roles
from upslope.data.units import Quantity
from upslope.experiment.case import Case, require_row, require_value
from upslope.experiment.kinds import KINDS
from upslope.experiment.opening import cutoff, guess_high_is_good, open_file, with_cutoff
from upslope.experiment.pair import fit_pair
from upslope.explain.pair import what_if as cases


@pytest.fixture(scope="module")
def opened():
    X, y, _ = houses()
    frame = X.drop(columns="grade").assign(price=np.where(X.index == 3, np.nan, y * 1000))
    experiment, table = open_file(frame.to_parquet(), "houses.parquet")
    signs = {name: SIGNS[name] for name in ("area", "age")}
    return experiment.edit(signs=signs, forest=experiment.forest.edit(n_estimators=10)), table


def test_edits_reach_both_models_and_leave_the_table_alone(opened):
    pair = fit_pair(*opened)
    case = Case(pair, 4, {"area": 3900.0, "town": None})
    edited = pair.dataset.X.loc[[4]].assign(area=3900.0, town=None)
    for name, model in pair.models.items():
        assert cases.predictions(case)[name] == model.predict(edited)[0]
        assert cases.predictions(case.unedited())[name] == model.predict(pair.dataset.X.loc[[4]])[0]
    assert "row 5." in case.description()


def test_every_model_compares_a_value_with_the_same_average(opened):
    experiment, table = opened
    said = set()
    for model in KINDS:
        case = Case(fit_pair(experiment.edit(model=model), table), 4, {"area": 3900.0})
        for label, found in cases.shares(case).items():
            said.add(cases.reasons(case, label, found, good=True)[0][0])
    (reason,) = said
    average = float(reason.removeprefix("area: 3,900 (average: ").removesuffix(")").replace(",", ""))
    assert average == pytest.approx(table.frame["area"].mean(), rel=0.02)


def test_each_models_reasons_are_on_its_own_scale():
    X, y, _ = houses()
    frame = X.drop(columns="grade").assign(target=y > np.median(y))
    experiment, table = open_file(frame.to_parquet(), "houses.parquet")
    forest = experiment.edit(model="forest", forest={"n_estimators": 10}, signs={"area": 1})
    case = Case(fit_pair(forest, table), 4, {"area": 3900.0})
    (signed, odds), (free, chance) = cases.shares(case).items()
    factor = float(cases.reasons(case, signed, odds, True)[0][1].removeprefix("multiplies the odds by "))
    points = float(cases.reasons(case, free, chance, True)[0][1].split()[-2])
    assert factor == pytest.approx(np.exp(odds.values.max()), rel=0.01)
    assert points == pytest.approx(100 * chance.values.max(), abs=0.5)
    assert cases.background_note(case).endswith("the odds. The unconstrained model adds its effects up.")
    assert case.scales[signed].label(-0.002) == "odds ÷1.002"


def test_each_kind_of_model_keeps_a_cutoff_in_its_own_units(opened):
    experiment, table = opened
    pair = fit_pair(experiment, table)
    assert cutoff(pair) is None
    experiment = with_cutoff(experiment, pair.response, 2500)
    assert cutoff(fit_pair(experiment.edit(log_target=True), table)) == 2500
    assert cutoff(fit_pair(experiment.edit(model="svm"), table)) == 0
    with pytest.raises(InputError, match="between 0% and 100%"):
        with_cutoff(experiment, Quantity("chance", kind="share"), 1.2)


def test_rows_and_values_that_cannot_be_are_refused(opened):
    dataset = fit_pair(*opened).dataset
    for number, message in ((600, "no row 601"), (-1, "no row 0"), (3, "Row 4 is not in use.*no 'price'")):
        with pytest.raises(InputError, match=message):
            require_row(dataset, number)
    for name, value in (("town", 4.0), ("town", 0.5), ("sold", 1e9), ("area", 1e300), ("area", np.nan)):
        with pytest.raises(InputError, match="cannot have that value"):
            require_value(dataset.quantities[name], value)
    lot = Quantity("lot", logged=True)
    with pytest.raises(InputError, match="above zero"):
        require_value(lot, lot.encoded(0))


def test_a_prediction_just_under_the_cutoff_is_not_shown_as_the_cutoff():
    assert cases.shown_beside(Quantity("chance", kind="share"), 0.49996, 0.5) == "49.996%"


@pytest.mark.parametrize(
    ("target", "positive", "good"),
    [
        ("price", None, True),
        ("default", "2", False),
        ("default", "no", True),
        ("class", "bad", False),
        ("credit_risk", "good", True),
        ("no_default", "1", True),
        ("n_claims", None, False),
        ("IsFraud", "1", False),
        ("gloss", None, True),
    ],
)
def test_the_first_guess_of_good_news(target, positive, good):
    assert guess_high_is_good(Roles((ColumnRole(target, "target"), ColumnRole("x")), positive)) == good
