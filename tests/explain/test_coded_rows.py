"""What the pages say of a row that has a special code, or that a code would help."""

import numpy as np
import pandas as pd
import pytest

from upslope.charts.audit import counterexample_figure
from upslope.data.assigning import with_codes
from upslope.experiment.case import dials_of
from upslope.experiment.opening import describe_features, open_file
from upslope.experiment.pair import fit_pair
from upslope.explain import rules
from upslope.explain.changes import Goal, smallest_changes
from upslope.explain.reasons import in_words
from upslope.export.tables import average_curves
from upslope.model.signs import Sign

LOSSES = {-9: 90, 1: 30, 2: 40, 3: 5, 4: 60, 5: 70, 6: 80}  # 3 is a code among the ordinary values


def pair_with(sign):
    rows = pd.DataFrame({"months": [*LOSSES] * 60, "loss": [*LOSSES.values()] * 60})
    experiment, table = open_file(rows.to_csv(index=False).encode(), "late.csv")
    roles = with_codes(experiment.roles, {"months": {-9: "no record", 3: ""}})
    experiment = experiment.with_roles(roles).edit(model="forest", signs={"months": sign})
    return fit_pair(experiment, table)


@pytest.fixture(scope="module")
def pair():
    return pair_with(1)


def test_no_change_starts_or_ends_at_a_code(pair):
    def changes(months, level):
        goal, inputs = Goal(pair.response, "at most", level), dials_of(pair.constrained, pair.train)
        return smallest_changes(pair.constrained, np.array([months]), goal, inputs, ["months"])

    assert [change.after for change in changes(5.0, 45)] == [2]
    assert not changes(5.0, 10) and not changes(-9.0, 45)


def test_a_reason_names_the_code_and_an_average_leaves_codes_out(pair):
    quantity = pair.dataset.quantities["months"]
    coded, ordinary = in_words(pair.constrained, 0, [-9, 6], quantity)
    assert coded == "months: no record (code −9)" and ordinary.startswith("months: 6 (average: 3.")
    assert in_words(pair.constrained, 0, [3, 6], wording="{value} is long") == ["months: code 3", "6 is long"]
    assert describe_features(pair.dataset) == {"months": "From 1 to 6"}


def test_the_table_of_curves_has_a_line_for_each_code(pair):
    curves = average_curves(pair).set_index("value").constrained
    assert curves[["-9", "3"]].tolist() == pytest.approx([90, 5], abs=2)


def test_a_broken_rank_is_shown_as_a_change_to_the_code():
    pair = pair_with(Sign("up", lowest=[-9, 3]))
    (rule,) = rules.check_rules(pair)
    case = rule.reference.worst[0]
    assert rules.rules_summary(pair, [rule])[0].endswith("for every input.")
    assert "change its months" in (text := rules.counterexample_text(pair, "months", case))
    assert "no record (code −9)" in text
    rings = [
        trace for trace in counterexample_figure(pair, "months", case).data if trace.name == "Counterexample"
    ]
    assert sorted(trace.xaxis for trace in rings) == ["x", "x2"]
