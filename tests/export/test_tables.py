import csv
import io

import numpy as np
import pandas as pd
import pytest

from tests.export.loans import KINDS, loans, pair_of
from upslope import InputError, ice
from upslope.explain.importance import importance
from upslope.explain.pair.comparison import sampled
from upslope.export import spreadsheet, tables
from upslope.export.spreadsheet import to_csv
from upslope.export.table_model import table_model


def cells(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\t=1", "\r=1", "＝1", "a;=1+1"])
@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_text_cannot_become_a_formula(text, dtype):
    content = to_csv(pd.DataFrame({"first": ["a", "b"], text: pd.Series([text, None], dtype=dtype)}))
    assert [row[1].replace("'", "") for row in cells(content)] == [text, text, ""]
    for delimiter in ",;":
        every = [cell.strip() for row in cells(content, delimiter) for cell in row]
        assert not any(
            cell.startswith(tuple("=+-@＝")) for cell in every if "\r" not in text or delimiter == ","
        )


def test_a_file_written_in_parts_has_one_header_and_one_mark(monkeypatch):
    days = pd.to_datetime(["2020-01-31", None] * 10)
    frame = pd.DataFrame({"day": days, "who": [*"a" * 19, "é"], "none": pd.Series([None] * 20, dtype="str")})
    whole = to_csv(frame)
    monkeypatch.setattr(spreadsheet, "_CELLS_A_TASK", 10)
    assert to_csv(frame) == whole
    assert cells(whole)[1:3] == [["2020-01-31", "a", ""], ["", "a", ""]]
    assert cells(to_csv(frame[:0])) == [["day", "who", "none"]]


def test_other_cells_are_unchanged():
    frame = pd.DataFrame({"âge": [-1 / 3, np.nan], "rate, %": ["-5", 'a "b"\nc-d'], "<b>": [True, False]})
    content = to_csv(frame)
    assert content.startswith(b"\xef\xbb\xbf")
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(content)), frame)


@pytest.mark.parametrize("kind", KINDS)
def test_curves_are_the_models_own_in_real_units(kind):
    pair = pair_of(kind)
    averages, sample = tables.average_curves(pair), sampled(pair.train)
    assert tuple(averages["feature"].unique()) == pair.dataset.features
    grades = averages[averages["feature"] == "rate, %"]
    assert list(grades["value"]) == ["low", "medium", "high"]
    expected = ice(pair.reference, sample.X, "rate, %", sample.weights).average
    np.testing.assert_allclose(grades["unconstrained"], pair.real(expected))

    rows = tables.row_curves(pair, "<b>")
    changed = pair.dataset.X.loc[rows["row"] - 1].assign(**{"<b>": rows["value"].astype(float).to_numpy()})
    assert changed["<b>"].isna().any()
    expected = pair.real(pair.constrained.response(pair.constrained.encode(changed)))
    np.testing.assert_allclose(rows["constrained"], expected, atol=1e-12)
    assert cells(to_csv(averages))[1][0] == "'=1+1"


def test_scores_follow_from_the_predictions():
    pair = pair_of("forest")
    rows, scores = tables.predictions(pair), tables.scores(pair).set_index("metric")
    assert list(rows["actual"]) == list(pair.dataset.table.frame["amount"][rows["row"] - 1])
    for model in ("constrained", "unconstrained"):
        assert scores.loc["MAE", model] == pytest.approx((rows[model] - rows["actual"]).abs().mean())
    assert set(tables.predictions(pair_of("svm"))["actual"]) == {"yes", "no"}
    assert tables.scores(pair_of("logged"))["metric"][0] == "RMSE (log)"


def test_with_an_exposure_the_predictions_are_totals_as_in_the_table():
    pair = pair_of("poisson")
    rows = tables.predictions(pair)
    own = loans().loc[rows["row"] - 1]
    np.testing.assert_array_equal(rows[["years", "actual"]], own[["years", "amount"]])
    np.testing.assert_allclose(rows["constrained_rate"], table_model(pair).predict(own))
    np.testing.assert_allclose(rows["constrained"], rows["constrained_rate"] * own["years"])


def test_a_saved_yes_no_model_is_scored_as_one():
    pair = pair_of("yes/no boosting")
    found = importance(table_model(pair), loans(), loans()["paid"])
    assert found.metric.name == "AUC"
    np.testing.assert_array_equal(
        found.mean, importance(pair.constrained, pair.dataset.X, pair.dataset.y).mean
    )
    with pytest.raises(InputError, match="none of the model's classes"):
        importance(table_model(pair), loans(), pair.dataset.y)
