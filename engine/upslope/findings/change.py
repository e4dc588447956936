"""What has changed since the pinned experiment? Its rules, its error, its predictions and its decisions."""

from functools import cached_property

import numpy as np
import pandas as pd

from upslope.charts.audit import gap_figure
from upslope.experiment.case import Case
from upslope.experiment.opening import cutoff
from upslope.experiment.pin import pinned_of
from upslope.experiment.settings import Experiment
from upslope.explain.pair import change
from upslope.explain.pair.what_if import shown_beside
from upslope.explain.stability.groups import FEWEST_ROWS
from upslope.explain.words import Cell, TextTable, counted, joined, named, percent, size_text
from upslope.findings.cost import HOW_TO_READ, Gap
from upslope.findings.finding import Block, Chart, Part, Text

_MOST_ROWS, _MOST_NAMED = 5, 4
_TURNS = {-1: "good to bad", 1: "bad to good"}


class Change(Gap):
    """The present experiment beside the pinned one. `rows` has every held-out row's move."""

    name = "change"
    question = "What has changed from the pinned model?"
    title = "What has changed"
    tab = "change", "What has changed?"
    working = "Comparing with the pinned model"

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return pinned_of(experiment) is not None

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Both predictions, the `move` and, with a cut-off, the `flip`: 1 to good and -1 to bad."""
        return change.moves(self.pair, self.call)

    @cached_property
    def _edits(self) -> list[change.Edit]:
        return [*change.rule_edits(self.pair), *change.setting_edits(self.pair)]

    @property
    def verdict(self) -> str:
        if not self._edits:
            return "Nothing has changed: this is the pinned experiment."
        if (found := self.difference).is_cost or found.is_gain:
            return f"The change makes the model {'less' if found.is_cost else 'more'} accurate."
        if found.is_unclear or not np.isfinite(found.cost):
            return "What the change does to accuracy is unclear, and could be large."
        return "The change makes no measurable difference to accuracy."

    @property
    def sentences(self) -> list[str]:
        return self._around(super().sentences)

    @property
    def in_brief(self) -> list[str]:
        return self._around(super().in_brief if np.isfinite(self.difference.cost) else [])

    @property
    def lead(self) -> list[str]:
        """The sentences, but for those that `overview` has above the gap's chart."""
        return self._around([])

    @property
    def meaning(self) -> str:
        now, then = (side.experiment.loss for side in self.pair.sides)
        scored = "" if now == then else " Both are scored by the constrained model's loss, which favours it."
        return f"This gap is the effect of the whole change, and not what the rules cost.{scored}"

    @property
    def figures(self) -> TextTable | None:
        lines = [[*map(Cell, (edit.what, edit.present, edit.pinned))] for edit in self._edits]
        return self._by_model("What differs", lines)._replace(text_columns=3) if lines else None

    @property
    def evidence(self) -> list[Block]:
        blocks = self.overview
        if blocks and not self.shows_rows:
            private = "The rows that move most are left out, since the table is private."
            return [*blocks, Text(private, "note")]
        return [*blocks, *(Part(title, "", [table]) for title, table in self.leading_rows.items())]

    @property
    def overview(self) -> list[Block]:
        """The evidence that shows no single row."""
        if (edits := self.figures) is None:
            return []
        note = Text(f"{HOW_TO_READ} favours the pinned model.", "note")
        gap = Chart(gap_figure(self.difference), self.verdict)
        blocks: list[Block] = [edits, Part("The gap in accuracy", " ".join(super().sentences), [gap, note])]
        if "flip" in self.rows and self.rows["flip"].any():
            blocks.append(Part("Whose decisions flip", "", [self._flips()]))
        return blocks

    @property
    def leading(self) -> dict[str, list[int]]:
        """By title: the numbers of the rows that move most, and of those among them that flip each way."""
        rows = self.rows
        found = {"The rows that move most": rows.index[rows["move"] != 0]}
        for way, words in _TURNS.items() if "flip" in rows else ():
            found[f"The largest moves from {words}"] = rows.index[rows["flip"] == way]
        return {title: numbers[:_MOST_ROWS].tolist() for title, numbers in found.items() if len(numbers)}

    @property
    def leading_rows(self) -> dict[str, TextTable]:
        return {
            title: self._by_model(
                "Row", [[*map(Cell, self.line(each))] for each in numbers], "Move", "Actual"
            )
            for title, numbers in self.leading.items()
        }

    def line(self, number: int) -> tuple[str, str, str, str, str]:
        """A row's name, its present and pinned predictions, the move, and what really happened."""
        response, level, row = self.pair.response, cutoff(self.pair), self.rows.loc[number].to_dict()
        present, pinned = (
            response.format(row[name]) if level is None else shown_beside(response, row[name], level)
            for name in ("constrained", "pinned")
        )
        move = f"{'+' if row['move'] > 0 else '−'}{size_text(response, abs(row['move']))}"
        return f"Row {number + 1:,}", present, pinned, move, Case(self.pair, number).outcome

    def _around(self, about_gap: list[str]) -> list[str]:
        return [self._what_differs(), *self._lost(), *about_gap, *self._effects()] if self._edits else []

    def _what_differs(self) -> str:
        deeds: dict[str, dict[str, None]] = {}
        for edit in self._edits:
            deeds.setdefault(edit.does, {})[edit.to] = None
        *parts, last = (f"{does} {joined(list(what), _MOST_NAMED)}" for does, what in deeds.items())
        return f"The change {', '.join(parts)}{', and ' if parts else ''}{last}."

    def _lost(self) -> list[str]:
        quantities, called = self.pair.dataset.quantities, self.pair.experiment.rows_called
        shares = change.lost_rules(self.pair, self.call)
        which = [f"for {named(quantities[name])} by {percent(share)}" for name, share in shares.items()]
        return [f"The old rule is now broken {joined(which)} of the {called} checked."] if shares else []

    def _effects(self) -> list[str]:
        pair, rows, called = self.pair, self.rows, self.pair.experiment.rows_called
        sizes, weights = rows["move"].abs().to_numpy(), rows["weight"].to_numpy()
        if not sizes.any():
            return [f"No prediction moves for the held-out {called}."]
        bounds = np.quantile(sizes, [0.5, 0.9], weights=weights, method="inverted_cdf")
        half, most = (size_text(pair.response, bound) for bound in bounds)
        moved = f"The median prediction moves by {half}, and one in ten by {most} or more."
        if not bounds[1]:
            moved = "At most one prediction in ten moves at all."
        if (level := cutoff(pair)) is None:
            return [moved, "No cut-off is set, so no decisions are compared."]
        at, flips = f"At a cut-off of {pair.response.format(level)}", rows["flip"]
        if not flips.any():
            return [moved, f"{at}, no decision flips."]
        ways = joined([f"{(flips == way).sum():,} from {words}" for way, words in _TURNS.items()])
        count = f"{(flips != 0).sum():,} of the {len(rows):,} held-out {called}"
        return [moved, f"{at}, the decision flips for {count}: {ways}."]

    def _flips(self) -> TextTable:
        """What really happened to those who flip says whether the change decides better for them."""
        dataset, rows, lines = self.pair.dataset, self.rows, []
        actual = dataset.target.real(self.pair.test.y.loc[rows.index].to_numpy(np.float64))
        for way, words in _TURNS.items():
            flipped = (rows["flip"] == way).to_numpy()
            count, outcome = int(flipped.sum()), ""
            if count >= (1 if self.shows_rows else FEWEST_ROWS):
                mean = float(np.average(actual[flipped], weights=rows["weight"][flipped]))
                outcome = percent(mean) if dataset.classes else dataset.target.format(mean)
            elif count:
                outcome = "too few to show"
            lines.append((f"From {words}", counted(count, "row"), percent(count / len(rows)), outcome))
        what = (
            f"Really “{dataset.classes[1]}”" if dataset.classes else f"Average actual {named(dataset.target)}"
        )
        return TextTable.of(("Decision", "Held out", "Share", what), lines)
