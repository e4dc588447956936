"""The experiment that one call or one command asks for, where the dashboard would ask step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from upslope.data.assigning import with_role
from upslope.data.codes import with_codes
from upslope.data.named_tests import MOST_MARKS, evident_holdout, marks_of
from upslope.data.roles import require_columns
from upslope.data.split import Holdout
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError, listed
from upslope.experiment.remembered import Remembered
from upslope.experiment.reviewing import Answers, assuming, with_marked_rows
from upslope.experiment.settings import Experiment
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


def requested(experiment: Experiment, table: Table, request: Request) -> Experiment:
    if request.model is not None:
        experiment = experiment.edit(reference=None)
    answers, roles = request.answers, experiment.roles
    wanted = [*request.signs, *(request.features or ())]
    require_columns(table.frame, [*filter(None, [answers.target]), *wanted])
    roles = with_role(table, roles, answers.target or roles.target, "target")
    for name in wanted:  # To name a column overrules a guess that it is an id, or a code with no order.
        unordered = roles[name].role == "category" and bool(request.signs.get(name))
        if (roles[name].role == "ignored" or unordered) and table.frame[name].dtype.kind in "biufM":
            roles = with_role(table, roles, name, "date" if table.frame[name].dtype.kind == "M" else "number")
    if request.model is None and answers.positive is not None:
        roles = roles.replacing(positive=answers.positive)
    experiment = Remembered().with_roles(experiment, roles, table).edit(notes=experiment.notes)
    if holdout := _by_mark(table, request.test_column) if request.test_column else request.holdout:
        experiment = _with_holdout(experiment, holdout)
    if request.model is not None:
        experiment = assuming(experiment, table, request.model, answers)
    elif answers.logged is not None:
        experiment = experiment.edit(log_target=answers.logged)
    experiment = experiment.with_roles(with_codes(experiment.roles, request.codes))
    if request.features is not None:
        left_out = [name for name in experiment.roles.features if name not in request.features]
        experiment = experiment.edit(left_out=left_out)
    experiment = experiment.with_signs(request.signs)
    if unused := [name for name, sign in request.signs.items() if sign and name not in experiment.features]:
        why = "the model does not take" if request.model else "is not in use"
        raise InputError(f"There is a sign for {listed(unused)}, which {why}. Leave that sign out.")
    return experiment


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
