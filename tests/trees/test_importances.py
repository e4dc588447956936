import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

from tests.experiment.own_models import FEATURES, homes, lightgbm_of
from upslope import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    import_model,
    load_model,
    save_model,
)

HOMES = homes()
X, Y = HOMES[FEATURES], HOMES.price


@pytest.mark.parametrize("kind", [BoostedRegressor, ForestRegressor, BoostedClassifier, ForestClassifier])
def test_importances_rank_the_features_and_outlast_saving(kind, tmp_path):
    table = np.random.default_rng(0).normal(size=(2000, 4)) * [1, 1, 1, 0]
    y = table[:, 0] + 2 * table[:, 1]
    with pytest.raises(NotFittedError):
        _ = kind().feature_importances_
    model = kind(n_estimators=60, monotonic_cst=[1, 0, 0, 0])
    found = model.fit(table, y > 0 if hasattr(kind, "predict_proba") else y).feature_importances_
    np.testing.assert_allclose(found, [0.2, 0.8, 0, 0], atol=0.1)  # The shares of the variance.
    assert found.sum() == pytest.approx(1)
    assert found[3] == 0
    assert SelectFromModel(model, threshold=0.05, prefit=True).get_support().tolist() == [
        True,
        True,
        False,
        False,
    ]
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").feature_importances_, found)


def test_an_imported_model_has_importances_once_it_has_rows():
    model = import_model(lightgbm_of(HOMES))
    assert not hasattr(model, "feature_importances_")
    assert model.set_background(X).feature_importances_.argmax() == 0
