"""Share: the experiment as a link, a file, a report, a model, tables and code."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import pandas as pd
import streamlit as st

from pages.controls.decision import good_or_bad
from pages.controls.downloads import copy_button, download, file_name, pending, rows_wanted
from pages.controls.text import text
from pages.controls.widgets import action, bound, tabs
from pages.shell import state
from pages.shell.saving import experiment_view
from pages.shell.work import cached, cached_later, labelled
from upslope.data.units import LONGEST_LABEL
from upslope.errors import InputError
from upslope.experiment.file import SUFFIX
from upslope.experiment.given_files import needed_files
from upslope.experiment.pair import Pair, fit_pair
from upslope.experiment.pin import pinned_of
from upslope.experiment.settings import LONGEST_REASON, LONGEST_TITLE
from upslope.explain.reasons import VALUE
from upslope.explain.words import counted, joined
from upslope.export import model_file, tables
from upslope.export.portable import DIALECTS, FORMATS
from upslope.export.portable.exporting import require_exportable, sql_refusal, zipped
from upslope.export.portable.inputs import formulas_of
from upslope.export.snippets import LIBRARIES, predicting_snippet, snippet
from upslope.export.spreadsheet import to_csv
from upslope.export.table_model import table_model
from upslope.findings.rules import reason_for
from upslope.report import report_html

_WIDTH = 760
_ABOUT = {
    ".sql": "One query that scores a table named `input` where it lies, however many rows it has.",
    ".onnx": "For ONNX Runtime 1.21 or later, in Python, Java, C# and more. It takes the table's columns.",
    ".txt": "For shap, MLflow and other tools that read LightGBM. It takes dates and codes as numbers.",
}
_SHOWN_AT_ONCE = 30


def page() -> None:
    views = {
        "link": ("Link and file", experiment_view),
        "report": ("Report", _report_view),
        "model": ("Model", _model_view),
        "tables": ("Curves and scores", _tables_view),
        "code": ("Code", _code_view),
    }

    st.title("Share", anchor=False)
    tabs(views)


def _report_view() -> None:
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
        if pinned_of(experiment):
            st.markdown("It leads with what has changed from the pinned model.")
        _wording()
        if unexplained := sum(not reason_for(experiment, name) for name in experiment.active_signs):
            st.caption(
                f"No reason is recorded for {counted(unexplained, 'sign')}. Add yours in **Link and file**."
            )
        rows = rows_wanted("Adds the counterexamples' rows, single rows' curves, and rare values and levels.")
        placeholder = pending("Writing the report…")
        html = report_html(_full_pair(), rows, labelled("Writing the report"))
        with placeholder:
            options = {"key": "get-report", "type": "primary"}
            download("Download the report", lambda: html, "-report.html", "text/html", **options)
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


def _model_view() -> None:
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
            if not pair.is_review and pair.constrained is not pair.reference:
                other = pair.reference_label.word
                download(f"The {other} one", content(False), f"-{other}{ending}", mime, key=f"get-{other}")
        name, pair = file_name(ending), pair.unpinned
        st.caption(text(f"It needs the columns {joined(pair.dataset.features, most=20)}. From a terminal:"))
        st.code(f"upslope predict {name} new_rows.csv -o scored.csv --reasons", language=None)
        st.caption("Or in Python:")
        st.code(predicting_snippet(name, pair.experiment.source, table_model(pair).form.output))
        _wording_view()
        _portable_view(pair, later)


def _tables_view() -> None:
    with st.container(width=_WIDTH):
        st.subheader("The numbers behind the charts, as CSV", anchor=False)
        rows = rows_wanted("Offers the two tables that are made of single rows.")
        placeholder, pair = pending("Training the models…"), _full_pair()
        feature = state.feature(pair.dataset.features)
        with placeholder.container():
            label = text(pair.dataset.quantities[feature].label)
            _table("Scores", "Both models' errors on the held-out rows.", tables.scores)
            about = "Both models' average curve (PDP) for every feature."
            _table("Curves", about, tables.average_curves)
            about = f"The sampled rows' own curves (ICE) for {label}, the feature chosen on Explore."
            _table("Row curves", about, partial(tables.row_curves, feature=feature), rows)
            about = "Each held-out row with what happened, and what both models predict."
            _table("Predictions", about, tables.predictions, rows)
            if pair.experiment.kind.takes_bends:
                _knots(pair.unpinned)
        st.caption(
            "Values are in real units. Text that a spreadsheet would run as a formula gets an apostrophe."
        )


def _knots(pair: Pair) -> None:
    if cast(Any, pair.constrained).trees_:
        about = "With curves alone, the model is one table of knots. Choose Curves under Settings to get it."
        _table("Knots", about, tables.knots, allowed=False)
    else:
        _table("Knots", "The whole constrained model, to check in a spreadsheet.", tables.knots)
        st.caption(text(tables.knots_note(pair)))


def _code_view() -> None:
    library = st.segmented_control(
        "Library", LIBRARIES, default=LIBRARIES[0], required=True, key="library", label_visibility="collapsed"
    )
    if library == "Upslope" and (state.experiment().reference or pinned_of(state.experiment())):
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
    """The pair as fitted on all training rows, since a download must never come from a preview."""
    return fit_pair(state.experiment(), state.table(), labelled("Training the models"))


def _pair_later() -> Callable[[], Pair]:
    """A button that held the pair itself would keep it in memory for as long as its tab is open."""
    return partial(fit_pair, state.experiment(), state.table(), cached_later())


def _portable_view(pair: Pair, later: Callable[[], Pair]) -> None:
    """`later` gives the pair again when the button is clicked."""
    model = table_model(pair)
    st.subheader("Or run it without Upslope", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        suffix = st.segmented_control(
            "Format", FORMATS, format_func=FORMATS.__getitem__, default=".sql", required=True, key="format"
        )
        dialect = None
        if suffix == ".sql":
            names = {title: name for name, title in DIALECTS.items()}
            dialect = names[st.selectbox("Database", names, key="dialect", width=280)]
    try:
        require_exportable(model, suffix)
    except InputError as error:
        st.info(text(str(error)), icon=":material/info:")
        if pair.experiment.kind.is_bagged:
            action("Switch to boosting", partial(state.edit, model="boosting"), key="to-boosting")
        return
    st.caption(
        f"{_ABOUT[suffix]} The download has made-up rows with their expected predictions, to check it on."
    )
    source_columns = bool(suffix != ".txt" and formulas_of(model.form)) and st.toggle(
        "Take the columns of the original file",
        value=suffix == ".sql",
        key=f"source-columns{suffix}",
        help="The export then works out the columns that this preset derives from them.",
    )
    if dialect and (refusal := cached(sql_refusal, pair, dialect, source_columns, label="Writing the query")):
        st.info(text(refusal), icon=":material/info:")
        return
    name = file_name(suffix)
    download(
        f"Download as {FORMATS[suffix]}",
        lambda: zipped(table_model(later()), name, dialect, source_columns),
        f"-{FORMATS[suffix].lower()}.zip",
        "application/zip",
        key="get-portable",
    )


def _wording_view() -> None:
    experiment, quantities = state.experiment(), state.parts().dataset.quantities
    with st.expander("Word the reason codes yourself"):
        st.caption(
            "When a feature hurts a row, What-if and `upslope predict --reasons` name it with its value. "
            f"Give your own words instead, such as “Too few years in the job”. `{VALUE}` stands for the "
            "row's value. The words are saved with the experiment and the model."
        )
        good_or_bad()
        names = list(quantities)
        if len(names) > _SHOWN_AT_ONCE:
            names = [st.selectbox("Feature", names, format_func=lambda name: quantities[name].label)]
        boxes = st.container(horizontal=True)
        for name in names:
            bound(
                boxes.text_input,
                text(quantities[name].label),
                key=f"wording-{experiment.roles.features.index(name)}",
                value=experiment.reason_wording.get(name, ""),
                change=partial(_word, name),
                live=True,  # So that a click on the download gets what the box shows.
                width=350,
                max_chars=LONGEST_REASON,
                placeholder=f"{quantities[name].label}: {VALUE}",
            )


def _word(name: str, wording: str) -> None:
    state.edit(reason_wording={**state.experiment().reason_wording, name: wording.strip()})


page()
