"""The viewer's work, and the pair of models fitted from it.

The work is one immutable `Workspace`. Every change goes through `take`, which raises `InputError` and keeps
the old one if the new one is bad.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from pages.server.shared import QUOTAS, is_served
from pages.shell.viewer import viewer
from pages.shell.work import NotReady, cached, forget_own, if_ready
from upslope.data.assigning import with_role
from upslope.data.dataset import Dataset
from upslope.data.roles import Role, Roles
from upslope.data.table import Table
from upslope.experiment import opening
from upslope.experiment.file import due_notes
from upslope.experiment.given_files import lacking_test_file
from upslope.experiment.pair import Pair, Parts, fit_model, fit_pair, prepare, preview_rows
from upslope.experiment.recipe import search, tuned
from upslope.experiment.remembered import with_roles
from upslope.experiment.review.own_model import matching_notes
from upslope.experiment.settings import Experiment
from upslope.experiment.workspace import TableWork, Workspace
from upslope.model.signs import SignLike
from upslope.serving import Full, table_bytes

_TUNING = "Tuning on the training rows"


def workspace() -> Workspace:
    return viewer().workspace


def work() -> TableWork:
    """The work on the open table. The shell opens one before it runs a page."""
    return workspace().now


def experiment() -> Experiment:
    return work().experiment


def svm_experiment() -> Experiment:
    """The experiment as the SVM page trains it, whichever model the other pages use."""
    return experiment().edit(model="svm", reference=None, pinned=None)


def table() -> Table:
    """The open table, with the viewer's model and test file if the experiment names them."""
    return workspace().table


def edit(**changes: Any) -> None:
    """Change fields of the experiment, as in `edit(log_target=True)`."""
    adopt(experiment().edit(**changes))


def set_signs(signs: Mapping[str, SignLike]) -> None:
    """Set some features' signs. The other features keep theirs."""
    adopt(experiment().with_signs(signs))


def set_roles(roles: Roles) -> None:
    """Change the columns' roles. Each sign keeps its meaning, or is set aside."""
    adopt(with_roles(experiment(), roles, table(), work().past))


def set_role(name: str, role: Role) -> None:
    set_roles(with_role(table(), experiment().roles, name, role))


def adopt(new: Experiment, new_table: Table | None = None) -> None:
    """Make `new` the viewer's experiment: whole, on a table that is given, or else as an edit of theirs."""
    take(workspace().edited(new) if new_table is None else workspace().opened(new, new_table))


def take(new: Workspace) -> None:
    """Make `new` the viewer's work, as in `take(workspace().undone())`, if it can be trained on."""
    me, wanted, its_table = viewer(), new.now.experiment, new.table
    if wanted.source.kind != "preset":
        reserve_table(its_table.alone)
    dataset = None
    if not lacking_test_file(wanted, its_table):  # The shell asks for it.
        dataset = prepare(wanted, its_table, _step).dataset.unlabelled
        if wanted.reference and its_table.model:
            cached(matching_notes, its_table.model, wanted.reference.columns, dataset, private=True)
    if not me.workspace.tables or table().alone is not its_table.alone:
        me.table_bytes = table_bytes(its_table)
    me.workspace, me.cancelled = replace(new, notes=due_notes(new.notes, wanted, dataset)), None


def place(**changes: Any) -> None:
    """Change what is no part of the experiment: the selected feature, or What-if's row or its edits."""
    viewer().workspace = workspace().having(**changes)


def reserve_table(new: Table) -> None:
    """Count a table against the viewer's share of memory, in place of their last. Raises `Full`."""
    me = viewer()
    if not is_served(new):
        try:
            QUOTAS.keep_table(me.usage, new, me.workspace.own_table)
        except Full:
            forget_own(me)  # An earlier table may live on in its results.
            QUOTAS.keep_table(me.usage, new, me.workspace.own_table)


def open_named(name: str | int) -> None:
    """Go to a preset or an OpenML table."""
    take(workspace().entered(*cached(opening.open_named, name, label="Loading the table")))


def feature(among: Collection[str] = ()) -> str:
    """The selected feature: one in use or, as a pinned model may use others, one `among` these."""
    chosen, known = work().feature, (*experiment().features, *among)
    return chosen if chosen and chosen in known else opening.first_feature(experiment())


def select_feature(name: str) -> None:
    place(feature=name)


def row() -> int | None:
    """The row open in What-if, as its number in the table from 0 (a label of `pair.dataset.X.index`)."""
    return work().row


def select_row(number: int | None) -> None:
    """Another row starts without edits."""
    if number != row():
        place(row=number, edits={})


def go_to(page: str, feature: str | None = None, row: int | None = None) -> None:
    """Switch to a page ("what_if") once the running callback or script has ended."""
    viewer().destination = page
    if feature is not None:
        select_feature(feature)
    if row is not None:
        select_row(row)


def parts(of: Experiment | None = None) -> Parts:
    """The dataset, training rows and held-out rows, without waiting for a fit."""
    return prepare(of or experiment(), table(), _step)


def in_effect() -> Experiment:
    """The experiment with the settings that tuning chose, which this may have to wait for."""
    return tuned(experiment(), parts().train, _step)


def pair(of: Experiment | None = None, on: Table | None = None) -> Pair:
    """The fitted pair of the viewer's experiment, or of another. On a large table, first a preview."""
    of, on = of or experiment(), on or table()
    train = prepare(of, on, _step).train
    rows = preview_rows(train, _needs_tuning(of, train))
    if rows is None or on is not table():
        return fit_pair(of, on, _step)
    try:
        return fit_pair(of, on, if_ready)
    except NotReady:
        preview = fit_pair(of, on, _step, rows)
    me = viewer()
    if me.awaited is None:
        sample = f"a sample of {len(preview.train):,} of the {len(train):,} training rows"
        me.preview_note = (
            f"These results come from {sample if rows < len(train) else 'quick, untuned settings'}. "
            "They will be replaced when the full fit is done."
        )
        label_preview()
    me.awaited = of
    return preview


def _needs_tuning(of: Experiment, train: Dataset) -> bool:
    try:
        tuned(of, train, if_ready)
    except NotReady:
        return True
    return False


def label_preview() -> None:
    """Show the preview's banner. Each run does so first, as the last run's results are still on screen."""
    me = viewer()
    if me.preview_note and me.banner is not None:
        me.banner.warning(me.preview_note, title="Preview", icon=":material/hourglass_top:")


def await_full_fit() -> None:
    """If the page has shown a preview, wait for the full fit and draw the page again."""
    me = viewer()
    if me.awaited is None and me.preview_note and me.banner is not None:
        me.preview_note = ""
        me.banner.empty()
    if me.awaited:
        fit_pair(me.awaited, table(), _background_step)
        st.rerun()


def _step(function: Callable[..., Any], *arguments: Any) -> Any:
    label = _TUNING if function is search else "Preparing the rows"
    if function is fit_model:
        label = f"Training the {'' if arguments[0].signs or arguments[0].order else 'un'}constrained model"
    return cached(function, *arguments, label=label)


def _background_step(function: Callable[..., Any], *arguments: Any) -> Any:
    label = _TUNING if function is search else "Training on all rows"
    return cached(function, *arguments, label=label, background=True)
