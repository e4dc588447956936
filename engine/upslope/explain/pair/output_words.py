"""What kind of number a boosted model predicts, in words."""

from upslope.data.dataset import Dataset
from upslope.experiment.settings import Experiment
from upslope.experiment.tuning import is_tuned
from upslope.trees.boosted.losses import LOSSES


def never_negative(experiment: Experiment, train: Dataset) -> str:
    """How boosting keeps a target that is never negative so. Empty for other models and targets."""
    if experiment.model != "boosting" or train.classes or experiment.logs_target or train.y.min() < 0:
        return ""
    chosen = experiment.loss == "squared_error" and experiment.boosting.log_link
    multiplies = chosen or LOSSES[experiment.loss].link == "log"
    how = "effects multiply (a log link)" if multiplies else "one that would be lower is raised to zero"
    return f"The target is never negative, so no prediction is: {how}."


def quantile_note(experiment: Experiment) -> str:
    if experiment.loss != "quantile":
        return ""
    return (
        f"The prediction is no average, but the value that {100 * experiment.boosting.quantile:g}% of "
        f"such {experiment.rows_called} stay at or below."
    )


def what_was_tuned(experiment: Experiment) -> str:
    """`experiment` holds the chosen settings. Empty if nothing was chosen."""
    if not is_tuned(experiment):
        return ""
    chosen = experiment.boosting
    trees = f"{chosen.n_estimators:,} trees of up to {chosen.max_leaf_nodes} leaves"
    return f"Tuned on the training rows: {trees}{', whose effects multiply' * chosen.log_link}."
