"""A policy as people write it, on tables that it fits more or less well."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

from tests.data.credit import POLICY, credit
from upslope import export_model, review
from upslope.data.units import ColumnLabel
from upslope.errors import InputError
from upslope.experiment import policy_cells as cells
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.policy import apply_policy
from upslope.experiment.policy_table import policy_table, read_policy
from upslope.export.spreadsheet import to_csv
from upslope.model.codes import Code
from upslope.model.signs import Sign

SAVINGS = ["< 100", "100 < ... < 500", "500, or more"]


@pytest.fixture(scope="module")
def opened():
    frame = credit(300).assign(
        savings=SAVINGS * 100, town=["Ayr", "Ely"] * 150, opened=pd.date_range("2020-01-01", periods=300)
    )
    return open_file(frame.to_csv(index=False).encode(), "credit.csv")


def applied(text, opened, **options):
    return apply_policy(read_policy(text.encode()), *opened, **options)


def test_a_policy_sets_rules_reasons_codes_and_labels(opened):
    found = applied(POLICY, opened)
    experiment = found.experiment
    assert (found.n_rules, found.unmatched, experiment.roles.positive) == (10, (), "yes")
    assert experiment.signs["months_since_late"] == Sign("down", lowest=[-7])
    assert experiment.signs["age"] == ("valley", 45) and len(experiment.roles.codes) == 23
    assert experiment.roles["months_since_late"].codes[::2] == (Code(-9, "no record"), Code(-7, "never late"))
    assert experiment.reasons == {"months_since_late": "Time heals"}
    assert experiment.labels["age"] == ColumnLabel("", "years")


def test_every_format_gives_the_same_policy(tmp_path):
    frame = pd.DataFrame({"Feature": ["a", "b"], "Sign": [1, -1], "Codes": [-7, None], "Why": [None, "x, y"]})
    frame.to_excel(tmp_path / "policy.xlsx", index=False)
    typed = 'column, rule, codes, reason\na, Up, -7\n\nb, decreasing,,"x, y"'
    sources = [tmp_path / "policy.xlsx", frame.to_csv(sep="\t", index=False).encode("utf-16"), typed.encode()]
    assert all(read_policy(source) == read_policy(frame) for source in sources)


def test_a_saved_policy_restores_every_choice_and_runs_no_formula(opened):
    (first, table), evil = opened, '=HYPERLINK("x");@SUM(1)'
    more = f"column\trule\tturn\torder\tmissing\nsavings\tpeak\t{SAVINGS[1]}\t{' | '.join(SAVINGS)}\n"
    more += "opened\tvalley\t2020-03-01\ntown\tleave out\ntrades_20\t\t\t\t59 | 58"
    found = applied(more, (applied(POLICY, opened).experiment, table))
    roles = found.experiment.roles
    roles = roles.replacing(
        replace(roles["age"], codes=(Code(-9), Code(-8, "-1 days; or a = b"), Code(99.5)))
    )
    chosen = found.experiment.with_roles(roles).edit(
        reasons={"age": evil}, reason_wording={"age": "+{value}"}, labels={"age": ColumnLabel("-age", "%")}
    )
    saved = to_csv(policy_table(chosen, table))
    assert not found.unmatched and chosen.roles["savings"].order == tuple(SAVINGS)
    assert b'"=' not in saved and b";@" not in saved and b'"+' not in saved
    again = apply_policy(read_policy(saved), first, table)
    assert (again.experiment.edit(notes=()), again.unmatched) == (chosen.edit(notes=()), ())


def test_a_turn_is_in_real_units_and_a_preset_is_known_by_its_labels():
    experiment, table = open_named("king_county")
    label = table.quantity("log_sqft_lot").label
    peaked = applied(f"column,rule\n{label},peak at 5000", (experiment, table)).experiment
    assert peaked.signs["log_sqft_lot"].turn == pytest.approx(8.517193)
    assert policy_table(peaked, table).set_index("column").turn["log_sqft_lot"] == "5000"


def test_what_does_not_match_is_listed_and_the_rest_applies(opened):
    text = """column;rule;turn;codes;order;owner
    agee;up
    absent;free
    town;up;;-1
    savings;down;;;< 100 | 500, or more
    age;peak;1,500
    trades_0;valley;4,5
    default;up"""
    found = applied(text, opened)
    assert found.experiment.signs == {"trades_0": ("valley", 4.5)}
    for part in ("'owner'", "'agee'. Did you mean 'age'", "'town' have no order", "'town' is not a numeric"):
        assert part in " ".join(found.unmatched)
    for part in ("leaves out '100 < ... < 500'", "'1,500' is no plain number", "'default' is not a feature"):
        assert part in " ".join(found.unmatched)
    assert "absent" not in " ".join(found.unmatched)


def test_rules_keep_their_meaning_when_the_other_class_was_predicted(opened):
    experiment, table = opened
    other = experiment.with_roles(experiment.roles.replacing(positive="no"))
    other = other.edit(decision=other.decision.edit(high_is_good=True), signs={"trades_20": -1})
    found = applied(POLICY, (other, table)).experiment
    assert found.signs == {**applied(POLICY, opened).experiment.signs, "trades_20": 1}
    with pytest.raises(InputError, match="could mean the opposite"):
        applied(POLICY, (other, table), keep_target=True)


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("-7, -8, -9", {-7: None, -8: None, -9: None}),
        ("−7 -8;99.5", {-7: None, -8: None, 99.5: None}),
        ("-7 = never late, ever; -9: none; -8", {-7: "never late, ever", -9: "none", -8: None}),
        ("-8 | over 90 days = 98\nnone: -9", {-8: None, 98: "over 90 days", -9: "none"}),
        ("90 days late = 98", {98: "90 days late"}),
    ],
)
def test_codes_are_read_as_people_write_them(cell, codes):
    assert cells.read_codes(cell) == codes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,up\nincome,down", "row of headings"),
        ("column,rule\nage,sideways", "line for 'age'.*'sideways' is no rule"),
        ("column,rule,sign\nage,up,up", "two headings"),
        ("column,rule\nage,up\nAge,down", "two lines"),
        ("column,rule,reason\nage,up,fine\ntown,up,one, two\ntrades_0,up,fine", "Put quotes"),
        ("column,rule,turn\nage,up,4", "Only a peak"),
        ("column,codes\nage,never", "no list of codes"),
        ("column,best\nage,-7", "only under a rule"),
        ("column,rule,best,worst\nage,up,-7,-7", "ranked twice"),
        ("column,rule\n*,up", "codes and nothing else"),
        ("column,rule\n,up\nage,up", "names no column"),
        ("column,rule\ndefault,target = bad", "Name the right class"),
    ],
)
def test_a_policy_that_cannot_be_read_says_why(text, message, opened):
    with pytest.raises(InputError, match=message):
        applied(text, opened)


def test_review_takes_a_policy_and_its_model_keeps_it_wherever_it_goes(tmp_path):
    (tmp_path / "policy.csv").write_text(POLICY.replace("= yes", "= No") + "income;up\n", "utf-8")
    rows = credit(600)
    result = review(rows, "default", {"trades_0": -1}, policy=tmp_path / "policy.csv")
    signs = result.constrained.signs_
    assert (len(signs), signs["trades_0"], result.constrained.classes_[1]) == (10, -1, "no")
    assert [each.kind for each in result.experiment.cautions if "no column 'income'" in each.text] == [
        "unchecked"
    ]
    assert "valley: 45 years" in result.plot("age").to_json()
    export_model(result.constrained, tmp_path / "model.sql")
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("input", database)
        scored = pd.read_sql((tmp_path / "model.sql").read_text("utf-8"), database).prediction
    assert scored.to_numpy() == pytest.approx(result.constrained.predict_proba(rows)[:, 1])
