"""Each model's largest cliff, which opens in What-if."""

from functools import partial

import streamlit as st

from pages.audit_parts.common import plain_view
from pages.controls.text import text
from pages.controls.widgets import action
from pages.shell.open_row import open_move
from upslope.findings.worth import Cliffs


def cliffs_view(finding: Cliffs) -> None:
    plain_view(finding)
    with st.container(horizontal=True):
        for model, cliff in finding.cliffs.items():
            action(
                text(f"Open the cliff of {model.phrase} in What-if"),
                partial(open_move, finding.pair, cliff.feature, cliff.case),
                key=f"cliff-{model.role}",
                icon=":material/tune:",
            )
