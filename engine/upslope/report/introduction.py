"""The paragraph under the report's title."""

from upslope.experiment.pair import Pair
from upslope.explain.words.phrases import Cell, counted, outcome
from upslope.report.blocks import Text


def introduction(pair: Pair) -> Text:
    rows, inputs = (
        f"{len(pair.train):,} {pair.experiment.rows_called}",
        counted(len(pair.dataset.features), "input"),
    )
    what, reviewed = outcome(pair.dataset.target), pair.experiment.reference
    parts: list[str | Cell] = [f"From {inputs}, the model predicts {what}. "]
    ours, other = (Cell(model.word, tone=model.role) for model in pair.labels)
    if pair.reference is pair.constrained:
        parts += [f"It learned from {rows}. "]
    elif reviewed is None:
        parts += [
            f"It learned twice from the same {rows}: with the rules (",
            ours,
            ") and without (",
            other,
            "). ",
        ]
    else:
        given = counted(len(reviewed.columns), "input")
        parts = ["This is a review of the model “", other, f"”, which predicts {what} from {given}. "]
        parts += ["A challenger (", ours, f") learned from {rows} under the rules. "]
    later = " later ones" if pair.experiment.holdout.by == "date" else " others"
    tested = f"{len(pair.test):,}{later}"
    parts.append(
        f"Both were tested on {tested}." if reviewed else f"It was tested on {tested} that it had never seen."
    )
    return Text(parts, "lead")
