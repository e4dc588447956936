"""Any fitted model as one that finds its columns in a wider table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

from upslope.data.roles import require_columns
from upslope.model.frames import as_pandas
from upslope.model.schema import Rows


def column_names(source: Any) -> list[str]:
    """Those that a model was trained on, or none. The second attribute is CatBoost's."""
    return list(map(str, getattr(source, "feature_names_in_", getattr(source, "feature_names_", ()))))


class Predictor:
    """`columns` are the table's, for each of the source's. A `logged` source predicts a logarithm."""

    def __init__(self, source: Any, columns: Sequence[str], logged: bool = False) -> None:
        self.source, self.columns, self.logged = source, list(columns), logged

    def predict(self, X: Rows) -> Any:
        predicted = self.source.predict(self._taken(X))
        return np.exp(predicted) if self.logged else predicted

    @available_if(lambda self: hasattr(self.source, "predict_proba"))
    def predict_proba(self, X: Rows) -> Any:
        return self.source.predict_proba(self._taken(X))

    def _taken(self, X: Rows) -> Any:
        frame = pd.DataFrame(as_pandas(X)).rename(columns=str)
        require_columns(frame, self.columns)
        if names := column_names(self.source):
            return frame[self.columns].set_axis(names, axis=1)
        was_given_an_array = hasattr(self.source, "n_features_in_")
        return frame[self.columns].to_numpy() if was_given_an_array else frame[self.columns]

    def __repr__(self) -> str:
        return f"Predictor({type(self.source).__name__}, {len(self.columns)} columns)"
