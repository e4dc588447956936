"""Viewers' files: their boxes, holding a model and a test file, and asking for those that a link names.

Each file counts against its viewer's share of memory, and is dropped once its box has gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import streamlit as st
from streamlit.typing import UploadedFile

from pages.controls.text import show_error, text
from pages.controls.widgets import action
from pages.server.sessions import drop_upload
from pages.server.shared import QUOTAS, is_served
from pages.shell import state
from pages.shell.viewer import Viewer, viewer
from pages.shell.work import Result, cached
from upslope.data.reading import SUFFIXES, AmbiguousFile, ReadOptions
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment.given_files import lacking_model, lacking_test_file, shipped_with
from upslope.experiment.review.reviewing import Answers, with_model_file
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import Experiment, Reference
from upslope.experiment.uploads import table_of, without_test_file
from upslope.export.model_file import open_own_model
from upslope.serving import Full, Sized


def table_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    return _box(label, SUFFIXES, key, **options)


def model_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    """Any file name is accepted: the bytes decide the format, and a refused pickle gets an explanation."""
    return _box(label, None, key, **options)


def _box(
    label: str,
    suffixes: Sequence[str] | None,
    key: str,
    emptied: Callable[[], None] | None = None,
    **options: Any,
) -> UploadedFile | None:
    """`emptied` runs like an action when the viewer takes the file out."""
    me = viewer()
    key = f"{key}-{me.refused_files}"

    def changed() -> None:
        if emptied and st.session_state[key] is None:
            me.actions.append(emptied)

    file = st.file_uploader(label, suffixes, key=key, on_change=changed, **options)
    if file is not None:
        new = file.file_id not in me.files
        me.files[file.file_id] = me.runs
        try:
            if new:
                QUOTAS.keep_file(me.usage, file.size, me.workspace.own_table)
        except Full as error:
            refuse_file(error)
    return file


def read_privately(reader: Callable[..., Result], *arguments: Any) -> Result:
    """`cached` for reading a viewer's file, whose result no other viewer may get."""
    return cached(reader, *arguments, label="Reading the file", private=True)


def ask_how_to_read(question: AmbiguousFile, options: ReadOptions, key: str) -> None:
    """A button for each answer. A click stores the options with that answer in the session, under `key`."""
    for index, (value, label) in enumerate(question.choices.items()):
        answer = {key: replace(options, **{question.option: value})}
        st.button(text(label), key=f"{key}-{index}", on_click=st.session_state.update, args=(answer,))


def refuse_file(error: Full) -> NoReturn:
    """Say why, and empty the box."""
    me = viewer()
    me.notice, me.refused_files, me.usage.file_bytes = error, me.refused_files + 1, 0
    st.rerun()


def drop_unseen_files(me: Viewer) -> None:
    """Streamlit would keep every file until the session ends."""
    for file_id in [file_id for file_id, seen in me.files.items() if seen < me.runs]:
        drop_upload(file_id)
        del me.files[file_id]


@dataclass(frozen=True)
class Offer:
    """A model that has been read, and that is not under review until every question has its answer."""

    own: OwnModel
    answers: Answers
    editing: bool = False  # whether the viewer has asked to see all the answers


def offered() -> Offer | None:
    """The model whose questions are being asked about the open table."""
    digest, waiting = st.session_state.get("model-offer", (None, None))
    return waiting if digest == state.table().digest else None


def spare_models() -> list[OwnModel]:
    """Those that could be reviewed with no upload: the viewer's latest, and the open example's own."""
    _, waiting = st.session_state.get("model-offer", (None, None))
    models = waiting and waiting.own, state.workspace().model, shipped_with(state.experiment().source)
    return list({own.digest: own for own in models if own}.values())


def offer(new: Offer | None) -> None:
    """Keep a model while its questions are asked. Raises `Full` if there is no room for it."""
    _count(state.workspace().model, new.own if new else None)
    st.session_state["model-offer"] = state.table().digest, new


def review(new: Offer) -> None:
    """Put the model under review, or raise the question that is still open."""
    call = partial(cached, label="Matching the model to the table", private=True)
    state.take(state.workspace().reviewed(new.own, new.answers, call))
    offer(None)


def read_model_file(file: UploadedFile) -> OwnModel:
    return cached(open_own_model, file.getvalue(), file.name, label="Reading the model", private=True)


def take_test_file(table: Table, experiment: Experiment) -> None:
    """Adopt an experiment together with the test file that it names."""
    QUOTAS.keep_table(viewer().usage, table, state.workspace().test_file)
    state.take(replace(state.workspace(), test_file=table).edited(experiment))


def remove_model() -> None:
    state.take(state.workspace().unreviewed())


def ask_for_lacking() -> bool:
    """False if the screen is taken by a request for a file that the experiment names."""
    experiment, table = state.experiment(), state.table()
    if source := lacking_test_file(experiment, table):
        return _ask_for_test_file(source)
    if reference := lacking_model(experiment, table):
        return _ask_for_model(reference)
    return True


def _count(*models: OwnModel | None) -> None:
    own = {model for model in models if model is not None and not (model.shipped or is_served(model))}
    QUOTAS.keep_model(viewer().usage, sum(Sized.of(model).size for model in own))


def _ask_for_model(wanted: Reference) -> bool:
    def take(file: UploadedFile) -> None:
        own = read_model_file(file)
        experiment = with_model_file(state.experiment(), own)
        _count(own)
        state.take(replace(state.workspace(), model=own).edited(experiment))

    return _ask(
        "This experiment needs its model",
        f"It reviews the model **{text(wanted.name)}**.",
        lambda: model_box("The experiment's model", key="linked-model"),
        take,
        remove_model,
    )


def _ask_for_test_file(wanted: Source) -> bool:
    def take(file: UploadedFile) -> None:
        take_test_file(read_privately(table_of, wanted, file.getvalue()), state.experiment())

    return _ask(
        "This experiment needs its test rows",
        f"They are in the file **{text(wanted.name)}**.",
        lambda: table_box("The experiment's test rows", key="linked-tests"),
        take,
        lambda: state.adopt(without_test_file(state.experiment())),
    )


def _ask(
    title: str,
    what: str,
    box: Callable[[], UploadedFile | None],
    take: Callable[[UploadedFile], None],
    go_without: Callable[[], None],
) -> bool:
    with st.container(width=640):
        st.title(title)
        st.markdown(
            f"{what} Links and saved experiments never carry it, so give that file here. Upslope checks that "
            "it is the same one, and shows it to nobody else."
        )
        if file := box():
            try:
                take(file)
                st.rerun()
            except InputError as error:
                show_error(error)
        action(
            "Go on without it", go_without, key="go-without", type="tertiary", icon=":material/arrow_forward:"
        )
    return False
