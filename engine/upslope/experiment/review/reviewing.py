"""From an experiment and a user's model to the experiment that reviews that model beside a challenger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.assigning import with_role
from upslope.data.named_tests import evident_holdout
from upslope.data.roles import FEATURE_ROLES, require_columns
from upslope.data.split import Holdout
from upslope.data.table import OwnModel, Table
from upslope.data.units import LONGEST_LABEL
from upslope.data.values import as_numbers, as_text, folded
from upslope.errors import InputError, listed
from upslope.experiment.given_files import with_files
from upslope.experiment.opening import change_roles, first_experiment
from upslope.experiment.remembered import Remembered
from upslope.experiment.review import guesses
from upslope.experiment.review.guesses import predicts_totals
from upslope.experiment.review.own_model import adapted, feature_role
from upslope.experiment.settings import BoostingSettings, Caution, Experiment, Reference
from upslope.experiment.uploads import with_marked_rows
from upslope.interchange.black_box import Traits
from upslope.interchange.matching import guess_columns
from upslope.model.schema import Schema

_JUDGED_ROWS, _MOST_CHOICES = 3000, 6
_NEARLY_AS_CLOSE = 0.7  # of the best agreement: enough for the experiment's own target to stand
_LOSSES = ("poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class Answers:
    """What the user has said of their model. None leaves it to be worked out, or asked."""

    columns: tuple[str, ...] | None = None
    target: str | None = None
    logged: bool | None = None
    positive: str | None = None

    @classmethod
    def of(cls, reference: Reference) -> Self:
        return cls(reference.columns, reference.target, reference.logged, reference.positive)


class ModelQuestion(InputError):
    """Only the user can say. `choices` has the words for each value of the `option`, the likeliest first."""

    def __init__(
        self, option: Literal["target", "logged", "positive"], cause: str, choices: Mapping[Any, str]
    ) -> None:
        super().__init__(cause)
        self.option, self.choices = option, choices


class UnmatchedColumns(InputError):
    """`guess` has a column of the table, or None, for each that the model has `wanted`."""

    def __init__(self, cause: str, wanted: Sequence[str], guess: Sequence[str | None]) -> None:
        super().__init__(cause)
        self.wanted, self.guess = wanted, guess


def with_own_model(experiment: Experiment, table: Table, own: OwnModel, answers: Answers) -> Experiment:
    """The challenger is tuned boosting on the model's own columns, with the signs that the model records.

    Raises `UnmatchedColumns` or `ModelQuestion` where the `answers` leave something in doubt.
    """
    experiment = experiment.edit(reference=None)
    columns = answers.columns or _columns(experiment, table, own)
    require_columns(table.frame, columns)
    features = [feature_role(experiment.roles, table, own, *item) for item in enumerate(columns)]
    sample = table.sample.iloc[:: -(-len(table.sample) // _JUDGED_ROWS)]
    typed = pd.DataFrame({role.name: role.typed(table.frame[role.name]) for role in features})
    schema, typed = Schema.infer(typed), typed.loc[sample.index]
    form = adapted(own, columns, schema, typed, table)
    predictions = form.response(schema.encode(typed))

    target = answers.target or _target(experiment, sample, own, columns, predictions)
    if target in columns:
        raise InputError(f"The model takes {target!r} as a feature. Choose another column as the target.")
    roles = with_role(table, experiment.roles, target, "target").replacing(*features)
    positive, logged, notes = None, False, []
    by_row = pd.Series(predictions, sample.index)
    if roles.exposure and not _is_yes_no(own) and predicts_totals(form, by_row, table.frame, roles):
        notes.append(
            f"The model's predictions add up to {target} as they are, so {roles.exposure} is not used as an "
            "exposure."
        )
        roles = with_role(table, roles, roles.exposure, "ignored")
    if _is_yes_no(own):
        positive = answers.positive or _positive(own, sample[target], predictions, roles.positive)
        roles = with_role(table, roles, roles.exposure, "ignored") if roles.exposure else roles
    elif answers.logged is not None:
        logged = answers.logged
    elif form.output.link == "identity" and roles.exposure is None:
        _ask_if_logged(target, as_numbers(sample[target], roles[target].missing), predictions)

    new = Remembered().with_roles(experiment, roles.replacing(positive=positive), table)
    label = PurePath(own.name).stem if own.digest else own.name
    return _with_evident_test_rows(new, table, columns).edit(
        reference=Reference.parse(
            {"name": own.name[-255:], "digest": own.digest, "label": label[:LONGEST_LABEL] or "Your model"}
            | {"columns": columns, "target": target, "positive": positive, "logged": logged}
        ),
        left_out=[name for name in new.roles.features if name not in columns],
        signs={**form.signs, **new.signs},
        model="boosting",
        boosting=_challenger(new.boosting, own, logged),
        notes=(*new.notes, *notes),
        log_target=logged,
    )


def assuming(experiment: Experiment, table: Table, own: OwnModel, answers: Answers) -> Experiment:
    """`with_own_model` where nobody can be asked: it takes the likeliest answers, and its cautions say so."""
    try:
        return with_own_model(experiment, table, own, answers)
    except ModelQuestion as question:
        value, words = next(iter(question.choices.items()))
        answers, note = (
            replace(answers, **{question.option: value}),
            f"{question} Assumed: {words[0].lower()}{words[1:]}.",
        )
    except UnmatchedColumns as question:
        if None in question.guess:
            raise
        answers = replace(answers, columns=tuple(map(str, question.guess)))
        note = f"The model's columns have no names. Assumed: {listed(question.guess)}, in that order."
    found = assuming(experiment, table, own, answers)
    return found.edit(cautions=(Caution.of("assumed", note, table.frame.columns), *found.cautions))


def with_model_file(experiment: Experiment, own: OwnModel) -> Experiment:
    """The experiment, given the model that it names. One that was a Python object takes any file."""
    wanted = experiment.reference
    assert wanted is not None
    if wanted.digest not in (None, own.digest):
        raise InputError(
            f"This is not the model that the experiment reviews. Give {wanted.name!r} as it was then, or "
            "start a new review of this one."
        )
    return experiment.edit(reference=wanted.edit(digest=own.digest))


def restarted(experiment: Experiment, table: Table) -> Experiment:
    """The table's first signs and settings, on the same roles and rows, and with the same model to review."""
    holdout, first = experiment.holdout, first_experiment(table.alone, experiment.source)
    first = change_roles(first.edit(reference=None, holdout=Holdout()), experiment.roles)
    kept = {name: getattr(experiment, name) for name in ("holdout", "test_file", "reasons", "decision")}
    marks = [name for name in first.features if holdout.by == "mark" and name == holdout.column]
    first = first.edit(left_out=marks, **kept)
    if not (experiment.reference and (own := with_files(experiment, table, None, None).model)):
        return first
    new = with_own_model(first, table.alone, own, Answers.of(experiment.reference))
    return new.edit(reference=experiment.reference, holdout=holdout)


def _columns(experiment: Experiment, table: Table, own: OwnModel) -> tuple[str, ...]:
    names = list(table.frame.columns)
    if fitted := own.imported:
        wanted, named, guess = fitted.schema_.names, fitted.schema_.named, guess_columns(fitted, names)
    else:
        traits = Traits.of(own.fitted)
        named, width = bool(traits.names), traits.width or len(experiment.features)
        wanted = traits.names if named else [f"x{index}" for index in range(width)]
        guess = [name if named and name in names else None for name in wanted]
    if not named:
        others = [name for name in names if name not in (experiment.roles.target, experiment.holdout.column)]
        in_order = next((each for each in (others, experiment.features) if len(each) == len(wanted)), guess)
        cause = (
            f"The model's {len(wanted)} columns have no names. Say which of the table's they are, in order."
        )
        raise UnmatchedColumns(cause, wanted, in_order)
    if absent := [name for name, found in zip(wanted, guess, strict=True) if found is None]:
        cause = f"The table has no column named {listed(absent)}, which the model takes. Match or add them."
        raise UnmatchedColumns(cause, wanted, guess)
    return tuple(map(str, guess))


def _is_yes_no(own: OwnModel) -> bool:
    return Traits.of(own.fitted).classes is not None


def _target(
    experiment: Experiment, sample: pd.DataFrame, own: OwnModel, columns: Sequence[str], predictions: Floats
) -> str:
    others = [name for name in sample.columns if name not in (*columns, experiment.holdout.column)]
    found, current = guesses.agreements(predictions, sample, others, _is_yes_no(own)), experiment.roles.target
    if not found:
        what = "classes" if _is_yes_no(own) else "numbers"
        raise InputError(
            f"Besides the model's features, the table has no column of {what} for it to predict. "
            "Add the column of what really happened."
        )
    if len(found) == 1 or found.get(current, -1) >= _NEARLY_AS_CLOSE * max(found.values()):
        return current if current in found else next(iter(found))
    choices = [*list(found)[:_MOST_CHOICES], *[current] * (current in found)]
    cause = f"The model's predictions follow {choices[0]!r} most closely. Which column does it predict?"
    raise ModelQuestion("target", cause, {name: f"It predicts {name}" for name in choices})


def _positive(own: OwnModel, cells: "pd.Series[Any]", predictions: Floats, current: str | None) -> str:
    """A fitted object names its classes. A file has only 0 and 1, so there the scores must bear it out."""
    aucs = guesses.class_aucs(predictions, cells)
    if not aucs:
        raise InputError(f"The model predicts yes or no, and {cells.name!r} has no classes. Choose another.")
    spelled = dict(zip(folded(list(aucs)), aucs, strict=True))
    no, yes = folded(as_text(pd.Index(np.asarray(Traits.of(own.fitted).classes))))[[0, -1]]
    if yes in spelled and (no, yes) != ("0", "1"):
        return spelled[yes]
    expected, best = spelled.get(yes, current), next(iter(aucs))
    if expected == best and (aucs[best] >= guesses.CLEAR_AUC or yes in spelled):
        return best
    cause = (
        f"The model's predictions are highest where {cells.name} is {best} (AUC {aucs[best]:.2f}). "
        "Which outcome's chance does it give?"
    )
    choices = {name: f"The chance that {cells.name} is {name}" for name in list(aucs)[:_MOST_CHOICES]}
    raise ModelQuestion("positive", cause, choices)


def _ask_if_logged(target: str, actual: Floats, predictions: Floats) -> None:
    if guesses.seems_logged(predictions, actual):
        cause = (
            f"The model's predictions are about {np.median(predictions):.3g}, while {target} is about "
            f"{np.nanmedian(actual):,.6g}. Does it predict the logarithm?"
        )
        choices = {True: f"It predicts the logarithm of {target}", False: f"It predicts {target} as it is"}
        raise ModelQuestion("logged", cause, choices)


def _challenger(settings: BoostingSettings, own: OwnModel, logged: bool) -> BoostingSettings:
    """With the model's own loss, so that it aims at the same thing."""
    origin = own.imported.origin if own.imported and not _is_yes_no(own) else None
    if origin and origin.quantile is not None and 0 < origin.quantile < 1:
        return settings.with_loss("quantile").edit(quantile=origin.quantile, tune=True)
    objective = origin.objective if origin and not logged else ""
    loss: Any = next((loss for loss in _LOSSES if loss in objective), "squared_error")
    return settings.with_loss(loss).edit(tune=True)


def _with_evident_test_rows(experiment: Experiment, table: Table, columns: Sequence[str]) -> Experiment:
    spare = [name for name in experiment.roles.named(*FEATURE_ROLES, "ignored") if name not in columns]
    if experiment.holdout.by != "random" or not (holdout := evident_holdout(table, spare)):
        return experiment
    return with_marked_rows(experiment, str(holdout.column), str(holdout.mark))
