"""Should I impose it? A suggestion for every feature, warnings, and one feature's evidence."""

import streamlit as st

from pages.audit_parts.common import feature_list
from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.shell import state
from pages.shell.work import cached, labelled
from upslope.charts.audit import signed_label
from upslope.charts.audit_advice import contrast_figure, evidence_figure
from upslope.data.dataset import Dataset
from upslope.explain import advising
from upslope.explain.advice import Advice, Evidence
from upslope.explain.effects.contrast import contrast
from upslope.explain.phrases import joined
from upslope.model.signs import Sign

_COLOURS = {"up": "blue", "down": "blue", "unclear": "gray", "neither": "orange"}


def advice_view() -> None:
    experiment, train = state.experiment(), state.parts().train
    if not set(experiment.roles.signable).intersection(experiment.features):
        st.info("Every feature is an unordered category, which has no direction. Order one on the Data page.")
        return
    advice = advising.advice_for(experiment, train, labelled("Asking the data"))
    st.markdown(text(advising.advice_summary(train, advice)))
    if warnings := advising.conflicts(experiment, train, advice):
        st.warning("\n\n".join(map(text, warnings.values())), icon=":material/warning:")
    _apply(train, advising.suggested_changes(experiment, advice))
    if not advice.evidence:
        return

    listing, detail = st.columns([1, 2], gap="medium")
    with listing:
        labels = {name: train.quantities[name].label for name in advice.evidence}
        captions = [_caption(each, experiment.sign(name)) for name, each in advice.evidence.items()]
        feature = feature_list("Feature", labels, captions, key="audit-feature")
    with detail:
        _detail(train, advice, feature)


def _apply(train: Dataset, changes: dict[str, int]) -> None:
    def apply() -> None:
        state.adopt(state.experiment().with_signs(changes))

    with st.container(horizontal=True, vertical_alignment="center"):
        action("Apply the suggestions", apply, key="audit-apply", type="primary", disabled=not changes)
        if changes:
            what = joined(
                [signed_label(train, name, Sign.of(sign)) for name, sign in changes.items()], most=10
            )
            st.caption(text(f"Sets {what}. Where the effect is unclear, your own choice stays."))
        else:
            st.caption("Your signs already follow the advice.")


def _caption(evidence: Evidence, sign: Sign) -> str:
    words = advising.SUGGESTIONS[evidence.suggestion]
    badge = f":{_COLOURS[evidence.suggestion]}-badge[{'Suggested: ' * bool(evidence.sign)}{words}]"
    if evidence.fights(sign.direction):
        return f"{badge} :red-badge[:material/warning: yours: {sign.mark}]"
    return f"{badge} yours: {sign.mark}" if sign else badge


def _detail(train: Dataset, advice: Advice, feature: str) -> None:
    finding, *support = advising.evidence_text(train, advice, feature)
    st.markdown(f"**{text(finding)}** {text(' '.join(support))}")
    found = cached(contrast, advice.model, train, feature, label="Drawing the effect")
    chart(contrast_figure(train, feature, found), key="audit-effect", alt=finding)
    chart(
        evidence_figure(advice.evidence[feature]),
        key="audit-evidence",
        alt="The change in cross-validated error with each sign, and its 95% interval.",
    )
    st.caption(text(advising.basis_text(train, advice)))
