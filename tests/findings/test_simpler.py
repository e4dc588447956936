import numpy as np
import pandas as pd
import pytest

from upslope import review
from upslope.findings.simpler import CURVES, LINES, SMOOTH


def finding_for(effect, signs=None):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((1500, 3)), columns=list("abc"))
    table["y"] = table.eval(effect) + rng.normal(0, 0.2, len(table))
    return review(table, "y", signs or {"a": 1}).findings["simpler"]


@pytest.mark.parametrize(
    ("effect", "simplest"),
    [
        ("3 * a - b", LINES),
        ("3 * a ** 4 + sin(6 * b)", CURVES),
        ("3 * a + 5 * (b > 0.5) * (c > 0.5)", SMOOTH),
    ],
)
def test_the_simplest_model_that_can_follow_the_truth_is_named(effect, simplest):
    finding = finding_for(effect)
    name, difference = finding.contender
    assert name == simplest
    assert not difference.is_cost
    simpler = list(finding.differences)[: list(finding.differences).index(name)]
    assert all(finding.differences[each].is_cost for each in simpler)


def test_an_interaction_with_a_signed_feature_defeats_them_all():
    finding = finding_for("8 * a * (b > 0.5)")
    assert finding.verdict == "Every simpler model is measurably worse than tuned boosting."


def test_without_a_free_feature_there_is_nothing_for_trees_to_take():
    finding = finding_for("a + b - (c - 0.5) ** 2", {"a": 1, "b": 1, "c": "peak"})
    assert list(finding.differences) == [LINES, CURVES]
