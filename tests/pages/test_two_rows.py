"""What-if finds a row by its identifier, and compares it with another."""

import numpy as np
import pandas as pd
import pytest

from tests.pages.tab import Tab
from upslope import InputError, review
from upslope.experiment.case import Case, dials_of, find_row, identifiers_of
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.neighbours import differences, most_similar


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "parcel": [f"P-{number:04}" for number in rng.permutation(300)],
            "account_id": 7000 + rng.permutation(300) * 3,
            "area": rng.integers(50, 300, 300).astype(float),
            "noise": rng.random(300),
            "town": rng.choice(["a", "b"], 300),
        }
    )
    table.loc[[10, 11], "parcel"] = "P-twice"
    table.loc[20, ["area", "town"]] = table.loc[0, ["area", "town"]]
    table.loc[5, "area"] = np.nan
    price = (table.area.fillna(100) - 120).clip(lower=0) * np.where(table.town == "a", 3, 1)
    return table.assign(price=price + rng.random(300) * (price > 0))


@pytest.fixture(scope="module", params=["boosting", "forest", "smooth"])
def pair(request, sales):
    experiment, table = open_file(sales.to_csv(index=False).encode(), "sales.csv")
    return fit_pair(experiment.edit(model=request.param, signs={"area": 1}), table)


def test_a_row_is_found_by_any_identifier_however_it_is_typed(sales):
    dataset = review(sales, "price").pair.dataset
    names = identifiers_of(dataset)
    assert names == ["parcel", "account_id"]
    assert find_row(dataset, names, f" {sales.parcel[7].lower()} ") == 7
    assert find_row(dataset, names, f"00{sales.account_id[8]}") == 8
    for typed, message in [
        ("P-twice", "2 rows have .* 11, 12"),
        ("nowhere", "No row has"),
        (" ", "No row has"),
    ]:
        with pytest.raises(InputError, match=message):
            find_row(dataset, names, typed)


def test_the_parts_add_up_to_the_gap_between_the_predictions(pair):
    dials = dials_of(pair.reference, pair.train)
    for number in range(40):
        case, other = Case(pair, number), Case(pair, number + 1)
        for label, parts in differences(case, other, dials).items():
            ends = case.scales[label].real(np.array([parts.base, parts.base + parts.values.sum()]))
            expected = [pair.real(pair.models[label].response(each.matrix))[0] for each in (other, case)]
            assert ends == pytest.approx(expected, abs=1e-9)
            if case.values["town"] == other.values["town"]:
                assert not any(name.startswith("town") for name in parts.features)


def test_similar_rows_agree_on_what_matters(pair, sales):
    found = most_similar(Case(pair, 0))
    assert len(found) == 5 and 0 not in found and 20 in found
    assert set(sales.town[found]) == {sales.town[0]}


def test_the_page_finds_and_compares_without_changing_the_experiment(sales):
    tab = Tab(e=to_link(open_named("simulated")[0])).go("data")
    tab.use("Upload your own table", ("sales.csv", sales.to_csv(index=False).encode()))
    before = tab.go("what_if").experiment
    assert "row 8." in tab.use("row-identifier", sales.parcel[7]).text()
    assert "No row has" in tab.use("row-identifier", "nowhere").text()
    assert tab.value("row-identifier") == sales.parcel[7]
    assert "add up exactly" in tab.use("compare-rows").use("other-row", 3).text()
    assert "see no difference" in tab.use("other-row", 8).text()
    assert tab.experiment == before
