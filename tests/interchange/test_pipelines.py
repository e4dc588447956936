import itertools

import numpy as np
import pandas as pd
import pytest

from tests.interchange.pipelines import GRADES, pipeline, table
from tests.interchange.sources import response
from upslope import contributions, ice, import_model, load_model, save_model, verify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:invalid value:RuntimeWarning:sklearn")

X, y = table()
CASES = [(seed, seed >= 24) for seed in range(44)]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5 * np.abs(expected).max())


def values_to_try(model, name, either_side=False):
    """Each threshold and the float after it, or the table's values if there is none."""
    curves = ice(model, X[:50], name)
    if curves.edges is None or not len(curves.edges):
        return np.sort(X[name].dropna().unique())
    values = (
        np.r_[curves.grid, curves.edges, np.nextafter(curves.edges, np.inf)] if either_side else curves.grid
    )
    return np.unique(values[np.abs(values) < 1e30])


@pytest.mark.parametrize(("seed", "wraps"), CASES)
def test_a_saved_pipeline_predicts_as_its_source_on_thresholds_gaps_and_unseen_levels(seed, wraps, tmp_path):
    source, random = pipeline(seed, X, y, wraps), np.random.default_rng(seed)
    save_model(import_model(source), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.schema_.names == ["floor area", "town", "debt", "grade"]
    rows = X.copy()
    for name in ("floor area", "debt"):
        values = values_to_try(model, name, either_side=True)
        rows[name] = random.choice(np.r_[values[values > 1e-9], np.nan, X[name].min()], len(rows))
    rows.loc[:20, "town"], rows.loc[10:30, "grade"] = "abroad", "ruined"
    for each in (X, rows):
        close(response(model, each), response(source, each))
    found = contributions(model, X[:9])
    np.testing.assert_allclose(
        found.base + found.values.sum(axis=1), model.structure().raw(model.encode(X[:9])), atol=1e-8
    )


# In the last two, an isotonic calibrator magnifies rounding, and then shows a fall only in rows with a gap.
@pytest.mark.parametrize(
    ("seed", "wraps", "shuffle"), [*((*case, 0) for case in CASES), (38, True, 2), (38, True, 14)]
)
def test_verdicts_equal_brute_force_and_the_source_confirms_each_counterexample(seed, wraps, shuffle):
    source = pipeline(seed, X, y, wraps, shuffle)
    model = import_model(source)
    axes = {name: [*values_to_try(model, name), np.nan] for name in ("floor area", "debt")}
    axes |= {"town": [*"NSEW", "gap", "abroad", np.nan], "grade": [*GRADES, "gap", "ruined", np.nan]}
    every = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    truth = response(source, every).reshape([len(values) for values in axes.values()])
    ranked = X[:3].assign(grade=pd.Categorical(X["grade"][:3], GRADES, ordered=True))
    for axis, name, count in ((0, "floor area", -1), (1, "debt", -1), (3, "grade", len(GRADES))):
        moves = np.diff(np.moveaxis(truth, axis, 0)[:count], axis=0)
        for sign in (1, -1):
            verdict = verify(model, name, sign, ranked if name == "grade" else None)
            is_broken = (sign * moves < -1e-6).any()
            if verdict.status == "violated":
                assert sign * np.diff(response(source, verdict.example)) < 0
            else:  # A calibrator or a mean of folds can hide a member's fall, and leave it undecided.
                assert not is_broken and (verdict.status == "proved" or wraps or "again" in repr(source))
