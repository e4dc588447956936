import pytest

from upslope.data.roles import ColumnRole
from upslope.errors import InputError
from upslope.experiment.opening import change_roles, first_feature, open_named
from upslope.experiment.setting_groups import BoostingSettings


@pytest.fixture(scope="module")
def houses():
    return open_named("king_county")[0]


def test_the_same_signs_in_any_order_are_the_same_experiment(houses):
    one, other = (
        houses.edit(signs={"lat": 1, "long": -1}),
        houses.edit(signs={"long": -1, "year": 0, "lat": 1}),
    )
    assert one == other != houses
    assert hash(one) == hash(other)


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ({"signs": {"grde": 1}}, "Did you mean 'grade'"),
        ({"signs": {"grade": 2}}, "sign of 'grade'"),
        ({"signs": {"grade": float("nan")}}, "sign of 'grade'"),
        ({"forest": {"n_estimators": 10**6}}, "forest.n_estimators.*500"),
        ({"boosting": {"max_leaf_nodes": 10**6}}, "boosting.max_leaf_nodes"),
        ({"svm": {"C": float("inf")}}, "svm.C"),
        ({"svm": {"order": ["lat", "lat"]}}, "twice"),
        ({"holdout": {"share": 0.99}}, "held-out share"),
        ({"holdout": {"shares": 0.3}}, "holdout.shares"),
        ({"reasons": {"grade": "x" * 501}}, "reasons.grade"),
        ({"model": "net"}, "model"),
    ],
)
def test_a_bad_setting_is_refused_by_name(houses, changes, culprit):
    with pytest.raises(InputError, match=culprit):
        houses.edit(**changes)


def test_a_feature_left_out_keeps_its_sign_for_later(houses):
    without = houses.edit(left_out=["log_sqft_lot"])
    assert "log_sqft_lot" not in without.active_signs
    assert first_feature(without) == "grade"
    assert without.edit(left_out=[]) == houses


def test_one_feature_must_stay_in_use(houses):
    with pytest.raises(InputError, match="at least one"):
        houses.edit(left_out=houses.features)


def test_an_unordered_category_loses_its_sign_and_cannot_take_one(houses):
    changed = houses.with_roles(houses.roles.replacing(ColumnRole("grade", "category")))
    assert houses.signs.keys() - changed.signs.keys() == {"grade"}
    with pytest.raises(InputError, match="Order its levels"):
        changed.with_signs({"grade": 1})


def test_a_new_target_drops_what_was_said_in_the_old_ones_units(houses):
    priced = houses.edit(svm={"threshold": 5e5}, decision={"cutoff": 4e5})
    changed = change_roles(priced, houses.roles.replacing(ColumnRole("price"), ColumnRole("long", "target")))
    assert (changed.svm.threshold, changed.decision.cutoff, changed.log_target) == ("median", None, False)


def test_the_poisson_loss_brings_cross_validation_and_no_other_loss_changes_it():
    chosen = {loss: BoostingSettings().with_loss(loss).cross_validate for loss in ("poisson", "gamma")}
    assert chosen == {"poisson": True, "gamma": False}
    assert BoostingSettings(cross_validate=True).with_loss("gamma").cross_validate


def test_an_exposure_brings_poisson_boosting(houses):
    changed = change_roles(houses, houses.roles.replacing(ColumnRole("floors", "exposure")))
    assert (changed.model, changed.loss) == ("boosting", "poisson")
