"""Sums, products and near copies of a signed column, and what happens when they move with it."""

import numpy as np
import pandas as pd
import pytest

from tests.data.tables import dataset_of
from upslope.data.ties import Sample, links_of
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.explain.advising import advice_for, links_text
from upslope.explain.links import open_links
from upslope.findings.links import link_text
from upslope.report import report_html


def houses(n=2000):
    rng = np.random.default_rng(0)
    upstairs, basement = rng.integers(500, 3000, n), rng.integers(0, 1500, n) * (rng.random(n) < 0.6)
    price = 100 * (upstairs + 2 * basement) + rng.normal(0, 50_000, n) + 200_000
    return pd.DataFrame(
        {"total": upstairs + basement, "upstairs": upstairs, "basement": basement, "price": price}
    )


def found_in(columns, feature="x"):
    dataset = dataset_of(columns | {"y": np.arange(len(columns[feature]))}, repeat=1)
    return {link.kind: link for link in links_of(Sample.of(dataset), feature)}


@pytest.mark.parametrize("seed", range(8))
def test_a_sum_is_found_among_correlated_columns_despite_gaps_and_a_few_errors(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=(800, 30)) + rng.lognormal(size=(800, 1))
    factors = dict(
        zip(rng.choice(30, 2 + seed % 4, replace=False).tolist(), [1, -1, 12, 1, 0.5], strict=False)
    )
    x = sum(factor * values[:, place] for place, factor in factors.items()) + 40 * (seed % 2)
    x = x.round(3) + (seed > 3) * (rng.random(800) < 0.02) * rng.normal(0, 5, 800)
    values[rng.random(values.shape) < 0.02 * (seed % 3)] = np.nan
    x[rng.random(800) < 0.3 * (seed % 4 == 3)] = np.nan
    link = found_in({"x": x} | {str(place): column for place, column in enumerate(values.T)})["sum"]
    assert link.factors == pytest.approx({str(place): factor for place, factor in factors.items()}, rel=0.01)
    assert link.constant == pytest.approx(40 * (seed % 2), abs=0.05)


def test_near_copies_are_found_by_rank_and_ordinary_correlation_is_no_link():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 500))
    others = {"exp": np.exp(2 * x), "less": noise / 10 - x, "kin": x + rng.normal(size=500), "flat": 0 * x}
    links = found_in({"x": x, "empty": x * np.nan} | others)
    assert list(links) == ["copy"] and links["copy"].factors == pytest.approx(
        {"exp": 1, "less": -1}, abs=0.01
    )
    assert not found_in({"x": 1.0 * (x > 2), "kin": others["kin"], "noise": noise})
    assert not found_in({"x": 0 * x, "flat": 0 * x}) and not found_in({"x": x[:25], "twin": x[:25]})


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("code", [np.nan, -9, 999])
def test_a_column_that_mostly_equals_another_is_its_near_copy_and_no_sum(seed, code):
    rng = np.random.default_rng(seed)
    x, coded = rng.poisson(3, 1500) + 1, rng.random(1500) < 0.1
    others = {name: np.where(coded, code, rng.poisson(8, 1500)) for name in "cdefg"}
    links = found_in({"x": x, "b": x - (rng.random(1500) < 0.05)} | others)
    assert list(links) == ["copy"] and list(links["copy"].factors) == ["b"]
    assert not found_in({"x": others["c"], "d": others["d"], "e": others["e"]})


def cards(n=2000, decimals=3):
    rng = np.random.default_rng(0)
    income = rng.lognormal(10.5, 0.5, n).round(-2)
    limit = (income / 5 * rng.lognormal(0, 0.4, n)).round(-2)
    balance = (limit * rng.random(n) * (rng.random(n) < 0.8)).round()
    use = (balance / limit).round(decimals)
    risk = 0.1 + 0.5 * np.abs(use - 0.5) + rng.normal(0, 0.02, n)
    return pd.DataFrame({"income": income, "limit": limit, "balance": balance, "use": use, "risk": risk})


@pytest.mark.parametrize("decimals", [2, 4, 15])
def test_a_ratio_is_found_from_each_of_its_columns_despite_rounding_and_zeros(decimals):
    columns = dict(cards(decimals=decimals).drop(columns="risk"))
    assert found_in(columns, "limit")["product"].factors == {"balance": 1, "use": -1}
    assert {found_in(columns, name)["product"].derived for name in ("limit", "balance", "use")} == {"use"}
    assert not found_in(columns, "income")


def test_products_and_squares_are_found_and_a_loose_likeness_is_not():
    rng = np.random.default_rng(0)
    a, b = rng.integers(1, 40, 500), rng.uniform(2, 90, 500).round(2)
    assert found_in({"x": a, "b": b, "total": (a * b).round(2)})["product"].derived == "total"
    assert "product" not in found_in({"x": a, "b": b, "total": a * b * rng.lognormal(0, 0.1, 500)})
    priced = {"x": (0.27 * b).round(2), "b": b, "a": a, "fee": (0.17 * a).round(2)}
    assert "product" not in found_in(priced)
    height, weight = rng.normal(1.7, 0.1, 500).round(2), rng.normal(75, 12, 500).round()
    link = found_in({"x": height, "weight": weight, "bmi": (weight / height**2).round(1)})["product"]
    assert (link.factors, link.derived) == ({"weight": 0.5, "bmi": -0.5}, "bmi")


def test_a_higher_limit_can_raise_the_risk_through_a_ratio_until_one_click_signs_it():
    experiment, table = open_file(cards().to_csv(index=False).encode(), "cards.csv")
    forest = experiment.forest.edit(n_estimators=20)
    experiment = experiment.edit(model="forest", forest=forest, signs={"limit": -1, "balance": 1})
    pair = fit_pair(experiment, table)
    (found,), X = open_links(pair, feature="limit"), pair.test.X
    moved = X.assign(limit=X.limit + found.move.step, use=X.use * X.limit / (X.limit + found.move.step))
    assert found.move.n_wrong == (pair.constrained.predict(moved) > pair.constrained.predict(X)).sum() > 0
    assert "use = balance ÷ limit" in link_text(pair, found)
    assert found.signable(experiment) == {"use": 1}
    assert not open_links(fit_pair(experiment.with_signs({"use": 1}), table))


@pytest.fixture(scope="module")
def opened():
    experiment, table = open_file(houses().to_csv(index=False).encode(), "houses.csv")
    return experiment.edit(
        model="forest", forest=experiment.forest.edit(n_estimators=20), signs={"total": 1}
    ), table


def test_adding_floor_space_can_still_lower_the_price_and_the_report_says_so(opened):
    pair = fit_pair(*opened)
    (found,) = open_links(pair)
    (partner,), step, X = found.move.partners, found.move.step, pair.test.X
    moved = X.assign(total=X.total + step, **{partner: X[partner] + step})
    falls = pair.constrained.predict(X) - pair.constrained.predict(moved)
    assert step == 100 and found.move.n_wrong == (falls > 0).sum() > 0
    assert found.move.worst == pytest.approx(falls.max())
    assert "total = upstairs + basement" in link_text(pair, found)
    html = report_html(pair)
    assert "But total is tied to other inputs" in html and f"for {found.move.n_wrong} of 400" in html


def test_signing_the_partners_or_leaving_them_out_closes_the_gap(opened):
    experiment, table = opened
    (found,) = open_links(fit_pair(experiment, table))
    signed = fit_pair(experiment.with_signs(found.signable(experiment)), table)
    assert not open_links(signed) and not open_links(
        fit_pair(experiment.edit(left_out=[*found.needed]), table)
    )
    X = signed.test.X
    for part in found.needed:
        moved = X.assign(total=X.total + 100, **{part: X[part] + 100})
        assert (signed.constrained.predict(moved) >= signed.constrained.predict(X)).all()
    contrary = experiment.with_signs({"basement": -1})
    assert not any(each.signable(contrary) for each in open_links(fit_pair(contrary, table), feature="total"))


def test_advice_says_why_a_sum_and_its_parts_show_no_effect():
    experiment, table = open_file(houses().to_csv(index=False).encode(), "houses.csv")

    def said(chosen):
        train = fit_pair(chosen, table).train
        return links_text(train, advice_for(chosen, train))

    assert "That applies to total, upstairs and basement" in said(experiment)
    assert said(experiment.edit(left_out=["upstairs"])) == ""
