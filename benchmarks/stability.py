"""All that "Is it stable?" shows on opening, for both models, against one fit of the constrained one."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import simulated
from upslope.data.split import Holdout
from upslope.data.table import Table
from upslope.experiment.cache_keys import remembering
from upslope.experiment.opening import first_experiment, open_named
from upslope.experiment.pair import Call, Pair, fit_pair
from upslope.experiment.setting_groups import BoostingSettings, Source
from upslope.experiment.settings import Experiment
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.stability.finding import worst_finding
from upslope.explain.stability.study import drift_of, study_by

LATEST = Holdout(by="date", column="date")


def run() -> None:
    heading(
        "Stability with the latest fifth held out: the search of every feature, the periods and their PSI",
        *("Table", "Model", "One fit", "Stability", "Faster than a fit", "With the predictions made"),
    )
    experiment, table = open_named("king_county")
    experiment = experiment.edit(holdout=LATEST, model="forest")
    study(fit_pair(experiment, table), remembering())  # Loads the kernels.
    measure("King County", "Forest, 100 trees", experiment, table)
    experiment, table = million_rows()
    fit_pair(experiment, table, most_rows=1000)
    measure("1,000,000 × 13", "Boosting, 300 trees", experiment, table)


def measure(name: str, model: str, experiment: Experiment, table: Table) -> None:
    pair = fit_pair(experiment, table)

    def after_predicting() -> float:
        """As in the dashboard, where Explore has scored the held-out rows."""
        held_out_responses(pair, call := remembering())
        return best_times(partial(study, pair, call), repeats=1)[0]

    (whole,) = best_times(lambda: study(pair, remembering()), repeats=2)
    fit = pair.constrained_seconds
    row(name, model, duration(fit), duration(whole), ratio(fit, whole), duration(after_predicting()))


def study(pair: Pair, call: Call) -> None:
    study_by(pair, worst_finding(pair, call).column, None, call)
    drift_of(pair, "date", None, call)


def million_rows() -> tuple[Experiment, Table]:
    case = simulated(1_000_000, 10, "gamma", messy=True)
    days = np.random.default_rng(0).integers(1800, size=len(case.y))
    frame = case.X.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), price=case.y)
    table = Table(frame, "sales.csv", private=True)
    experiment = first_experiment(table, Source(kind="upload", name=table.title, digest=table.digest))
    signs = dict(zip(case.X, case.signs, strict=True))
    settings = {"model": "boosting", "boosting": BoostingSettings(), "log_target": True, "holdout": LATEST}
    return experiment.edit(signs=signs, **settings), table
