"""Boxes to type in."""

from functools import partial

import streamlit as st

# For `bound`. Emptied, a plain number input goes to 0 or to its minimum. This one asks for a number.
number_box = partial(st.number_input, value=None, required=True)
