"""What the server remembers about one browser tab."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment.settings import Experiment


@dataclass
class Binding:
    """A widget's value as last drawn, and what to do when the viewer changes it."""

    shown: Any
    change: Callable[[Any], object]
    page: str
    replaced: list[Any]  # values that the server has overwritten, but that the browser may still hold


@dataclass(eq=False)
class Viewer:
    id: str = field(default_factory=lambda: uuid4().hex)
    opened: tuple[Experiment, Table] | None = None
    own: tuple[Experiment, Table] | None = None  # the latest work on a table that is no preset
    link: dict[str, str] | None = None  # the query still to be opened; None until it has been read
    page: str = ""
    feature: str | None = None
    row: int | None = None
    destination: str | None = None  # the page to switch to
    notice: InputError | str | None = None  # why the last action was refused
    bindings: dict[str, Binding] = field(default_factory=dict)
    actions: list[Callable[[], object]] = field(default_factory=list)  # of buttons pressed
    progress: DeltaGenerator | None = None  # where progress bars go
    banner: DeltaGenerator | None = None  # where a preview is labelled
    cancelled: Hashable = None  # the request that the viewer has stopped
    awaited: Experiment | None = None  # shown as a preview in this run
    # The results behind this run and the last, which must outlive the shared cache's evictions.
    results: dict[Hashable, Any] = field(default_factory=dict)
    earlier_results: dict[Hashable, Any] = field(default_factory=dict)


def viewer() -> Viewer:
    """Also a point at which Streamlit stops a run that a newer click has overtaken."""
    if "viewer" not in st.session_state:
        st.session_state.viewer = Viewer()
    return st.session_state.viewer
