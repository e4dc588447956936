"""Other databases: in their own engines where those are installed, and else by their manuals' rules."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from tests.export.loans import loans
from tests.export.portable.engines import run_bigquery, trino
from tests.export.portable.models import assert_equal, model_and_rows
from upslope import BoostedRegressor, InputError
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.export.portable import DIALECTS, sql
from upslope.export.portable.exporting import exported, sql_refusal
from upslope.export.portable.inputs import N_ROWS
from upslope.export.table_model import table_model


def homes():
    table = loans(300)
    columns = {"area": table["=1+1"], "has_pool": table["<b>"] > 2, "lifts": table["![](u)"] // 30}
    columns |= {"sold": table["$x$"], "Town name": table["a:b"], "zip": table["![](u)"] + 98000}
    return pd.DataFrame(columns).assign(price=table.amount + 2 * columns["has_pool"] + columns["lifts"])


@cache
def pair():
    experiment, table = open_file(homes().to_parquet(), "homes.parquet")
    few = experiment.boosting.edit(n_estimators=6, cross_validate=False)
    return fit_pair(experiment.edit(model="boosting", boosting=few), table)


@pytest.fixture(scope="module", params=["dashboard", "estimator"])
def model(request):
    """One takes a boolean for two levels, and the other for a number."""
    if request.param == "dashboard":
        return table_model(pair())
    return BoostedRegressor(6).fit(homes().drop(columns="price"), homes().price)


@pytest.fixture(scope="module")
def run_trino():
    with trino() as run:
        yield run


@pytest.fixture(params=["bigquery", "trino"])
def warehouse(request):
    return request.param, run_bigquery if request.param == "bigquery" else request.getfixturevalue(
        "run_trino"
    )


def test_a_query_runs_on_an_ordinarily_typed_table_and_passes_its_check(model, warehouse):
    (dialect, run), rows = warehouse, homes()[:12]
    rows.loc[:5, "Town name"] = ["North\t", "North\r", "North\xa0", "No\u202frth", "No\u3000rth", "Northv"]
    selects = (
        f"SELECT {place} AS place, {area}e0 AS area, {pool} AS has_pool, {lifts} AS lifts, "
        f"DATE '{sold:%F}' AS sold, '{town}' AS \"Town name\", {code} AS zip"
        for place, area, pool, lifts, sold, town, code, _ in rows.itertuples()
    )
    union = " UNION ALL ".join(selects)  # The filter makes Trino compile the query, as for a stored table.
    (table,), result = (
        sqlglot.transpile(f"SELECT * FROM ({union}) WHERE RANDOM() < 2", "duckdb", dialect),
        exported(model, ".sql", dialect),
    )
    found = run(
        f"WITH input AS ({table}) SELECT prediction FROM (\n{result.content.decode()}) ORDER BY place"
    )
    assert_equal(np.ravel(found), model.predict(rows))
    assert run(result.test_rows.decode()) == [[N_ROWS, 0]]


@cache
def many_trees(n_trees=120, leaves=31):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    return BoostedRegressor(n_trees, max_leaf_nodes=leaves, min_samples_leaf=1).fit(
        X, np.sin(9 * X).sum(axis=1)
    )


@pytest.mark.parametrize(("n_trees", "leaves"), [(120, 31), (2, 450)])
def test_trino_compiles_many_trees_and_large_ones(n_trees, leaves, run_trino):
    assert run_trino(exported(many_trees(n_trees, leaves), ".sql", "trino").test_rows.decode()) == [
        [N_ROWS, 0]
    ]


def test_trinos_sums_are_split_into_columns_and_a_huge_tree_is_refused():
    query = sqlglot.parse_one(exported(many_trees(), ".sql", "trino").content.decode(), "trino")
    assert 100 < max(len(list(each.find_all(exp.If))) for each in query.find_all(exp.Alias)) < 300
    with pytest.raises(InputError, match=r"Trino compiles about 40,000\. Use smaller trees"):
        exported(many_trees(1, 1000), ".sql", "trino")


@pytest.mark.parametrize("dialect", ["bigquery", "trino"])
def test_a_query_of_over_a_megabyte_is_refused(dialect):
    """See BigQuery's quota "Maximum unresolved GoogleSQL query length", and Trino's `query.max-length`."""
    with pytest.raises(InputError, match=f"{DIALECTS[dialect]} takes 1,000,000. Use fewer or smaller trees"):
        exported(many_trees(600), ".sql", dialect)


def test_the_share_page_learns_of_a_limit_before_the_download(monkeypatch):
    assert sql_refusal(pair(), "redshift", False) == ""
    monkeypatch.setitem(sql.LONGEST_QUERY, "redshift", 1000)
    assert "Redshift takes 1,000" in sql_refusal(pair(), "redshift", False)


def test_a_query_with_too_many_columns_is_refused(monkeypatch):
    monkeypatch.setattr(sql, "MOST_COLUMNS", 10)
    with pytest.raises(InputError, match="Use fewer features"):
        exported(model_and_rows("gamma")[0], ".sql")


@pytest.mark.parametrize(
    ("dialect", "allowed"), [("redshift", "SUPER"), ("snowflake", "VARCHAR"), ("bigquery", "STRING")]
)
def test_a_boolean_is_cast_only_as_the_manual_allows_and_the_test_rows_have_one(model, dialect, allowed):
    """See Redshift's "Boolean type" and SUPER "Limitations", and the others' tables of conversions."""
    check = sqlglot.parse_one(exported(model, ".sql", dialect).test_rows.decode(), dialect)
    casts = list(check.find_all(exp.Cast))
    own = [each for each in casts if isinstance(each.this, exp.Column) and each.name.lower() == "has_pool"]
    assert {each.to.sql(dialect) for each in own} == {allowed}
    assert sum(each.to.is_type("boolean") for each in casts) == 2


def test_snowflakes_plain_names_are_in_upper_case(model):
    """See "Identifier requirements": an unquoted name is stored in upper case, and a quoted one as it is."""
    check = sqlglot.parse_one(exported(model, ".sql", "snowflake").test_rows.decode(), "snowflake")
    quoted = {each.name for each in check.find_all(exp.Identifier) if each.quoted}
    assert quoted == {"AREA", "HAS_POOL", "LIFTS", "SOLD", "Town name", "ZIP", "EXPECTED"}
