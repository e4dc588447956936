import numpy as np
import pandas as pd
import pytest

import upslope
from tests.conftest import AWKWARD_NAMES
from tests.data.tables import dataset_of, roles_of, table_of
from upslope import InputError, load_dataset
from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles
from upslope.data.roles import ColumnRole, Roles
from upslope.model.schema import Schema


def test_king_county_ships_with_its_thirteen_features_and_log_price():
    houses = load_dataset("king_county")
    names = "grade year building_age sqft_living log_sqft_lot bedrooms bathrooms floors zipcode lat long"
    assert list(houses.X) == [*names.split(), "condition", "waterfront"]
    assert len(houses) == 21_613
    first = [7, 2014, 59, 1180, np.log(5650), 3, 1, 1, 98178, 47.5112, -122.257, 3, 0]
    np.testing.assert_allclose(houses.X.iloc[0], first, rtol=1e-12)
    assert houses.target.show(houses.y[0]) == "$221,900"
    assert houses.y[0] == pytest.approx(np.log(221_900))


def test_the_simulated_preset_is_yes_no():
    simulated = load_dataset("simulated")
    assert (simulated.X.shape, simulated.task, set(simulated.y)) == ((10_000, 5), "classification", {0, 1})


def test_a_sign_on_an_unordered_category_is_refused_with_an_offer_to_order_it():
    dataset = dataset_of({"city": ["Oslo", "Rome"], "y": [1, 2]}, ColumnRole("city", "category"))
    assert dataset.roles.signable == ()
    with pytest.raises(InputError, match="Order its levels"):
        Schema.infer(dataset.X).signs({"city": 1})


@pytest.mark.parametrize("code", ["-9", "−9", " -9.0"])
@pytest.mark.parametrize("cells", [[-9, 0, 1, 2], ["-9", "0", "1", "2"]])
def test_a_declared_code_is_missing_and_escapes_the_sign(code, cells):
    dataset = dataset_of({"x": cells, "y": [9, 1, 2, 3]}, ColumnRole("x", missing=(code,)), repeat=30)
    model = upslope.BoostedRegressor(n_estimators=300, monotonic_cst={"x": 1}).fit(dataset.X, dataset.y)
    np.testing.assert_allclose(model.predict(dataset.X[:4]), [9, 1, 2, 3], atol=0.01)


def test_names_stay_as_typed():
    random = np.random.default_rng(0)
    table = table_of({name: random.normal(size=30) for name in [*AWKWARD_NAMES, "target"]})
    dataset = Dataset.build(table, guess_roles(table))
    assert list(dataset.X) == [quantity.label for quantity in dataset.quantities.values()] == AWKWARD_NAMES


def test_exposure_makes_a_rate_and_multiplies_the_weight():
    columns = {"x": [0, 1, 2], "y": [1, 2, 5], "years": [0.5, 1, 0], "w": [3, 1, 1]}
    dataset = dataset_of(columns, ColumnRole("years", "exposure"), ColumnRole("w", "weight"))
    assert (set(dataset.y), list(dataset.weights[:2]), dataset.features) == ({2}, [1.5, 1], ("x",))
    assert dataset.notes == ("10 row(s) have an empty or zero 'years' and are left out.",)


def test_rows_without_a_target_are_left_out_aloud_and_the_rest_keep_their_numbers():
    dataset = dataset_of({"x": range(4), "y": [1, None, -1, 2]}, ColumnRole("y", "target", missing=("-1",)))
    assert list(dataset.X.index[:4]) == list(dataset.y.index[:4]) == [0, 3, 4, 7]
    assert dataset.notes == ("20 row(s) have no 'y' and are left out.",)


def test_spellings_of_a_level_are_one_level_under_the_commonest():
    cities = ["new york", "New York", "New York", " NewYork ", "Oslo", "  ", None]
    dataset = dataset_of({"city": cities, "y": range(7)}, ColumnRole("city", "category"))
    assert dataset.X.city[:7].cat.add_categories("-").fillna("-").tolist() == ["New York"] * 4 + [
        "Oslo",
        "-",
        "-",
    ]


def test_new_rows_are_typed_as_the_model_knows_them():
    columns = {"city": ["Oslo", "Rome"], "size": ["low", "high"], "unused": [1, 2], "y": [1, 2]}
    dataset = dataset_of(
        columns, ColumnRole("city", "category"), ColumnRole("size", "ordered", ("low", "high"))
    )
    schema = Schema.infer(dataset.select(["city", "size"]).X)
    new = pd.DataFrame({"size": ["HIGH ", "vast"], "city": ["ROME", "Paris"]})
    np.testing.assert_array_equal(schema.encode(dataset.roles.apply(new, schema)), [[1, 1], [np.nan] * 2])
    with pytest.raises(InputError, match=r"lacks the column.*'city'"):
        dataset.roles.apply(new[["size"]], schema)


def test_one_class_against_the_rest():
    dataset = dataset_of({"x": range(4), "y": ["a", "B", "c", "b "]}, positive="b")
    assert (list(dataset.y[:4]), dataset.classes) == ([0, 1, 0, 1], ("not B", "B"))


def test_a_threshold_in_real_units_makes_a_number_yes_no():
    columns = {"x": range(4), "y": [1, 2, 3, 4]}
    assert list(dataset_of(columns, threshold=3, log_target=True).y[:4]) == [0, 0, 0, 1]
    assert dataset_of(columns, threshold="median").classes == ("2.5 or less", "above 2.5")
    assert list(dataset_of({"x": range(3), "y": [0, 5, 5]}, threshold="median").y[:3]) == [0, 1, 1]


@pytest.mark.parametrize(
    ("changes", "special", "options", "message"),
    [
        ({"y": [5, 5, 5]}, [], {}, "'y' is constant: it is 5 in every row"),
        ({"y": ["a"] * 3}, [], {"positive": "a"}, "it is a in every row"),
        ({}, [], {"repeat": 2}, "only 6 row"),
        ({"y": [None] * 3}, [], {}, "only 0 row.* with a usable 'y'"),
        ({"y": [0, 1, 2]}, [], {"log_target": True}, "zero or negative in 10 row"),
        ({"y": list("abc")}, [], {}, "3 class.*against the rest"),
        ({"y": ["good", "bad", "bad"]}, [], {"positive": "baad"}, "Did you mean 'bad'"),
        ({}, [], {"threshold": 3}, "No row has 'y' above 3"),
        ({"x": ["1", "2", "many"]}, [], {}, "'x' should hold numbers, but it has 'many'"),
        ({"x": ["3/4/2020"] * 3}, [ColumnRole("x", "date")], {}, "'x' should hold dates"),
        ({"x": list("abc")}, [ColumnRole("x", "ordered", ("a", "b"))], {}, "leaves out 'c'"),
        ({"w": [1, -2, 1]}, [ColumnRole("w", "weight")], {}, "weight 'w' is negative"),
    ],
)
def test_what_cannot_be_fitted_gets_a_message(changes, special, options, message):
    with pytest.raises(InputError, match=message):
        dataset_of({"x": [1, 2, 3], "y": [1, 2, 3]} | changes, *special, **options)


def test_roles_that_contradict_each_other_are_refused():
    target, feature = ColumnRole("y", "target"), ColumnRole("x")
    for columns, positive, message in [
        ((feature,), None, "No column is the target"),
        ((target,), None, "No column is left"),
        ((target, feature, ColumnRole("z", "target")), None, "Only one column"),
        ((target, feature, ColumnRole("e", "exposure")), "1", "is yes/no"),
    ]:
        with pytest.raises(InputError, match=message):
            Roles(columns, positive)


def test_roles_for_another_table_name_the_missing_column():
    with pytest.raises(InputError, match=r"lacks the column.*'x'"):
        Dataset.build(table_of({"y": [1]}), roles_of(table_of({"x": [1], "y": [1]})))
