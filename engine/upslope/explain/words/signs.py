"""A feature's sign in plain text: its turn, its ranked codes, and what it leaves out."""

from upslope.data.units import Quantity
from upslope.experiment.pair import Pair
from upslope.experiment.settings import Experiment
from upslope.explain.words.phrases import counted, joined, named
from upslope.model.signs import Sign

_MOST_NAMED = 3


def turn_text(quantity: Quantity, sign: Sign) -> str:
    """Where a peak or a valley turns, in real units."""
    if sign.turn is None:
        return "one turning point"
    if quantity.kind != "number" or isinstance(sign.turn, str):
        return str(sign.turn)
    return quantity.format(quantity.real(sign.turn), 4 if quantity.logged else 8)


def shape_text(quantity: Quantity, sign: Sign) -> str:
    """Such as "Valley at 45"."""
    return sign.shape.capitalize() + ("" if sign.turn is None else f" at {turn_text(quantity, sign)}")


def claim_text(quantity: Quantity, sign: Sign) -> str:
    """What follows the response's name: "never falls as age rises"."""
    first, second = ("falls", "rises")[:: sign.first_direction]
    claim = f"never {first} as {named(quantity)} rises"
    if sign.turns:
        claim += f" to {turn_text(quantity, sign)}, and never {second} after that"
    return claim + ranks_text(quantity, sign)


def ranks_text(quantity: Quantity, sign: Sign) -> str:
    """What follows a claim, if it ranks codes."""
    ends = {"lowest": sign.lowest, "highest": sign.highest}
    return "".join(
        f"; it is {end} for {joined([*map(quantity.show, codes)])}" for end, codes in ends.items() if codes
    )


def demand_text(quantity: Quantity, sign: Sign, response: str) -> str:
    """Such as "Increasing age must never lower the predicted price"."""
    if not sign.turns:
        verb = "lower" if sign.direction > 0 else "raise"
        return f"Increasing {named(quantity)} must never {verb} {response}"
    way = "rise and then fall" if sign.shape == "peak" else "fall and then rise"
    where = "" if sign.turn is None else f", turning at {turn_text(quantity, sign)}"
    return f"With {named(quantity)}, {response} may only {way}{where}"


def why_question(sign: Sign) -> str:
    if sign.turns:
        return f"Why must the prediction have one {sign.shape}?"
    return f"Why must more never {'lower' if sign.direction > 0 else 'raise'} the prediction?"


def outside_text(pair: Pair, feature: str) -> str:
    """Which of the table's values of a signed feature its rule says nothing about, if any."""
    quantity, values, ranked = (
        pair.dataset.quantities[feature],
        pair.dataset.X[feature],
        pair.sign(feature).ranked,
    )
    counts = {
        str(code): int((values == code.value).sum()) for code in quantity.codes if code.value not in ranked
    }
    counts |= {"no value": gaps} if (gaps := int(values.isna().sum())) else {}
    if not counts:
        return ""
    kinds = joined([f"the {counted(count, 'row')} with {what}" for what, count in counts.items()])
    remedy = " Rank a code as the best or the worst value to bring it in." * (len(counts) > bool(gaps))
    return f"These lie outside the rule, being neither high nor low: {kinds}.{remedy}"


def scope_text(pair: Pair) -> str:
    """The inputs that the rules cover: all of them, unless the table has values that lie outside a rule."""
    gaps, coded = [], []
    for name, sign in pair.signs.items():
        quantity = pair.dataset.quantities[name]
        gaps += [named(quantity)] * bool(pair.dataset.X[name].isna().any())
        coded += [named(quantity)] * any(code.value not in sign.ranked for code in quantity.codes)
    kind = "unranked" if any(sign.ranked for sign in pair.signs.values()) else "special"
    outside = [
        f"{what} {joined(names) if len(names) <= _MOST_NAMED else counted(len(names), 'feature')}"
        for what, names in ((f"the {kind} codes of", coded), ("missing values of", gaps))
        if names
    ]
    return f"except for {' and '.join(outside)}" if outside else "for every input"


def refusal_text(experiment: Experiment) -> str:
    """What the SVM does with peaks and valleys, if the experiment has any that it cannot take."""
    taken = experiment.active_signs
    names = [name for name in experiment.features if experiment.sign(name) and name not in taken]
    if not names:
        return ""
    return (
        "The SVM cannot take a peak or a valley, because its score is a straight line in each feature. "
        f"It leaves {joined(names)} free. Forests and boosting keep the rule."
    )
