"""Viewers' files: each counts against their share of memory, and is dropped once its box has gone."""

from collections.abc import Sequence
from typing import Any, NoReturn

import streamlit as st
from streamlit.typing import UploadedFile

from pages.server.internals import drop_upload
from pages.server.shared import QUOTAS
from pages.shell.viewer import Viewer, viewer
from upslope.data.reading import SUFFIXES
from upslope.serving.quotas import Full


def table_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    return _box(label, SUFFIXES, key, **options)


def model_box(label: str, key: str, **options: Any) -> UploadedFile | None:
    """It takes any name, since the bytes decide the format, and a pickle should be told why it is refused."""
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
