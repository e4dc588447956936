"""Viewers' files: their boxes, holding a model and a test file, and asking for those that a link names.

Each file counts against its viewer's share of memory, and is dropped once its box has gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from upslope.experiment.given_files import lacking_model, lacking_test_file
from upslope.experiment.review.reviewing import Answers, with_model_file, with_own_model
from upslope.experiment.settings import Reference, Source
from upslope.experiment.uploads import table_of
from upslope.export.model_file import open_own_model
from upslope.serving import Full, Sized


def table_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    return _box(label, SUFFIXES, key, **options)


def model_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    """Any file name is accepted: the bytes decide the format, and a refused pickle gets an explanation."""
    return _box(label, None, key, **options)


def _box(label: str, suffixes: Sequence[str] | None, key: str, **options: Any) -> UploadedFile | None:
    me = viewer()
    file = st.file_uploader(label, suffixes, key=f"{key}-{me.refused_files}", **options)
    if file is not None:
        new = file.file_id not in me.files
        me.files[file.file_id] = me.runs
        try:
            if new:
                QUOTAS.keep_file(me.usage, file.size, me.own_table)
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


@dataclass
class Offer:
    """A model that has been read, and that is not under review until every question has its answer."""

    own: OwnModel
    answers: Answers
    editing: bool = False  # whether the viewer has asked to see all the answers


def offered() -> Offer | None:
    return st.session_state.get("model-offer")


def offer(new: Offer | None) -> None:
    """Keep a model while its questions are asked. Raises `Full` if there is no room for it."""
    _count(viewer().model, new.own if new else None)
    st.session_state["model-offer"] = new


def review(new: Offer) -> None:
    """Put the model under review, or raise the question that is still open."""
    arguments = state.experiment(), state.table().alone, new.own, new.answers
    experiment = cached(with_own_model, *arguments, label="Matching the model to the table", private=True)
    me = viewer()
    earlier, me.model = me.model, new.own
    try:
        state.adopt(experiment, state.table())
    except BaseException:
        me.model = earlier
        raise
    offer(None)


def hold_model(own: OwnModel | None) -> None:
    _count(own, waiting.own if (waiting := offered()) else None)
    viewer().model = own


def read_model_file(file: UploadedFile) -> OwnModel:
    return cached(open_own_model, file.getvalue(), file.name, label="Reading the model", private=True)


def hold_test_file(table: Table) -> None:
    me = viewer()
    QUOTAS.keep_table(me.usage, table, me.test_file)
    me.test_file = table


def remove_model() -> None:
    state.edit(reference=None)
    hold_model(None)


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
        hold_model(own)
        state.adopt(experiment)

    return _ask(
        "This experiment needs its model",
        f"It reviews the model **{text(wanted.name)}**.",
        lambda: model_box("The experiment's model", key="linked-model"),
        take,
        lambda: state.edit(reference=None),
    )


def _ask_for_test_file(wanted: Source) -> bool:
    def take(file: UploadedFile) -> None:
        hold_test_file(read_privately(table_of, wanted, file.getvalue()))
        state.adopt(state.experiment())

    return _ask(
        "This experiment needs its test rows",
        f"They are in the file **{text(wanted.name)}**.",
        lambda: table_box("The experiment's test rows", key="linked-tests"),
        take,
        lambda: state.edit(holdout=replace(state.experiment().holdout, by="random"), test_file=None),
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
