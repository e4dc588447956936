"""Widgets that show part of the viewer's state and edit it, and the one way to draw a chart."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from pages._viewer import Binding, viewer
from pages._work import Cancelled
from upslope.charts.style import CONFIG
from upslope.errors import InputError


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
    old = me.bindings.get(key)
    if old is None or old.page != me.page or key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    me.bindings[key] = binding = Binding(value, change, me.page)
    binding.shown = widget(*arguments, key=key, **options)
    return binding.shown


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
    for key, binding in list(me.bindings.items()):
        new = st.session_state.get(key, binding.shown)
        if me.bindings.get(key) is binding and new != binding.shown:
            _attempt(binding.change, new)
            binding.shown = new
    for do in list(me.actions):
        _attempt(do)
        me.actions[:] = [other for other in me.actions if other is not do]


def chart(figure: go.Figure, *, key: str, alt: str, **options: Any) -> Any:
    """Draw a figure from `upslope.charts`. `alt` says, in plain text, what there is to see in it."""
    return st.plotly_chart(figure, key=key, alt=alt, config=CONFIG, **options)


def _attempt(function: Callable[..., object], *arguments: Any) -> None:
    try:
        function(*arguments)
    except InputError as error:
        viewer().notice = error
    except Cancelled:
        viewer().cancelled = None
