"""A link that the proof leaves open, in plain text."""

import math
from collections.abc import Sequence

from upslope.experiment.pair import Pair
from upslope.explain.links.finding import OpenLink
from upslope.explain.words.phrases import counted, joined, named, outcome, percent, size_text
from upslope.model.signs import ARROWS


def link_text(pair: Pair, found: OpenLink) -> str:
    """The link, what the proof leaves open, and how many rows go wrong."""
    link, move, feature = found.link, found.move, _label(pair, found.link.feature)
    if link.kind == "sum":
        tie = f"In this table, {feature} = {_sum_text(pair, found)}."
    else:
        weakest = min(map(abs, link.factors.values()))
        shown = f"{math.floor(100 * weakest + 1e-9) / 100:.2f}" + " or more" * (len(link.factors) > 1)
        copies = _labels(pair, list(link.factors))
        tie = f"In this table, {feature} moves almost in step with {copies} (rank correlation {shown})."
    partners = _labels(pair, list(found.needed))
    gap = f"The proof moves {feature} alone, and says nothing about moving {partners} with it."
    step, movers = _step_text(pair, found), _labels(pair, move.partners)
    together = f"In the constrained model, raising {feature} by {step} together with {movers}"
    rows = counted(move.n_rows, "held-out row")
    if not move.n_wrong:
        return f"{tie} {gap} {together} goes wrong for none of {rows}, but could for others."
    response = outcome(pair.response)
    effect = {1: f"lowers {response}", -1: f"raises {response}"}.get(
        found.sign.direction, f"moves {response} the wrong way"
    )
    return (
        f"{tie} {gap} {together} {effect} for {move.n_wrong:,} of {rows} "
        f"({percent(move.n_wrong / move.n_rows)}), by up to {size_text(pair.response, move.worst)}."
    )


def with_caveat(pair: Pair, summary: Sequence[str], found: Sequence[OpenLink]) -> list[str]:
    """The rules' summary, with a sentence on the links after the one on the constrained model."""
    place = 1 if pair.twins else len(summary)
    return [*summary[:place], *([_caveat(pair, found)] if found else []), *summary[place:]]


def _caveat(pair: Pair, found: Sequence[OpenLink]) -> str:
    """The worst link comes first in `found`."""
    features, move = list(dict.fromkeys(each.link.feature for each in found)), found[0].move
    tied = f"But {_labels(pair, features)} {'is' if len(features) == 1 else 'are'} tied to other inputs"
    if not move.n_wrong:
        return f"{tied}, and the proof does not cover moving them together."
    share = "up to " * (len(found) > 1) + percent(move.n_wrong / move.n_rows)
    rows = pair.experiment.rows_called
    return f"{tied}: moved together, they break the rule for {share} of the {rows} tested."


def signing_text(pair: Pair, signs: dict[str, int]) -> str:
    return "Sign " + joined([f"{_label(pair, name)} {ARROWS[way]}" for name, way in signs.items()], 3)


def leaving_text(pair: Pair, found: OpenLink) -> str:
    return f"Leave out {_labels(pair, list(found.needed), 3)}"


def _label(pair: Pair, name: str) -> str:
    return named(pair.dataset.quantities[name])


def _labels(pair: Pair, names: Sequence[str], most: int = 6) -> str:
    return joined([_label(pair, name) for name in names], most)


def _sum_text(pair: Pair, found: OpenLink) -> str:
    terms = [
        (factor, ("" if f"{abs(factor):.3g}" == "1" else f"{abs(factor):.3g} × ") + _label(pair, name))
        for name, factor in found.link.factors.items()
    ]
    if constant := found.link.constant:
        terms.append((constant, f"{abs(constant):.6g}"))
    signed = (f"{'−+'[factor > 0]} {words}" for factor, words in sorted(terms, key=lambda term: term[0] < 0))
    return " ".join(signed).removeprefix("+ ")


def _step_text(pair: Pair, found: OpenLink) -> str:
    quantity, step = pair.dataset.quantities[found.link.feature], found.move.step
    if quantity.kind != "number":
        return counted(round(step), "level" if quantity.has_levels else "day")
    return percent(math.expm1(step)) if quantity.logged else quantity.format(step * quantity.scale)
