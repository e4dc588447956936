"""The experiment that one call or one command asks for, where the dashboard would ask step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from upslope.data.assigning import as_feature, class_question, with_codes, with_positive, with_role
from upslope.data.named_tests import MOST_MARKS, evident_holdout, marks_of
from upslope.data.roles import Roles, require_columns
from upslope.data.split import Holdout
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError, listed
from upslope.experiment.kinds import KINDS, ModelName
from upslope.experiment.policy import apply_policy, roles_meant
from upslope.experiment.policy_table import Policy
from upslope.experiment.protected import Bands, with_protected
from upslope.experiment.remembered import with_roles
from upslope.experiment.review.reviewing import Answers, with_own_model
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import with_marked_rows
from upslope.model.signs import SignLike


@dataclass(frozen=True)
class Request:
    """Whatever is left unsaid stays as the experiment has it."""

    answers: Answers = field(default_factory=Answers)  # without a model, they are of the two twins
    signs: Mapping[str, SignLike] = field(default_factory=dict)
    codes: Any = None
    features: Sequence[str] | None = None
    model: OwnModel | None = None
    test_column: str | None = None
    holdout: Holdout | None = None
    policy: Policy | None = None  # The signs and the codes go on top of it.
    kind: ModelName | None = None  # If unsaid, a rule of diminishing or growing returns makes it smooth.
    protected: Mapping[str, Bands | None] = field(default_factory=dict)


def requested(experiment: Experiment, table: Table, request: Request) -> Experiment:
    if request.model is not None:
        experiment = experiment.edit(reference=None)
    answers, roles = _with_policys_target(request, experiment, table)
    wanted = [*request.signs, *(request.features or ())]
    require_columns(table.frame, [*filter(None, [answers.target]), *wanted])
    roles = with_role(table, roles, answers.target or roles.target, "target")
    for name in wanted:
        roles = as_feature(table, roles, name, signed=bool(request.signs.get(name)))
    if request.model is None and answers.positive is not None:
        if roles.exposure:  # A class has no rate, so the guess gives way.
            roles = as_feature(table, roles, roles.exposure, signed=False)
        roles = with_positive(roles, answers.positive, ordered=True)
    experiment = with_roles(experiment, roles, table).edit(notes=experiment.notes)
    if holdout := _by_mark(table, request.test_column) if request.test_column else request.holdout:
        experiment = _with_holdout(experiment, holdout)
    if request.model is not None:
        experiment = with_own_model(experiment, table, request.model, answers)
    elif (
        answers.logged in ("log1p", "log10")
        or answers.zero_is_missing
        or answers.best_round
        or answers.levels
    ):
        raise InputError(
            "log1p, log10, missing zeros, best round and levels describe your own model. Give that too."
        )
    elif answers.logged is not None:
        experiment = experiment.edit(log_target=answers.logged)
    experiment = with_protected(experiment, table, request.protected)
    if request.policy:
        applied = apply_policy(request.policy, experiment, table, keep_target=True)
        experiment = applied.experiment.edit(notes=(*experiment.notes, applied.summary))
    if experiment.roles.positive_is_open:
        raise class_question(table, experiment.roles)
    experiment = experiment.with_roles(with_codes(experiment.roles, request.codes))
    if request.features is not None:
        experiment.require_unprotected(request.features, "be a feature")
        left_out = [name for name in experiment.roles.features if name not in request.features]
        experiment = experiment.edit(left_out=left_out)
    experiment = experiment.with_signs(request.signs)
    if unused := [name for name, sign in request.signs.items() if sign and name not in experiment.features]:
        why = "the model does not take" if request.model else "is not in use"
        raise InputError(f"There is a sign for {listed(unused)}, which {why}. Leave that sign out.")
    return _of_kind(experiment, request)


def _of_kind(experiment: Experiment, request: Request) -> Experiment:
    if request.kind is None:
        return experiment.edit(model="smooth") if experiment.unkept_bends else experiment
    if request.kind not in KINDS:
        raise InputError(f"There is no kind of model {request.kind!r}. Give one of {listed(KINDS)}.")
    experiment = experiment.edit(model=request.kind)
    for name in experiment.unkept_bends:
        experiment.sign(name).refuse_bend(name, f"The kind {request.kind!r}")
    return experiment


def _with_policys_target(request: Request, experiment: Experiment, table: Table) -> tuple[Answers, Roles]:
    """A policy names the target and its classes where the request does not. A model knows its own class."""
    given = request.answers
    meant = request.policy and not experiment.reference and roles_meant(request.policy, experiment, table)
    if not meant or given.target not in (None, meant.target):
        return given, experiment.roles
    return replace(given, target=meant.target), experiment.roles if request.model else meant


def _with_holdout(experiment: Experiment, holdout: Holdout) -> Experiment:
    if holdout.by == "mark":
        experiment = with_marked_rows(experiment, str(holdout.column), str(holdout.mark))
    return experiment.edit(holdout=holdout)


def _by_mark(table: Table, column: str) -> Holdout:
    """For a column of yes and no, or of "train" and "test"."""
    require_columns(table.frame, [column])
    flag = Table(table.frame[[column]].set_axis(["is_test"], axis=1), table.title)
    if holdout := evident_holdout(flag, ["is_test"]):
        return replace(holdout, column=column)
    values = listed(marks) if (marks := marks_of(table, column)) else f"one value, or over {MOST_MARKS}"
    raise InputError(
        f"{column!r} does not show which rows are test rows: it has {values}. "
        "Give a column of true and false, or of 'train' and 'test'."
    )
