"""The paragraph under the report's title."""

from upslope.experiment.pair import Pair
from upslope.explain.phrases import counted, outcome
from upslope.explain.text_table import Cell
from upslope.report.blocks import Text


def introduction(pair: Pair) -> Text:
    rows, inputs = (
        f"{len(pair.train):,} {pair.experiment.rows_called}",
        counted(len(pair.dataset.features), "input"),
    )
    parts: list[str | Cell] = [f"From {inputs}, the model predicts {outcome(pair.dataset.target)}. "]
    ours, other = (Cell(model.word, tone=model.role) for model in pair.labels)
    if pair.reference is pair.constrained:
        parts += [f"It learned from {rows}. "]
    elif pair.twins:
        parts += [
            f"It learned twice from the same {rows}: with the rules (",
            ours,
            ") and without (",
            other,
            "). ",
        ]
    else:
        parts += [
            f"It learned from {rows} under the rules (",
            ours,
            "), and is compared with the model “",
            other,
            "”. ",
        ]
    later = " later ones" if pair.experiment.holdout.by == "date" else " others"
    return Text([*parts, f"It was tested on {len(pair.test):,}{later} that it had never seen."], "lead")
