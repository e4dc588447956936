"""Does each of an experiment's rules hold? Both models' verdicts, and the plain sentences that state them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.curves import Curves, trace
from upslope.explain.pair.comparison import (
    checked_rows,
    falls_against,
    severity_of,
    spread_of,
)
from upslope.explain.proof import Verdict, verify
from upslope.explain.violations.counterexamples import Counterexample
from upslope.explain.violations.falls import Severity
from upslope.explain.words import (
    apart,
    bend_text,
    claim_text,
    counted,
    link_of,
    move_word,
    named,
    names_of,
    outcome,
    percent,
    scope_text,
    size_text,
)
from upslope.model.estimator import Model
from upslope.model.signs import Sign

WORST_ROWS = 5
_STATUSES = {"proved": "Proved", "violated": "Broken", "unknown": "Undecided"}


class Rule(NamedTuple):
    """One sign, checked on both models. A counterexample's `row` is its row number in the table, from 0."""

    feature: str
    sign: Sign
    constrained: Verdict
    reference: Verdict
    severity: Severity  # the reference's


def check_rules(pair: Pair, call: Call = directly) -> list[Rule]:
    def checked(name: str, sign: Sign) -> Rule:
        constrained, reference = (
            call(check_sign, model, pair.test, name, sign) for model in pair.models.values()
        )
        if sign.bend and _bends_differ(pair):
            why = "Its returns are on another scale, so they were not checked."
            reference = replace(reference, status="unknown", worst=(), share=0.0, covers=why)
            directed = call(check_sign, pair.reference, pair.test, name, sign.unbent) if sign.unbent else None
            if directed and directed.status == "violated":
                reference = directed
        broken = [name] if reference.share else []
        return Rule(name, sign, constrained, reference, severity_of(pair, pair.reference, broken, call))

    return [checked(name, sign) for name, sign in pair.signs.items()]


def _bends_differ(pair: Pair) -> bool:
    """Whether one model bends in amounts and a pinned one in percentages, or the other way round."""
    return bool(pair.sides) and pair.reference.link != pair.constrained.link


def check_sign(model: Model, test: Dataset, feature: str, sign: Sign) -> Verdict:
    rows = checked_rows(test)
    verdict = verify(model, feature, sign, rows.X, rows.weights, n_worst=WORST_ROWS)
    numbers = rows.X.index
    worst = (
        case if case.row is None else replace(case, row=int(numbers[case.row])) for case in verdict.worst
    )
    return replace(verdict, worst=tuple(worst), model=None, rows=None)  # A cache would count them.


def worst_moves(pair: Pair, rule: Rule, call: Call = directly) -> list[Counterexample]:
    """The reference's counterexamples, led by the one that has the size of `rule.severity.worst`."""
    cases = list(rule.reference.worst)
    if not rule.severity.worst:
        return cases
    for case in cases:
        if np.isclose(np.ptp(pair.real(case.responses)), rule.severity.worst, rtol=1e-9, atol=0):
            return [case, *(other for other in cases if other is not case)]
    falls = falls_against(pair, pair.reference, rule.feature, call)
    place = falls.sizes.argmax()
    row = checked_rows(pair.test).X.take([place])
    inputs = np.repeat(pair.reference.encode(row), 2, axis=0)
    inputs[:, pair.dataset.features.index(rule.feature)] = falls.ends[place]
    return [Counterexample(inputs, pair.reference.response(inputs), int(row.index[0])), *cases]


def rule_text(pair: Pair, feature: str, sign: Sign) -> str:
    """Such as "Price never falls as living area rises"."""
    return f"{pair.response.label} {claim_text(pair.dataset.quantities[feature], sign, link_of(pair))}"


def rules_summary(pair: Pair, rules: Sequence[Rule]) -> tuple[str, str]:
    """A headline, and what follows it. A user's own model comes first, and any other second."""

    every = "The rule is" if len(rules) == 1 else "Both rules are" if len(rules) == 2 else ""
    first = f"{every or f'All {len(rules)} rules are'} proved for the constrained model, {scope_text(pair)}."
    if unproved := [rule.feature for rule in rules if rule.constrained.status != "proved"]:
        first = f"The constrained model could not be proved for {names_of(pair.dataset, unproved)}."

    broken, undecided = (
        [rule.reference for rule in rules if rule.reference.status == status]
        for status in ("violated", "unknown")
    )
    subject = pair.reference_label.subject
    which = _some_of(len(broken) or len(rules), len(rules), not pair.is_review)
    if broken:
        second = f"{subject} breaks {which}."
    elif undecided:
        why = "the search ran out before it could decide"
        if not any(verdict.searched for verdict in undecided):
            why = "no breach was found, but it can only be tried on rows, which cannot prove"
        if _bends_differ(pair) and all(verdict.sign.bend for verdict in undecided):
            why = "returns are on another scale, so they are not checked for"
        names = names_of(pair.dataset, (verdict.feature for verdict in undecided))
        second = f"For {pair.reference_label.phrase}, {why} {names}."
    elif pair.twins:
        second = f"{subject} happens to keep {which} too, but need not after retraining."
    else:
        second = f"{subject} keeps {which}, {scope_text(pair)}."
    worst = _worst_text(pair, rules)
    return (second, f"{worst} {first}".strip()) if pair.is_review else (first, second + worst)


def _some_of(some: int, total: int, mentioned: bool) -> str:
    """If the rules have been `mentioned`, a pronoun will do."""
    if some < total:
        return f"{some} of them" if mentioned else f"{some} of the {total} rules"
    if total == 1:
        return "it" if mentioned else "the rule"
    return ("both" if total == 2 else f"all {total}") + ("" if mentioned else " rules")


def _worst_text(pair: Pair, rules: Sequence[Rule]) -> str:
    rule = max(rules, key=lambda rule: rule.severity.worst)
    if not rule.severity.worst:
        return ""
    label, (typical, worst) = named(pair.dataset.quantities[rule.feature]), _sizes(pair, rule.severity)
    lead = f"Its largest wrong move comes with {label}, where the" if len(rules) > 1 else "The"
    return f" {lead} typical {move_word(rule.sign)} is {typical} and the largest {worst}."


def _sizes(pair: Pair, found: Severity) -> tuple[str, str]:
    return size_text(pair.response, found.typical), size_text(pair.response, found.worst)


def statuses(pair: Pair, rule: Rule) -> tuple[str, str]:
    """A few words for a table on each model: the strict verdict and, if it is broken, by how much."""
    constrained, reference = (_STATUSES[verdict.status] for verdict in (rule.constrained, rule.reference))
    if rule.severity.worst:
        return constrained, "Broken, typically by {} (worst {})".format(*_sizes(pair, rule.severity))
    if rule.reference.worst and rule.reference.worst[0].earlier:
        return constrained, "Broken (it bends the wrong way)"
    return constrained, f"{reference} (made-up input)" if rule.reference.status == "violated" else reference


def verdict_text(verdict: Verdict, row: str = "held-out row") -> str:
    """What a verdict rests on."""
    checked = f"the {counted(verdict.n_rows, row)} checked"
    if verdict.status == "proved":
        how = "Some trees go the wrong way alone, but their sum never does" if verdict.searched else ""
        how = how or "No part of the model can go the wrong way"
        return f"{how}, whatever the other features are. {verdict.covers}".strip()
    if verdict.share > 0:
        verb = "bends" if verdict.worst and verdict.worst[0].earlier else "goes"
        return (
            f"For {percent(verdict.share)} of {checked}, the prediction {verb} the wrong way "
            "somewhere along this feature, however slightly."
        )
    if verdict.status == "violated":
        if not verdict.n_rows:
            return "Some inputs break the rule."
        return f"None of {checked} breaks the rule, but other inputs do."
    if verdict.covers:
        return (
            f"No violation in {counted(verdict.n_rows, row)}; this model cannot be proved. {verdict.covers}"
        )
    why = "the search over all inputs ran out before it could decide"
    if not verdict.searched:
        why = "this model cannot be searched for a proof: it can only be tried on rows"
    return f"None of {checked} breaks the rule, but {why}." if verdict.n_rows else f"{why.capitalize()}."


class Move(NamedTuple):
    """A counterexample in real units. If the row as it stands is one of its two ends, it starts there."""

    subject: str  # "Row 1,235"
    values: tuple[str, str]
    responses: tuple[str, str]
    change: str  # "−$31,000 (−5.7%)"


def move_of(pair: Pair, feature: str, case: Counterexample) -> Move:
    inputs, responses = case.from_start
    size, share = _response_change(pair.response, responses)
    mark = "+" if responses[1] > responses[0] else "−"
    return Move(
        "A made-up input" if case.row is None else f"Row {case.row + 1:,}",
        typeable(pair, feature, inputs),
        apart(pair.response, responses),
        f"{mark}{size} ({mark}{share})" if share else f"{mark}{size}",
    )


def counterexample_text(pair: Pair, feature: str, case: Counterexample) -> str:
    """What the reference does to one row, and what the constrained one does instead."""
    quantity, response, move = pair.dataset.quantities[feature], pair.response, move_of(pair, feature, case)
    index, subject = pair.dataset.features.index(feature), move.subject.lower()
    if case.earlier:
        found = bend_text(
            quantity, case.all_inputs[:, index], response, case.all_responses, pair.sign(feature)
        )
        return f"Take {subject} under {pair.reference_label.phrase}. {found}"
    inputs, responses = case.from_start
    values = inputs[:, index]
    by = ""
    if quantity.kind == "number" and quantity.grouped:
        by = f" by {quantity.format(np.ptp(quantity.real(values)))},"
    size, share = _response_change(response, responses)
    kept = pair.constrained.response(np.ascontiguousarray(inputs))
    before, after = apart(response, kept)
    instead = f"stays at {before}" if kept[0] == kept[1] else f"goes from {before} to {after}"
    edit = f" and {'lower' if case.own else 'raise'} its {named(quantity)}{by} from {move.values[0]}"
    if any(map(quantity.code, values)):
        edit = f" and change its {named(quantity)} from {move.values[0]}"
    elif case.own is None:
        edit = f", set its {named(quantity)} to {move.values[0]} and then raise it{by}"
    return (
        f"Take {subject}{edit} to {move.values[1]}, with nothing else changed. "
        f"{pair.reference_label.subject} {'raises' if responses[1] > responses[0] else 'lowers'} "
        f"{outcome(response)} by {size}{share and f' ({share})'}, from {move.responses[0]} to "
        f"{move.responses[1]}. The constrained model {instead}."
    )


def _response_change(quantity: Quantity, ends: Floats) -> tuple[str, str]:
    """The size of a change to three figures and, where the model works in ratios, as a share."""
    start, end = quantity.real(ends)
    return size_text(quantity, abs(end - start)), percent(abs(end / start - 1)) if quantity.logged else ""


_DIGITS = range(6, 18)


def typeable(pair: Pair, feature: str, inputs: Floats) -> tuple[str, str]:
    """A feature's value in two encoded rows, with enough digits for both models to predict as they do."""
    quantity, place = pair.dataset.quantities[feature], pair.dataset.features.index(feature)
    if quantity.kind != "number":
        return apart(quantity, inputs[:, place])
    first, second = _typed(pair, [feature], inputs)[0][feature]
    return first, second


def typed_inputs(pair: Pair, feature: str, case: Counterexample) -> Floats:
    """A counterexample's two encoded rows, from its start, with the values that `move_of` shows."""
    quantity, place = pair.dataset.quantities[feature], pair.dataset.features.index(feature)
    inputs = case.from_start[0]
    if quantity.kind != "number":
        return inputs
    is_kept = [bool(quantity.code(value)) for value in inputs[:, place]]
    is_kept[0] |= case.own is not None
    return np.where(np.array(is_kept)[:, None], inputs, _typed(pair, [feature], inputs)[1])


def made_up_values(pair: Pair, feature: str, case: Counterexample) -> dict[str, str]:
    """The other features of a counterexample that no row has, by label, and as exactly as it needs."""
    others = dict(zip(pair.dataset.features, case.inputs[0], strict=True))
    del others[feature]
    quantities = pair.dataset.quantities
    numbers = [name for name in others if quantities[name].kind == "number" and np.isfinite(others[name])]
    typed, _ = _typed(pair, numbers, case.inputs)
    return {
        quantities[name].label: typed[name][0] if name in typed else quantities[name].show(value)
        for name, value in others.items()
    }


def _typed(pair: Pair, numbers: Sequence[str], inputs: Floats) -> tuple[dict[str, list[str]], Floats]:
    """These numbers in two encoded rows, in the fewest digits that change no prediction: as text and rows."""
    places = {name: pair.dataset.features.index(name) for name in numbers}

    def predictions(rows: Floats) -> list[tuple[str, str]]:
        return [apart(pair.response, model.response(rows)) for model in pair.models.values()]

    typed, shown = np.array(inputs, order="C"), {}
    wanted = predictions(typed)
    for digits in _DIGITS:
        for name, place in places.items():
            quantity = pair.dataset.quantities[name]
            # Quantities are shown with every whole digit.
            real = [
                round(value) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")
                for value in quantity.real(inputs[:, place])
            ]
            typed[:, place] = quantity.encoded(real)
            shown[name] = [
                str(quantity.code(value) or quantity.format(rounded, digits))
                for value, rounded in zip(inputs[:, place], real, strict=True)
            ]
        if predictions(typed) == wanted:
            break
    return shown, typed


class CounterexampleCurves(NamedTuple):
    constrained: Curves
    reference: Curves
    spread: Spread  # the training rows', with both ends of the move in view


def counterexample_curves(pair: Pair, feature: str, case: Counterexample) -> CounterexampleCurves:
    index, inputs = pair.dataset.features.index(feature), case.from_start[0]
    first, second = (trace(model, inputs[:1], index) for model in pair.models.values())
    spread = spread_of(pair.train, feature).reaching(first.column, inputs[:, index])
    return CounterexampleCurves(first, second, spread)
