"""An experiment's signs in another library's boosting, as Python source."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from upslope.data.dataset import Dataset
from upslope.data.presets import PRESETS
from upslope.errors import listed
from upslope.experiment.recipe import SEED
from upslope.experiment.settings import Experiment
from upslope.export.python_source import call, keywords, signs_source
from upslope.model.codes import code_text
from upslope.trees.boosted.losses import LOSSES, NumericLossName

MOST_LEVELS = 250  # scikit-learn's boosting takes no more in one category.


class _Peer(NamedTuple):
    module: str
    prefix: str  # of its estimators' names
    names: dict[str, str]  # for Upslope's settings
    fixed: dict[str, Any]
    signs: str = "monotone_constraints=[{}]"
    no_interactions: str = "interaction_constraints=[[place] for place in range(len(features))]"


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
        | {
            name: name
            for name in (
                "max_leaf_nodes",
                "min_samples_leaf",
                "max_features",
                "l2_regularization",
                "quantile",
            )
        },
        {},
        "monotonic_cst=[{}]",
        "interaction_cst='no_interactions'",
    ),
}
_STAND_INS = {
    "forest": "the forest: this library's rule for signs costs deep trees dearly",
    "svm": "the SVM: this library has no linear model with signs or an order",
}
_AS_USUAL = {"subsample": 1, "max_features": 1, "l2_regularization": 0}


def peer_lines(library: str, experiment: Experiment, train: Dataset, scoring: str) -> Iterator[str]:
    """Follows lines that define `train` and `test`."""
    peer, own = PEERS[library], experiment.active_signs
    name = peer.prefix + ("Classifier" if train.classes else "Regressor")
    signs = {feature: sign.unranked for feature, sign in own.items() if not sign.turns}
    yield "import pandas as pd"
    yield f"from {peer.module} import {name}"
    yield from signs_source(signs, experiment.reasons)
    if turning := [feature for feature in own if feature not in signs]:
        yield f"# This library has no peaks or valleys, so these are free: {listed(turning)}."
    yield call("features = ", map(repr, experiment.features), "[]")
    yield from _prepare(experiment, train)
    yield from ["", ""]
    if experiment.model in _STAND_INS:
        yield f"# Boosting stands in for {_STAND_INS[experiment.model]}."
    loss = experiment.loss
    if loss == "quantile" and signs:
        loss = "squared_error"
        yield "# This library cannot keep signs under the quantile loss, so it predicts the average."
    elif loss == "tweedie" and "power" not in peer.names:
        loss = "poisson"
        yield "# This library's boosting has no Tweedie loss. The Poisson loss is the nearest."
    settings = keywords(_settings(library, experiment, loss))
    settings += [peer.no_interactions] * (
        experiment.model == "boosting" and not experiment.boosting.interactions
    )
    settings += [peer.signs.format("signs.get(name, 0) for name in features")] * (loss != "quantile")
    yield call(f"model = {name}", settings)
    yield "model.fit(prepare(train.X), train.y, sample_weight=train.weights)"
    yield scoring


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
    """Only the kinds of column that the table has get their list and their loop."""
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
    if source.kind == "preset" and PRESETS[source.name].formulas:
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
