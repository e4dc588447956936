"""The words and tables that all explanations share: numbers, differences, signs and wrong-way moves."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

import pandas as pd

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.units import Quantity
from upslope.experiment.pair import Pair
from upslope.experiment.settings import Experiment
from upslope.explain.cost import LEVEL, Difference
from upslope.explain.violations.falls import Severity
from upslope.model.codes import code_text
from upslope.model.output import Link
from upslope.model.signs import BEND_NAMES, Sign


def percent(share: float) -> str:
    """A share that is not negative. It reads 0% or 100% only if it is exactly that."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0.999 < share < 1:
        return "over 99.9%"
    decimals = 2 if 0 < share < 0.001 else 1 if 0 < share < 0.1 or 0.99 < share < 1 else 0
    return f"{share:,.{decimals}%}"


def named(quantity: Quantity) -> str:
    """Inside a sentence, a label of ours loses its capital. A user's column name, or an acronym, stays."""
    label = quantity.label
    return label if label.startswith(quantity.name) else uncapitalised(label)


def names_of(rows: Dataset, columns: Iterable[str], most: int = 6) -> str:
    """Some columns' labels, as a list inside a sentence."""
    return joined([named(rows.quantity(name)) for name in columns], most)


def uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:] if text[1:2].islower() else text


def outcome(quantity: Quantity) -> str:
    """A target's label inside a sentence: "price", or "the chance that default is yes"."""
    return f"the {uncapitalised(quantity.label)}" if quantity.kind == "share" else named(quantity)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str], most: int = 6) -> str:
    """ "a, b and c", with a count in place of a long tail."""
    shown = list(words) if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def apart(quantity: Quantity, encoded: Floats) -> tuple[str, str]:
    """Two values in real units, with as many digits as it takes to tell them apart."""
    if any(map(quantity.code, encoded)):
        return quantity.show(encoded[0]), quantity.show(encoded[1])
    for digits in range(4, 18):
        first, second = (quantity.format(value, digits) for value in quantity.real(encoded))
        if first != second or encoded[0] == encoded[1]:
            break
    return first, second


def amount(difference: Difference, size: float) -> str:
    """The size of a cost or of an end of its interval: "1.2%", or "0.004" of AUC."""
    if difference.relative:
        return percent(abs(size))
    return "under 0.0001" if 0 < abs(size) < 1e-4 else f"{abs(size):.{4 if 0 < abs(size) < 0.01 else 3}f}"


def change_text(difference: Difference, cost: float | None = None) -> str:
    """How the metric moves, such as "1.2% higher", for the cost or for an end of its interval."""
    cost = difference.cost if cost is None else cost
    way = "lower" if (cost > 0) == difference.higher_is_better else "higher"
    return f"{amount(difference, cost)} {way}" if cost else "unchanged"


def range_text(difference: Difference) -> str:
    """The interval from the metric's lowest value to its highest, which for AUC starts at the larger cost."""
    ends = sorted((difference.low, difference.high), reverse=difference.higher_is_better)
    return " to ".join(change_text(difference, end) for end in ends)


def interval_text(difference: Difference) -> str:
    return f"{LEVEL:.0%} interval: {range_text(difference)}"


def brief_text(difference: Difference) -> str:
    """The change and its interval, for a reader who knows no statistics."""
    if difference.low == difference.high:
        return change_text(difference)
    return f"{change_text(difference)} (allowing for chance, from {range_text(difference)})"


class Cell(NamedTuple):
    text: str
    small: str = ""  # a quieter second line
    tone: Literal["", "constrained", "reference", "doubt", "bad"] = ""


class TextTable(NamedTuple):
    """Each line begins with its name. The first `text_columns` hold words, and the others figures."""

    header: list[Cell]
    lines: list[list[Cell]]
    text_columns: int = 1

    @classmethod
    def of(
        cls, header: Iterable[str | Cell], lines: Iterable[Iterable[str | Cell]], text_columns: int = 1
    ) -> Self:
        """A cell that has only text may be given as that."""
        first, *rest = (
            [Cell(each) if isinstance(each, str) else each for each in row] for row in (header, *lines)
        )
        return cls(first, rest, text_columns)

    def divided(self, most: int) -> list["TextTable"]:
        """Tables of about equal width, each with the text columns and at most `most` of the others."""
        words, count = self.text_columns, len(self.header) - self.text_columns
        each = math.ceil(count / math.ceil(count / most))
        rows = [self.header, *self.lines]
        parts = ([row[:words] + row[words + at :][:each] for row in rows] for at in range(0, count, each))
        return [TextTable(header, lines, words) for header, *lines in parts]


_MOST_NAMED = 3
LIMIT = "Kept within its possible range"  # A waterfall's name for what a model's limits do to the sum.


def turn_text(quantity: Quantity, sign: Sign) -> str:
    """Where a peak or a valley turns, in real units."""
    if sign.turn is None:
        return "one turning point"
    if quantity.kind != "number" or isinstance(sign.turn, str):
        return str(sign.turn)
    return quantity.format(quantity.real(sign.turn), 4 if quantity.logged else 8)


def shape_text(quantity: Quantity, sign: Sign) -> str:
    """Such as "Valley at 45"."""
    if sign.bend:
        return BEND_NAMES[sign.bend].capitalize()
    return sign.shape.capitalize() + ("" if sign.turn is None else f" at {turn_text(quantity, sign)}")


def link_of(pair: Pair) -> Link:
    """What the constrained model's raw output is of the response in real units."""
    return "log" if pair.response.logged else pair.constrained.link


def returns_text(quantity: Quantity, sign: Sign, link: Link) -> str:
    """Such as "diminishing returns (in percentages)". A bend holds on the scales that the model works in."""
    scales = [] if link == "identity" else ["in log-odds" if link == "logit" else "in percentages"]
    scales += ["for each 1% more"] if quantity.logged else []
    return BEND_NAMES[sign.bend] + (f" ({', '.join(scales)})" if scales else "")


def bend_text(quantity: Quantity, values: Floats, response: Quantity, responses: Floats, sign: Sign) -> str:
    """Three encoded values of a feature whose responses bend against the rule."""
    first, second, third = (quantity.show(value) for value in values)
    (start, middle), (_, end) = apart(response, responses[:2]), apart(response, responses[1:])
    return (
        f"As {named(quantity)} goes from {first} to {second} to {third}, the prediction goes from {start} to "
        f"{middle} to {end}. Its slope {'rises' if sign.bend < 0 else 'falls'}, "
        f"against the rule of {BEND_NAMES[sign.bend]}."
    )


def claim_text(quantity: Quantity, sign: Sign, link: Link = "identity") -> str:
    """What follows the response's name: "never falls as age rises"."""
    if sign.bend and not sign.direction:
        return f"has {returns_text(quantity, sign, link)} to {named(quantity)}"
    first, second = ("falls", "rises")[:: sign.first_direction]
    claim = f"never {first} as {named(quantity)} rises"
    if sign.turns:
        claim += f" to {turn_text(quantity, sign)}, and never {second} after that"
    if sign.bend:
        claim += f", with {returns_text(quantity, sign, link)}"
    return claim + ranks_text(quantity, sign)


def ranks_text(quantity: Quantity, sign: Sign) -> str:
    """What follows a claim, if it ranks codes."""
    ends = {"lowest": sign.lowest, "highest": sign.highest}
    return "".join(
        f"; it is {end} for {joined([*map(quantity.show, codes)])}" for end, codes in ends.items() if codes
    )


def demand_text(quantity: Quantity, sign: Sign, response: str, link: Link = "identity") -> str:
    """Such as "Increasing age must never lower the predicted price"."""
    if sign.bend:
        returns = returns_text(quantity, sign, link)
        if sign.direction:
            return f"{demand_text(quantity, sign.unbent, response)}, with {returns}"
        return f"With {named(quantity)}, {response} must show {returns}"
    if not sign.turns:
        verb = "lower" if sign.direction > 0 else "raise"
        return f"Increasing {named(quantity)} must never {verb} {response}"
    way = "rise and then fall" if sign.shape == "peak" else "fall and then rise"
    where = "" if sign.turn is None else f", turning at {turn_text(quantity, sign)}"
    return f"With {named(quantity)}, {response} may only {way}{where}"


def why_question(sign: Sign) -> str:
    if sign.bend:
        return f"Why must there be {BEND_NAMES[sign.bend]}?"
    if sign.turns:
        return f"Why must the prediction have one {sign.shape}?"
    return f"Why must more never {'lower' if sign.direction > 0 else 'raise'} the prediction?"


def outside_text(pair: Pair, feature: str) -> str:
    """Which of the table's values of a signed feature its rule says nothing about, if any."""
    quantity = pair.dataset.quantities[feature]
    values = pair.dataset.X[feature]
    ranked = pair.sign(feature).ranked
    counts = {
        str(code): int((values == code.value).sum()) for code in quantity.codes if code.value not in ranked
    }
    counts |= {"no value": gaps} if (gaps := int(values.isna().sum())) else {}
    if not counts:
        return ""
    kinds = joined([f"the {counted(count, 'row')} with {what}" for what, count in counts.items()])
    outside = f"These lie outside the rule, being neither high nor low: {kinds}."
    has_codes = len(counts) > bool(gaps)
    return f"{outside} Rank a code as the best or the worst value to bring it in." if has_codes else outside


def scope_text(pair: Pair) -> str:
    """The inputs that the rules cover: all of them, unless the table has values that lie outside a rule."""
    dataset, signs = pair.dataset, pair.signs
    gaps = [name for name in signs if dataset.X[name].isna().any()]
    coded = [name for name in signs if set(dataset.codes.get(name, ())) - set(signs[name].ranked)]
    kind = "unranked" if any(sign.ranked for sign in signs.values()) else "special"
    outside = [
        f"{what} {names_of(dataset, names) if len(names) <= _MOST_NAMED else counted(len(names), 'feature')}"
        for what, names in ((f"the {kind} codes of", coded), ("missing values of", gaps))
        if names
    ]
    return f"except for {' and '.join(outside)}" if outside else "for every input"


def refusals(experiment: Experiment) -> list[tuple[list[str], str]]:
    """Each kind of rule that the experiment's model cannot keep: its features, and what becomes of it."""
    taken, found = experiment.active_signs, []
    if names := [name for name in experiment.features if experiment.sign(name).turns and name not in taken]:
        sentence = (
            "The SVM cannot take a peak or a valley, because its score is a straight line in each feature. "
            f"It leaves {joined(names)} free. The other models keep the rule."
        )
        found.append((names, sentence))
    if names := experiment.unkept_bends:
        why = "The SVM draws only straight lines" if experiment.kind.gives_score else "Trees move in steps"
        bends = joined([*dict.fromkeys(BEND_NAMES[experiment.sign(name).bend] for name in names)])
        sentence = f"{why}, so the rule of {bends} in {joined(names)} is not applied. Smooth keeps it."
        found.append((names, sentence))
    return found


def idle_parts(dataset: Dataset, signs: Mapping[str, Sign]) -> dict[str, str]:
    """By feature, a note on a turn that lies outside the data, and on each ranked code that no row has."""
    notes: dict[str, list[str]] = {}
    for name, sign in signs.items():
        quantity, values = dataset.quantities[name], dataset.X[name]
        if absent := [code_text(code) for code in sign.ranked if not (values == code).any()]:
            notes[name] = [f"No row of {quantity.label} has the ranked code(s) {joined(absent)}."]
        if sign.turn is None or quantity.has_levels:
            continue
        turn = pd.Timestamp(sign.turn) if quantity.kind == "date" else sign.turn
        values = values[~values.isin(dataset.codes.get(name, ()))]
        if not values.min() < turn < values.max():
            way = "rise" if (sign.first_direction > 0) == (turn >= values.max()) else "fall"
            notes.setdefault(name, []).append(
                f"{quantity.label} has no values on one side of its turn, {turn_text(quantity, sign)}, so "
                f"within the data the prediction can only {way}."
            )
    return {name: " ".join(sentences) for name, sentences in notes.items()}


def size_text(response: Quantity, size: float) -> str:
    """The size of a change in real units, to three figures. A chance changes by points."""
    shown = response.format(float(f"{size:.3g}"))
    if response.kind == "share":
        return "1 point" if shown == "1%" else f"{shown.removesuffix('%')} points"
    return shown


def signed_text(response: Quantity, change: float) -> str:
    """`size_text`, with a plus or a minus."""
    return ("+" if change > 0 else "−" if change < 0 else "") + size_text(response, abs(change))


def step_text(quantity: Quantity, step: float) -> str:
    """An encoded rise of a feature, such as "100 sq ft", "10%" or "1 level"."""
    if quantity.kind != "number":
        return counted(round(step), "level" if quantity.has_levels else "day")
    return percent(math.expm1(step)) if quantity.logged else quantity.format(step * quantity.scale)


def move_word(sign: Sign) -> str:
    """What the response does when it breaks this sign."""
    return {1: "fall", -1: "rise"}.get(sign.direction, "wrong-way move")


class Figure(NamedTuple):
    name: str
    value: str
    about: str


def severity_figures(found: Severity, response: Quantity, move: str) -> list[Figure]:
    """How badly a sign is broken on the held-out rows, as Explore, Audit and the report all show it."""
    typical, worst = (size_text(response, size) if size else "none" for size in (found.typical, found.worst))
    figures = [
        Figure(
            f"Typical {move}",
            typical,
            f"A row's {move} is its largest against the rule, between any two values of the feature. This is "
            "the median among the rows that have one.",
        ),
        Figure(f"Worst {move}", worst, "The largest in any row."),
        Figure(
            f"{move.capitalize()}s over {size_text(response, found.tolerance)}",
            percent(found.share),
            f"The share of the {found.n_rows:,} held-out rows checked whose {move} exceeds this tolerance.",
        ),
    ]
    if found.cutoff is None:
        return figures
    flipped = Figure(
        "Decisions flipped",
        f"{found.flips:,} of {found.n_rows:,}" if found.flips else "none",
        "Rows that a change of the feature, from their own value, takes across the cut-off of "
        f"{response.format(found.cutoff)} the wrong way.",
    )
    return [*figures, flipped]


def severity_text(found: Severity, sign: Sign, response: Quantity) -> str:
    """The sizes, the share beyond the tolerance and, if there is a cut-off, the decisions that flip."""
    rows, move = counted(found.n_rows, "row"), move_word(sign)
    if not found.worst:
        return f"None of the {rows} has a {move}."
    typical, worst, tolerance = (
        size_text(response, size) for size in (found.typical, found.worst, found.tolerance)
    )
    some = f"{percent(found.share)} of the {rows} have" if found.share else f"None of the {rows} has"
    text = f"The typical {move} is {typical} and the worst {worst}. {some} one of more than {tolerance}."
    if found.flips is None:
        return text
    flips = counted(found.flips, "decision") if found.flips else "no decision"
    return f"{text} At the cut-off of {response.format(found.cutoff)}, {flips} can flip the wrong way."
