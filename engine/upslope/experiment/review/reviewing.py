"""From an experiment and a user's model to the experiment that reviews that model beside a challenger."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.assigning import with_positive, with_role
from upslope.data.dataset import FEWEST_ROWS
from upslope.data.named_tests import evident_holdout
from upslope.data.roles import FEATURE_ROLES, SINGLE_ROLES, Roles, require_columns
from upslope.data.split import Holdout
from upslope.data.table import OwnModel, Table
from upslope.data.units import LONGEST_LABEL
from upslope.data.values import as_levels, as_numbers, as_text, folded, position_of
from upslope.errors import InputError, listed, suggestion
from upslope.experiment.given_files import with_files
from upslope.experiment.opening import change_roles, first_experiment
from upslope.experiment.remembered import Past, with_roles
from upslope.experiment.review import guesses
from upslope.experiment.review.guesses import predicts_totals
from upslope.experiment.review.level_codes import level_codes
from upslope.experiment.review.own_model import adapted, feature_role
from upslope.experiment.setting_groups import LOGARITHMS, BoostingSettings, Decision, Logged, Usage
from upslope.experiment.settings import Experiment, Reference
from upslope.experiment.uploads import with_marked_rows
from upslope.files import expanded
from upslope.interchange.black_box import Traits
from upslope.interchange.dummies import without_dummies
from upslope.interchange.matching import LevelCodes, guess_columns
from upslope.interchange.usage import as_used, may_be_sparse, require_usage, seems_sparse, sparse_question
from upslope.model.form import Form
from upslope.model.schema import Schema
from upslope.model.steps import above
from upslope.questions import Choice, Question, UnmatchedColumns

_JUDGED_ROWS, _MOST_CHOICES = 3000, 6
_NEARLY_AS_CLOSE = 0.7  # of the best agreement: enough for the experiment's own target to stand
_LOSSES = ("poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class Answers:
    """What the user has said of their model. None leaves it to be worked out, or asked."""

    columns: tuple[str, ...] | None = None
    target: str | None = None
    logged: Logged | None = None
    positive: str | None = None
    zero_is_missing: bool | None = None
    best_round: bool | None = None
    levels: str | LevelCodes | None = None

    @property
    def cache_key(self) -> object:
        return vars(self)

    @classmethod
    def of(cls, reference: Reference) -> Self:
        usage = reference.usage
        said = usage.logged, reference.positive, usage.sparse, usage.best_round, usage.levels or None
        return cls(reference.columns, reference.target, *said)


@dataclass(frozen=True, eq=False)
class _Sample:
    """A model's columns, typed and in its order, and some rows of the table on which to try it."""

    own: OwnModel
    table: Table
    typed: pd.DataFrame
    rows: "pd.Index[int]"

    def read_as(self, usage: Usage) -> tuple[Form, Floats]:
        """The model under one reading, and its predictions."""
        schema, X = Schema.infer(self.typed), self.typed.loc[self.rows]
        form = adapted(self.own, schema.names, schema, X, self.table, usage)
        return form, form.response(schema.encode(X))


def with_own_model(
    experiment: Experiment, table: Table, own: OwnModel, answers: Answers, past: Past = ()
) -> Experiment:
    """The challenger is tuned boosting on the model's own columns, with the signs that the model records.

    Raises a `Question` where the `answers` leave something in doubt.
    """
    experiment = experiment.edit(reference=None, predictions=None)
    if own.imported:
        given = table.frame[[name for name in table.frame if name in (answers.columns or table.frame)]]
        own = replace(own, fitted=without_dummies(own.imported, given))
    columns = answers.columns or _columns(experiment, table, own)
    require_columns(table.frame, columns)
    features = [feature_role(experiment.roles, table, own, *item) for item in enumerate(columns)]
    sample = table.sample.iloc[:: -(-len(table.sample) // _JUDGED_ROWS)]
    typed = pd.DataFrame({role.name: role.typed(table.frame[role.name]) for role in features})
    usage = Usage.parse({"sparse": bool(answers.zero_is_missing), "best_round": bool(answers.best_round)})
    form, predictions = _Sample(own, table, typed, sample.index).read_as(usage)

    target = answers.target or _target(experiment, sample, own, columns, predictions)
    if target in columns:
        raise InputError(f"The model takes {target!r} as a feature. Choose another column as the target.")
    roles = with_role(table, experiment.roles, target, "target").replacing(*features)
    positive, notes = None, []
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
    roles = with_positive(roles, positive)
    outcomes = _outcomes(sample, roles)
    if len(outcomes) >= FEWEST_ROWS:  # With fewer, building the dataset says what is wrong.
        usage = _usage(_Sample(own, table, typed, outcomes.index), outcomes, roles, usage, answers)

    new = with_roles(experiment, roles, table, past)
    label = PurePath(own.name).stem if own.digest else own.name
    return _with_evident_test_rows(new, table, columns).edit(
        reference=Reference.parse(
            {"name": own.name[-255:], "digest": own.digest, "label": label[:LONGEST_LABEL] or "Your model"}
            | {"columns": columns, "target": target, "positive": positive, "usage": usage}
        ),
        left_out=[name for name in new.roles.features if name not in columns],
        signs={**form.signs, **new.signs},
        model="boosting",
        boosting=_challenger(new.boosting, own, bool(usage.logged)),
        notes=(*new.notes, *notes),
        log_target=usage.logs_target,
        decision=_with_threshold(new.decision, form.output.threshold),
    )


def _with_threshold(decision: Decision, threshold: float | None) -> Decision:
    """A model that says yes above a threshold of its own has set the cut-off."""
    if threshold is None or decision.cutoff is not None:
        return decision
    return decision.edit(cutoff=float(above(threshold).clip(0, 1)))


def names_a_column(model: object, columns: Container[object] = ()) -> bool:
    """Whether what was given as a model is the name of a column of predictions, and not of a file."""
    if not isinstance(model, str) or os.path.isfile(expanded(model)):  # noqa: PTH113 (it may be too long)
        return False
    return model in columns or not (PurePath(model).suffix or os.sep in model)


def with_predictions(experiment: Experiment, table: Table, name: str) -> Experiment:
    """With a column of predictions under review. It is no feature, and the challenger is tuned."""
    if name not in table.frame.columns:
        raise InputError(f"There is no file or column {name!r}. {suggestion(name, table.frame.columns)}")
    if name in experiment.roles.named(*SINGLE_ROLES):
        raise InputError(f"{name!r} is the {experiment.roles[name].role}. Name the column of predictions.")
    experiment = experiment.edit(reference=None)
    roles = with_role(table, experiment.roles, name, "ignored")
    new = with_roles(experiment, roles, table)
    return _with_evident_test_rows(new, table, [name]).edit(
        predictions=name, model="boosting", boosting=new.boosting.edit(tune=True), notes=experiment.notes
    )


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
    kept = {
        name: getattr(experiment, name)
        for name in ("holdout", "test_file", "reasons", "decision", "protected", "predictions")
    }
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
        candidates = others if len(others) == len(wanted) else experiment.features
        if len(others) == len(wanted) == 1:
            return tuple(others)
        raise UnmatchedColumns.unnamed(len(wanted), candidates)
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
    choices = [*list(found)[:_MOST_CHOICES], *([current] if current in found else [])]
    cause = f"The model's predictions follow {choices[0]!r} most closely. Which column does it predict?"
    raise Question("target", cause, [Choice(name, f"It predicts {name}") for name in dict.fromkeys(choices)])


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
    choices = [Choice(name, f"The chance that {cells.name} is {name}") for name in aucs]
    raise Question("positive", cause, choices[:_MOST_CHOICES])


def _outcomes(sample: pd.DataFrame, roles: Roles) -> "pd.Series[float]":
    """What really happened in the rows where that is known: a number, or 1 for the positive class."""
    cells, missing = sample[roles.target], roles[roles.target].missing
    if roles.positive is None:
        return pd.Series(as_numbers(cells, missing), sample.index).dropna()
    levels = as_levels(cells, missing)
    is_yes = levels.codes == position_of(roles.positive, levels.categories)
    return pd.Series(is_yes, sample.index, np.float64)[levels.codes >= 0]


def _usage(
    sample: _Sample, outcomes: "pd.Series[float]", roles: Roles, usage: Usage, answers: Answers
) -> Usage:
    """Test each reading of the model against the outcomes, and ask where they leave doubt."""
    own, actual = sample.own, np.asarray(outcomes, np.float64)
    if own.imported:
        model = as_used(own.imported, answers.zero_is_missing, answers.best_round)
        require_usage(model.form, None)
        usage = usage.edit(levels=level_codes(model, sample.typed, outcomes, answers.levels))
        if may_be_sparse(model.form):
            _ask_if_sparse(sample, usage, actual)
    if roles.positive is not None:
        return usage
    usage = usage.edit(logged=answers.logged or False)
    form, predictions = sample.read_as(usage)
    if roles.exposure is not None:  # Rates are judged by whether they add up.
        return usage
    is_quantile = bool(form.source and form.source.origin.quantile)
    if answers.logged is None and form.output.link == "identity":
        _ask_if_logged(roles.target, actual, predictions, is_quantile)
    if usage.logs_target and not sample.table.quantity(roles.target).logged:
        with np.errstate(over="ignore"):
            predictions = np.exp(predictions)
    if not is_quantile and guesses.misfits(predictions, actual):
        raise InputError(
            f"The model does not fit the table: it misses {roles.target!r} by far more than a guess of the "
            f"average would. It predicts {predictions.mean():,.4g} on average, and the table has "
            f"{actual.mean():,.4g}. Check that the table has the target and the columns in the model's own "
            "units and order. To check its rules alone, use upslope verify."
        )
    return usage


def _ask_if_sparse(sample: _Sample, usage: Usage, actual: Floats) -> None:
    """A better fit is no proof: a model that is held to a sign may fit better with its zeros missing."""
    (form, dense), (_, sparse) = sample.read_as(usage), sample.read_as(usage.edit(sparse=True))
    gain = guesses.advantage(guesses.rank_errors(sparse, actual), guesses.rank_errors(dense, actual))
    matrix = form.inputs.encode(sample.typed.loc[sample.rows])
    if gain > guesses.CLEARLY or (gain > -guesses.CLEARLY and seems_sparse(form, matrix)):
        raise sparse_question()


def _ask_if_logged(target: str, actual: Floats, predictions: Floats, is_quantile: bool) -> None:
    if likely := guesses.likely_logarithms(predictions, actual, is_quantile):
        cause = (
            f"The model's predictions are about {predictions.mean():.3g}, while {target} is about "
            f"{actual.mean():,.6g}. Does it predict a logarithm?"
        )
        choices = [Choice(way, f"It predicts {LOGARITHMS[way].format(target)}") for way in (*likely, False)]
        raise Question("logged", cause, choices)


def _challenger(settings: BoostingSettings, own: OwnModel, logged: bool) -> BoostingSettings:
    """With the model's own loss, so that it aims at the same thing."""
    origin = own.imported.origin if own.imported and not _is_yes_no(own) else None
    if origin and origin.quantile is not None and 0 < origin.quantile < 1:
        return settings.with_loss("quantile").edit(quantile=origin.quantile, tune=True)
    objective = origin.objective if origin and not logged else ""
    loss: Any = next((loss for loss in _LOSSES if loss in objective), "squared_error")
    power = origin.power if origin and origin.power and loss == "tweedie" else settings.power
    if power == 1:
        loss, power = "poisson", settings.power
    return settings.with_loss(loss).edit(power=power, tune=True)


def _with_evident_test_rows(experiment: Experiment, table: Table, columns: Sequence[str]) -> Experiment:
    spare = [name for name in experiment.roles.named(*FEATURE_ROLES, "ignored") if name not in columns]
    if experiment.holdout.by != "random" or not (holdout := evident_holdout(table, spare)):
        return experiment
    return with_marked_rows(experiment, str(holdout.column), str(holdout.mark))
