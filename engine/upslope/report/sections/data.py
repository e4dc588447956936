"""Where the rows came from, and what each feature is."""

from upslope.experiment.pair import Pair
from upslope.experiment.settings import Experiment
from upslope.explain.pair import svm
from upslope.explain.pair.gap import model_notes
from upslope.explain.words.phrases import Cell, TextTable, counted, percent
from upslope.report.blocks import Block, Listing, Section, Subject, Text

_KINDS = {"number": "Number", "date": "Date", "ordered": "Ordered category", "category": "Category"}
_NO_ROWS = (
    "This report holds no individual rows. Its charts show averages, over values that several rows share."
)
_MISSING = (
    "A missing value is neither high nor low, so a rule makes no claim about it. It holds whichever other "
    "features are missing."
)


def section(subject: Subject) -> Section:
    pair, dataset = subject.pair, subject.pair.dataset
    # A reader's notes quote cells.
    notes = [*(dataset.table.notes if subject.rows else [_NO_ROWS]), *dataset.notes]
    notes += model_notes(pair) if subject.rows else ()
    notes += [svm.preparation(pair)] if pair.experiment.model == "svm" else []
    missing = {name: float(dataset.X[name].isna().mean()) for name in dataset.features}
    blocks: list[Block] = [_source(pair), *(Text(note, "note") for note in notes), _features(pair, missing)]
    if pair.signs and any(missing.values()):
        blocks.append(Text(_MISSING, "note"))
    return Section("data", "The data", blocks)


def _source(pair: Pair) -> Listing:
    experiment, dataset, roles = pair.experiment, pair.dataset, pair.experiment.roles
    return Listing(
        {
            "Source": dataset.table.credit or f"The file {experiment.source.name}",
            "Rows": f"{len(dataset):,} in use: {len(pair.train):,} to train on "
            f"and {len(pair.test):,} held out",
            "Held out": _how_held_out(experiment, stratified=dataset.classes is not None),
            "Target": dataset.target.label + ", modelled as its logarithm" * dataset.target.logged,
            "Weight": roles.weight or "",
            "Exposure": roles.exposure or "",
            "Not used": ", ".join([*experiment.left_out, *roles.named("ignored")]),
        }
    )


def _how_held_out(experiment: Experiment, stratified: bool) -> str:
    holdout, share = experiment.holdout, percent(experiment.holdout.share)
    if holdout.by == "mark":
        return f"The rows whose {holdout.column} is {holdout.mark}"
    if holdout.by == "file" and experiment.test_file:
        return f"The rows of the file {experiment.test_file.name}"
    if holdout.by == "date":
        return f"About {share} of the rows: the latest by {holdout.column}"
    if holdout.by == "group":
        return f"About {share} of the rows, in whole groups of {holdout.column} (seed {holdout.seed})"
    return f"{share} of {'each class' if stratified else 'the rows'}, at random (seed {holdout.seed})"


def _features(pair: Pair, missing: dict[str, float]) -> TextTable:
    lines = []
    for name, quantity in pair.dataset.quantities.items():
        levels = f", {counted(len(quantity.levels), 'level')}" if quantity.levels else ""
        codes = ", ".join(map(str, quantity.codes))
        about = ": ".join(filter(None, [name * (name != quantity.label), quantity.description]))
        sign = pair.sign(name)
        lines.append(
            [
                Cell(quantity.axis_title, about),
                Cell(_KINDS[quantity.kind] + levels, codes),
                Cell(percent(missing[name]) if missing[name] else "none"),
                Cell(sign.mark, tone="constrained" if sign else ""),
            ]
        )
    return TextTable([*map(Cell, ("Feature", "Kind", "Missing", "Sign"))], lines, text_columns=2)
