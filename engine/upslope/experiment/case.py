"""One row of the table, perhaps edited, as an experiment's two models see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.pair import Pair
from upslope.explain.changes import Change, Goal, smallest_changes
from upslope.explain.curves import Curves, trace
from upslope.explain.dial import Dial
from upslope.explain.reasons import in_words, most_hurtful
from upslope.explain.scale import Scale
from upslope.explain.shapley import Contributions, explain_rows
from upslope.explain.spread import spreads
from upslope.model import Model

Dials = Mapping[str, Dial]

LARGEST = 1e100  # Leaves a linear model room to multiply.


@dataclass(frozen=True, eq=False)
class Case:
    """`number` counts the table's rows from 0. `edits` are encoded values, with None for missing.

    Results are by model: "Constrained" and "Unconstrained".
    """

    pair: Pair
    number: int
    edits: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def cache_key(self) -> object:
        return self.pair.models, self.pair.signs, self.number, self.edits

    @cached_property
    def original(self) -> dict[str, float]:
        """The encoded values that the table holds."""
        features = self.pair.dataset.X.loc[[self.number]]
        return dict(zip(features.columns, self.pair.constrained.encode(features)[0].tolist(), strict=True))

    @cached_property
    def values(self) -> dict[str, float]:
        edited = {name: self.edits.get(name, value) for name, value in self.original.items()}
        return {name: np.nan if value is None else value for name, value in edited.items()}

    @property
    def matrix(self) -> Floats:
        return np.array([list(self.values.values())])

    @property
    def scales(self) -> dict[str, Scale]:
        return {name: Scale.of(model, self.pair.response) for name, model in self.pair.models.items()}

    @property
    def scale(self) -> Scale:
        return self.scales["Constrained"]

    def unedited(self) -> "Case":
        return Case(self.pair, self.number)

    def description(self) -> str:
        dataset = self.pair.dataset
        actual = dataset.y.loc[self.number]
        if dataset.classes is None:
            outcome = f"{dataset.target.label} was {dataset.target.show(actual)}"
        else:
            outcome = (
                f"{dataset.table.quantity(dataset.roles.target).label} was {dataset.classes[int(actual)]}"
            )
        seen = "trained on" if self.number in self.pair.train.X.index else "never saw"
        return f"The models {seen} row {self.number + 1:,}. What really happened: {outcome}."


def dials_of(model: Model, train: Dataset) -> dict[str, Dial]:
    return {name: Dial.of(train.quantities[name], spread) for name, spread in spreads(model, train.X).items()}


def require_row(dataset: Dataset, number: int) -> None:
    n_rows = len(dataset.table.frame)
    if not 0 <= number < n_rows:
        raise InputError(f"The table has no row {number + 1:,}. Choose one from 1 to {n_rows:,}.")
    if number not in dataset.X.index:
        raise InputError(f"Row {number + 1:,} is not in use. {' '.join(dataset.notes)} Choose another.")


def require_value(quantity: Quantity, value: float | None) -> None:
    """Refuse an encoded value that no row could have."""
    if value is None:
        return
    if quantity.logged and value == -np.inf:
        raise InputError(f"The model uses the logarithm of {quantity.label}, so give a number above zero.")
    if quantity.has_levels:
        possible = value in range(len(quantity.levels))
    elif quantity.kind == "date":
        possible = quantity.encoded(date.min) <= value <= quantity.encoded(date.max)
    else:
        possible = abs(value) <= LARGEST and abs(quantity.real(value)) <= LARGEST
    if not possible:
        raise InputError(f"{quantity.label} cannot have that value. Give one nearer to the table's own.")


def predictions(case: Case) -> dict[str, float]:
    """In real units."""
    pair = case.pair
    return {name: float(pair.real(model.response(case.matrix))[0]) for name, model in pair.models.items()}


def curves(case: Case, feature: str) -> dict[str, Curves]:
    models = case.pair.models
    return {name: trace(model, case.matrix, model.schema_.index(feature)) for name, model in models.items()}


def shares(case: Case) -> dict[str, Contributions]:
    return {name: explain_rows(model, case.matrix) for name, model in case.pair.models.items()}


def changes(case: Case, goals: Mapping[str, Goal], dials: Dials) -> dict[str, list[Change]]:
    """What each signed feature alone can do."""
    models, signs = case.pair.models, case.pair.signs
    return {name: smallest_changes(models[name], case.matrix[0], goals[name], dials, signs) for name in goals}


def reasons(case: Case, found: Contributions, dials: Dials) -> list[tuple[str, str]]:
    """The worst features first: each one's value, and what it does to the prediction."""
    (worst,) = most_hurtful(found, case.pair.experiment.decision.high_is_good)
    listed = []
    for feature in worst[worst >= 0]:
        name, background = found.features[feature], case.pair.constrained.background_[:, feature]
        (value,) = in_words(dials[name], [case.values[name]], background)
        listed.append((value, case.scale.phrase(found.values[0, feature])))
    return listed


def influential(found: Contributions, most: int) -> list[str]:
    return [found.features[feature] for feature in np.argsort(-np.abs(found.values[0]), kind="stable")[:most]]


def background_note(case: Case) -> str:
    drawn = " in proportion to their weights" if case.pair.train.weights is not None else ""
    count = len(case.pair.constrained.background_)
    rows = f"all {count} training rows"
    if drawn or count < len(case.pair.train):
        rows = f"the same {count} training rows every time, drawn at random{drawn}"
    return (
        f"Effects are exact Shapley contributions (interventional). They compare this row with a background "
        f"of {rows}; the typical prediction is the model's average over those. {case.scale.note()}"
    )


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


def purpose(goal: Goal, pair: Pair, flipping: bool) -> str:
    if not flipping:
        return f"To make it {goal}:"
    good = (goal.test == "at least") == pair.experiment.decision.high_is_good
    return f"To turn {'bad into good' if good else 'good into bad'} ({goal}):"
