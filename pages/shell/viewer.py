"""What the server remembers about one browser tab."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.server.sessions import register_tab, session_id
from pages.server.shared import QUOTAS
from upslope.errors import InputError
from upslope.experiment.settings import Experiment
from upslope.experiment.workspace import Workspace
from upslope.serving import TabUsage


@dataclass
class Binding:
    """A widget as last drawn, and what to do when the viewer changes it."""

    key: str  # in Streamlit
    shown: Any
    change: Callable[[Any], object]
    format_func: Callable[[Any], object]
    table: str  # the digest of the one that was open
    page: str
    held: bool = False  # whether the browser is known to have the value

    def words(self, value: Any) -> list[object]:
        """A browser reports a choice by its words, so new words make the old report stale."""
        chosen = value if isinstance(value, list) else [value]
        return [self.format_func(each) for each in chosen if each is not None]


@dataclass(eq=False)
class Viewer:
    id: str
    usage: TabUsage
    workspace: Workspace = field(default_factory=Workspace)
    table_bytes: int = 0  # of the open table
    link: dict[str, str] | None = None  # the query still to be opened; None until it has been read
    page: str = ""
    tabs: dict[str, str] = field(default_factory=dict)  # page -> its open tab, unless that is the first
    sign_clicked: bool = False  # whether this run is for a click on a sign
    destination: str | None = None  # the page to switch to
    notice: InputError | str | None = None  # why the last action was refused
    bindings: dict[str, Binding] = field(default_factory=dict)
    last_edit: tuple[str, Any, Workspace] | None = None  # a widget's key, its value before, and the result
    actions: list[Callable[[], object]] = field(default_factory=list)  # of buttons pressed
    afterwards: list[Callable[[], object]] = field(default_factory=list)  # to do once all else is drawn
    progress: DeltaGenerator | None = None  # where progress bars go
    banner: DeltaGenerator | None = None  # where a preview is labelled
    cancelled: Hashable = None  # the request that the viewer has stopped
    awaited: Experiment | None = None  # shown as a preview in this run
    preview_note: str = ""  # for as long as a preview is on the screen
    runs: int = 0
    files: dict[str, int] = field(default_factory=dict)  # an upload's id -> the last run that showed it
    refused_files: int = 0


def viewer() -> Viewer:
    """Also a point at which Streamlit stops a run that a newer click has overtaken.

    Raises `Full` for a new tab that the server has no room for.
    """
    if "viewer" not in st.session_state:
        st.session_state.viewer = Viewer(session_id(), register_tab(QUOTAS))
    return st.session_state.viewer
