"""Widgets that show part of the viewer's state and edit it, and the one way to draw a chart."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import plotly.graph_objects as go
import streamlit as st

from pages.server.sessions import was_reported
from pages.shell import state
from pages.shell.viewer import Binding, Viewer, viewer
from pages.shell.work import Cancelled
from upslope.charts.style import CONFIG, least_width
from upslope.data.units import Quantity
from upslope.errors import InputError

_Item = TypeVar("_Item")

_MOST_SPACES = 100


def bound(
    widget: Callable[..., Any],
    *arguments: Any,
    key: str,
    value: Any,
    change: Callable[[Any], object],
    **options: Any,
) -> Any:
    """Draw `widget(*arguments, **options)` showing `value`, and call `change(new)` when the viewer edits it.

    `change` runs at the start of the next run, before anything is drawn, and may take long. If it raises
    `InputError`, the message is shown and the widget goes back to `value`. Give `value` in the type that
    the widget returns (a list for a multiselect). Not for use inside a fragment or a form.
    """
    me = viewer()
    fresh = Binding(key, value, change, options.get("format_func", str), _open_table(me), me.page)
    old = me.bindings.get(key, fresh)
    fresh.key = old.key
    if old.shown != value or old.table != fresh.table or old.words(value) != fresh.words(value):
        # The browser may go on reporting the old value: from a closed menu, or with a click that overtakes
        # this run. So this becomes another widget. Spaces after a key do not reach its class in the page.
        fresh.key = key + " " * ((len(old.key) - len(key) + 1) % _MOST_SPACES)
    elif old.page == me.page and old.key in st.session_state and st.session_state[old.key] == value:
        fresh.held = old.held
    if not fresh.held:  # A widget in a closed menu takes no value until the menu opens.
        st.session_state[fresh.key] = value
    me.bindings[key] = fresh
    fresh.shown = widget(*arguments, key=fresh.key, **options)
    return fresh.shown


def switch(label: str, names: Mapping[Any, str], **options: Any) -> Any:
    """A `bound` row of buttons, of which one is always on. `names` has each value's words."""
    return bound(st.segmented_control, label, list(names), format_func=names.get, required=True, **options)


def dropdown(label: str, names: Mapping[Any, str], **options: Any) -> Any:
    """A `bound` select box. `names` has each value's words."""
    return bound(st.selectbox, label, list(names), format_func=names.get, **options)


def feature_picker(label: str, quantities: Mapping[str, Quantity], **options: Any) -> str:
    """A select box for the feature that every page shows."""
    names = {name: quantity.label for name, quantity in quantities.items()}
    shown = state.feature(names) if state.feature(names) in names else next(iter(names))
    return dropdown(label, names, value=shown, change=state.select_feature, **options)


def search_box(label: str, key: str) -> str:
    """What the viewer has typed so far, in lower case."""
    box = partial(st.text_input, type="search", live=True, label_visibility="collapsed")
    return box(label, key=key, placeholder=label).casefold()


def action(label: str, do: Callable[[], object], *, key: str, **options: Any) -> None:
    """A button whose `do()` runs like the `change` of a bound widget."""
    me = viewer()
    st.button(label, key=key, on_click=lambda: me.actions.append(do), **options)


def apply_changes() -> None:
    """Act on what the viewer has done since the last run.

    A newer click can stop a run at any moment, and a callback stopped that way is never called again. So a
    change counts as handled only once its function has returned.
    """
    me = viewer()
    for binding in [each for each in me.bindings.values() if was_reported(each.key)]:
        binding.held, new = True, st.session_state.get(binding.key, binding.shown)
        if new != binding.shown and binding.table == _open_table(me):
            _attempt(_change, binding, new)
            binding.shown = new
    for do in list(me.actions):
        _attempt(do)
        me.actions[:] = [other for other in me.actions if other is not do]


def either(label: str, first: str, second: str, *, key: str, labelled: bool = False, **options: Any) -> bool:
    """Whether the second of two ways to draw something is chosen. The choice outlasts a change of page."""
    chosen = st.segmented_control(
        label,
        [first, second],
        default=first,
        required=True,
        key=key,
        persist_state="session",
        label_visibility="visible" if labelled else "collapsed",
        **options,
    )
    return chosen == second


def menu(label: str, draw: Callable[[], object], *, key: str, **options: Any) -> None:
    """A button that opens a small panel, whose content is drawn only while it is open."""
    panel = st.popover(label, key=key, on_change="rerun", **options)
    if panel.open:
        with panel:
            draw()


def chart(figure: go.Figure, *, key: str, alt: str, has_rows: bool = False, **options: Any) -> Any:
    """Draw a figure from `upslope.charts`. `alt` says, in plain text, what there is to see in it.

    One that needs more width than the screen has scrolls sideways, rather than let its labels overlap.
    One that `has_rows` of a private table offers no picture to download.
    """
    config = CONFIG | {"modeBarButtons": [["resetScale2d"]]} if has_rows and state.table().private else CONFIG
    place: Any = st
    if least := least_width(figure):
        place = st.container(key=f"scrolling-{key}")
        st.html(f"<style>.st-key-scrolling-{key} > div {{ min-width: {least}px; }}</style>")
    return place.plotly_chart(figure, key=key, alt=alt, config=config, **options)


def paged(items: Sequence[_Item], size: int, *, key: str, current: _Item | None = None) -> tuple[_Item, ...]:
    """One page of a list, under page buttons if it needs them. It turns to `current` whenever that moves."""
    n_pages = -(-len(items) // size)
    number = 1 + items.index(current) // size if current in items else 1
    if n_pages > 1:
        number = st.pagination(n_pages, default=number, max_visible_pages=5, key=f"{key}-{n_pages}-{current}")
    return tuple(items[(number - 1) * size : number * size])


def _change(binding: Binding, new: Any) -> None:
    """Putting a widget straight back also takes back whatever came with its change."""
    me, before = viewer(), viewer().workspace
    key, earlier, result = me.last_edit or (None, None, None)
    binding.change(new)
    if not before.tables or me.workspace.now.past[:1] != (before.now.experiment,):
        me.last_edit = None
    elif result is before and (key, earlier) == (binding.key, new) and before.now.can_undo:
        state.take(before.undone())
        me.last_edit = None
    else:
        me.last_edit = binding.key, binding.shown, me.workspace


def _open_table(me: Viewer) -> str:
    return me.workspace.table.digest if me.workspace.tables else ""


def _attempt(function: Callable[..., object], *arguments: Any) -> None:
    try:
        function(*arguments)
    except InputError as error:
        viewer().notice = error
    except Cancelled:
        viewer().cancelled = None


def number_box(*arguments: Any, value: float, **options: Any) -> None:
    """A `bound` number input that goes back to its value when it is emptied, and not to 0."""
    bound(partial(st.number_input, value=value), *arguments, value=value, **options)


def tabs(views: Mapping[str, tuple[str, Callable[..., None]]], *arguments: Any) -> None:
    """A page's tabs. Only the open one runs, and it is part of the link.

    `views` maps each tab's name in links to its label and to the function that draws it from `arguments`.
    """
    me, page, first = viewer(), viewer().page, next(iter(views))
    names = {label: name for name, (label, _) in views.items()}
    if me.tabs.get(page) not in views.keys() - {first}:
        me.tabs.pop(page, None)
    label, view = views[me.tabs.get(page, first)]
    drawn: dict[str, Any] = {}

    def strip(key: str) -> str:
        drawn.update(zip(names, st.tabs(list(names), key=key, on_change="rerun"), strict=True))
        return label

    bound(strip, key=f"tabs-{page}", value=label, change=lambda new: me.tabs.update({page: names[new]}))
    with drawn[label]:
        view(*arguments)
