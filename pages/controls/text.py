"""Users' text in Streamlit, which reads labels, captions, options and messages as Markdown."""

import re

import streamlit as st

from upslope.charts.text import pieces
from upslope.experiment.labels import ModelLabel

# Only what could be markup is escaped, since screen readers get a widget's label with its backslashes.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$:&{}]|^[#+=-]|(?<![^\W_])_|_(?![^\W_])|(?<=\d)[.)]$")
# Streamlit turns these into links, icons and symbols even when they are escaped. Only code spans stop it.
_REWRITTEN = re.compile(r"://|www\.|\w@\w|:[\w+/-]+:|^(<->?|->|--|[<>~]=)$", re.IGNORECASE)


def text(value: object) -> str:
    """Markdown that shows `value` as typed, on one line."""
    return " ".join(_word(word) for word in str(value).split())


def breakable(value: object) -> str:
    """`text` in which a long name can be broken between its words. It needs `unsafe_allow_html`."""
    words = (pieces(word) if not _REWRITTEN.search(word) else [word] for word in str(value).split())
    return " ".join("<wbr>".join(map(_word, word)) for word in words)


def show_error(error: Exception | str) -> None:
    st.error(text(error), icon=":material/error:")


def _word(word: str) -> str:
    if _REWRITTEN.search(word) and not re.fullmatch(r"[\d:.,+-]*\d[\d:.,+-]*", word):
        fence = "`" * (word.count("`") + 1)
        return f"{fence} {word} {fence}"
    return _MARKUP.sub(r"\\\g<0>", word)


def tinted(model: ModelLabel, markdown: str) -> str:
    """In the colour that the model has on every chart."""
    return f":{'blue' if model.is_constrained else 'orange'}[{markdown}]"


def model_name(model: ModelLabel) -> str:
    return tinted(model, f"**{text(model.name)}**")
