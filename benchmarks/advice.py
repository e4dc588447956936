"""Advice: its speed against its boosted fits in LightGBM, and how often it is right on known effects."""

import lightgbm
import numpy as np

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.known_effects import KINDS, RIGHT_ADVICE, credit_like, logistic_scores, simulate
from benchmarks.tables import king_county, simulated
from upslope.explain.advice import advise
from upslope.explain.advising import verdict_text
from upslope.explain.evidence.sample import MOST_TREES, PATIENCE, QUANTILES, TRIED_SIGNS, Sample, Trials
from upslope.kernels.parallel import CORES, run_tasks

FIRST_SEED = 2000  # The advice's settings were chosen on seeds below 2,000 and from 5,000.
TABLES = 15
SIZES = [(500, "squared_error"), (2000, "squared_error"), (8000, "squared_error")]
SIZES += [(2000, "log_loss"), (2000, "poisson"), (2000, "gamma"), (600, "log_loss")]


def run() -> None:
    speed()
    bedrooms()
    hit_rates()
    correlated()
    scale()


def lightgbm_fits(sample: Sample, trials: Trials, starts: list[list[np.ndarray]] | None = None) -> None:
    """The same fits, binned once, one thread each. Given `starts`, it is spared averaging features out."""
    width = sample.matrix.shape[1]
    shared = {"verbose": -1, "force_col_wise": True, "min_data_in_leaf": trials.settings.min_rows}
    first, second = (
        shared
        | {"learning_rate": settings.learning_rate, "num_leaves": settings.max_leaves, "num_threads": 1}
        for settings in (trials.settings, trials.regrowth)
    )
    whole = lightgbm.Dataset(sample.matrix, sample.y, params=shared, free_raw_data=False).construct()
    splits = [(fold.fitted, fold.scored) for fold in trials.folds]
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    lightgbm.cv(first | {"num_threads": CORES}, whole, MOST_TREES, splits, callbacks=[stop])
    models = run_tasks(
        lambda split: lightgbm.train(first, whole.subset(split[0]), trials.settings.n_trees), splits
    )

    def without(feature: int, fold: int) -> np.ndarray:
        usual = np.quantile(sample.matrix[splits[fold][0], feature], QUANTILES, method="nearest")
        matrix, raw = sample.matrix.copy(), 0
        for value, count in zip(*np.unique(usual, return_counts=True), strict=True):
            matrix[:, feature] = value
            raw += count / len(usual) * models[fold].predict(matrix, num_threads=1)
        return raw

    def regrow(feature: int) -> None:
        for fold, (fitted, scored) in enumerate(splits):
            start = without(feature, fold) if starts is None else starts[feature][fold]
            part = whole.subset(fitted).construct().set_init_score(start[fitted])
            for sign in TRIED_SIGNS:
                signs = {"monotone_constraints": [sign * (index == feature) for index in range(width)]}
                model = lightgbm.train(
                    second | signs, part, trials.regrowth.n_trees, keep_training_booster=True
                )
                model.predict(sample.matrix[scored], num_threads=1)

    run_tasks(regrow, range(width))


def speed() -> None:
    heading(
        "Advice for every feature",
        *(
            "Table",
            "Upslope",
            "LightGBM, without the regression",
            "Ratio",
            "LightGBM, its fits alone",
            "Ratio",
        ),
    )
    for case in (king_county(), simulated(3000, 20)):
        sample = Sample.of(case.X, case.y, None, "squared_error", None)
        trials = Trials.prepare(sample.training(), sample.groups, sample.loss)
        starts = [[trials.without(index, fold) for fold in trials.folds] for index in range(case.X.shape[1])]
        ours, theirs, fits = best_times(
            lambda case=case: advise(case.X, case.y),
            lambda given=(sample, trials): lightgbm_fits(*given),
            lambda given=(sample, trials, starts): lightgbm_fits(*given),
            repeats=3,
            budget=4,
        )
        row(
            case.name,
            duration(ours),
            duration(theirs),
            ratio(theirs, ours),
            duration(fits),
            ratio(fits, ours),
        )


def bedrooms() -> None:
    case = king_county()
    heading("Bedrooms in King County", "Held fixed", "Advice", "RMSE with ↑", "RMSE with ↓")
    for title, names in (
        ("Nothing", ["bedrooms"]),
        ("Living area", ["bedrooms", "sqft_living"]),
        ("All 12 other features", list(case.X)),
    ):
        found = advise(case.X[names], case.y).evidence["bedrooms"]
        row(title, verdict_text(found.trend), f"{found.up.cost:+.2%}", f"{found.down.cost:+.2%}")


def hit_rates() -> None:
    heading(
        f"Advice that is right, on {TABLES} simulated tables a line with two features of each kind",
        *("Rows", "Loss", *(kind.capitalize() for kind in KINDS), "All", "Opposite sign"),
    )
    for place, (n_rows, loss) in enumerate(SIZES):
        found = []
        for seed in FIRST_SEED + place * TABLES + np.arange(TABLES):
            table = simulate(seed, n_rows, loss)
            suggestions = (each.suggestion for each in advise(table.X, table.y, loss=loss).evidence.values())
            found += zip(table.kinds, suggestions, strict=True)
        rates = [
            np.mean([got == RIGHT_ADVICE[kind] for true, got in found if true == kind]) for kind in KINDS
        ]
        opposite = sum(each in (("rising", "down"), ("falling", "up")) for each in found)
        row(f"{n_rows:,}", loss, *(f"{rate:.0%}" for rate in (*rates, np.mean(rates))), opposite)


def correlated() -> None:
    heading(
        "20 correlated features and a yes/no target (targets: 80% signed, none opposite, nulls under 10%)",
        *("Rows", "Tables", "Effects beyond four standard errors", "Signed", "Or leaning", "Opposite sign"),
        *("Nulls signed", "Or leaning"),
    )
    for n_rows, n_tables in ((1500, 8), (5000, 8), (15_000, 4)):
        found = []
        for seed in FIRST_SEED + n_rows + np.arange(n_tables):
            table = credit_like(seed, n_rows)
            evidence = advise(table.X, table.y, loss="log_loss").evidence.values()
            truths = [{"rising": 1, "falling": -1, "null": 0}[kind] for kind in table.kinds]
            for truth, score, each in zip(truths, logistic_scores(table.X, table.y), evidence, strict=True):
                found.append(
                    (truth, score, each.sign, each.lean, bool(each.rule), each.trend.shape != "free")
                )
        truth, score, sign, lean, has_rule, has_shape = np.array(found).T
        strong, null = score * truth > 4, truth == 0
        hits = (f"{(way == truth)[strong].mean():.0%}" for way in (sign, lean))
        alarms = (f"{given[null].mean():.0%}" for given in (has_rule, has_shape))
        row(f"{n_rows:,}", n_tables, strong.sum(), *hits, (sign * truth < 0).sum(), *alarms)


def scale() -> None:
    heading("Advice on large and wide tables", "Table", "Time")
    for case in (simulated(1_000_000, 10), simulated(20_000, 500)):
        row(case.name, duration(*best_times(lambda case=case: advise(case.X, case.y), repeats=1)))
