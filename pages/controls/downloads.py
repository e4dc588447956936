"""Buttons that download or copy, and the consent to include individual rows."""

import base64
import json
import re
import secrets
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import streamlit as st

from pages.shell import state

# The token makes each script differ from the last, or the browser would not run it.
_SAVE = """<script data-click="{}">
Object.assign(document.createElement("a"),
    {{href: "data:application/octet-stream;base64,{}", download: {}}}).click()
</script>"""
_COPY = """<span id="copied-{0}" role="status"></span><script>
document.getElementById("copied-{0}").textContent = upslopeCopy(decodeURIComponent("{1}"))
    ? "Copied." : "Not copied: the browser did not allow it. Click again."
</script>"""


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


def download_after_run(label: str, content: str, ending: str, key: str) -> None:
    """For a small file that must hold what was typed just before the click, as a download button's cannot."""
    clicked = st.button(label, key=key, icon=":material/download:")
    placeholder = st.empty()
    if clicked:
        encoded, name = base64.b64encode(content.encode()).decode(), json.dumps(file_name(ending))
        placeholder.html(_SAVE.format(secrets.token_hex(4), encoded, name), unsafe_allow_javascript=True)


def copy_button(label: str, content: str, key: str) -> None:
    """Copies `content` as this run has it, with what was typed just before the click.

    The same text must be the code in the container "copyable-…" around it: see listeners.js. Streamlit's own
    button is switched off together with its tables' unsafe CSV export.
    """
    if st.button(label, key=f"copy-{key}", icon=":material/content_copy:"):
        script = _COPY.format(secrets.token_hex(4), quote(content))
        st.html(script, width="content", unsafe_allow_javascript=True)


def pending(label: str) -> Any:
    """The place for downloads that take work. Meanwhile, those of earlier settings cannot be clicked."""
    placeholder = st.empty()
    placeholder.button(label, disabled=True, icon=":material/hourglass_top:")
    return placeholder


def rows_wanted(what: str) -> bool:
    """Whether a download may hold individual rows. For the viewer's own table, only if they say so."""
    table = state.table()
    if not table.private:
        return True
    # The key has the digest, so that consent for one table never passes to the next.
    return st.toggle("Include individual rows", key=f"rows-{table.digest[:16]}-{hash(what)}", help=what)
