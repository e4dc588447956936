"""The report's appendices for the record: the data, and all that it takes to get the same results again."""

import platform
import shlex
from importlib import metadata

from upslope.experiment.file import SUFFIX, experiment_to_text
from upslope.experiment.given_files import needed_files
from upslope.experiment.pair import Pair
from upslope.experiment.recipe import Recipe
from upslope.experiment.review.own_model import model_in_words
from upslope.experiment.settings import Experiment
from upslope.explain.pair import svm
from upslope.explain.words import Cell, TextTable, counted, percent
from upslope.export.snippets import snippet
from upslope.findings.finding import Attachment, Block, Code, Listing, Subject, Text

_KINDS = {"number": "Number", "date": "Date", "ordered": "Ordered category", "category": "Category"}
_NO_ROWS = (
    "This report holds no individual rows. Its charts show averages, over values that several rows share."
)
_MISSING = (
    "A missing value is neither high nor low, so a rule makes no claim about it. It holds whichever other "
    "features are missing."
)
_PACKAGES = ("upslope", "numba", "numpy", "pandas", "scikit-learn")


def data(subject: Subject) -> list[Block]:
    pair, dataset = subject.pair.unpinned, subject.pair.unpinned.dataset
    notes = [*dataset.table.notes] if subject.shows_rows else [_NO_ROWS]  # A reader's notes quote cells.
    notes += [svm.preparation(pair)] if pair.experiment.kind.gives_score else []
    missing = {name: float(dataset.X[name].isna().mean()) for name in dataset.features}
    blocks: list[Block] = [_source(pair), *(Text(note, "note") for note in notes), _features(pair, missing)]
    if pair.signs and any(missing.values()):
        blocks.append(Text(_MISSING, "note"))
    return blocks


def _source(pair: Pair) -> Listing:
    experiment, dataset, roles = pair.experiment, pair.dataset, pair.experiment.roles
    return Listing(
        {
            "Source": dataset.table.credit or f"The file {experiment.source.name}",
            "Rows": f"{len(dataset):,} in use: {len(pair.train):,} to train on "
            f"and {len(pair.test):,} held out",
            "Held out": _how_held_out(experiment, stratified=dataset.classes is not None),
            "Target": dataset.target.label + (", modelled as its logarithm" if dataset.target.logged else ""),
            "Ordered classes": " < ".join(roles.order),
            "Weight": roles.weight or "",
            "Exposure": roles.exposure or "",
            "Protected": ", ".join(experiment.protected),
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
        about = ": ".join(filter(None, ["" if name == quantity.label else name, quantity.description]))
        sign = pair.sign(name)
        kind = Cell(_KINDS[quantity.kind] + levels, codes)
        gaps = percent(missing[name]) if missing[name] else "none"
        mark = Cell(sign.mark, tone="constrained" if sign else "")
        lines.append((Cell(quantity.axis_title, about), kind, gaps, mark))
    return TextTable.of(("Feature", "Kind", "Missing", "Sign"), lines, text_columns=2)


def reproduction(subject: Subject) -> list[Block]:
    pair, experiment = subject.pair, subject.pair.experiment
    source = experiment.source
    settings = {
        "Both models" if pair.twins else "Constrained model": _trained(pair),
        "Pinned model": _trained(pair.sides[1]) if pair.sides else "",
        **_reviewed(pair),
        "Table digest (SHA-256)": source.digest,
        "Software": ", ".join([*_versions(), f"Python {platform.python_version()}"]),
    }
    name, saved = f"experiment{SUFFIX}", experiment_to_text(experiment)
    options = "".join(f" --{option} {shlex.quote(file)}" for option, file in needed_files(experiment).items())
    if subject.shows_rows and pair.dataset.table.private:
        options += " --rows"
    trained = f"The {'same two models' if pair.twins else 'constrained model'} in Python"
    return [
        Listing(settings),
        Attachment(
            "Training is seeded. Save",
            name,
            "and open it on Upslope's Share page, or write this report again:",
            saved,
        ),
        Code(f"upslope report {name}{options} -o report.html"),
        Code(snippet("Upslope", experiment, pair.unpinned.train), trained),
        Code(saved, "The experiment file", printed=False),
    ]


def _trained(pair: Pair) -> str:
    recipe = Recipe.of(pair.experiment)
    arguments = recipe.arguments(len(pair.train)).items()
    plain = ", ".join(
        f"{name}={value!r}" for name, value in arguments if name not in ("monotonic_cst", "order")
    )
    return f"{pair.experiment.kind.title}: {recipe.name}({plain})"


def _reviewed(pair: Pair) -> dict[str, str]:
    reference, own = pair.experiment.reference, pair.own
    if reference is None or own is None:
        return {}
    return {
        "Model under review": f"{reference.name}: {model_in_words(own, reference)}",
        "Its columns, in order": ", ".join(reference.columns),
        "Its file's digest (SHA-256)": reference.digest or "",
    }


def _versions() -> list[str]:
    """A clone that runs without being installed has no version."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _PACKAGES)
    return [f"{name} {package.version if package else 'from source'}" for name, package in found]
