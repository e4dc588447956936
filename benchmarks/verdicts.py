"""Does the cost verdict measure the rules, and does a constrained forest give sensible outputs?"""

from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.accuracy_tables import from_r, proxy_table, shared
from benchmarks.harness import duration, heading, row
from benchmarks.tables import Case
from upslope import ForestClassifier, ForestRegressor
from upslope.experiment.opening import open_file
from upslope.experiment.pair import Pair, fit_pair
from upslope.explain import pricing

SEEDS = 10
FOREST = {"max_depth": 20, "min_samples_leaf": 2, "max_features": 1 / 3, "random_state": 0}


def run() -> None:
    known_costs()
    heading("The verdict on public tables", "Table", "Verdict", "Cost", "95% interval", "Time")
    for case in shared().values():
        pair, start = uploaded(case), perf_counter()
        cost = pricing.total_cost(pair)
        found, took = cost.of_rules, duration(perf_counter() - start)
        row(case.name, cost.headline, f"{found.cost:+.1%}", f"{found.low:+.1%} to {found.high:+.1%}", took)
    forests()


def uploaded(case: Case) -> Pair:
    """The pair that the dashboard fits for the table as a user's own."""
    rows = pd.concat([case.X.assign(target=case.y), case.X_test.assign(target=case.y_test)]).sort_index()
    experiment, table = open_file(rows.to_csv(index=False).encode(), "table.csv")
    return fit_pair(experiment.edit(signs=dict(zip(case.X, case.signs, strict=True))), table)


def known_costs() -> None:
    heading(f"Known costs, over {SEEDS} seeds", "Signs", "Right verdicts", "Mean cost", "Range")
    for name, effect in {"Both true": 0.0, "One false": -0.2}.items():
        costs, right = [], 0
        for pair in (uploaded(proxy_table(seed, effect)) for seed in range(SEEDS)):
            cost = pricing.total_cost(pair)
            costs.append(cost.of_rules.cost)
            if effect:
                blamed = [sign for sign in pair.signs if pricing.sign_cost(pair, sign).of_rules.is_cost]
                right += cost.finding == "cost" and blamed == ["proxy"]
            else:
                right += cost.finding != "cost" and costs[-1] < 0.02
        row(name, right, f"{np.mean(costs):+.1%}", f"{min(costs):+.1%} to {max(costs):+.1%}")


def forests() -> None:
    heading("Constrained forests", "Table", "Error", "Free forest's", "Rows tied at the ends", "Lowest")
    cases = [
        *shared().values(),
        from_r("Credit", "modeldata/credit_data", "Status == 'bad'", "Amount", "Seniority,Income,Assets")[0],
        from_r("Pensions", "wooldridge/k401ksubs", "pira == 1", "inc,nettfa", drop="incsq,agesq")[0],
    ]
    for case in cases:
        is_yes_no = case.y.dtype == bool
        forest, error = (
            (ForestClassifier, log_loss) if is_yes_no else (ForestRegressor, root_mean_squared_error)
        )
        models = (forest(monotonic_cst=signs, **FOREST).fit(case.X, case.y) for signs in (case.signs, None))
        signed, free = (model.response(model.encode(case.X_test)) for model in models)
        tied = np.mean((signed == signed.min()) | (signed == signed.max()))
        errors = (f"{error(case.y_test, each):.4g}" for each in (signed, free))
        row(case.name, *errors, f"{tied:.1%}", f"{signed.min():.3g}")
