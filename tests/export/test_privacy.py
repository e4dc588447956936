"""What leaves with a model names no person, and holds no row's own amount."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from upslope import BoostedRegressor, ForestRegressor, contributions
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.export.model_file import model_bytes, open_model
from upslope.export.portable.exporting import exported
from upslope.export.table_model import table_model
from upslope.svm.pipeline import StandardisedSVC

ADDRESS = r"person\d+@example\.org"


def staff():
    rng = np.random.default_rng(0)
    person, salary = rng.integers(600, size=1500), rng.normal(60_000, 12_000, 1500).round(2)
    person[:300] %= 6
    target = salary / 9000 + 3 * (person < 3) + rng.normal(size=1500) - 7
    emails = [f"person{each}@example.org" for each in person]
    return pd.DataFrame({"contact": emails, "salary": salary, "target": target})


def as_text(result):
    rows = result.test_rows
    if result.test_suffix == ".parquet":
        rows = pd.read_parquet(io.BytesIO(rows)).to_csv().encode()
    return (result.content + rows).decode("latin-1") + "".join(result.notes)


def test_by_default_nothing_holds_an_address_or_a_salary():
    table = staff()
    experiment, opened = open_file(table.to_csv(index=False).encode(), "staff.csv")
    few = experiment.boosting.edit(n_estimators=5, cross_validate=False)
    model = table_model(fit_pair(experiment.edit(model="boosting", boosting=few), opened))
    assert model.schema_.names == ["salary"] and b"@" + b"example" not in model_bytes(model)
    assert not np.isin(model.background_, table.salary).any()
    for suffix in (".onnx", ".txt"):
        assert (
            not pd.read_parquet(io.BytesIO(exported(model, suffix).test_rows)).salary.isin(table.salary).any()
        )
    numbers = re.findall(r"\((\d{5}\.?\d*)e0,", exported(model, ".sql").test_rows.decode())
    assert len(numbers) > 100 and not np.isin(np.array(numbers, float), table.salary).any()


@pytest.mark.parametrize(
    "model", [BoostedRegressor(5), ForestRegressor(2, max_depth=4, random_state=0), StandardisedSVC()]
)
def test_files_name_only_the_levels_that_a_model_uses(model):
    table = staff().astype({"contact": "category"})
    X, y = table[["contact", "salary"]], table.target > 0
    model.fit(X[:1000], y[:1000] - 0.5 if hasattr(model, "n_estimators") else y[:1000])
    matrix = model.encode(X)
    unknown = np.column_stack([np.full(len(X), np.nan), matrix[:, 1]])
    mattering, trained = (
        set(X.contact[model.response(matrix) != model.response(unknown)]),
        set(X.contact[:1000]),
    )

    content = model_bytes(model)
    named = set(re.findall(ADDRESS, content.decode("latin-1")))
    assert mattering <= named <= trained < set(X.contact)
    assert isinstance(model, StandardisedSVC) or len(named) < 255
    loaded = open_model(content, "model")
    np.testing.assert_array_equal(loaded.response(loaded.encode(X)), model.response(matrix))
    np.testing.assert_allclose(contributions(loaded, X[:5]).values, contributions(model, X[:5]).values)
    for suffix in (".sql", ".onnx", *[".txt"] * isinstance(model, BoostedRegressor)):
        assert set(re.findall(ADDRESS, as_text(exported(model, suffix)))) == named
