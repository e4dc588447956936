"""What a peak or a valley adds to the time of a fit, and how near a learned turn is to the true one."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import best_times, duration, heading, row
from benchmarks.tables import king_county
from upslope import BoostedRegressor, ForestRegressor, verify

MODELS = {
    "Forest": partial(ForestRegressor, 100, max_depth=20, max_features=1 / 3, min_samples_leaf=2),
    "Boosting": partial(BoostedRegressor, 300),
}


def run() -> None:
    speed()
    turns()


def drivers(n_rows: int, seed: int = 0) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """Risk is lowest at 45, rises twice as fast after it, and is mixed up with a correlated feature."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 8))).add_prefix("x")
    X["age"] = random.integers(18, 85, n_rows)
    X["licence"] = X.age + random.normal(0, 10, n_rows)
    bowl = ((X.age - 45) / 20) ** 2 * np.where(X.age > 45, 2, 1)
    return X, bowl * (1.5 + np.tanh(X.x0)) - X.licence / 20 + X.x1 + random.normal(size=n_rows)


def speed() -> None:
    heading(
        "Fitting with a turn, against the same feature with a sign",
        *("Table", "Model", "Sign", "Given turn", "Learned turn", "Proof of the turn"),
    )
    houses = king_county()
    tables = {
        f"{houses.name}, lat": (houses.X, houses.y, "lat", ("peak", 47.63)),
        "Simulated, 2,000 rows": (*drivers(2000), "age", ("valley", 45)),
        "Simulated, 50,000 rows": (*drivers(50_000), "age", ("valley", 45)),
    }
    for name, (X, y, feature, given) in tables.items():
        for title, estimator in MODELS.items():
            models = [
                estimator(monotonic_cst={feature: sign}, random_state=0) for sign in (1, given, given[0])
            ]
            jobs = [partial(model.fit, X, y) for model in models]
            jobs.append(partial(verify, models[-1], feature, given[0]))
            plain, *shaped, proof = best_times(*jobs, repeats=7, budget=5)
            times = (f"{duration(each)} ({each / plain:.2f}×)" for each in shaped)
            row(name, title, duration(plain), *times, f"{jobs[-1]().status} in {duration(proof)}")


def turns() -> None:
    heading(
        "Learned turns on 20 simulated tables whose true turn is 45", "Rows", "Median", "Lowest", "Highest"
    )
    for n_rows in (500, 5000, 50_000):
        model = BoostedRegressor(1, monotonic_cst={"age": "valley"})
        found = [model.fit(*drivers(n_rows, seed)).turns_["age"] for seed in range(20)]
        row(f"{n_rows:,}", *(f"{value:g}" for value in np.quantile(found, [0.5, 0, 1])))
