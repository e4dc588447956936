"""What the report says of the data, and all that it takes to reproduce it."""

import platform
import shlex
from dataclasses import dataclass
from importlib import metadata
from typing import NamedTuple

from upslope.data.split import Holdout
from upslope.experiment.file import SUFFIX, experiment_to_text
from upslope.experiment.pair import Pair
from upslope.experiment.recipe import Recipe
from upslope.explain.pair import svm
from upslope.explain.phrases import counted, percent
from upslope.export.snippets import snippet

_MODELS = {"forest": "A random forest", "boosting": "A boosted model", "svm": "A linear SVM"}
_KINDS = {"number": "Number", "date": "Date", "ordered": "Ordered category", "category": "Category"}
_PACKAGES = ("upslope", "numba", "numpy", "pandas", "scikit-learn")


class FeatureLine(NamedTuple):
    label: str
    name: str
    description: str
    kind: str
    missing: str
    mark: str  # empty if the feature is free


@dataclass(frozen=True)
class Facts:
    title: str
    subtitle: str
    held_out: str
    data: dict[str, str]
    notes: list[str]
    features: list[FeatureLine]
    settings: dict[str, str]
    file_name: str
    experiment: str
    command: str
    python: str


def facts_of(pair: Pair, rows: bool) -> Facts:
    experiment, dataset, table = pair.experiment, pair.dataset, pair.dataset.table
    source, roles, recipe = experiment.source, experiment.roles, Recipe.of(experiment)
    target = dataset.target.label + (", modelled as its logarithm" if dataset.target.logged else "")
    data = {
        "Source": table.credit or f"The file {source.name}",
        "Rows": f"{len(dataset):,} in use: {len(pair.train):,} to train on and {len(pair.test):,} held out",
        "Held out": _how_held_out(experiment.holdout, stratified=dataset.classes is not None),
        "Target": target,
        "Weight": roles.weight,
        "Exposure": roles.exposure,
        "Not used": ", ".join([*experiment.left_out, *roles.named("ignored")]),
    }
    arguments = recipe.arguments(len(pair.train)).items()
    plain = ", ".join(
        f"{name}={value!r}" for name, value in arguments if name not in ("monotonic_cst", "order")
    )
    file_name = f"experiment{SUFFIX}"
    options = f" --data {shlex.quote(source.name)}" + " --rows" * rows if source.kind == "upload" else ""
    return Facts(
        title=table.title,
        subtitle=f"{_MODELS[experiment.model]} predicts “{dataset.target.label}” from "
        f"{counted(len(dataset.features), 'feature')}. "
        f"It was trained twice on the same {len(pair.train):,} rows",
        held_out=counted(len(pair.test), "held-out row"),
        data={name: value for name, value in data.items() if value},
        # A reader's notes quote cells.
        notes=[*(table.notes if rows else ()), *dataset.notes]
        + ([svm.preparation(pair)] if experiment.model == "svm" else []),
        features=[_feature_line(pair, name) for name in dataset.features],
        settings={
            "Both models": f"{recipe.name}({plain})",
            "Table digest (SHA-256)": source.digest,
            "Software": ", ".join([*_versions(), f"Python {platform.python_version()}"]),
        },
        file_name=file_name,
        experiment=experiment_to_text(experiment),
        command=f"upslope report {file_name}{options} -o report.html",
        python=snippet("Upslope", experiment, pair.train),
    )


def _how_held_out(holdout: Holdout, stratified: bool) -> str:
    share = percent(holdout.share)
    if holdout.by == "date":
        return f"About {share} of the rows: the latest by {holdout.column}"
    if holdout.by == "group":
        return f"About {share} of the rows, in whole groups of {holdout.column} (seed {holdout.seed})"
    return f"{share} of {'each class' if stratified else 'the rows'}, at random (seed {holdout.seed})"


def _feature_line(pair: Pair, name: str) -> FeatureLine:
    quantity, missing = pair.dataset.quantities[name], float(pair.dataset.X[name].isna().mean())
    kind = _KINDS[quantity.kind] + (f", {counted(len(quantity.levels), 'level')}" if quantity.levels else "")
    share = percent(missing) if missing else ""
    mark = pair.sign(name).mark if pair.sign(name) else ""
    return FeatureLine(quantity.label, name, quantity.description, kind, share, mark)


def _versions() -> list[str]:
    """A clone that runs without being installed has no version."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in _PACKAGES)
    return [f"{name} {package.version if package else 'from source'}" for name, package in found]
