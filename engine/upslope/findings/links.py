"""Which columns move with a signed one? A proof about one column at a time leaves those links open."""

import math
from collections.abc import Sequence
from functools import cached_property

from upslope.data.ties import Link
from upslope.experiment.cautions import Caution
from upslope.experiment.pair import Pair
from upslope.explain.links import OpenLink, open_links
from upslope.explain.words import counted, joined, named, names_of, outcome, percent, size_text, step_text
from upslope.findings.finding import Finding
from upslope.model.signs import ARROWS

_MOST_TOLD = 3


class Links(Finding):
    """It has no verdict of its own, but qualifies that on the rules."""

    name = "links"
    question = "Is a signed column tied to others?"
    takes_pin = False

    @cached_property
    def links(self) -> list[OpenLink]:
        """The worst first."""
        return open_links(self.pair, self.call)

    @property
    def caveat(self) -> str:
        """One sentence to follow "the rules are proved", if any link is open."""
        if not self.links:
            return ""
        features, move = _features(self.links), self.links[0].move
        verb = "is" if len(features) == 1 else "are"
        tied = f"But {names_of(self.pair.dataset, features)} {verb} tied to other inputs"
        if not move.n_wrong:
            return f"{tied}, and the proof does not cover moving them together."
        share = percent(move.n_wrong / move.n_rows)
        share = f"up to {share}" if len(self.links) > 1 else share
        rows = self.pair.experiment.rows_called
        return f"{tied}: moved together, they break the rule for {share} of the {rows} tested."

    @property
    def cautions(self) -> list[Caution]:
        found = [
            Caution("linked", (each.link.feature, *each.link.factors), link_text(self.pair, each))
            for each in self.links[:_MOST_TOLD]
        ]
        if rest := _features(self.links[_MOST_TOLD:]):
            names = names_of(self.pair.dataset, rest, 20)
            found.append(
                Caution("linked", rest, f"The proof leaves a link of the same kind open for {names}.")
            )
        return found


def _features(links: Sequence[OpenLink]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.link.feature for each in links))


def link_text(pair: Pair, found: OpenLink) -> str:
    """The link, what the proof leaves open, and how many rows go wrong."""
    link, move, feature = found.link, found.move, _label(pair, found.link.feature)
    if link.kind == "sum":
        tie = f"In this table, {feature} = {_sum_text(pair, found)}."
    elif link.kind == "product":
        tie = f"In this table, {_product_text(pair, link)}."
    else:
        weakest = min(map(abs, link.factors.values()))
        shown = f"{math.floor(100 * weakest + 1e-9) / 100:.2f}{' or more' if len(link.factors) > 1 else ''}"
        copies = names_of(pair.dataset, link.factors)
        tie = f"In this table, {feature} moves almost in step with {copies} (rank correlation {shown})."
    partners = names_of(pair.dataset, found.needed)
    gap = f"The proof moves {feature} alone, and says nothing about moving {partners} with it."
    step = step_text(pair.dataset.quantities[link.feature], move.step)
    movers = names_of(pair.dataset, move.partners)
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


def signing_text(pair: Pair, signs: dict[str, int]) -> str:
    return "Sign " + joined([f"{_label(pair, name)} {ARROWS[way]}" for name, way in signs.items()], 3)


def leaving_text(pair: Pair, found: OpenLink) -> str:
    return f"Leave out {names_of(pair.dataset, found.needed, 3)}"


def _label(pair: Pair, name: str) -> str:
    return named(pair.dataset.quantities[name])


def _sum_text(pair: Pair, found: OpenLink) -> str:
    terms = [
        (factor, ("" if f"{abs(factor):.3g}" == "1" else f"{abs(factor):.3g} × ") + _label(pair, name))
        for name, factor in found.link.factors.items()
    ]
    if constant := found.link.constant:
        terms.append((constant, f"{abs(constant):.6g}"))
    signed = (f"{'−+'[factor > 0]} {words}" for factor, words in sorted(terms, key=lambda term: term[0] < 0))
    return " ".join(signed).removeprefix("+ ")


def _product_text(pair: Pair, link: Link) -> str:
    """Solved for the column that is worked out from the others, as in "use = balance ÷ limit"."""
    powers = {link.feature: -1.0} | link.factors
    scale = -1 / powers.pop(link.derived)
    constant = float(f"{link.constant**scale:.3g}")
    terms = [] if abs(constant - 1) < 0.01 else [f"× {constant:,g}"]
    for name in sorted(powers, key=lambda name: powers[name] * scale < 0):
        power = powers[name] * scale
        raised = {1.0: "", 2.0: "²", 3.0: "³"}.get(abs(power), f"^{abs(power):g}")
        terms.append(f"{'×' if power > 0 else '÷'} {_label(pair, name)}{raised}")
    formula = " ".join(terms)
    return f"{_label(pair, link.derived)} = {formula[2:] if formula[0] == '×' else f'1 {formula}'}"
