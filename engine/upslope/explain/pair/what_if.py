"""What both models predict for one row, why, and what would change it."""

from collections.abc import Mapping

import numpy as np

from upslope.arrays import Floats
from upslope.data.units import Quantity
from upslope.experiment.case import Case, ValueInputs
from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Pair
from upslope.explain.changes import Change, Goal, smallest_changes
from upslope.explain.curves import Curves, trace
from upslope.explain.reasons import in_words, most_hurtful
from upslope.explain.shapley import Contributions, explain_rows


def predictions(case: Case) -> dict[ModelLabel, float]:
    """In real units."""
    pair = case.pair
    return {name: float(pair.real(model.response(case.matrix))[0]) for name, model in pair.models.items()}


def class_chances(case: Case) -> dict[ModelLabel, Floats]:
    """The chance of each ordered class. Empty unless the models were fitted to them all."""
    forms = {name: model.form_ for name, model in case.pair.models.items()}
    return {
        name: form.output.chances(form.function.raw(case.matrix))[0]
        for name, form in forms.items()
        if form.output.ordered
    }


def curves(case: Case, feature: str) -> dict[ModelLabel, Curves]:
    models = case.pair.models
    return {name: trace(model, case.matrix, model.schema_.index(feature)) for name, model in models.items()}


def shares(case: Case) -> dict[ModelLabel, Contributions]:
    return {name: explain_rows(model, case.matrix) for name, model in case.pair.models.items()}


def changes(
    case: Case, goals: Mapping[ModelLabel, Goal], value_inputs: ValueInputs
) -> dict[ModelLabel, list[Change]]:
    """What each signed feature alone can do."""
    models, signs = case.pair.models, case.pair.signs
    return {
        name: smallest_changes(models[name], case.matrix[0], goals[name], value_inputs, signs)
        for name in goals
    }


def reasons(case: Case, model: ModelLabel, found: Contributions, good: bool = False) -> list[tuple[str, str]]:
    """The features that most hurt the row or, if its decision is `good`, that most help it.

    Each comes as its value and what that does to the prediction. The user's wording is for bad news only.
    """
    (worst,) = most_hurtful(found, case.pair.experiment.decision.high_is_good != good)
    listed = []
    for feature in worst[worst >= 0]:
        name, pair = found.features[feature], case.pair
        quantity, wording = pair.dataset.quantities[name], pair.experiment.reason_wording.get(name, "")
        (value,) = in_words(pair.constrained, feature, [case.values[name]], quantity, "" if good else wording)
        listed.append((value, case.scales[model].phrase(found.values[0, feature])))
    return listed


def influential(found: Contributions, most: int) -> list[str]:
    return [found.features[feature] for feature in np.argsort(-np.abs(found.values[0]), kind="stable")[:most]]


def background_note(case: Case) -> str:
    weighted = ", by weight" if case.pair.train.weights is not None else ""
    return (
        f"Effects are exact Shapley contributions (interventional). They compare this row with a background "
        f"of {len(case.pair.constrained.background_)} made-up rows, whose values are spread like the table's"
        f"{weighted}; the typical prediction is the model's average over those. {_scale_note(case)}"
    )


def _scale_note(case: Case) -> str:
    """The two models can work on different scales, as a yes/no forest does with signs and without."""
    notes = {model: scale.note() for model, scale in case.scales.items()}
    if len(distinct := set(notes.values())) == 1:
        return f"Each model {distinct.pop()}."
    return " ".join(f"{model.subject} {note}." for model, note in notes.items())


def shown_beside(response: Quantity, prediction: float, level: float) -> str:
    """A real prediction, with the digits that it takes to tell it from a cut-off or a target."""
    enough = (n for n in range(4, 13) if response.format(prediction, n) != response.format(level, n))
    return response.format(prediction, next(enough, 4))


def movement(response: Quantity, before: float, after: float) -> str:
    """What the edits have done to a real prediction."""
    if after == before:
        return "The edits change nothing."
    size = "" if response.kind == "share" else f" {response.format(abs(after - before))}"
    return f"{'Up' if after > before else 'Down'}{size} from {shown_beside(response, before, after)}."


def promise_limits(pair: Pair) -> str:
    """The end of the sentence on going further than a change that is listed."""
    turns = any(not sign.direction for sign in pair.signs.values())
    codes = pair.signs.keys() & pair.dataset.codes.keys()
    end = ", as far as any turn." if turns else "."
    return f"{end} No change starts or ends at a special code." if codes else end


def purpose(goal: Goal, pair: Pair, flipping: bool) -> str:
    if not flipping:
        return f"To make it {goal}:"
    good = (goal.test == "at least") == pair.experiment.decision.high_is_good
    return f"To turn {'bad into good' if good else 'good into bad'} ({goal}):"
