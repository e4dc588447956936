"""The experiments that a viewer has tried on one table, with their scores."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from upslope.data.table import Table
from upslope.data.units import Quantity
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import Experiment
from upslope.explain.pair.scores import ScoreLine
from upslope.explain.words import joined, turn_text
from upslope.model.signs import Sign

MOST_TRIALS = 40
_MOST_NAMED = 3
# The settings whose names in the sidebar are not those of their fields.
_SETTINGS = {
    "n_estimators": "Trees",
    "max_depth": "Greatest depth",
    "max_leaf_nodes": "Leaves in a tree",
    "min_samples_leaf": "Fewest rows in a leaf",
    "max_features": "Features tried at each split",
    "subsample": "Rows drawn for each tree",
    "l2_regularization": "Penalty on leaves",
    "monotone_rule": "How signs are enforced",
    "cross_validate": "Stop by cross-validation",
}


class Trial(NamedTuple):
    number: int
    experiment: Experiment
    change: str  # from the trial that was on screen before it
    score: ScoreLine


@dataclass
class History:
    """Scores compare only on the same rows, so each table, set of roles and hold-out has its own trials."""

    _trials: dict[object, dict[object, Trial]] = field(default_factory=dict)
    _last: dict[object, Experiment] = field(default_factory=dict)

    def record(self, experiment: Experiment, table: Table, score: ScoreLine) -> Trial:
        trials, key = self._trials.setdefault(_rows(experiment), {}), _fit(experiment)
        if key not in trials:
            before = self._last.get(_rows(experiment))
            number = 1 + max((trial.number for trial in trials.values()), default=0)
            trials[key] = Trial(number, experiment, _change(before, experiment, table), score)
        self._last[_rows(experiment)] = experiment
        trial = trials[key]
        if len(trials) > MOST_TRIALS:
            del trials[next(iter(trials))]
        if len(self._trials) > MOST_TRIALS:
            oldest = next(iter(self._trials))
            del self._trials[oldest], self._last[oldest]
        return trial

    def trials(self, experiment: Experiment) -> list[Trial]:
        """Newest first."""
        return list(self._trials.get(_rows(experiment), {}).values())[::-1]


def returning(experiment: Experiment, trial: Trial) -> Experiment:
    """The experiment with what the trial's fit depended on. All else stays, other models' settings too."""
    earlier = trial.experiment
    names = ["model", earlier.model, "signs", "left_out"]
    if earlier.edit(log_target=True).logs_target:  # It had the choice.
        names.append("log_target")
    if earlier.kind.losses:  # Boosting's settings hold a smooth model's loss too.
        loss = earlier.boosting.model_dump(include={"loss", "power"})
        experiment = experiment.edit(boosting=experiment.boosting.edit(**loss))
    return experiment.edit(**{name: getattr(earlier, name) for name in names})


def _rows(experiment: Experiment) -> object:
    reviewed = experiment.reference and experiment.reference.digest  # It limits what can be returned to.
    held_out = experiment.holdout, experiment.test_file
    return experiment.source, experiment.roles, tuple(experiment.protected), held_out, reviewed


def _fit(experiment: Experiment) -> object:
    threshold = experiment.svm.threshold if experiment.kind.gives_score else None
    return Recipe.of(experiment), experiment.left_out, experiment.logs_target, threshold


def _change(before: Experiment | None, after: Experiment, table: Table) -> str:
    if before is None:
        return "Start"
    if before.model != after.model:
        return after.kind.title
    if before.left_out != after.left_out:
        return _features_change(before, after, table)
    changed = [name for name in after.features if before.signs.get(name) != after.signs.get(name)]
    if not changed:
        return _other_change(before, after)
    if len(changed) > _MOST_NAMED and not after.active_signs:
        return "No signs"
    each = [
        _sign_change(after.quantity(table, name), before.sign(name), after.sign(name)) for name in changed
    ]
    return joined(each, _MOST_NAMED)


def _features_change(before: Experiment, after: Experiment, table: Table) -> str:
    def labels(names: Collection[str]) -> str:
        ordered = [after.quantity(table, name).label for name in after.roles.features if name in names]
        return joined(ordered, _MOST_NAMED)

    dropped, added = (
        {*one.left_out} - {*other.left_out} for one, other in ((after, before), (before, after))
    )
    if len(after.features) < len(dropped):
        return f"Only {labels(after.features)}"
    parts = (f"{word} {labels(names)}" for word, names in (("With", added), ("Without", dropped)) if names)
    return ". ".join(parts)


def _sign_change(quantity: Quantity, old: Sign, new: Sign) -> str:
    if old.unranked == new.unranked:
        return f"{quantity.label}: ranks of codes"
    turn = "" if new.turn is None else f" at {turn_text(quantity, new)}"
    return f"{quantity.label} {new.mark}{turn}"


def _other_change(before: Experiment, after: Experiment) -> str:
    if before.loss != after.loss:
        return f"{after.loss.replace('_', ' ').capitalize()} loss"
    if before.active_trend != after.active_trend:
        return "With a trend" if after.active_trend else "No trend"
    if before.logs_target != after.logs_target:
        return "Logged target" if after.logs_target else "Target as it is"
    if before.active_order != after.active_order:
        return "Order of the weights" if after.active_order else "No order of the weights"
    if after.kind.gives_score and before.svm.threshold != after.svm.threshold:
        return "Another threshold for yes"
    old, new = (getattr(each, each.model).model_dump() for each in (before, after))
    changes = [
        f"{setting_name(name)}: {setting_text(old[name])} → {setting_text(value)}"
        for name, value in new.items()
        if value != old[name]
    ]
    return joined(changes, _MOST_NAMED) or "Other settings"


def setting_name(field: str) -> str:
    return _SETTINGS.get(field, field.replace("_", " ").capitalize())


def setting_text(setting: object) -> str:
    if isinstance(setting, tuple):
        return joined(setting)
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return f"{setting:.3g}" if isinstance(setting, float) else "none" if setting is None else str(setting)
