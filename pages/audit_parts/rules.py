"""Does the rule hold? Both models' verdicts on every sign, one sign's counterexamples, and the cliffs."""

from functools import partial

import streamlit as st

from pages.audit_parts.common import answer, feature_list, link_warnings, no_signs, plain_view
from pages.controls.decision import cutoff_input, prediction_input
from pages.controls.text import model_name, text
from pages.controls.widgets import action, chart
from pages.shell import state
from pages.shell.open_row import open_move
from upslope.charts.audit import counterexample_figure, signed_label
from upslope.charts.text import table_html
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import with_tolerance
from upslope.experiment.pair import Pair
from upslope.explain import rules
from upslope.explain.links import open_links
from upslope.explain.violations.counterexamples import Counterexample
from upslope.explain.words import TextTable, move_word, outside_text, severity_figures, uncapitalised
from upslope.findings.rules import Rules
from upslope.findings.worth import Cliffs

_MARKS = {
    "proved": ":green[:material/check_circle:]",
    "violated": ":red[:material/cancel:]",
    "unknown": ":gray[:material/help:]",
}


def rules_view(finding: Rules) -> None:
    pair, checked = finding.pair, {rule.feature: rule for rule in finding.checked}
    if not checked:
        no_signs("prove")
        return
    answer(finding)

    listing, detail = st.columns([1, 2], gap="medium")
    with listing:
        labels = {name: signed_label(pair.dataset, name, rule.sign) for name, rule in checked.items()}
        captions = [_statuses(pair, rule) for rule in checked.values()]
        feature = feature_list("Rule", labels, captions, key="audit-rule")
    with detail:
        link_warnings(pair, open_links(pair, finding.call, feature))
        _detail(pair, checked[feature], rules.worst_moves(pair, checked[feature], finding.call))


def _statuses(pair: Pair, rule: rules.Rule) -> str:
    lines = zip(pair.labels, (rule.constrained, rule.reference), rules.statuses(pair, rule), strict=True)
    return "  \n".join(
        f":small[{_MARKS[verdict.status]} {text(model.name)}: {text(uncapitalised(words))}]"
        for model, verdict, words in lines
    )


def _detail(pair: Pair, rule: rules.Rule, worst: list[Counterexample]) -> None:
    st.markdown(f"**The rule: {text(rules.rule_text(pair, rule.feature, rule.sign))}.**")
    if rule.severity.worst:
        _how_badly(pair, rule)
    if worst:
        st.markdown(text(rules.counterexample_text(pair, rule.feature, worst[0])))
        chart(
            counterexample_figure(pair, rule.feature, worst[0], height=320),
            key="audit-counterexample",
            alt="Both models' predictions for this row, with the move that goes the wrong way marked.",
        )
    st.markdown(
        f"{model_name(CONSTRAINED)}: {text(rules.verdict_text(rule.constrained))}  \n"
        f"{model_name(pair.reference_label)}: {text(rules.verdict_text(rule.reference))}"
    )
    if worst and not worst[0].earlier:  # No single move breaks a rule on bends.
        _worst_rows(pair, rule, worst)
    if outside := outside_text(pair, rule.feature):
        st.caption(f"{text(outside)} The rule does hold whichever other features are missing.")


def _how_badly(pair: Pair, rule: rules.Rule) -> None:
    with st.container(horizontal=True, vertical_alignment="center", border=True, key="how-badly"):
        for figure in severity_figures(rule.severity, pair.response, move_word(rule.sign)):
            st.metric(text(figure.name), text(figure.value), help=text(figure.about), width="content")
        with st.popover("Limits", type="tertiary", icon=":material/tune:"):
            prediction_input(
                "Tolerance",
                pair.response,
                key="tolerance",
                value=rule.severity.tolerance,
                change=lambda real: state.adopt(with_tolerance(state.experiment(), real)),
                help="A move of this size or less counts as slight. Empty the box for the default.",
            )
            cutoff_input(pair)


def _worst_rows(pair: Pair, rule: rules.Rule, worst: list[Counterexample]) -> None:
    title = "The largest move, and the worst from rows' own values" if rule.severity.worst else "Try it"
    st.markdown(f"##### {title}", anchors=False)
    label = pair.dataset.quantities[rule.feature].label
    for rank, case in enumerate(worst):
        move = rules.move_of(pair, rule.feature, case)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{move.subject}** &nbsp; :red[{text(move.change)}]  \n"
                f":small[{text(f'{label}: {move.values[0]} → {move.values[1]}')} &nbsp;·&nbsp; "
                f"{text(f'{pair.response.label}: {move.responses[0]} → {move.responses[1]}')}]",
                width="stretch",
            )
            action(
                "Open in What-if",
                partial(open_move, pair, rule.feature, case),
                key=f"audit-open-{rank}",
                icon=":material/tune:",
            )
        if case.row is None and (others := rules.made_up_values(pair, rule.feature, case)):
            st.html(table_html(TextTable.of(("Its other features", "Value"), others.items())))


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
