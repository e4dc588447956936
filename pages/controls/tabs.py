"""A page's tabs. Only the open one runs, and it is part of the link."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from pages.controls.widgets import bound
from pages.shell.viewer import viewer


def tabs(views: Mapping[str, tuple[str, Callable[..., None]]], *arguments: Any) -> None:
    """`views` has each tab's label and what draws it, under the name that links know it by."""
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
