"""The constrained model in a form that runs without Upslope."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action
from pages.share_parts.common import download, file_name
from pages.shell import state
from upslope.errors import InputError
from upslope.experiment.pair import Pair
from upslope.export.portable import DIALECTS, FORMATS
from upslope.export.portable.exporting import floor_note, require_exportable, zipped
from upslope.export.table_model import table_model

_ABOUT = {
    ".sql": "One query that scores a table named `input` where it lies, however many rows it has.",
    ".onnx": "For ONNX Runtime in Python, Java, C#, JavaScript and more. It takes the table's own columns.",
    ".txt": "For shap, MLflow and other tools that read LightGBM. It takes dates and codes as numbers.",
}


def portable_view(pair: Pair, later: Callable[[], Pair]) -> None:
    """`later` gives the pair again when the button is clicked."""
    model = table_model(pair)
    preset = model.form.inputs.table and model.form.inputs.table.preset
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
        if pair.experiment.model == "forest":
            action("Switch to boosting", partial(state.edit, model="boosting"), key="to-boosting")
        return
    st.caption(
        f"{_ABOUT[suffix]} The download has made-up rows with their expected predictions, to check it on."
    )
    if suffix == ".txt" and (floor := floor_note(model.form_)):
        st.caption(floor)
    source_columns = bool(suffix != ".txt" and preset and preset.formulas) and st.toggle(
        "Take the columns of the original file",
        key="source-columns",
        help="The export then works out the columns that this preset derives from them.",
    )
    name = file_name(suffix)
    download(
        f"Download as {FORMATS[suffix]}",
        lambda: zipped(table_model(later()), name, dialect, source_columns),
        f"-{FORMATS[suffix].lower()}.zip",
        "application/zip",
        key="get-portable",
    )
