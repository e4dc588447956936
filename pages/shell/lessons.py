"""The student's place in the lessons, and the work that a lesson's experiment has displaced."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import cached
from upslope.data.table import Table
from upslope.experiment.link import Sealed
from upslope.experiment.workspace import TableWork
from upslope.explain.words import counted
from upslope.lessons.noise import open_world, world_named
from upslope.lessons.scene import Lesson, Scene

Option = TypeVar("Option")


def choices_for_link() -> dict[str, str]:
    """The lesson and what was clicked in it, while the Learn page is open."""
    return {"lesson": "1", **_choices()} if viewer().page == "learn" else {}


def restore_choices(query: Mapping[str, str]) -> None:
    """A jump from Learn leaves an address without them in the browser's history. Back then keeps them."""
    if viewer().page == "learn" and any(name.startswith("lesson") for name in query):
        st.session_state["lesson-choices"] = {
            name: value for name, value in query.items() if name.partition("-")[0] == "lesson"
        }


def set_choice(key: str, option: object) -> None:
    _choices()[key] = str(option)


def guesses() -> dict[str, str]:
    """By the names of the lessons whose takeaway shows. No link holds them, so each student guesses anew."""
    return st.session_state.setdefault("lesson-guesses", {})


def reveal(lesson: Lesson, guess: str = "") -> None:
    """Show the takeaway. A student who has guessed also gets the scene that answers the question."""
    guesses()[lesson.name] = guess
    if guess:
        _choices().update(lesson.guess.shown_by)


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


def open_in_explore(scene: Scene) -> None:
    lesson = _choices().get("lesson", "1")
    state.take(state.workspace().visited(scene.experiment, scene.table, lesson).having(feature=scene.feature))
    state.go_to("explore", row=scene.row)


def known_table(sealed: Sealed) -> Table | None:
    """A link's table if it needs no upload: one that is held, or a lesson's simulation."""
    tables = [work.table for work in state.workspace().tables if work.table]
    if world := world_named(sealed.name):
        tables.append(cached(open_world, world)[1])
    return next(filter(sealed.fits, tables), None)


def way_back() -> None:
    """A button for each experiment that is set aside. No two read the same."""
    seen: Counter[str] = Counter()
    for work, table in state.workspace().set_aside:
        name = "your work" if work.lesson is None else f"your version of lesson {work.lesson}"
        seen[name] += 1
        signs = counted(len(work.experiment.active_signs), "sign")
        about = f"{table.title} · {work.experiment.kind.title} · {signs}"
        label = f"Back to {name} ({seen[name]})" if seen[name] > 1 else f"Back to {name}"
        action(
            f"{text(label)}  \n:small[{text(about)}]",
            partial(_go_back, work),
            key=f"way-back-{label}",
            icon=":material/undo:",
            width="stretch",
        )


def _go_back(work: TableWork) -> None:
    state.take(state.workspace().resumed(work))
    if viewer().page == "learn":
        state.go_to("explore")


def _choices() -> dict[str, str]:
    return st.session_state.setdefault("lesson-choices", {})
