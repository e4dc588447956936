import pytest

from upslope.data.assigning import split_codes, with_code_label, with_codes
from upslope.data.roles import ColumnRole, Roles
from upslope.errors import InputError
from upslope.model.codes import Code

ROLES = Roles(
    (
        ColumnRole("bad", "target"),
        ColumnRole("a", missing=("-9", "?")),
        ColumnRole("b"),
        ColumnRole("c", "category"),
    )
)


@pytest.mark.parametrize(
    "codes",
    [[-7, -8, -9], "-7, -8, -9", "-7,-8,-9", "−9 −8  -7.0", ["-7; -8", -9], "–7, –8, –9"],
)
def test_codes_match_however_they_are_typed(codes):
    roles = with_codes(ROLES, codes)
    assert roles.codes == {"a": (-9, -8, -7), "b": (-9, -8, -7)}
    assert roles["a"].missing == ("?",)


def test_words_are_read_as_missing_and_labels_are_kept():
    labelled = with_codes(ROLES, {"b": {-7: "never late", "not asked": ""}})
    assert labelled["b"] == ColumnRole("b", missing=("not asked",), codes=(Code(-7, "never late"),))
    assert with_codes(labelled, [-7, -9])["b"].codes == (Code(-9), Code(-7, "never late"))


def test_a_label_reaches_the_columns_that_have_no_other_for_the_code():
    roles = with_code_label(with_codes(ROLES, [-9]), "a", -9, "no record")
    assert roles["b"].codes == (Code(-9, "no record"),)
    other = with_code_label(with_codes(roles, {"b": {-9: "refused"}}), "a", -9, "no file")
    assert [str(other[name].codes[0]) for name in "ab"] == ["no file (code −9)", "refused (code −9)"]


def test_a_comma_that_may_be_a_thousands_mark_is_asked_about():
    assert split_codes("99, 999") == ["99", "999"]
    with pytest.raises(InputError, match="one code or several"):
        split_codes("99,999")
