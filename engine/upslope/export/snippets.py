"""An experiment as Python source. Users' text enters it only through `repr`, so it stays text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

from upslope.data.dataset import Dataset
from upslope.data.presets import PRESETS
from upslope.experiment.recipe import SEED, Recipe
from upslope.experiment.settings import Experiment

LIBRARIES = ("Upslope", "XGBoost", "LightGBM", "scikit-learn")
MOST_LEVELS = 250  # scikit-learn's boosting takes no more in one category.

_WIDTH = 88


def snippet(library: str, experiment: Experiment, train: Dataset) -> str:
    lines = _upslope(experiment, train) if library == "Upslope" else _peer(library, experiment, train)
    return "\n".join(lines) + "\n"


def _upslope(experiment: Experiment, train: Dataset) -> Iterator[str]:
    """Gives the dashboard's two models, bit for bit."""
    source, roles, recipe = experiment.source, experiment.roles, Recipe.of(experiment)
    is_svm, uploaded = experiment.model == "svm", source.kind == "upload"
    names = [*([] if is_svm else [recipe.name]), *(["read_table"] if uploaded else []), "verify"]
    yield f"from upslope import {', '.join(names)}"
    yield "from upslope.data.dataset import Dataset"
    if not uploaded:
        yield "from upslope.data.loading import load_table"
    preset = _preset_roles(experiment)
    yield (
        "from upslope.data.presets import PRESETS"
        if preset
        else "from upslope.data.roles import ColumnRole, Roles"
    )
    yield "from upslope.data.split import Holdout"
    if uploaded:
        yield "from upslope.data.table import Table"
    if is_svm:
        yield "from upslope.svm.pipeline import StandardisedSVC"
    yield ""
    if uploaded:
        yield _call("frame = read_table", [repr(source.name), *_changed(source.options)])
        yield f"table = Table(frame, {source.name!r})"
    else:
        yield f"table = load_table({source.name if source.kind == 'preset' else int(source.name)!r})"
    if preset:
        yield f"roles = PRESETS[{source.name!r}].roles"
    else:
        used = (
            role for role in roles.columns if role.role != "ignored" or role.name == experiment.holdout.column
        )
        yield _call("columns = ", [f"ColumnRole({', '.join(_changed(role, 2))})" for role in used])
        yield f"roles = Roles(columns{'' if roles.positive is None else f', positive={roles.positive!r}'})"
    building = ["log_target=True"] * experiment.logs_target
    building += [f"threshold={experiment.svm.threshold!r}"] * (is_svm and roles.positive is None)
    yield _call("dataset = Dataset.build", ["table", "roles", *building])
    if experiment.left_out:
        yield f"dataset = dataset.select({list(experiment.features)!r})"
    holdout = experiment.holdout
    by = f", by={holdout.by!r}, column={holdout.column!r}" if holdout.column else ""
    yield f"train, test = Holdout(share={holdout.share!r}, seed={holdout.seed}{by}).split(dataset)"
    yield ""
    yield from _signs(experiment)
    settings = recipe.arguments(len(train))
    settings.pop("monotonic_cst", None)
    order = [f"order={settings.pop('order')!r}"] if recipe.order else []
    yield _call("settings = dict", _keywords(settings))
    yield _call(f"constrained = {recipe.name}", ["monotonic_cst=signs", *order, "**settings"])
    yield f"unconstrained = {recipe.name}(**settings)"
    yield ""
    yield "for model in (constrained, unconstrained):"
    yield "    model.fit(train.X, train.y, sample_weight=train.weights)"
    measure = "R²" if train.classes is None else "accuracy"
    yield f"    print('Held-out {measure}:', model.score(test.X, test.y, test.weights))"
    yield "    print({name: verify(model, name, sign).status for name, sign in signs.items()})"


def _preset_roles(experiment: Experiment) -> bool:
    source = experiment.source
    return source.kind == "preset" and PRESETS[source.name].roles == experiment.roles


def _peer(library: str, experiment: Experiment, train: Dataset) -> Iterator[str]:
    """Boosting with the same signs. `prepare` gives levels their order and empties missing-value codes."""
    module, name, settings = _peer_model(library, experiment, "Classifier" if train.classes else "Regressor")
    yield "import pandas as pd"
    yield f"from {module} import {name}"
    yield ""
    yield from _signs(experiment)
    yield _call("features = ", map(repr, experiment.features), "[]")
    yield from _prepare(experiment, train)
    yield from ["", ""]
    if experiment.model == "forest":
        yield "# Boosting stands in for the forest: this library's rule for signs costs deep trees dearly."
    elif experiment.model == "svm":
        yield "# Boosting stands in for the SVM: this library has no linear model with signs or an order."
    constraints = "monotonic_cst" if library == "scikit-learn" else "monotone_constraints"
    container = "tuple({})" if library == "XGBoost" else "[{}]"
    signs = f"{constraints}={container.format('signs.get(name, 0) for name in features')}"
    yield _call(f"model = {name}", [*_keywords(settings), signs])
    yield ""
    yield f"# y is {_target(experiment, train)}."
    weights = " * ".join(f"table[{name!r}]" for name in experiment.roles.named("weight", "exposure"))
    yield f"# model.fit(prepare(table), y{f', sample_weight={weights}' if weights else ''})"


def _peer_model(library: str, experiment: Experiment, task: str) -> tuple[str, str, dict[str, Any]]:
    own, loss = experiment.boosting, experiment.loss
    trees, leaves, rows = own.n_estimators, own.max_leaf_nodes, own.min_samples_leaf
    settings: dict[str, Any]
    if library == "XGBoost":
        module, name = "xgboost", f"XGB{task}"
        settings = {"n_estimators": trees, "max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide"}
        settings["enable_categorical"] = True
        objective = {"objective": "count:poisson" if loss == "poisson" else "reg:gamma"}
    elif library == "LightGBM":
        module, name = "lightgbm", f"LGBM{task}"
        settings = {"n_estimators": trees, "num_leaves": leaves, "min_child_samples": rows, "verbose": -1}
        objective = {"objective": loss}
    else:
        module, name = "sklearn.ensemble", f"HistGradientBoosting{task}"
        settings = {"max_iter": trees, "max_leaf_nodes": leaves, "min_samples_leaf": rows}
        settings["early_stopping"] = own.cross_validate
        objective = {"loss": loss}
    settings |= {"learning_rate": own.learning_rate, "random_state": SEED}
    return module, name, settings if loss == "squared_error" else objective | settings


def _prepare(experiment: Experiment, train: Dataset) -> Iterator[str]:
    """Only the kinds of column that the table has get their list and their loop."""
    roles = [experiment.roles[name] for name in experiment.features]

    def spelled(levels: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(level.strip().removesuffix(".0").lower() for level in levels))

    def common(name: str) -> list[str]:
        return sorted(train.X[name].value_counts().index[:MOST_LEVELS])

    missing = {role.name: role.missing for role in roles if role.missing and role.role in ("number", "date")}
    ordered = {role.name: role.order for role in roles if role.role == "ordered"}
    categories = {role.name: common(role.name) for role in roles if role.role == "category"}
    dates = [role.name for role in roles if role.role == "date"]
    for title, found in (("missing", missing), ("ordered", ordered), ("categories", categories)):
        if found:
            yield _call(f"{title} = ", (f"{name!r}: {spelled(found[name])!r}" for name in found), "{}")
    if missing or ordered or categories:
        yield "\n\ndef text(values):"
        yield "    return values.astype('str').str.strip().str.removesuffix('.0').str.lower()"
    yield "\n\ndef prepare(table):"
    yield "    X = table[features].copy()"
    if missing:
        yield "    for name, codes in missing.items():"
        yield "        X[name] = X[name].mask(text(X[name]).isin(codes))"
    if dates:
        yield f"    for name in {dates!r}:"
        yield "        since = pd.to_datetime(X[name], utc=True) - pd.Timestamp('1970-01-01', tz='UTC')"
        yield "        X[name] = since.dt.total_seconds()"
    if missing.keys() - set(dates):
        yield "    X[list(missing)] = X[list(missing)].apply(pd.to_numeric)"
    if ordered:
        yield "    for name, levels in ordered.items():"
        yield "        X[name] = text(X[name]).map({level: rank for rank, level in enumerate(levels)})"
    if categories:
        yield "    for name, levels in categories.items():"
        yield "        X[name] = pd.Categorical(text(X[name]).where(lambda x: x.isin(levels)), levels)"
    yield "    # Plain names, since some libraries refuse brackets, commas and colons in them."
    yield "    return X.set_axis([f'f{place}' for place in range(len(features))], axis=1)"


def _target(experiment: Experiment, train: Dataset) -> str:
    roles = experiment.roles
    target = f"table[{roles.target!r}]" + (f" / table[{roles.exposure!r}]" if roles.exposure else "")
    if train.classes:
        return f"1 where {target} is {train.classes[1]!r}, and 0 elsewhere"
    return f"the natural logarithm of {target}" if experiment.logs_target else target


def _signs(experiment: Experiment) -> Iterator[str]:
    yield "# 1: the prediction never falls as the feature rises. -1: it never rises."
    yield "signs = {" if experiment.active_signs else "signs = {}"
    for name, sign in experiment.active_signs.items():
        reason = experiment.reasons.get(name)
        yield f"    {name!r}: {sign.plain!r}," + (f"  # {reason!r}" if reason else "")
    yield from ["}"] * bool(experiment.active_signs)


def _changed(value: Any, positional: int = 0) -> list[str]:
    """The arguments that rebuild a dataclass: the first few, and the rest that are not at their defaults."""
    items = [(field, getattr(value, field.name)) for field in fields(value)] if value else []
    named = {field.name: item for field, item in items[positional:] if item != field.default}
    return [*(repr(item) for _, item in items[:positional]), *_keywords(named)]


def _keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]


def _call(start: str, arguments: Iterable[str], brackets: str = "()") -> str:
    """On one line if it fits, else with a line for each argument."""
    arguments = list(arguments)
    line = f"{start}{brackets[0]}{', '.join(arguments)}{brackets[1]}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([start + brackets[0], *(f"    {argument}," for argument in arguments), brackets[1]])
