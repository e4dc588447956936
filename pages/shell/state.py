"""The viewer's experiment, table and place, and the pair of models fitted from them.

Every change goes through `adopt`, which raises `InputError` and keeps the old state if the new one is bad.
"""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from pages.server.shared import QUOTAS, is_served
from pages.shell.viewer import TableWork, viewer
from pages.shell.work import NotReady, cached, forget_own, if_ready
from upslope.data.dataset import Dataset
from upslope.data.table import Table
from upslope.experiment import opening
from upslope.experiment.given_files import lacking_test_file, with_files
from upslope.experiment.pair import Pair, Parts, fit_model, fit_pair, prepare, preview_rows
from upslope.experiment.recipe import search, tuned
from upslope.experiment.review.own_model import matching_notes
from upslope.experiment.settings import Experiment, Source
from upslope.experiment.uploads import reopened
from upslope.model.signs import SignLike
from upslope.serving import Full, table_bytes

_TUNING = "Tuning on the training rows"


def experiment() -> Experiment:
    return _opened()[0]


def svm_experiment() -> Experiment:
    """The experiment as the SVM page trains it, whichever model the other pages use."""
    return experiment().edit(model="svm", reference=None)


def table() -> Table:
    """The open table, with the viewer's model and test file if the experiment names them."""
    return _opened()[1]


def edit(**changes: Any) -> None:
    """Change fields of the experiment, as in `edit(log_target=True)`."""
    adopt(experiment().edit(**changes))


def set_signs(signs: Mapping[str, SignLike]) -> None:
    """Set some features' signs. The other features keep theirs."""
    adopt(experiment().with_signs(signs))


def adopt(new: Experiment, new_table: Table | None = None) -> None:
    """Make `new` the viewer's experiment: whole, on a table that is given, or else as an edit of theirs."""
    new = work().remembered.edited(experiment(), new) if new_table is None else reopened(new, new_table)
    new_table, notes = new_table or table(), new.notes
    new = new.edit(notes=()) if notes else new
    if new.cautions and viewer().opened and new.reference != experiment().reference:
        new = new.edit(cautions=())  # They were about a model that is no longer reviewed in that way.
    if new.source.kind != "preset":
        reserve_table(new_table.alone)
    me = viewer()
    new_table = with_files(new, new_table, me.model, me.test_file)
    if not lacking_test_file(new, new_table):  # The shell asks for it.
        dataset = prepare(new, new_table, _step).dataset.unlabelled
        if new.reference and new_table.model:
            cached(matching_notes, new_table.model, new.reference.columns, dataset, private=True)
    if me.opened is None or me.opened[0].source != new.source:
        me.bindings.clear()
        me.table_bytes = table_bytes(new_table)
    _keep(me.tables.setdefault(_key(new.source), TableWork(new)), new)
    me.opened, me.cancelled, me.notes = (new, new_table), None, notes
    if new.source.kind != "preset":
        me.own = me.opened


def open_table(first: Experiment, new_table: Table) -> None:
    """Go to a table as the viewer left it or, if it is new to them, with its `first` experiment."""
    earlier = viewer().tables.get(_key(first.source))
    adopt(first if earlier is None else earlier.experiment.edit(source=first.source), new_table)


def work() -> TableWork:
    return viewer().tables[_key(experiment().source)]


def reserve_table(new: Table) -> None:
    """Count a table against the viewer's share of memory, in place of their last. Raises `Full`."""
    me = viewer()
    if not is_served(new):
        try:
            QUOTAS.keep_table(me.usage, new, me.own_table)
        except Full:
            forget_own(me)  # An earlier table may live on in its results.
            QUOTAS.keep_table(me.usage, new, me.own_table)


def open_named(name: str | int) -> None:
    """Go to a preset or an OpenML table."""
    open_table(*cached(opening.open_named, name, label="Loading the table"))


def feature() -> str:
    """The selected feature, which is always one in use."""
    chosen = work().feature
    return chosen if chosen and chosen in experiment().features else opening.first_feature(experiment())


def select_feature(name: str) -> None:
    work().feature = name


def row() -> int | None:
    """The row open in What-if, as its number in the table from 0 (a label of `pair.dataset.X.index`)."""
    return work().row


def select_row(number: int | None) -> None:
    """Another row starts without edits."""
    if number != row():
        work().row, work().edits = number, {}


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


def _key(source: Source) -> tuple[str, str]:
    return source.kind, source.digest


def _keep(kept: TableWork, new: Experiment) -> None:
    """Record the experiment. A What-if edit is an encoded value, so it is dropped if its column changes."""
    if kept.edits and new.roles != (old := kept.experiment.roles):
        same = {column.name for column in {*old.columns} & {*new.roles.columns} if column.role != "category"}
        kept.edits = {name: value for name, value in kept.edits.items() if name in same}
    kept.experiment = new


def _opened() -> tuple[Experiment, Table]:
    opened = viewer().opened
    assert opened is not None, "The shell opens a table before it runs a page."
    return opened


def _step(function: Callable[..., Any], *arguments: Any) -> Any:
    label = _TUNING if function is search else "Preparing the rows"
    if function is fit_model:
        label = f"Training the {'' if arguments[0].signs or arguments[0].order else 'un'}constrained model"
    return cached(function, *arguments, label=label)


def _background_step(function: Callable[..., Any], *arguments: Any) -> Any:
    label = _TUNING if function is search else "Training on all rows"
    return cached(function, *arguments, label=label, background=True)
