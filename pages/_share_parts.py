"""What the Share page's views have in common."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import streamlit as st

from pages import _state as state


def file_name(ending: str) -> str:
    """Named for the table, in characters that need no quotes in a shell."""
    source = state.experiment().source
    stem = f"openml-{source.name}" if source.kind == "openml" else PurePath(source.name).stem
    return (re.sub(r"\W+", "-", stem).strip("-")[:60] or "table") + ending


def download(label: str, content: Callable[[], str | bytes], ending: str, mime: str, **options: Any) -> None:
    """`content` runs on a click, on another thread and without the viewer's state."""
    st.download_button(
        label, content, file_name(ending), mime, on_click="ignore", icon=":material/download:", **options
    )


def rows_wanted(what: str) -> bool:
    """Whether a download may hold individual rows. For the viewer's own table, only if they say so."""
    table = state.table()
    if not table.private:
        return True
    # The key has the digest, so that consent for one table never passes to the next.
    return st.toggle("Include individual rows", key=f"rows-{table.digest[:16]}-{hash(what)}", help=what)
