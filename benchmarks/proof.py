"""Proofs and counterexamples against the time of one fit, and how often the search ends undecided."""

from collections import Counter
from functools import partial

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import king_county, public_tables, simulated
from upslope import BoostedRegressor, ForestRegressor, verify

MODELS = {
    "Forest, 500 trees": partial(ForestRegressor, 500, max_depth=20, max_features=1 / 3, min_samples_leaf=2),
    "Boosting, 300 trees": partial(BoostedRegressor, 300),
}


def run() -> None:
    speed()
    decisions()


def speed() -> None:
    case = king_county()
    signs = {name: sign for name, sign in zip(case.X, case.signs, strict=True) if sign}
    heading(
        f"Verifying one sign on {case.name}, with the {len(case.X_test):,} held-out rows",
        *("Model", "Verdicts on the six signs", "Fit", "Slowest of the six", "Faster than a fit"),
    )
    for title, estimator in MODELS.items():
        for kind, constraints in (("constrained", signs), ("unconstrained", None)):
            model = estimator(monotonic_cst=constraints, random_state=0).fit(case.X, case.y)
            checks = [partial(verify, model, name, sign, case.X_test) for name, sign in signs.items()]
            statuses = Counter(check().status for check in checks)
            fit, *times = best_times(partial(model.fit, case.X, case.y), *checks, repeats=3, budget=4)
            found = ", ".join(f"{count} {status}" for status, count in statuses.items())
            row(f"{title}, {kind}", found, duration(fit), duration(max(times)), ratio(fit, max(times)))


def decisions() -> None:
    heading(
        "Unconstrained models, no rows given: both signs of every ordered feature",
        *("Table", "Model", "Violated", "Proved", "Unknown"),
    )
    for case in (*public_tables(), simulated(5000, 10, messy=True)):
        for title, model in (
            ("Forest, 100 trees", ForestRegressor(100, min_samples_leaf=20, random_state=0)),
            ("Boosting, 300 trees", BoostedRegressor(300)),
            ("Boosting, 50 trees of 4 leaves", BoostedRegressor(50, max_leaf_nodes=4)),
        ):
            model.fit(case.X, case.y)
            names = [column.name for column in model.schema_.columns if column.kind != "category"]
            statuses = Counter(verify(model, name, sign).status for name in names for sign in (1, -1))
            row(case.name, title, *(statuses[status] for status in ("violated", "proved", "unknown")))
