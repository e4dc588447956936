"""The key figures, the table of scores, and the history of what has been tried."""

from functools import partial
from html import escape

import streamlit as st

from pages.audit_parts.common import open_audit
from pages.controls.text import text
from pages.controls.widgets import action, bound, dropdown
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import labelled
from upslope.experiment.pair import Pair
from upslope.experiment.pin import UNPINNING, pin_of, set_aside_note, with_pin
from upslope.explain.pair import spotlight
from upslope.explain.pair.diagnostics import what_was_tuned
from upslope.explain.pair.history import History, Trial, returning
from upslope.explain.pair.scores import ScoreLine, metric_lines, score_lines
from upslope.explain.words import counted
from upslope.findings.cost import Gap

_NO_PIN, _EARLIER_PIN = 0, -1  # Trials count from 1.


def key_figures(pair: Pair, feature: str) -> None:
    """Three figures in a row. For a feature without a sign, a hint takes the place of the first two."""
    cells = [
        _key_figure(each)
        for each in spotlight.key_figures(pair, feature, labelled("Scoring the held-out rows"))
    ]
    if not pair.sign(feature):
        hint = f"No rule yet. Click ↑ or ↓ beside {pair.dataset.quantities[feature].label} to set one."
        if feature not in pair.experiment.roles.signable:
            hint = "These categories have no order, so they cannot take a sign until you order them on Data."
        if pair.sides and (earlier := pair.sides[1].sign(feature)):
            hint = f"No rule now. The pinned model has the rule {earlier.mark}."
        if feature not in pair.experiment.features:
            hint = "Only the pinned model uses this feature."
        cells.insert(0, f'<p class="hint">{escape(hint)}</p>')
    elif pair.sides and pair.constrained is pair.reference:
        cells.append('<p class="hint">Pinned. Now change a sign or a setting.</p>')
    ours, other = (escape(model.word) for model in pair.labels)
    if pair.twins:
        ours, other = "with rules", "without"
    key = f'<span class="reference">{other}</span> → <span class="constrained">{ours}</span>'
    if pair.constrained is not pair.reference:
        cells.append(f'<p class="rows">{escape(spotlight.key_rows(pair))}<br>{key}</p>')
    st.html(f'<div class="key-figures">{"".join(cells)}</div>')


def _key_figure(figure: spotlight.KeyFigure) -> str:
    name, reference, constrained = map(escape, figure)
    before = f'<span class="reference">{reference}</span> → ' if reference else ""
    return f'<p>{name}<b>{before}<span class="constrained">{constrained}</span></b></p>'


def gap_cautions(pair: Pair) -> None:
    """What qualifies any comparison of the two models' errors."""
    for caution in Gap(pair, labelled("Scoring the held-out rows")).cautions:
        st.markdown(f":orange[:material/warning:] {text(caution.text)}")


def scores(pair: Pair) -> list[ScoreLine]:
    lines = score_lines(pair, labelled("Scoring the held-out rows"))
    note = f"Differences are constrained minus {text(pair.reference_label.word)}."
    note += " Audit says whether they are more than chance."
    if pair.experiment.kind.is_bagged and not pair.sides:
        note += " Signs also smooth a forest, so a lower error here does not show that they fit the data."
    st.subheader(f"On {len(pair.test):,} held-out rows", anchor=False, help=note)
    heads = "".join(f'<th scope="col">{escape(model.name)}</th>' for model in pair.labels)
    st.html(
        f'<table class="score-table"><thead><tr><td></td>{heads}</tr></thead>'
        f"<tbody>{''.join(map(_row, lines))}</tbody></table>"
    )
    place = st.empty()  # Always there, or the last run's notes would stay while a full fit is awaited.
    notes = []
    if pair.constrained is pair.reference:
        why = "With no constraint yet" if pair.twins else "With no change since the pin"
        notes.append(f"{why}, the two models are the same.")
    if not pair.preview and (chosen := what_was_tuned(pair.experiment)):
        notes.append(f"{chosen} See Settings.")
    if notes:
        place.caption("\n\n".join(notes))
    gap_cautions(pair)
    return lines


def record_trial(pair: Pair) -> Trial | None:
    """Add what is on screen to the history, unless it is a preview, whose score is not worth keeping."""
    if viewer().awaited:
        return None
    score = metric_lines(pair, labelled("Scoring the held-out rows"))[0]
    return _tried().record(state.in_effect(), state.table(), score)


def history(current: Trial | None) -> None:
    if current is None:
        st.caption("The history comes back when the full fit is done.")
        return
    trials = {trial.number: trial for trial in _tried().trials(current.experiment)}
    experiment = state.experiment()
    if experiment.pinned or not (experiment.reference or experiment.predictions):
        _pin_picker(trials)
    with st.container(key="history"):
        bound(
            st.radio,
            "Return to",
            list(trials),
            key="return-to",
            value=current.number,
            change=lambda number: state.adopt(returning(state.experiment(), trials[number])),
            format_func=lambda number: text(f"#{number} {trials[number].change}"),
            captions=[text(_summary(trial)) for trial in trials.values()],
        )
        if len(trials) == 1:
            st.caption("Each set of signs that you try is kept here. Click one to return to it.")


def _pin_picker(trials: dict[int, Trial]) -> None:
    """A pin that is no trial of this visit, such as one from a link, is listed too."""
    pin, names = state.experiment().pinned, {_NO_PIN: "Nothing"}
    names |= {number: f"#{number} {trial.change}" for number, trial in trials.items()}
    alike = (number for number, trial in trials.items() if pin_of(trial.experiment) == pin)
    if (shown := next(alike, _EARLIER_PIN) if pin else _NO_PIN) == _EARLIER_PIN:
        names[_EARLIER_PIN] = "An earlier experiment"

    def choose(number: int) -> None:
        if number != _EARLIER_PIN:
            state.adopt(with_pin(state.experiment(), trials[number].experiment if number else None))

    about = "Every page then compares with the pinned model, in place of the one without rules."
    dropdown("Pin to compare with", names, key="pin", value=shown, change=choose, help=about)
    if note := set_aside_note(state.experiment()):
        st.caption(text(note.removesuffix(UNPINNING)), width=400)
    elif pin:
        see = partial(open_audit, "change")
        action("See what has changed", see, key="see-change", icon=":material/arrow_forward:")


def keep_svm_trial(pair: Pair, score: ScoreLine) -> None:
    """Add the SVM's order and threshold to the history, since a return to an earlier trial replaces them."""
    chosen = pair.experiment.active_order or pair.experiment.svm.threshold != "median"
    if chosen and not viewer().awaited:
        _tried().record(pair.experiment, state.table(), score)


def _tried() -> History:
    return st.session_state.setdefault("tried", History())


def _row(line: ScoreLine) -> str:
    name, description, constrained, reference, difference, heading = map(escape, line)
    label = "difference" if difference else ""
    above = f'<tr><th scope="rowgroup" colspan="3">{heading}</th></tr>' if heading else ""
    return (
        f'{above}<tr><th scope="row" title="{description}">{name}<small>{label}</small></th>'
        f"<td>{constrained}<small>{difference}</small></td><td>{reference}</td></tr>"
    )


def _summary(trial: Trial) -> str:
    signs, model = counted(len(trial.experiment.active_signs), "sign"), trial.experiment.kind.title
    return f"{trial.score.name} {trial.score.constrained} · {signs} · {model}"
