import numpy as np
import pandas as pd
import pytest

from upslope.data.assigning import with_codes, with_order, with_role
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.experiment.remembered import with_roles
from upslope.experiment.workspace import Workspace


class Session:
    """Edits as the pages make them."""

    def __init__(self, experiment, table):
        self.space, self.table = Workspace().opened(experiment, table), table

    @property
    def now(self):
        return self.space.now.experiment

    def edit(self, new):
        self.space = self.space.edited(new)
        return self.now

    def sign(self, name, sign):
        return self.edit(self.now.with_signs({name: sign}))

    def roles(self, roles):
        return self.edit(with_roles(self.now, roles, self.table, self.space.now.past))

    def role(self, name, role):
        return self.roles(with_role(self.table, self.now.roles, name, role))

    def positive(self, name):
        return self.roles(self.now.roles.replacing(positive=name))


@pytest.fixture
def session():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)).round(2), columns=["debt", "income", "age"])
    frame["band"] = rng.choice(["x", "y", "z"], 200)
    frame["default"] = (frame.debt - frame.income + rng.normal(size=200) > 0).astype(int)
    first, table = open_file(frame.to_csv(index=False).encode(), "loans.csv")
    start = first.edit(
        signs={"debt": 1, "income": -1},
        reasons={"debt": "More debt is riskier"},
        reason_wording={"debt": "Too much debt", "age": "Age of {value}"},
        svm={"order": ["income", "age", "debt"]},
        decision={"high_is_good": False, "cutoff": 0.3, "score_cutoff": 0.5},
    )
    return Session(start, table)


@pytest.mark.parametrize("steps", [[-1], [0], [0, -1], ["peak"]])
def test_a_reason_goes_and_comes_back_with_its_sign(session, steps):
    start = session.now
    for sign in steps:
        assert session.sign("debt", sign).reasons == {}
        assert list(session.now.reason_wording) == ["age"]
    assert session.sign("debt", 1) == start


def test_a_reason_that_was_deleted_stays_deleted(session):
    session.sign("debt", 0), session.sign("debt", 1)
    session.edit(session.now.edit(reasons={}))
    session.sign("debt", 0)
    assert session.sign("debt", 1).reasons == {}


@pytest.mark.parametrize("role", ["ignored", "category"])
def test_a_column_gets_its_rule_back(session, role):
    start = session.now
    assert "debt" not in session.role("debt", role).signs
    assert session.role("debt", "number") == start


def test_a_free_column_gets_its_wording_back_and_keeps_it_under_a_sign(session):
    start = session.now
    assert "age" not in session.role("age", "ignored").reason_wording
    assert session.role("age", "number") == start
    assert session.sign("age", 1).reason_wording == start.reason_wording


def test_the_other_class_gives_the_same_decisions(session):
    start = session.edit(session.now.edit(model="svm"))
    other = session.positive("0")
    assert (other.signs, other.reasons) == ({"debt": -1, "income": 1}, start.reasons)
    assert other.decision == start.decision.edit(high_is_good=True, cutoff=0.7, score_cutoff=-0.5)
    first, second = (fit_pair(each, session.table).constrained.coef_ for each in (start, other))
    assert (np.sign(first) == -np.sign(second))[0, :2].all()
    assert session.positive("1") == start


def test_zeros_and_ones_as_numbers_point_the_same_way_as_the_class_one(session):
    start = session.now
    as_number = session.positive(None)
    assert (as_number.signs, as_number.decision.high_is_good) == (start.signs, False)
    assert session.positive("0").signs == {"debt": -1, "income": 1}


def test_each_outcome_has_its_own_signs(session):
    start = session.now
    assert session.role("band", "target").signs == {}
    first_class = session.sign("age", 1).roles.positive
    assert session.positive(min({"x", "y"} - {first_class})).signs == {}
    assert session.positive(first_class).signs == {"age": 1}
    assert session.role("default", "target") == start


def test_a_rule_keeps_its_meaning_and_its_reason_when_the_levels_are_reversed(session):
    session.roles(with_order(session.now.roles, "band", "xyz"))
    start = session.edit(session.now.with_signs({"band": 1}).edit(reasons={"band": "z is the riskiest"}))
    turned = session.roles(with_order(start.roles, "band", "zyx"))
    assert (turned.sign("band"), turned.reasons) == (-1, start.reasons)
    assert "sign is reversed" in session.space.notes[0]
    assert session.roles(start.roles) == start
    assert session.roles(with_order(start.roles, "band", "yxz")).sign("band") == 1
    assert "Check that it still holds" in session.space.notes[0]


def test_a_column_that_was_the_target_gets_its_codes_and_its_sign_back(session):
    start = session.roles(with_codes(session.now.roles, {"debt": [-9]}))
    session.role("debt", "target")
    assert session.role("default", "target") == start
