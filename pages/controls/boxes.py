"""Boxes to type in."""

from functools import partial
from typing import Any

import streamlit as st

from pages.controls.widgets import bound


def number_box(*arguments: Any, value: float, **options: Any) -> None:
    """A `bound` number input that goes back to its value when it is emptied, and not to 0."""
    bound(partial(st.number_input, value=value), *arguments, value=value, **options)
