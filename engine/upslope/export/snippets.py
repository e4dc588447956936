"""An experiment as a Python script that loads its table, fits in Upslope or a peer, and prints a score.

Users' text enters the script only through `repr`, so it stays text.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from itertools import groupby
from typing import Any, NamedTuple

from upslope.data.dataset import Dataset
from upslope.data.reading import ReadOptions
from upslope.errors import listed
from upslope.experiment.kinds import SEED
from upslope.experiment.recipe import Recipe
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import Experiment
from upslope.explain.metrics import AUC, RMSE, metric_of
from upslope.export.tables import name_and_scale
from upslope.model.codes import code_text
from upslope.model.output import Output
from upslope.model.signs import Sign
from upslope.trees.boosted.losses import LOSSES, NumericLossName, loss_of

_WIDTH = 88


def signs_source(signs: Mapping[str, Sign], reasons: Mapping[str, str]) -> Iterator[str]:
    yield "# 1: the prediction never falls as the feature rises. -1: it never rises."
    if any(sign.bend for sign in signs.values()):
        yield "# 'concave' means diminishing returns, and 'convex' growing returns."
    yield "signs = {" if signs else "signs = {}"
    for name, sign in signs.items():
        yield f"    {name!r}: {sign.plain!r}," + (f"  # {reasons[name]!r}" if name in reasons else "")
    if signs:
        yield "}"


def changed(value: Any, positional: int = 0) -> list[str]:
    """The arguments that rebuild a dataclass: the first few, and the rest that are not at their defaults."""
    items = [(field, getattr(value, field.name)) for field in fields(value)] if value else []
    named = {field.name: item for field, item in items[positional:] if item != field.default}
    return [*(repr(item) for _, item in items[:positional]), *keywords(named)]


def keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]


def call(start: str, arguments: Iterable[str], brackets: str = "()") -> str:
    """On one line if it fits, else with a line for each argument."""
    arguments = list(arguments)
    line = f"{start}{brackets[0]}{', '.join(arguments)}{brackets[1]}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([start + brackets[0], *(f"    {argument}," for argument in arguments), brackets[1]])


MOST_LEVELS = 250  # scikit-learn's boosting takes no more in one category.


class _Peer(NamedTuple):
    module: str
    prefix: str  # of its estimators' names
    names: dict[str, str]  # for Upslope's settings
    fixed: dict[str, Any]
    signs: str = "monotone_constraints=[{}]"
    no_interactions: str = "interaction_constraints=[[place] for place in range(len(features))]"


_SCIKIT_LEARN_NAMES = ("max_leaf_nodes", "min_samples_leaf", "max_features", "l2_regularization", "quantile")
PEERS = {
    "XGBoost": _Peer(
        "xgboost",
        "XGB",
        {
            "n_estimators": "n_estimators",
            "max_leaf_nodes": "max_leaves",
            "subsample": "subsample",
            "max_features": "colsample_bynode",
            "l2_regularization": "reg_lambda",
            "power": "tweedie_variance_power",
            "quantile": "quantile_alpha",
        },
        {"max_depth": 0, "grow_policy": "lossguide", "enable_categorical": True},
        "monotone_constraints=tuple({})",
        "interaction_constraints=[[f'f{place}'] for place in range(len(features))]",
    ),
    "LightGBM": _Peer(
        "lightgbm",
        "LGBM",
        {
            "n_estimators": "n_estimators",
            "max_leaf_nodes": "num_leaves",
            "min_samples_leaf": "min_child_samples",
            "subsample": "subsample",
            "max_features": "colsample_bytree",
            "l2_regularization": "reg_lambda",
            "power": "tweedie_variance_power",
            "quantile": "alpha",
        },
        {"subsample_freq": 1, "verbose": -1},
    ),
    "scikit-learn": _Peer(
        "sklearn.ensemble",
        "HistGradientBoosting",
        {"n_estimators": "max_iter", "cross_validate": "early_stopping"}
        | {name: name for name in _SCIKIT_LEARN_NAMES},
        {},
        "monotonic_cst=[{}]",
        "interaction_cst='no_interactions'",
    ),
}
_STAND_INS = {
    "forest": "the forest: this library's rule for signs costs deep trees dearly",
    "smooth": "the smooth model: this library has no curves",
    "svm": "the SVM: this library has no linear model with signs or an order",
}
_AS_USUAL = {"subsample": 1, "max_features": 1, "l2_regularization": 0}


def peer_lines(library: str, experiment: Experiment, train: Dataset) -> Iterator[str]:
    """The experiment's signs in another library's boosting. `train` and `test` are already defined."""
    peer, own = PEERS[library], experiment.active_signs
    name = peer.prefix + ("Classifier" if train.classes else "Regressor")
    signs = {feature: Sign(sign.shape) for feature, sign in own.items() if sign.direction}
    yield "import pandas as pd"
    yield f"from {peer.module} import {name}"
    yield from signs_source(signs, experiment.reasons)
    if bent := [feature for feature, sign in own.items() if sign.bend]:
        yield f"# Trees cannot keep diminishing or growing returns, so these lose that rule: {listed(bent)}."
    if turning := [feature for feature, sign in own.items() if sign.turns]:
        yield f"# This library has no peaks or valleys, so these are free: {listed(turning)}."
    yield call("features = ", map(repr, experiment.features), "[]")
    yield from _prepare(experiment, train)
    yield from ["", ""]
    if experiment.model in _STAND_INS:
        yield f"# Boosting stands in for {_STAND_INS[experiment.model]}."
    if experiment.roles.order and train.classes:
        yield f"# This library has no signs for ordered classes, so yes is {train.classes[1]!r}."
    loss = experiment.loss
    if loss == "quantile" and signs:
        loss = "squared_error"
        yield "# This library cannot keep signs under the quantile loss, so it predicts the average."
    elif loss == "tweedie" and "power" not in peer.names:
        loss = "poisson"
        yield "# This library's boosting has no Tweedie loss. The Poisson loss is the nearest."
    settings = keywords(_settings(library, experiment, loss))
    if experiment.kind.boosts and not experiment.boosting.interactions:
        settings.append(peer.no_interactions)
    if loss != "quantile":
        settings.append(peer.signs.format("signs.get(name, 0) for name in features"))
    yield call(f"model = {name}", settings)
    yield "model.fit(prepare(train.X), train.y, sample_weight=train.weights)"
    method = "predict_proba(prepare(test.X))[:, 1]" if train.classes else "predict(prepare(test.X))"
    yield f"predicted = model.{method}"
    yield from _scoring(experiment, train, repr(f"{library}:"))


def _scoring(experiment: Experiment, train: Dataset, label: str, indent: str = "") -> Iterator[str]:
    """Prints the score of `predicted` that the pages show first."""
    settings = experiment.loss, experiment.boosting.power, experiment.boosting.quantile
    metric, source = (AUC, "AUC") if train.classes else (metric_of(loss_of(*settings)), "metric_of")
    source = "RMSE" if metric is RMSE else source
    yield f"from upslope.explain.metrics import {source}"
    if source == "metric_of":
        yield "from upslope.trees.boosted.losses import loss_of"
        source = f"metric_of(loss_of{settings!r})"
    name, scale = name_and_scale(metric, train.target)
    factor = "" if scale == 1 else f" * {scale!r}"
    yield f"{indent}score = {source}(test.y.to_numpy(float), predicted, test.weights){factor}"
    yield f"{indent}print({label}, {f'held-out {name}'!r}, score)"


def _settings(library: str, experiment: Experiment, loss: NumericLossName) -> dict[str, Any]:
    peer, own = PEERS[library], dict(experiment.boosting)
    unused = {"power": loss != "tweedie", "quantile": loss != "quantile"}
    unused |= {name: own[name] == usual for name, usual in _AS_USUAL.items()}
    settings = {theirs: own[name] for name, theirs in peer.names.items() if not unused.get(name)}
    settings |= {"learning_rate": own["learning_rate"], "random_state": SEED, **peer.fixed}
    if loss == "squared_error":
        return settings
    if library == "scikit-learn":
        return {"loss": loss} | settings
    return {"objective": getattr(LOSSES[loss], library.lower())} | settings


def _prepare(experiment: Experiment, train: Dataset) -> Iterator[str]:
    """Defines `prepare`, which types the columns for the peer. It handles only the kinds that occur."""
    roles, source = [experiment.roles[name] for name in experiment.features], experiment.source

    def spelled(levels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(level.strip().removesuffix(".0").lower() for level in levels))

    def common(name: str) -> list[str]:
        return sorted(train.X[name].value_counts().index[:MOST_LEVELS])

    missing = {
        role.name: absent
        for role in roles
        if role.role in ("number", "date") and (absent := (*role.missing, *map(code_text, role.column.codes)))
    }
    ordered = {role.name: role.order for role in roles if role.role == "ordered"}
    categories = {role.name: common(role.name) for role in roles if role.role == "category"}
    dates = [role.name for role in roles if role.role == "date"]
    if train.codes:
        yield "# Special codes count as missing here, since a sign would take them for amounts."
    for title, found in (("missing", missing), ("ordered", ordered), ("categories", categories)):
        if found:
            yield call(f"{title} = ", (f"{name!r}: {spelled(found[name])!r}" for name in found), "{}")
    if missing or ordered or categories:
        yield "\n\ndef text(values):"
        yield "    return values.astype('str').str.strip().str.removesuffix('.0').str.lower()"
    yield "\n\ndef prepare(table):"
    if source.preset and source.preset.formulas:
        yield "from upslope.data.presets import PRESETS"
        yield f"    table = PRESETS[{source.name!r}].completed(table, features)  # Works out derived columns."
    yield "    X = table[features].copy()"
    if missing:
        yield "    for name, codes in missing.items():"
        yield "        X[name] = X[name].mask(text(X[name]).isin(codes))"
    if dates:
        yield f"    for name in {dates!r}:"
        yield "        since = pd.to_datetime(X[name], utc=True) - pd.Timestamp('1970-01-01', tz='UTC')"
        yield "        X[name] = since.dt.total_seconds()"
    if ordered:
        yield "    for name, levels in ordered.items():"
        yield "        X[name] = text(X[name]).map({level: rank for rank, level in enumerate(levels)})"
    yield f"    for name in {'X.columns.drop(list(categories))' if categories else 'features'}:"
    yield "        X[name] = X[name].astype(float)"
    if categories:
        yield "    for name, levels in categories.items():"
        yield "        X[name] = pd.Categorical(text(X[name]).where(lambda x: x.isin(levels)), levels)"
    yield "    # Plain names, since some libraries refuse brackets, commas and colons in them."
    yield "    return X.set_axis([f'f{place}' for place in range(len(features))], axis=1)"


LIBRARIES = ("Upslope", *PEERS)

_IMPORT = re.compile(r"(import|from) \w")


def snippet(library: str, experiment: Experiment, train: Dataset) -> str:
    """The parts yield each import where they need it, and all are gathered at the top."""
    fitting = _upslope(experiment, train) if library == "Upslope" else peer_lines(library, experiment, train)
    lines = [*_loading(experiment), "", *fitting]
    imports = _merged({line for line in lines if _IMPORT.match(line)})
    return "\n".join([*imports, "", *(line for line in lines if not _IMPORT.match(line)), ""])


def predicting_snippet(file: str, source: Source, output: Output) -> str:
    """Lines that score new rows with a model file, and decide by the user's cut-off if there is one."""
    as_text = vars(source.with_its_levels(ReadOptions()))
    options = "".join(f", {option}={list(words)!r}" for option, words in as_text.items() if words)
    start = (
        f"from upslope import load_model, read_table\n\nmodel = load_model({file!r})\n"
        f"rows = read_table('new_rows.csv'{options})\n"
    )
    if output.cutoff is None:
        return f"{start}predictions = model.predict(rows)"
    if output.is_score:
        name, method = "scores", "decision_function(rows)"
    elif output.ordered:
        name, method = "chances", f"predict_proba(rows)[:, {output.ordered.chosen}:].sum(axis=1)"
    elif output.is_chance:
        name, method = "chances", "predict_proba(rows)[:, 1]"
    else:
        name, method = "predictions", "predict(rows)"
    test = ">=" if output.high_is_good else "<"
    return f"{start}{name} = model.{method}\nis_good = {name} {test} {output.cutoff!r}  # your cut-off"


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
        yield "table = joined_with_test_file(table.having(test_file=test_file), (roles.target,), roles)"
    building = ["log_target=True"] if experiment.logs_target else []
    if experiment.cuts_target:
        building.append(f"threshold={experiment.svm.threshold!r}")
    yield "from upslope.data.dataset import Dataset"
    yield call("dataset = Dataset.build", ["table", "roles", *building])
    if experiment.features != roles.features:
        yield f"dataset = dataset.select({list(experiment.features)!r})"
    yield "from upslope.data.split import Holdout"
    named = {name: value for name, value in asdict(holdout).items() if value is not None}
    yield f"train, test = Holdout({', '.join(keywords(named))}).split(dataset)"
    for name in experiment.withheld:
        yield f"train.X[{name!r}] = train.X[{name!r}].iloc[:0]  # It is protected, so its cells are emptied."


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
    if source.preset and source.preset.roles == roles:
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


def _upslope(experiment: Experiment, train: Dataset) -> Iterator[str]:
    """Gives the dashboard's two models, bit for bit."""
    recipe = Recipe.of(experiment)
    yield f"from {'upslope.svm.pipeline' if experiment.kind.gives_score else 'upslope'} import {recipe.name}"
    yield "from upslope import verify"
    yield from signs_source(experiment.active_signs, experiment.reasons)
    settings = recipe.arguments(len(train))
    settings.pop("monotonic_cst", None)
    order = [f"order={settings.pop('order')!r}"] if recipe.order else []
    yield call("settings = dict", keywords(settings))
    yield call(f"constrained = {recipe.name}", ["monotonic_cst=signs", *order, "**settings"])
    yield f"unconstrained = {recipe.name}(**settings)"
    yield ""
    yield "for label, model in (('Constrained:', constrained), ('Unconstrained:', unconstrained)):"
    target = "ordered" if recipe.is_ordered else "y"
    yield f"    model.fit(train.X, train.{target}, sample_weight=train.weights)"
    if recipe.is_ordered:
        yield f"    model = model.at_least({experiment.roles.positive!r})"
    yield "    predicted = model.response(model.encode(test.X))"
    yield from _scoring(experiment, train, "label", "    ")
    yield "    print(label, {name: verify(model, name, sign).status for name, sign in signs.items()})"
