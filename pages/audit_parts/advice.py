"""Should I impose it? A suggestion for every feature, warnings, and one feature's evidence."""

from functools import partial

import streamlit as st

from pages.audit_parts.common import answer, feature_list
from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.data_parts.columns import spotted_offer
from pages.shell import state
from pages.shell.work import cached
from upslope.charts.audit import contrast_figure, evidence_figure, signed_label
from upslope.data.dataset import Dataset
from upslope.explain import advising
from upslope.explain.effects.views import contrast
from upslope.explain.evidence.advice import Advice
from upslope.explain.evidence.trends import Trend
from upslope.explain.words import joined
from upslope.findings.advice import Support
from upslope.model.signs import Sign


def advice_view(finding: Support) -> None:
    """It also advises on features without a rule, of which the finding says nothing."""
    experiment, train = finding.pair.experiment, finding.pair.train
    if not set(experiment.roles.signable).intersection(experiment.features):
        st.info("Every feature is an unordered category, which has no direction. Order one on the Data page.")
        return
    advice = advising.advice_for(experiment, train, finding.call)
    if finding.verdict:
        answer(finding)
    else:
        st.markdown(text(advising.advice_summary(train, advice)))
    if linked := advising.links_text(train, advice, finding.call):
        st.caption(text(linked))
    spotted_offer()
    if warnings := advising.conflicts(experiment, train, advice.trends):
        st.warning("\n\n".join(map(text, warnings.values())), icon=":material/warning:")
    _apply(train, advice)
    if not advice.evidence:
        return

    listing, detail = st.columns([1, 2], gap="medium")
    with listing:
        labels = {name: train.quantities[name].label for name in advice.evidence}
        captions = [_caption(each, experiment.sign(name)) for name, each in advice.trends.items()]
        feature = feature_list("Feature", labels, captions, key="audit-feature")
    with detail:
        _detail(train, advice, feature)


def _apply(train: Dataset, advice: Advice) -> None:
    experiment = state.experiment()
    changes = advising.suggested_changes(experiment, advice)
    with st.container(horizontal=True, vertical_alignment="center"):
        apply = partial(state.set_signs, changes)
        action("Apply the suggestions", apply, key="audit-apply", type="primary", disabled=not changes)
        if changes:
            what = joined([signed_label(train, name, sign) for name, sign in changes.items()], most=10)
            st.caption(text(f"Sets {what}. Where the effect is not clear, your own choice stays."))
        else:
            st.caption("There is nothing to apply.")


def _caption(trend: Trend, sign: Sign) -> str:
    colour = "gray" if not trend.clear else "orange" if trend.shape == "free" else "blue"
    badge = f":{colour}-badge[{advising.verdict_text(trend)}]"
    if trend.opposes(sign):
        return f"{badge} :{'red' if trend.clear else 'orange'}-badge[:material/warning: yours: {sign.mark}]"
    return f"{badge} yours: {sign.mark}" if sign else badge


def _detail(train: Dataset, advice: Advice, feature: str) -> None:
    experiment, trend = state.experiment(), advice.trends[feature]
    finding, *support = advising.evidence_text(train, advice, feature)
    st.markdown(f"**{text(finding)}** {text(' '.join(support))}")
    if (sign := advising.sign_for(experiment, feature, trend)) and sign != experiment.sign(feature):
        label = text(f"Set {signed_label(train, feature, sign)}")
        action(label, partial(state.set_signs, {feature: sign}), key="audit-set-one")
    found = cached(contrast, trend.effect, train, label="Drawing the effect")
    chart(contrast_figure(train, feature, found), key="audit-effect", alt=finding)
    chart(
        evidence_figure(advice.evidence[feature]),
        key="audit-evidence",
        alt="The change in cross-validated error with each sign, and its 95% interval.",
    )
    st.caption(text(f"Small bends in the line can be chance. {advising.basis_text(train, advice)}"))
