"""The student's place in the lessons, and the work that a lesson's experiment has displaced."""

from collections import Counter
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
from upslope.experiment.settings import Experiment
from upslope.explain.words import counted
from upslope.lessons.noise import open_world, world_named

Option = TypeVar("Option")

_MOST_SET_ASIDE = 8


class Work(NamedTuple):
    experiment: Experiment
    table: Table
    feature: str
    row: int | None = None
    edits: tuple[tuple[str, float | None], ...] = ()  # to that row
    lesson: str | None = None  # the number of the lesson that it began as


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
    _swap_in(lesson._replace(lesson=_choices().get("lesson", "1")))
    st.session_state["lesson-opened"] = lesson.experiment
    state.go_to("explore")


def known_table(sealed: Sealed) -> Table | None:
    """A link's table if it needs no upload: one that is set aside, or a lesson's simulation."""
    tables = [work.table for work in _set_aside()]
    if world := world_named(sealed.name):
        tables.append(cached(open_world, world)[1])
    return next(filter(sealed.fits, tables), None)


def way_back() -> None:
    """A button for each experiment that is set aside, the oldest first. No two read the same."""
    seen: Counter[str] = Counter()
    for work in _set_aside():
        experiment = work.experiment
        name = "your work" if work.lesson is None else f"your version of lesson {work.lesson}"
        seen[name] += 1
        if experiment != state.experiment():
            signs = counted(len(experiment.active_signs), "sign")
            about = f"{work.table.title} · {experiment.kind.title} · {signs}"
            label = f"Back to {name} ({seen[name]})" if seen[name] > 1 else f"Back to {name}"
            action(
                f"{text(label)}  \n:small[{text(about)}]",
                partial(_go_back, work),
                key=f"way-back-{hash(experiment)}",
                icon=":material/undo:",
                width="stretch",
            )


def _go_back(work: Work) -> None:
    _swap_in(work)
    if viewer().page == "learn":
        state.go_to("explore")


def _swap_in(new: Work) -> None:
    """Set the viewer's work aside, unless it is a lesson's experiment that they have not changed."""
    digest, lesson = st.session_state.get("lesson-of-work", (None, None))
    place = state.feature(), state.row(), tuple(state.work().edits.items())
    old = Work(state.experiment(), state.table(), *place, lesson if digest == state.table().digest else None)
    works = [work for work in _set_aside() if work.experiment != old.experiment]
    if old.experiment != st.session_state.get("lesson-opened") or len(works) < len(_set_aside()):
        works.append(old)
    if len(works) > _MOST_SET_ASIDE:
        del works[1]  # The first is what they had before any lesson.
    st.session_state["set-aside"] = works
    state.adopt(new.experiment, new.table)
    state.select_feature(new.feature)
    state.select_row(new.row)
    state.work().edits = dict(new.edits)
    st.session_state["lesson-of-work"] = new.table.digest, new.lesson
    st.session_state["set-aside"] = [work for work in works if work is not new]


def _choices() -> dict[str, str]:
    return st.session_state.setdefault("lesson-choices", {})


def _set_aside() -> list[Work]:
    return st.session_state.get("set-aside", [])
