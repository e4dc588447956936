"""Parameters are checked by scikit-learn's private machinery, which is why its version is bounded."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from upslope.estimators import new_estimator

ROOT = Path(__file__).parents[2]
TREES = ["BoostedRegressor", "BoostedClassifier", "ForestRegressor", "ForestClassifier"]


@pytest.mark.parametrize("name", TREES)
def test_every_parameter_refuses_a_value_that_means_nothing(name):
    X, y = np.arange(40.0).reshape(-1, 1), np.arange(40) % 2
    for parameter in new_estimator(name, {}).get_params():
        with pytest.raises(ValueError, match=f"(?i){parameter}|sign|codes"):
            new_estimator(name, {parameter: "nonsense"}).fit(X, y)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("given", [{"n_estimators": 0}, {"n_estimators": 1.5}, {"max_features": 0.0}])
def test_a_parameter_out_of_range_is_refused_with_its_range(name, given):
    with pytest.raises(ValueError, match=rf"'{next(iter(given))}' parameter of {name} must be .* range"):
        new_estimator(name, given).fit([[0.0], [1.0]], [0, 1])


def test_only_one_private_module_is_imported_and_only_from_the_releases_that_are_tested():
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob("engine/**/*.py"))
    assert set(re.findall(r"\bsklearn[\w.]*\._[a-z]\w+", source)) == {"sklearn.utils._param_validation"}
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = re.search(r"scikit-learn>=([.\d]+),<1\.\d+", " ".join(needs)).group(1)
    assert f"scikit-learn=={oldest}" in (ROOT / ".ci" / "run").read_text()
