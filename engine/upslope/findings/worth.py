"""What is one more unit worth, and how far apart can two nearly identical rows be?"""

from functools import cached_property

from upslope.data.dataset import Dataset
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel
from upslope.explain import worth
from upslope.explain.pair.comparison import checked_rows
from upslope.explain.rules import move_of
from upslope.explain.words import (
    Cell,
    TextTable,
    counted,
    named,
    outcome,
    percent,
    signed_text,
    size_text,
    step_text,
)
from upslope.findings.finding import Block, Finding, Text

_HOW_TO_READ = (
    "Each row gets one more step of one feature, with nothing else changed. The large figure is the average "
    "change in the prediction. Under it is the range that holds eight rows in ten, and the share of rows "
    "whose prediction stays the same. These are the models' answers, and need not be what would happen."
)


class _OnSample(Finding):
    """It follows the same held-out rows as the rules do, and heeds no weights: each row counts once."""

    tab = "worth", "What is one more worth?"
    is_main = False

    @cached_property
    def rows(self) -> Dataset:
        return self.call(checked_rows, self.pair.test.unlabelled)

    @property
    def measured_on(self) -> str:
        return counted(len(self.rows), "held-out row")


class Worth(_OnSample):
    name = "worth"
    question = "What is one more unit worth?"
    working = "Raising each feature by a step"

    @cached_property
    def steps(self) -> dict[ModelLabel, dict[str, worth.Step]]:
        """By model and feature. Features with a rule come first, and then those that are worth most."""
        pair = self.pair
        found = {
            label: self.call(worth.steps_of, model, pair.train.unlabelled, self.rows, pair.response)
            for label, model in pair.models.items()
        }
        first = found[pair.subject_first[0]]
        order = sorted(first, key=lambda name: (name not in pair.signs, -abs(first[name].mean)))
        return {label: {name: steps[name] for name in order} for label, steps in found.items()}

    @property
    def verdict(self) -> str:
        subject = self.pair.subject_first[0]
        if not self.steps[subject]:
            return "No feature has units that could rise."
        steps, quantities = self.steps[subject], self.pair.dataset.quantities
        # A feature that has a rule and a unit makes the plainest example.
        name = max(steps, key=lambda name: (name in self.pair.signs, bool(quantities[name].unit)))
        step, quantity, response = steps[name], quantities[name], self.pair.response
        effect = f"leaves {outcome(response)} as it is"
        if step.mean:
            way = "raises" if step.mean > 0 else "lowers"
            effect = f"{way} {outcome(response)} by {size_text(response, abs(step.mean))}"
        rise = f"+{step_text(quantity, step.size)} in {named(quantity)}"
        return f"For {subject.phrase}, {rise} {effect} on average."

    @property
    def evidence(self) -> list[Block]:
        first = self.steps[self.pair.subject_first[0]]
        lines = []
        for name, step in first.items():
            quantity = self.pair.dataset.quantities[name]
            figures = (self._cell(steps[name]) for steps in self.steps.values())
            lines.append([Cell(quantity.label, f"+{step_text(quantity, step.size)}"), *figures])
        return [self._by_model(f"On {self.measured_on}", lines), Text(_HOW_TO_READ, "note")] if lines else []

    def _cell(self, step: worth.Step) -> Cell:
        mean, low, high = (signed_text(self.pair.response, each) for each in (step.mean, step.low, step.high))
        spread = f"{low} to {high}" if low != high else ""
        still = f"no change for {percent(step.unchanged)}" if step.unchanged else ""
        return Cell(mean, "; ".join(filter(None, [spread, still])))


class Cliffs(_OnSample):
    name = "cliffs"
    question = "Do nearly identical rows differ?"
    title = "The largest cliff"
    working = "Looking for cliffs"

    @cached_property
    def by_feature(self) -> dict[ModelLabel, list[worth.Cliff]]:
        """For each model whose thresholds can be read, the model on trial first."""
        pair, train = self.pair, self.pair.train.unlabelled
        return {
            label: self.call(worth.cliffs_of, pair.models[label], train, self.rows, pair.response)
            for label in pair.subject_first[: 1 if pair.reference is pair.constrained else 2]
            if pair.models[label].structure().is_exact
        }

    @property
    def cliffs(self) -> dict[ModelLabel, worth.Cliff]:
        """The largest of each model that has any."""
        return {label: found[0] for label, found in self.by_feature.items() if found}

    @property
    def verdict(self) -> str:
        subject = self.pair.subject_first[0]
        if subject not in self.by_feature:
            return f"{subject.subject} is known only by its predictions, so its cliffs cannot be found."
        if subject not in self.cliffs:
            return f"{subject.subject} has no cliff next to any of the {self.measured_on}."
        return f"The largest cliff of {subject.phrase} is {self._size_and_place(self.cliffs[subject])}."

    @property
    def sentences(self) -> list[str]:
        found = self.by_feature.get(self.pair.subject_first[0], [])
        ruled = next((cliff for cliff in found if cliff.feature in self.pair.signs), None)
        if not found or not self.pair.signs or ruled is found[0]:
            return []
        if ruled is None:
            return ["None was found in a feature that has a rule."]
        return [f"In a feature that has a rule, the largest is {self._size_and_place(ruled)}."]

    @property
    def evidence(self) -> list[Block]:
        lines = [self._line(label, cliff) for label, cliff in self.cliffs.items()]
        table = TextTable.of(("Model", "Where", "Jump"), lines, text_columns=2)
        note = Text(
            "A cliff is a jump in the prediction between two neighbouring values, with nothing else changed. "
            f"We looked next to the values of {self.measured_on}, in every feature that has over "
            f"{worth.FEW_VALUES} different ones.",
            "note",
        )
        return [table, note] if lines else [note]

    def _size_and_place(self, cliff: worth.Cliff) -> str:
        return f"{size_text(self.pair.response, cliff.size)}, in {named(self._quantity(cliff))}"

    def _line(self, model: ModelLabel, cliff: worth.Cliff) -> list[Cell]:
        """The model, the place and the jump. Its values are shown only where rows may be."""
        name, label = Cell(model.name, tone=model.role), self._quantity(cliff).label
        if not self.shows_rows:
            return [name, Cell(label), Cell(size_text(self.pair.response, cliff.size))]
        move = move_of(self.pair, cliff.feature, cliff.case)
        return [
            name,
            Cell(f"{label}: {' → '.join(move.values)}", move.subject),
            Cell(move.change, " → ".join(move.responses)),
        ]

    def _quantity(self, cliff: worth.Cliff) -> Quantity:
        return self.pair.dataset.quantities[cliff.feature]
