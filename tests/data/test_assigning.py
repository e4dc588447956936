import numpy as np
import pytest

from tests.data.tables import table_of
from upslope import InputError
from upslope.data.assigning import known_order, orderable_alike, with_missing, with_order, with_role
from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles

TABLE = table_of(
    {
        "size": ["b", "a", "c", "?"] * 100,
        "rooms": [10, 2, 1, 2] * 100,
        "late": [0, 1, -9, 1] * 100,
        "sold": [0, 1, 1, 0] * 100,
        "who": [f"person {number}" for number in range(400)],
        "price": np.linspace(1, 2, 400),
    }
)
ROLES = guess_roles(TABLE)


def test_a_new_target_brings_its_class_and_frees_the_old_one_and_the_exposure():
    roles = with_role(TABLE, with_role(TABLE, ROLES, "rooms", "exposure"), "sold", "target")
    assert (roles.target, roles.positive, roles.exposure) == ("sold", "1", None)
    assert roles["price"].role == roles["rooms"].role == "number"


def test_an_exposure_makes_zeros_and_ones_counts():
    roles = with_role(TABLE, with_role(TABLE, ROLES, "sold", "target"), "rooms", "exposure")
    assert list(Dataset.build(TABLE, roles).y[:2]) == [0, 0.5]


def test_a_code_that_leaves_two_values_makes_the_target_yes_no():
    roles = with_role(TABLE, ROLES, "late", "target")
    coded = with_missing(TABLE, roles, "late", ["-9", " "])
    assert (roles.positive, coded.positive, coded["late"].missing) == (None, "1", ("-9",))
    assert with_missing(TABLE, coded, "late", []) == roles


def test_the_users_order_survives_codes_coming_and_going():
    roles = with_missing(TABLE, with_order(ROLES, "size", ["c", "?", "a", "b"]), "size", ["?"])
    assert roles["size"].order == ("c", "a", "b")
    assert list(Dataset.build(TABLE, roles).X["size"].cat.codes[:4]) == [2, 1, 0, -1]
    assert with_missing(TABLE, roles, "size", [])["size"].order == ("c", "a", "b", "?")


def test_numbers_as_levels_start_in_numeric_order():
    assert with_role(TABLE, ROLES, "rooms", "ordered")["rooms"].order == ("1", "2", "10")


@pytest.mark.parametrize(("role", "message"), [("target", "more than 100 different"), ("ordered", "has 400")])
def test_an_identifier_is_neither_classes_nor_an_order(role, message):
    with pytest.raises(InputError, match=message):
        with_role(TABLE, ROLES, "who", role)


def test_an_order_is_never_invented_but_is_reused_for_the_same_levels():
    grades = ["Po", "Fa", "TA", "Gd", "Ex"]
    columns = {"kitchen": grades * 8, "roof": ["gd", "fa"] * 20, "wall": ["Gd", "Brick"] * 20}
    table = table_of(columns | {"price": np.linspace(1, 2, 40)})
    roles = guess_roles(table)
    assert known_order(table, roles, "kitchen") is None
    with pytest.raises(InputError, match="do not say which is lowest"):
        with_role(table, roles, "kitchen", "ordered")
    assert known_order(table, roles, "kitchen", earlier=grades) == tuple(grades)
    assert orderable_alike(table, roles, "kitchen", grades) == {"roof": ("fa", "gd")}
    roles = with_order(roles, "kitchen", grades)
    assert (known_order(table, roles, "roof"), known_order(table, roles, "wall")) == (("fa", "gd"), None)
