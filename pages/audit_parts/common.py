"""What the Audit page's views share: a finding's answer, cautions and evidence, and a list of features."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound, chart
from pages.shell import state
from pages.shell.viewer import viewer
from upslope.charts.text import table_html
from upslope.experiment.cautions import Caution
from upslope.experiment.pair import Pair
from upslope.explain.links import OpenLink
from upslope.explain.words import Cell, TextTable, counted
from upslope.findings import links
from upslope.findings.advice import Support
from upslope.findings.finding import Block, Chart, Finding, Part, Text

_LONG_LIST = 8
_SLIGHT = ("dropped", "reading")


def answer(finding: Finding) -> None:
    st.markdown(f"### {text(finding.verdict)}\n{text(' '.join(finding.sentences))}", anchors=False)


def cautions(found: Sequence[Caution], key: str) -> None:
    """Each is put right on the Data page, so they share one box and one button."""
    if grave := [text(each.text) for each in found if each.kind not in _SLIGHT]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning("\n\n".join(grave), icon=":material/warning:")
            action("Go to Data", partial(state.go_to, "data"), key=f"{key}-to-data")
    if slight := [text(each.text) for each in found if each.kind in _SLIGHT]:
        with st.popover(
            f"{counted(len(slight), 'note')} on the table", type="tertiary", icon=":material/info:"
        ):
            st.markdown("\n".join(f"- {each}" for each in slight))


def plain_view(finding: Finding, controls: Callable[[], None] | None = None) -> None:
    """A finding's answer and evidence, with any controls between them."""
    if finding.verdict:
        answer(finding)
    cautions(finding.cautions, finding.name)
    if controls:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            controls()
    draw_blocks(finding.evidence, f"audit-{finding.name}")


def draw_blocks(blocks: Sequence[Block], key: str) -> None:
    for place, block in enumerate(blocks):
        own_key = f"{key}-{place}" if place else key
        match block:
            case Part():
                st.markdown(f"##### {text(block.title)}\n{text(block.text)}", anchors=False)
                draw_blocks(block.blocks, f"{own_key}-part")
            case Chart():
                chart(block.figure, key=own_key, alt=block.alt)
            case TextTable():
                st.html(table_html(block))
            case Text():
                words = "".join(each.text if isinstance(each, Cell) else each for each in block.parts)
                (st.caption if block.style == "note" else st.markdown)(text(words))


def open_audit(tab: str) -> None:
    viewer().tabs["audit"] = tab
    state.go_to("audit")


def no_signs(verb: str) -> None:
    st.info(
        f"No feature has a sign, so there is no rule to {verb}. Click ↑ or ↓ beside a feature in the "
        f"sidebar, or open **{Support.tab[1]}** to see which signs the data support.",
        icon=":material/swap_vert:",
    )


def feature_list(title: str, labels: dict[str, str], captions: list[str], key: str) -> str:
    """A list to pick a feature from, with a line of Markdown under each plain label."""
    with st.container(border=True, height="content" if len(labels) <= _LONG_LIST else 620):
        return bound(
            st.radio,
            title,
            list(labels),
            key=key,
            value=state.feature() if state.feature() in labels else next(iter(labels)),
            change=state.select_feature,
            format_func=lambda name: f"**{text(labels[name])}**",
            captions=captions,
            label_visibility="collapsed",
        )


def link_warnings(pair: Pair, found: Sequence[OpenLink]) -> None:
    for each in found:
        key = f"link-{each.link.kind}"
        with st.container(key=key, gap="xsmall"):
            st.warning(text(links.link_text(pair, each)), icon=":material/link:")
            with st.container(horizontal=True, gap="xsmall"):
                if signs := each.signable(pair.experiment):
                    action(
                        text(links.signing_text(pair, signs)),
                        partial(state.set_signs, signs),
                        key=f"{key}-sign",
                    )
                if each.removable(pair.experiment):
                    leave = partial(_leave_out, tuple(each.needed))
                    action(text(links.leaving_text(pair, each)), leave, key=f"{key}-leave")


def _leave_out(names: tuple[str, ...]) -> None:
    state.edit(left_out=(*state.experiment().left_out, *names))
