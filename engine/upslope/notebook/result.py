"""What `review` returns."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from upslope.charts.curves import curves_figure
from upslope.data.table import Table
from upslope.experiment.opening import first_feature
from upslope.experiment.pair import Call, Pair
from upslope.experiment.settings import Experiment
from upslope.explain.pair import comparison
from upslope.explain.rules import check_rules
from upslope.export import tables
from upslope.export.table_model import table_model
from upslope.files import require_writable, save
from upslope.model.fitted import FittedModel
from upslope.notebook.dashboard import Dashboard
from upslope.notebook.summary import Summary


class Review:
    """Two fitted models of one table. All else is worked out when it is first asked for."""

    def __init__(
        self, experiment: Experiment, table: Table, pair: Pair, call: Call, paths: dict[str, Path]
    ) -> None:
        self.experiment, self.pair = experiment, pair
        self._table, self._call, self._paths = table, call, paths

    @cached_property
    def constrained(self) -> FittedModel:
        """It takes the table's own columns, and predicts in real units."""
        return table_model(self.pair)

    @cached_property
    def reference(self) -> FittedModel:
        """Likewise, the unconstrained twin or your own model."""
        return table_model(self.pair, constrained=False)

    @property
    def scores(self) -> pd.DataFrame:
        """Both models' metrics on the held-out rows."""
        return tables.scores(self.pair, self._call).set_index("metric")

    @property
    def verdicts(self) -> pd.DataFrame:
        """Whether each model keeps each sign, and how badly the reference breaks it, in real units."""
        first, second = (model.column for model in self.pair.labels)
        lines = {
            rule.feature: [
                *(verdict.status for verdict in (rule.constrained, rule.reference)),
                *(getattr(rule.severity, name) for name in ("typical", "worst", "share", "flips")),
            ]
            for rule in check_rules(self.pair, self._call)
        }
        columns = [first, second, "typical move", "worst move", "share over tolerance", "decisions flipped"]
        return pd.DataFrame.from_dict(lines, orient="index", columns=columns)

    def plot(self, feature: str | None = None) -> go.Figure:
        """Both models' curves, as on Explore. By default, those of the first feature with a sign."""
        pair, name = self.pair, first_feature(self.experiment) if feature is None else str(feature)
        pair.constrained.schema_.index(name)
        return curves_figure(
            *comparison.both_curves(pair, name, self._call),
            self._call(comparison.spread_of, pair.train, name),
            pair.dataset.quantities[name],
            pair.response,
            pair.sign(name),
            labels=pair.labels,
        )

    def report(self, path: str | PathLike[str], rows: bool = False) -> Path:
        """Write the report as one HTML file. It shows individual rows of your table only if `rows` is set."""
        from upslope.report import report_html

        written = require_writable(path, *self._paths.values())
        save(path, report_html(self.pair, rows, self._call).encode())
        return written

    def show(self, port: int | None = None) -> Dashboard:
        """Open the dashboard on this table and these models, for this computer only, until Python ends."""
        return Dashboard(self.experiment, self._table, self._paths, port)

    @cached_property
    def _summary(self) -> Summary:
        return Summary.of(self.pair, self.experiment.notes, self._call)

    def __repr__(self) -> str:
        return self._summary.text()

    def _repr_html_(self) -> str:
        return self._summary.html()
