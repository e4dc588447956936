"""What `review` returns."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from upslope.charts.curves import curves_figure
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment.cache_keys import remembering
from upslope.experiment.cautions import Caution
from upslope.experiment.opening import first_feature
from upslope.experiment.pair import Call, Pair, fit_pair
from upslope.experiment.pin import with_pin
from upslope.experiment.settings import Experiment
from upslope.explain.pair import comparison
from upslope.explain.rules import check_rules
from upslope.explain.stability.fairness import fairness_frame, protected_study
from upslope.export import tables
from upslope.export.table_model import table_model
from upslope.files import require_writable, save
from upslope.findings import cautions_of, findings_of
from upslope.findings.summary import summary_html, summary_text
from upslope.model.fitted import FittedModel
from upslope.notebook.dashboard import Dashboard


class Review:
    """Two fitted models of one table, as `review` returns them. All else is worked out when first asked for.

    Printed, or shown in a notebook, it gives the main verdicts, their figures and every caution.

    Attributes
    ----------
    constrained, reference : estimator
        The model with the signs, and its unconstrained twin, your own model or a pinned one. Both take the
        table's own columns, and predict in real units.
    scores : DataFrame
        Both models' metrics on the held-out rows.
    verdicts : DataFrame
        A line for each sign: both models' verdicts, and how badly the reference breaks it.
    cautions : DataFrame
        A line for each thing that qualifies a verdict, with its `kind`, `columns` and `text`.
    fairness : DataFrame
        A line for each protected `column`, `group` and `model`, with `rows`, `approval_rate`, `impact_ratio`,
        the error rates and their intervals, on the held-out rows.
    findings : dict of str to Finding
        The answer to each question of the audit, with its `verdict`, `sentences`, `figures`, `measured_on`
        and `cautions`.
    experiment : Experiment
        The settings.
    pair : Pair
        The fitted models with their rows, as the functions of `upslope.explain` take them.

    Examples
    --------
    >>> from upslope import review
    >>> found = review("king_county", "price")
    >>> found.findings["rules"].verdict
    'All 6 rules are proved for the constrained model, for every input.'
    """

    def __init__(
        self,
        experiment: Experiment,
        table: Table,
        pair: Pair,
        paths: dict[str, Path],
        call: Call | None = None,
    ) -> None:
        self.experiment, self.pair = experiment, pair
        self._table, self._paths, self._call = table, paths, call or remembering()
        self.findings = findings_of(pair, self._call)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """A pickle leaves out the remembered steps, which can be worked out again."""
        return type(self), (self.experiment, self._table, self.pair, self._paths)

    @cached_property
    def constrained(self) -> FittedModel:
        """It takes the table's own columns, and predicts in real units."""
        return table_model(self.pair, own_labels=True)

    @cached_property
    def reference(self) -> FittedModel:
        """Likewise, the unconstrained twin, your own model or a pinned one."""
        return table_model(self.pair.on_trial, constrained=False, own_labels=True)

    @property
    def scores(self) -> pd.DataFrame:
        """Both models' metrics on the held-out rows."""
        return tables.scores(self.pair.on_trial, self._call).set_index("metric")

    @property
    def verdicts(self) -> pd.DataFrame:
        """Whether each model keeps each sign, and how badly the reference breaks it, in real units."""
        first, second = (model.column for model in self.pair.on_trial.labels)
        lines = {
            rule.feature: [
                *(verdict.status for verdict in (rule.constrained, rule.reference)),
                *(rule.severity.typical, rule.severity.worst, rule.severity.share, rule.severity.flips),
            ]
            for rule in check_rules(self.pair, self._call)
        }
        if self.pair.recorded:  # Those are its twin's figures, and a column of predictions has none.
            lines = {name: [line[0], "unknown", *[np.nan] * 4] for name, line in lines.items()}
        columns = [first, second, "typical move", "worst move", "share over tolerance", "decisions flipped"]
        return pd.DataFrame.from_dict(lines, orient="index", columns=columns)

    @property
    def cautions(self) -> pd.DataFrame:
        """All that qualifies the verdicts. It is empty for a clean table."""
        return pd.DataFrame(cautions_of(self.findings.values()), columns=list(Caution._fields))

    @property
    def fairness(self) -> pd.DataFrame:
        """Both models' figures in each protected group. It is empty unless a column is protected."""
        pair, names = self.pair.on_trial, self.experiment.protected
        return fairness_frame({name: protected_study(pair, name, self._call) for name in names})

    def beside(self, pinned: "Review") -> "Review":
        """Compare this review's constrained model with another's, in place of its unconstrained twin.

        Parameters
        ----------
        pinned : Review
            One of the same table, target and held-out rows. Its signs, features and kind of model may differ.

        Returns
        -------
        Review
            Its ``findings["change"]`` says what has changed, and has every held-out row's move in `rows`.

        Examples
        --------
        >>> from upslope import review
        >>> old, new = review("king_county", "price"), review("king_county", "price", {"grade": 0})
        >>> new.beside(old).findings["change"].rows.columns[:3].tolist()
        ['pinned', 'constrained', 'move']
        """
        if not isinstance(pinned, Review):
            raise InputError(f"pinned is a {type(pinned).__name__}. Give the result of another review().")
        experiment = with_pin(self.experiment, pinned.experiment)
        pair = fit_pair(experiment, self._table, self._call)
        return Review(experiment, self._table, pair, self._paths, self._call)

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

    def __repr__(self) -> str:
        return summary_text(self.findings.values(), self.experiment.notes)

    def _repr_html_(self) -> str:
        return summary_html(self.findings.values(), self.experiment.notes)
