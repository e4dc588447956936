"""A model without interactions is exactly its table of bands and points."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.trees.reference import messy_table
from upslope import BoostedClassifier, BoostedRegressor, InputError, load_model, save_model, scorecard
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.effects.bands import card_of
from upslope.explain.pair.scorecard import bands_table, how_to_read
from upslope.report import report_html


def points_of(value, bands):
    """As a person reads the table."""
    named = bands[bands.kind.isin(["level", "code"]) & (bands.value == value)]
    ranges = bands[bands.kind == "range"]
    if not len(named) and len(ranges) and not pd.isna(value):
        above, up_to = (ranges[end].astype(float) for end in ("above", "up_to"))
        named = ranges[~(value <= above) & ~(value > up_to)]
    (points,) = (named if len(named) else bands[bands.kind == "missing"]).points
    return points


@pytest.mark.parametrize("kind", [BoostedRegressor, BoostedClassifier])
def test_a_rows_points_add_up_to_its_raw_output(kind, tmp_path):
    X, y = messy_table(0)
    X["grade"] = pd.cut(X.pop("d"), [-9, -1, 0, 1, 9, 10], labels=list("EDCBA"))
    settings = {"monotonic_cst": {"a": 1, "c": "peak", "grade": -1}, "codes": {"b": [0, 2, 77], "a": [-9]}}
    model = kind(40, interaction_cst="no_interactions", **settings).fit(X, y > 1)
    save_model(model, tmp_path / "model")
    card = scorecard(load_model(tmp_path / "model"))
    rows = X[:60].astype({"city": object}).assign(city=[*X.city[:59], "new"])
    edges = card[card.feature == "a"].up_to.dropna().to_numpy(float)[:10]
    rows.loc[: 2 * len(edges) - 1, "a"] = [*edges, *np.nextafter(edges, np.inf)]
    rows.loc[30:34, "b"], rows.loc[35, "a"], rows.loc[36, "grade"] = [77, 0.01, -0.01, 2.2, 100], -9, "A"
    sums = sum(
        rows[name].astype(object).map(lambda v, n=name: points_of(v, card[card.feature == n])) for name in X
    )
    np.testing.assert_allclose(
        card.points[0] + sums, model.structure().raw(model.encode(rows)), atol=1e-14, rtol=0
    )
    assert (np.diff(card[(card.feature == "a") & (card.kind == "range")].points) > 0).all()


def test_bands_read_as_words():
    X = pd.DataFrame(
        {"x": [1, 2, 3, -7] * 30, "day": pd.to_datetime(["2024-01-01"] * 60 + ["2024-01-03"] * 60)}
    )
    model = BoostedRegressor(interaction_cst="no_interactions", codes=[-7]).fit(X, X.x + 9 * X.day.dt.day)
    assert list(scorecard(model).band) == [
        *("Every row", "up to 1.5, except codes", "above 1.5, up to 2.5", "above 2.5", "code −7", "missing"),
        *("up to 2024-01-02", "above 2024-01-02", "missing"),
    ]


def figure(text):
    return float(text.replace(",", "").replace("−", "-"))


def ends_of(label):
    found = (re.search(rf"{word} (−?[\d,]*\.?\d+)", label) for word in ("above", "up to"))
    return [figure(end[1]) if end else far for end, far in zip(found, (-np.inf, np.inf), strict=True)]


def test_every_house_is_in_one_band_as_labelled_and_the_shown_points_add_up():
    opened, table = open_named("king_county")
    boosting = opened.boosting.edit(interactions=False, cross_validate=False, n_estimators=300)
    pair = fit_pair(opened.edit(model="boosting", boosting=boosting), table)
    card, X = card_of(pair.constrained), pair.dataset.X
    sums = figure(re.search(r"from (\S+) points", how_to_read(pair, card))[1])
    for name in X:
        *lines, _ = bands_table(pair, card, name)[1]
        above, up_to = np.array([ends_of(line[0].text) for line in lines]).T
        values = pair.dataset.quantities[name].real(X[name]).round(6)[:, None]
        within = (above < values) & (values <= up_to)
        assert (within.sum(axis=1) == 1).all()
        sums = sums + within @ [figure(line[1].text) for line in lines]
    np.testing.assert_allclose(sums, pair.constrained.predict(X), atol=7e-5, rtol=0)


def test_halves_between_whole_numbers_are_shown():
    X = pd.DataFrame({"zip": [98003, 98004, 98005] * 30})
    bands = scorecard(BoostedRegressor(interaction_cst="no_interactions").fit(X, X.zip % 2)).band
    assert list(bands[1:4]) == ["up to 98,003.5", "above 98,003.5, up to 98,004.5", "above 98,004.5"]


def test_a_model_with_interactions_is_refused():
    with pytest.raises(InputError, match="no_interactions"):
        scorecard(BoostedRegressor(5).fit(*messy_table(0)))


def test_the_report_lists_a_private_tables_bands_only_with_its_rows():
    X, y = messy_table(0, 300)
    experiment, table = open_file(X.assign(target=y).to_csv(index=False).encode(), "messy.csv")
    pair = fit_pair(
        experiment.edit(model="boosting", boosting={"interactions": False, "n_estimators": 10}), table
    )
    without, whole = (report_html(pair, rows) for rows in (False, True))
    assert "the model is a scorecard" in without and "Every band" not in without and "Every band" in whole
