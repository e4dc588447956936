"""The experiment that a table opens with, its default cut-off, and the table that it needs."""

import re
from dataclasses import replace

from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles
from upslope.data.kinds import words_of
from upslope.data.loading import load_table, resolve
from upslope.data.presets import LOANS, PRESETS, RENTS, SIMULATED, Preset
from upslope.data.reading import ReadOptions
from upslope.data.roles import Roles
from upslope.data.table import Table
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.pair import Pair
from upslope.experiment.review.own_model import shipped_model
from upslope.experiment.setting_groups import BoostingSettings, Decision, Source, SvmSettings
from upslope.experiment.settings import Experiment, Reference
from upslope.experiment.uploads import read_upload, reopened, source_of, table_of

_BAD_NEWS = re.compile(
    r"(?<![a-z])(bad|default|delinq|dlq|charge.?off|fraud|churn|attrition|claim|loss|risk|fail|reject|denied"
    r"|death|died|disease|malignant|drop.?out|readmi)"
)
_NEGATIONS = {"0", "no", "n", "false", "good", "none", "low", "paid"}


def guess_high_is_good(roles: Roles) -> bool:
    """False for a target named like a default or a claim, and for a rate on exposure."""
    positive = (roles.order[-1] if roles.order else roles.positive or "").casefold()
    words = words_of(roles.target)
    negated = positive in _NEGATIONS or any(word in ("no", "non", "not") for word in words)
    named_bad = bool(_BAD_NEWS.search(" ".join(words))) and not negated
    return not (named_bad or _BAD_NEWS.match(positive) or roles.exposure)


def cutoff(pair: Pair) -> float | None:
    """In real units. Until the user sets it: 50%, an SVM score of 0, and for an amount none at all."""
    decision = pair.experiment.decision
    if pair.experiment.kind.gives_score:
        return decision.score_cutoff
    return 0.5 if decision.cutoff is None and pair.train.classes is not None else decision.cutoff


def with_cutoff(experiment: Experiment, response: Quantity, real: float | None) -> Experiment:
    """Set the cut-off, in real units. None restores the default."""
    require_possible(response, real)
    change = {"score_cutoff": real or 0.0} if experiment.kind.gives_score else {"cutoff": real}
    return experiment.edit(decision=experiment.decision.edit(**change))


def chosen_tolerance(experiment: Experiment) -> float | None:
    return (
        experiment.decision.score_tolerance if experiment.kind.gives_score else experiment.decision.tolerance
    )


def with_tolerance(experiment: Experiment, real: float | None) -> Experiment:
    """Set the tolerance, in real units. None restores the default."""
    if real is not None and real < 0:
        raise InputError("The tolerance is the size of a move, so it cannot be negative. Give zero or more.")
    name = "score_tolerance" if experiment.kind.gives_score else "tolerance"
    return experiment.edit(decision=experiment.decision.edit(**{name: real}))


def require_possible(response: Quantity, real: float | None) -> None:
    if real is not None and response.kind == "share" and not 0 <= real <= 1:
        raise InputError("A chance lies between 0% and 100%. Give a number in that range.")
    if real is not None and response.logged and real <= 0:
        raise InputError(
            "This model works in logarithms, so it only predicts above zero. Give such a number."
        )


_PUBLISHED_C = 0.001  # of the example that the simulated preset reproduces
_PRESET_BOOSTING = BoostingSettings(learning_rate=0.2)  # Their rows are many and clean.
_TUNED = {"model": "boosting", "boosting": BoostingSettings(tune=True)}


def open_named(name: str | int) -> tuple[Experiment, Table]:
    """A preset, or the OpenML table with this id."""
    known, table = resolve(name), load_table(name)
    kind, name = ("preset", known.name) if isinstance(known, Preset) else ("openml", str(known))
    return first_experiment(table, Source.parse({"kind": kind, "name": name, "digest": table.digest})), table


def open_file(data: bytes, name: str, options: ReadOptions | None = None) -> tuple[Experiment, Table]:
    """A user's file. Raises `AmbiguousFile` if `options` leave a question open."""
    table = read_upload(data, name, options)
    return first_of_upload(table, options), table


def first_of_upload(table: Table, options: ReadOptions | None, target: str | None = None) -> Experiment:
    """Knowing the target helps to guess the other roles."""
    return first_experiment(replace(table, target=target) if target else table, source_of(table, options))


def first_experiment(table: Table, source: Source) -> Experiment:
    """A preset's own settings, or guessed roles, tuned boosting and no signs."""
    if source.kind == "preset":
        preset = PRESETS[source.name]
        svm = SvmSettings(C=_PUBLISHED_C) if preset is SIMULATED else SvmSettings()
        settings = {"roles": preset.roles, "log_target": preset.log_target, "signs": preset.signs}
        settings |= {
            "model": preset.model,
            "svm": svm,
            "boosting": _PRESET_BOOSTING,
            "holdout": preset.holdout,
            "decision": Decision(high_is_good=guess_high_is_good(preset.roles)),
        }
        if preset.model_file:
            settings |= {"reference": _shipped_reference(preset)}
        if preset in (RENTS, LOANS):  # Their rows are few and noisy.
            settings |= _TUNED
        return Experiment.parse({"source": source, **settings})
    return _for_new_outcome(Experiment.parse({"source": source, "roles": guess_roles(table), **_TUNED}))


def _shipped_reference(preset: Preset) -> Reference:
    own, roles = shipped_model(preset.model_file), preset.roles
    label = own.fitted.origin.library
    return Reference(
        name=own.name, digest=own.digest, label=label, columns=roles.features, target=roles.target
    )


def change_roles(experiment: Experiment, roles: Roles) -> Experiment:
    """Like `with_roles`, but a new outcome also gets the settings that it would have opened with."""
    changed, old = experiment.with_roles(roles), experiment.roles
    same = (roles.outcome, roles.exposure) == (old.outcome, old.exposure)
    if roles.target != old.target:  # A column of predictions is about the old target.
        changed = changed.edit(predictions=None)
    return changed if same else _for_new_outcome(changed)


def _for_new_outcome(experiment: Experiment) -> Experiment:
    rate = experiment.roles.exposure is not None
    return experiment.edit(
        log_target=False,
        model="boosting" if rate else experiment.model,
        boosting=experiment.boosting.with_loss("poisson" if rate else "squared_error"),
        svm=experiment.svm.edit(threshold="median"),
        decision=Decision(high_is_good=guess_high_is_good(experiment.roles)),
    )


def first_feature(experiment: Experiment) -> str:
    """The feature that charts show until the viewer picks one."""
    preset = PRESETS[experiment.source.name] if experiment.source.kind == "preset" else None
    liked = [*([preset.feature] if preset else []), *experiment.active_signs, *experiment.roles.signable]
    features = experiment.features
    return next((name for name in liked if name in features), features[0])


def describe_features(dataset: Dataset) -> dict[str, str]:
    """A few plain words on each feature: the preset's own, or else its range."""
    return {name: dataset.quantities[name].description or _range(dataset, name) for name in dataset.features}


def _range(dataset: Dataset, name: str) -> str:
    quantity, values = dataset.quantities[name], dataset.X[name]
    if quantity.kind == "category":
        return f"{len(quantity.levels):,} unordered levels"
    values = values[~values.isin(dataset.codes[name])] if quantity.codes else values
    low, high = values.min(), values.max()
    if quantity.kind == "number":
        low, high = quantity.real([low, high])
    return (
        f"From {quantity.format(low)} to {quantity.format(high)}" if values.notna().any() else "Always empty"
    )


def table_for(experiment: Experiment, data: bytes | None = None) -> Table:
    """The experiment's table: read from `data` for an upload, else loaded by name. It must match."""
    source = experiment.source
    if source.kind != "upload":
        reopened(experiment, table := load_table(source.name))
        return table
    if data is None:
        raise InputError(f"The experiment was made on the file {source.name!r}. Give that file too.")
    return table_of(source, data)
