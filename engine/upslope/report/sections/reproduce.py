"""All that it takes to get the same results again."""

import platform
import shlex
from importlib import metadata

from upslope.experiment.file import SUFFIX, experiment_to_text
from upslope.experiment.given_files import needed_files
from upslope.experiment.pair import Pair
from upslope.experiment.recipe import Recipe
from upslope.experiment.review.own_model import model_in_words
from upslope.experiment.settings import MODEL_NAMES
from upslope.export.snippets import snippet
from upslope.report.blocks import Attachment, Block, Code, Listing, Section, Subject

_PACKAGES = ("upslope", "numba", "numpy", "pandas", "scikit-learn")


def section(subject: Subject) -> Section:
    pair, experiment = subject.pair, subject.pair.experiment
    source, recipe = experiment.source, Recipe.of(experiment)
    arguments = recipe.arguments(len(pair.train)).items()
    plain = ", ".join(
        f"{name}={value!r}" for name, value in arguments if name not in ("monotonic_cst", "order")
    )
    settings = {
        "Both models"
        if pair.twins
        else "Constrained model": f"{MODEL_NAMES[experiment.model]}: {recipe.name}({plain})",
        **_reviewed(pair),
        "Table digest (SHA-256)": source.digest,
        "Software": ", ".join([*_versions(), f"Python {platform.python_version()}"]),
    }
    name, saved = f"experiment{SUFFIX}", experiment_to_text(experiment)
    options = "".join(f" --{option} {shlex.quote(file)}" for option, file in needed_files(experiment).items())
    options += " --rows" * (subject.rows and pair.dataset.table.private)
    trained = f"The {'same two models' if pair.twins else 'constrained model'} in Python"
    blocks: list[Block] = [
        Listing(settings),
        Attachment(
            "Training is seeded. Save",
            name,
            "and open it on Upslope's Share page, or write this report again:",
            saved,
        ),
        Code(f"upslope report {name}{options} -o report.html"),
        Code(snippet("Upslope", experiment, pair.train), trained),
        Code(saved, "The experiment file", printed=False),
    ]
    return Section("reproduce", "How to reproduce it", blocks)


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
