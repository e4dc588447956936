import numpy as np
import pandas as pd
import pytest

from upslope.charts.curves import Look, curves_figure
from upslope.data.assigning import with_codes
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.comparison import falls_against
from upslope.explain.pair.spotlight import key_figures, one_of, spotlight
from upslope.explain.words import percent, size_text
from upslope.model.signs import Sign

SIGNS = {"size": 1, "debt": -1, "age": "peak", "day": 1, "rooms": 1, "months": Sign.of(1).with_rank(-9, 1)}


@pytest.fixture(scope="module")
def pair():
    rng, n_rows = np.random.default_rng(0), 600
    frame = pd.DataFrame(rng.uniform(0, 50, (n_rows, 4)).round(1), columns=["size", "debt", "age", "months"])
    frame["rooms"] = rng.integers(1, 6, n_rows)
    frame["day"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(300, size=n_rows), "D")
    frame["price"] = frame["size"] - frame["debt"] / 3 + rng.normal(0, 9, n_rows)
    frame.loc[:60, "months"], frame.loc[50:90, "size"] = -9, np.nan
    opened, table = open_file(frame.to_csv(index=False).encode(), "homes.csv")
    opened = opened.with_roles(with_codes(opened.roles, {"months": [-9]}))
    return fit_pair(opened.edit(signs=SIGNS, boosting={"n_estimators": 30}), table)


@pytest.mark.parametrize("feature", SIGNS)
@pytest.mark.parametrize("side_by_side", [False, True])
def test_the_bold_row_is_held_out_and_the_chart_states_its_typical_fall(pair, feature, side_by_side):
    rows, *curves, spread = spotlight(pair, feature)
    falls = falls_against(pair, pair.reference, feature)
    own = falls.sizes[pair.test.X.index.get_loc(rows[0])]
    assert rows[0] in pair.test.X.index
    assert np.mean(falls.sizes[falls.sizes > 0] <= own) >= 0.4 or own == falls.judged().typical
    assert np.mean(falls.sizes[falls.sizes > 0] < own) <= 0.6

    quantity, look = pair.dataset.quantities[feature], Look(side_by_side, bold_row="row")
    figure = curves_figure(*curves, spread, quantity, pair.response, pair.sign(feature), look)
    (note,) = [each for each in figure.layout.annotations if each.name == "fall"]
    assert size_text(pair.response, own) in note.text
    assert figure.to_json()


def test_a_picked_row_comes_first_unless_it_is_not_in_use(pair):
    picked = pair.train.X.index[5]
    assert spotlight(pair, "size", picked).rows[0] == picked
    assert spotlight(pair, "size", 10**6).rows[0] == spotlight(pair, "size").rows[0]


def test_the_key_figures_are_those_of_the_held_out_rows(pair):
    share, size, error = key_figures(pair, "debt")
    found = falls_against(pair, pair.reference, "debt").judged(0)
    assert share[1:] == (percent(found.share), "0%")
    assert size == ("Their typical rise", size_text(pair.response, found.typical), "none")
    ours, other = (
        np.mean((each.predict(pair.test.X) - pair.test.y) ** 2) ** 0.5 for each in pair.models.values()
    )
    assert error.constrained == f"{percent(abs(ours / other - 1))} {'lower' if ours < other else 'higher'}"


def test_one_row_takes_the_singular_of_what_rows_are_called():
    plurals = "houses", "policies", "classes", "people", "loan applicants"
    assert [*map(one_of, plurals)] == ["house", "policy", "class", "row", "loan applicant"]
