"""What has changed? The comparison with the pinned model, and its rows, which open in What-if."""

from functools import partial

import streamlit as st

from pages.audit_parts.common import draw_blocks
from pages.controls.decision import decision_controls
from pages.controls.text import text
from pages.controls.widgets import action
from pages.shell import state
from upslope.findings.change import Change


def change_view(finding: Change) -> None:
    st.markdown(f"### {text(finding.verdict)}\n{text(' '.join(finding.lead))}", anchors=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        decision_controls(finding.pair)
        action("Unpin", partial(state.edit, pinned=None), key="unpin", icon=":material/keep_off:")
    draw_blocks(finding.overview, "audit-change")
    for group, (title, numbers) in enumerate(finding.leading.items()):
        st.markdown(f"##### {title}", anchors=False)
        for rank, number in enumerate(numbers):
            row, present, pinned, move, outcome = map(text, finding.line(number))
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(
                    f"**{row}** &nbsp; {move} &nbsp; :small[:orange[pinned {pinned}] → "
                    f":blue[constrained {present}] &nbsp;·&nbsp; really {outcome}]",
                    width="stretch",
                )
                key = f"change-open-{group}-{rank}"
                action("Open in What-if", partial(_open, number), key=key, icon=":material/tune:")


def _open(number: int) -> None:
    state.place(edits={})  # Earlier edits to this row would hide the move.
    state.go_to("what_if", row=number)
