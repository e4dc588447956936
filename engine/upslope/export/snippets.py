"""An experiment as a Python script that loads its table, fits and prints a score."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby

from upslope.data.dataset import Dataset
from upslope.data.presets import PRESETS
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import Experiment, Source
from upslope.export.peer_snippet import PEERS, peer_lines
from upslope.export.python_source import call, changed, keywords, signs_source

LIBRARIES = ("Upslope", *PEERS)

_IMPORT = re.compile(r"(import|from) \w")


def snippet(library: str, experiment: Experiment, train: Dataset) -> str:
    """The parts yield each import where they need it, and all are gathered at the top."""
    score = f"print('Held-out {'R²' if train.classes is None else 'accuracy'}:', model.score({{}}))"
    if library == "Upslope":
        fitting = _upslope(experiment, train, score.format("test.X, test.y, test.weights"))
    else:
        fitting = peer_lines(
            library, experiment, train, score.format("prepare(test.X), test.y, test.weights")
        )
    lines = [*_loading(experiment), "", *fitting]
    imports = _merged({line for line in lines if _IMPORT.match(line)})
    return "\n".join([*imports, "", *(line for line in lines if not _IMPORT.match(line)), ""])


def _merged(imports: set[str]) -> Iterator[str]:
    yield from sorted(line for line in imports if line.startswith("import"))
    named = sorted(line.split()[1::2] for line in imports if line.startswith("from"))
    for module, pairs in groupby(named, lambda pair: pair[0]):
        yield f"from {module} import {', '.join(name for _, name in pairs)}"


def _loading(experiment: Experiment) -> Iterator[str]:
    """Defines `train` and `test`, which hold the dashboard's rows."""
    roles, holdout = experiment.roles, experiment.holdout
    yield from _table("table", experiment.source)
    yield from _roles(experiment)
    if holdout.by == "file" and experiment.test_file:
        yield from _table("test_file", experiment.test_file)
        yield "from upslope.data.named_tests import joined_with_test_file"
        yield "table = joined_with_test_file(table.having(test_file=test_file), (roles.target,))"
    is_cut = experiment.model == "svm" and roles.positive is None
    building = ["log_target=True"] * experiment.logs_target
    building += [f"threshold={experiment.svm.threshold!r}"] * is_cut
    yield "from upslope.data.dataset import Dataset"
    yield call("dataset = Dataset.build", ["table", "roles", *building])
    if experiment.left_out:
        yield f"dataset = dataset.select({list(experiment.features)!r})"
    yield "from upslope.data.split import Holdout"
    named = {name: value for name, value in asdict(holdout).items() if value is not None}
    yield f"train, test = Holdout({', '.join(keywords(named))}).split(dataset)"


def _table(variable: str, source: Source) -> Iterator[str]:
    if source.kind != "upload":
        yield "from upslope.data.loading import load_table"
        yield f"{variable} = load_table({source.name if source.kind == 'preset' else int(source.name)!r})"
        return
    yield "from upslope import read_table"
    yield "from upslope.data.table import Table"
    yield call("frame = read_table", [repr(source.name), *changed(source.options)])
    yield f"{variable} = Table(frame, {source.name!r})"


def _roles(experiment: Experiment) -> Iterator[str]:
    source, roles = experiment.source, experiment.roles
    if source.kind == "preset" and PRESETS[source.name].roles == roles:
        yield "from upslope.data.presets import PRESETS"
        yield f"roles = PRESETS[{source.name!r}].roles"
        return
    used = [
        role for role in roles.columns if role.role != "ignored" or role.name == experiment.holdout.column
    ]
    yield from (f"from upslope.data.roles import {name}" for name in ("ColumnRole", "Roles"))
    yield from ("from upslope.model.codes import Code" for role in used if role.codes)
    yield call("columns = ", [f"ColumnRole({', '.join(changed(role, 2))})" for role in used])
    yield f"roles = Roles(columns{'' if roles.positive is None else f', positive={roles.positive!r}'})"


def _upslope(experiment: Experiment, train: Dataset, scoring: str) -> Iterator[str]:
    """Gives the dashboard's two models, bit for bit."""
    recipe = Recipe.of(experiment)
    yield f"from upslope{'.svm.pipeline' * (experiment.model == 'svm')} import {recipe.name}"
    yield "from upslope import verify"
    yield from signs_source(experiment.active_signs, experiment.reasons)
    settings = recipe.arguments(len(train))
    settings.pop("monotonic_cst", None)
    order = [f"order={settings.pop('order')!r}"] if recipe.order else []
    yield call("settings = dict", keywords(settings))
    yield call(f"constrained = {recipe.name}", ["monotonic_cst=signs", *order, "**settings"])
    yield f"unconstrained = {recipe.name}(**settings)"
    yield ""
    yield "for model in (constrained, unconstrained):"
    yield "    model.fit(train.X, train.y, sample_weight=train.weights)"
    yield f"    {scoring}"
    yield "    print({name: verify(model, name, sign).status for name, sign in signs.items()})"
