"""The student's place in the lessons, and the work that a lesson's experiment has displaced."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import cached
from upslope.data.table import Table
from upslope.experiment.link import Sealed
from upslope.experiment.settings import MODEL_NAMES, Experiment
from upslope.explain.phrases import counted
from upslope.lessons.harvests import open_world, world_named

Option = TypeVar("Option")

_MOST_SET_ASIDE = 8


class Work(NamedTuple):
    experiment: Experiment
    table: Table
    feature: str
    row: int | None = None
    edits: object = None  # to that row, as What-if keeps them


def choices_for_link() -> dict[str, str]:
    """The lesson and what was clicked in it, while the Learn page is open."""
    return dict(_choices()) if viewer().page == "learn" else {}


def restore_choices(query: Mapping[str, str]) -> None:
    if viewer().page == "learn":
        st.session_state["lesson-choices"] = {
            name: value for name, value in query.items() if name.partition("-")[0] == "lesson"
        }


def set_choice(key: str, option: object) -> None:
    _choices()[key] = str(option)


def choose(
    widget: Callable[..., Any],
    label: str,
    options: Sequence[Option],
    key: str,
    default: Option | None = None,
    **settings: Any,
) -> Option:
    """A widget whose value is in the link. One that is not among the options counts as the default."""
    known = {str(option): option for option in options}
    value = known.get(_choices().get(key, ""), options[0] if default is None else default)
    bound(widget, label, options, key=key, value=value, change=partial(set_choice, key), **settings)
    return value


def open_in_explore(lesson: Work) -> None:
    _swap_in(lesson)
    st.session_state["lesson-opened"] = lesson.experiment
    state.go_to("explore")


def known_table(sealed: Sealed) -> Table | None:
    """A link's table if it needs no upload: one that is set aside, or a lesson's simulation."""
    tables = [work.table for work in _set_aside()]
    if world := world_named(sealed.name):
        tables.append(cached(open_world, world)[1])
    return next(filter(sealed.fits, tables), None)


def way_back() -> None:
    """A button for each experiment that is set aside, the oldest first."""
    for place, work in enumerate(_set_aside()):
        experiment = work.experiment
        if experiment != state.experiment():
            action(
                f"Back to your work  \n:small[{text(work.table.title)}]",
                partial(_go_back, work),
                key=f"way-back-{place}",
                icon=":material/undo:",
                width="stretch",
                help=f"{MODEL_NAMES[experiment.model]} with {counted(len(experiment.active_signs), 'sign')}",
            )


def _go_back(work: Work) -> None:
    _swap_in(work)
    if viewer().page == "learn":
        state.go_to("explore")


def _swap_in(new: Work) -> None:
    """Set the viewer's work aside, unless it is a lesson's experiment that they have not changed."""
    edits = st.session_state.get("what-if-edits")
    old = Work(state.experiment(), state.table(), state.feature(), state.row(), edits)
    works = [work for work in _set_aside() if work.experiment != old.experiment]
    if old.experiment != st.session_state.get("lesson-opened") or len(works) < len(_set_aside()):
        works.append(old)
    if len(works) > _MOST_SET_ASIDE:
        del works[1]  # The first is what they had before any lesson.
    st.session_state["set-aside"] = works
    state.adopt(new.experiment, new.table)
    state.select_feature(new.feature)
    state.select_row(new.row)
    if new.edits is not None:
        st.session_state["what-if-edits"] = new.edits
    st.session_state["set-aside"] = [work for work in works if work is not new]


def _choices() -> dict[str, str]:
    return st.session_state.setdefault("lesson-choices", {})


def _set_aside() -> list[Work]:
    return st.session_state.get("set-aside", [])
