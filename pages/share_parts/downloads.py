"""The report, the model, the tables and the code."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound
from pages.share_parts.common import copy_button, download, file_name, pending, rows_wanted
from pages.share_parts.portable import portable_view
from pages.share_parts.wording import wording_view
from pages.shell import state
from pages.shell.work import cached_later, labelled
from upslope.data.columns.labels import LONGEST_LABEL
from upslope.data.reading import ReadOptions
from upslope.experiment.file import SUFFIX
from upslope.experiment.given_files import needed_files
from upslope.experiment.pair import Pair, fit_pair
from upslope.experiment.settings import LONGEST_TITLE
from upslope.explain.words.phrases import counted, joined
from upslope.export import model_file, tables
from upslope.export.snippets import LIBRARIES, snippet
from upslope.export.spreadsheet import to_csv
from upslope.export.table_model import table_model
from upslope.report import report_html
from upslope.report.reasons import reason_for

_WIDTH = 760


def report_view() -> None:
    experiment = state.experiment()
    with st.container(width=_WIDTH):
        st.subheader("A report for a board or a reviewer", anchor=False)
        st.markdown(
            "One HTML file that works offline and prints well.\n"
            "- **First page:** in plain words, whether the rules hold, what they cost, and how accurate and "
            "stable the model is.\n"
            "- **Then:** the figures behind those answers, both models' curves, and where the "
            "other one goes wrong.\n"
            "- **Last:** the data's source, and all that it takes to reproduce the results."
        )
        _wording()
        if unexplained := sum(not reason_for(experiment, name) for name in experiment.active_signs):
            st.caption(
                f"No reason is recorded for {counted(unexplained, 'sign')}. Add yours in **Link and file**."
            )
        rows = rows_wanted("Adds the counterexamples' rows, single rows' curves, and rare values and levels.")
        placeholder = pending("Writing the report…")
        html = report_html(_full_pair(), rows, labelled("Writing the report"))
        with placeholder:
            download(
                "Download the report",
                lambda: html,
                "-report.html",
                "text/html",
                key="get-report",
                type="primary",
            )
        st.caption("From a terminal, with the saved experiment:")
        files = "".join(f" --{option} FILE" for option in needed_files(experiment))
        st.code(f"upslope report {file_name(SUFFIX)}{files} -o report.html", language=None)


def _wording() -> None:
    """The boxes commit while one types, so that a click on the download gets what they show."""
    experiment, box = state.experiment(), partial(bound, st.text_input, live=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        box(
            "Title",
            key="report-title",
            value=experiment.title,
            change=lambda title: state.edit(title=title),
            max_chars=LONGEST_TITLE,
            placeholder=state.table().title,
        )
        box(
            "The rows are",
            key="row-name",
            value=experiment.row_name,
            change=lambda name: state.edit(row_name=name),
            max_chars=LONGEST_LABEL,
            placeholder=experiment.rows_called,
            help="A plural, such as homes or applicants. Columns' labels and units are set on the Data page.",
            width=170,
        )


def model_view() -> None:
    with st.container(width=_WIDTH):
        st.subheader("The model, ready to score new rows", anchor=False)
        st.markdown(
            "One file without pickle. It knows your columns' roles, level orders and missing-value codes, so "
            "it takes a table as it comes and answers in real units."
        )
        placeholder, pair, later = pending("Training the models…"), _full_pair(), _pair_later()

        def content(constrained: bool) -> Callable[[], bytes]:
            return lambda: model_file.model_bytes(table_model(later(), constrained))

        ending, mime = model_file.SUFFIX, "application/octet-stream"
        with placeholder.container(horizontal=True):
            download(
                "Download the constrained model", content(True), ending, mime, key="get-model", type="primary"
            )
            if pair.twins and pair.constrained is not pair.reference:
                download(
                    "The unconstrained one",
                    content(False),
                    f"-unconstrained{ending}",
                    mime,
                    key="get-unconstrained",
                )
        name = file_name(ending)
        st.caption(text(f"It needs the columns {joined(pair.dataset.features, most=20)}. From a terminal:"))
        st.code(f"upslope predict {name} new_rows.csv -o scored.csv --reasons", language=None)
        st.caption("Or in Python:")
        as_text = vars(pair.experiment.source.with_its_levels(ReadOptions()))
        options = "".join(f", {option}={list(words)!r}" for option, words in as_text.items() if words)
        st.code(
            f"from upslope import load_model, read_table\n\nmodel = load_model({name!r})\n"
            f"predictions = model.predict(read_table('new_rows.csv'{options}))"
        )
        wording_view()
        portable_view(pair, later)


def tables_view() -> None:
    with st.container(width=_WIDTH):
        st.subheader("The numbers behind the charts, as CSV", anchor=False)
        rows = rows_wanted("Offers the two tables that are made of single rows.")
        placeholder, pair, feature = pending("Training the models…"), _full_pair(), state.feature()
        with placeholder.container():
            label = text(pair.dataset.quantities[feature].label)
            _table("Scores", "Both models' errors on the held-out rows.", tables.scores)
            about = "Both models' average curve (PDP) for every feature."
            _table("Curves", about, tables.average_curves)
            about = f"The sampled rows' own curves (ICE) for {label}, the feature chosen on Explore."
            _table("Row curves", about, partial(tables.row_curves, feature=feature), rows)
            about = "Each held-out row with what happened, and what both models predict."
            _table("Predictions", about, tables.predictions, rows)
        st.caption(
            "Values are in real units. Text that a spreadsheet would run as a formula gets an apostrophe."
        )


def code_view() -> None:
    library = st.segmented_control(
        "Library", LIBRARIES, default=LIBRARIES[0], required=True, key="library", label_visibility="collapsed"
    )
    if library == "Upslope" and state.experiment().reference:
        st.caption("It trains the dashboard's constrained model, beside a twin without signs.")
    elif library == "Upslope":
        st.caption("The whole experiment. It trains the same two models as the dashboard.")
    else:
        st.caption(
            f"The same rows and signs in {library}'s boosting. Its trees, and so its numbers, will differ."
        )
    if state.experiment().source.kind == "upload":
        st.caption(text(f"Run it in the folder that holds {state.experiment().source.name}."))
    code = snippet(library, state.in_effect(), state.parts().train)
    with st.container(key="copyable-snippet"):
        with st.container(horizontal=True):
            copy_button("Copy", code, "snippet")
            ending = f"-{library.lower()}.py"
            download("Download as a script", lambda: code, ending, "text/x-python", key="get-script")
        with st.container(key="snippet"):
            st.code(code)


def _table(name: str, about: str, make: Callable[..., pd.DataFrame], allowed: bool = True) -> None:
    key, later, call = name.lower().replace(" ", "-"), _pair_later(), cached_later()
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(about, width="stretch")
        options = {"key": f"csv-{key}", "disabled": not allowed, "width": 150}
        download(name, lambda: to_csv(make(later(), call=call)), f"-{key}.csv", "text/csv", **options)


def _full_pair() -> Pair:
    """Never a preview: what is taken away must be the real thing."""
    return fit_pair(state.experiment(), state.table(), labelled("Training the models"))


def _pair_later() -> Callable[[], Pair]:
    """A button that held the pair itself would keep it in memory for as long as its tab is open."""
    return partial(fit_pair, state.experiment(), state.table(), cached_later())
