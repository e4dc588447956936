"""What there is to say about a pair of SVMs, and the orders that an experiment can take. Text is plain."""

from typing import Literal, NamedTuple, cast

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED, ModelLabel
from upslope.experiment.pair import Call, Pair, directly, fit_model
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import Experiment
from upslope.explain.effects.svm_weights import Weight, check, weights_of
from upslope.explain.metrics import SCORE_ACCURACY
from upslope.explain.pair.comparison import held_out_responses, responses
from upslope.explain.words import counted, joined
from upslope.svm.pipeline import StandardisedSVC

OrderKind = Literal["none", "increasing", "decreasing", "custom"]

_BINS = 50


class Paths(NamedTuple):
    Cs: list[float]
    weights: dict[ModelLabel, Floats]  # by model: (Cs, columns), standardised


class ScoreHistograms(NamedTuple):
    edges: Floats  # One is the cut-off, 0. The outer bins take the far tails.
    shares: dict[ModelLabel, Floats]  # by model: (2, bins), of the noes and of the yeses


def svms(pair: Pair) -> dict[ModelLabel, StandardisedSVC]:
    """As they were trained, each on its own features."""
    models = [side.constrained for side in pair.sides] or pair.models.values()
    return cast(dict[ModelLabel, StandardisedSVC], dict(zip(pair.labels, models, strict=True)))


def both_weights(pair: Pair) -> dict[ModelLabel, list[Weight]]:
    return {name: weights_of(model, pair.dataset.quantities) for name, model in svms(pair).items()}


def both_paths(pair: Pair, call: Call = directly) -> Paths:
    """The weights at every half power of ten that C can take."""
    Cs = (10 ** np.linspace(-4, 4, 17)).tolist()
    return Paths(
        Cs, {name: call(_path, model, pair.train.unlabelled, Cs) for name, model in pair.models.items()}
    )


def score_histograms(pair: Pair, call: Call = directly) -> ScoreHistograms:
    """Of the held-out rows, over a range that holds both margins."""
    scores, y = held_out_responses(pair, call), pair.test.y.to_numpy()
    low, high = np.quantile(np.concatenate(list(scores.values())), [0.005, 0.995])
    low, high = 1.1 * min(low, -1), 1.1 * max(high, 1)
    size = (high - low) / _BINS
    edges = size * np.arange(np.floor(low / size), np.ceil(high / size) + 1)

    def shares(score: Floats) -> Floats:
        inside = np.clip(score, edges[0], edges[-1])
        found = np.histogram2d(y, inside, ([0, 0.5, 1], edges), weights=pair.test.weights)[0]
        return found / found.sum(axis=1, keepdims=True)

    return ScoreHistograms(edges, {model: shares(score) for model, score in scores.items()})


def accuracies_on_all_rows(pair: Pair, call: Call = directly) -> dict[ModelLabel, float]:
    """Each model trained again on every row and scored on the same rows, as published examples are."""
    recipes = {name: Recipe.of(pair.experiment, name.is_constrained) for name in pair.models}
    return {name: call(_own_accuracy, recipe, pair.dataset.unlabelled) for name, recipe in recipes.items()}


def rankable(experiment: Experiment) -> tuple[str, ...]:
    """The features in use that have a single weight."""
    signable = set(experiment.roles.signable)
    return tuple(name for name in experiment.features if name in signable)


def order_kind(experiment: Experiment) -> OrderKind:
    order, features = experiment.active_order, rankable(experiment)
    kinds: dict[tuple[str, ...], OrderKind] = {
        features: "increasing",
        features[::-1]: "decreasing",
        (): "none",
    }
    return kinds.get(order, "custom")


def order_of_kind(pair: Pair, kind: OrderKind) -> tuple[str, ...]:
    """Features from the smallest weight up. A custom order starts as the unconstrained model ranks them."""
    features = rankable(pair.experiment)
    if kind == "custom":
        values = {weight.feature: weight.standardised for weight in both_weights(pair)[UNCONSTRAINED]}
        return tuple(sorted(features, key=values.__getitem__))
    return {"none": (), "increasing": features, "decreasing": features[::-1]}[kind]


def order_in_words(pair: Pair) -> str:
    labels = [pair.dataset.quantities[name].label for name in reversed(pair.experiment.active_order)]
    return " ≥ ".join(labels if len(labels) <= 20 else [*labels[:15], "…", *labels[-3:]])


def verdict(pair: Pair) -> str:
    """Whether the constraints hold, read off the weights themselves."""
    constrained, unconstrained = svms(pair).values()
    found, free = check(constrained, constrained), check(unconstrained, constrained)
    if not found.total:
        return "There is no constraint yet, so the two models are the same. Click a sign, or choose an order."
    if found.broken:
        return f"The constrained model breaks {found.broken:,} of its {counted(found.total, 'constraint')}."
    holds = "The constraint holds" if found.total == 1 else f"All {found.total:,} constraints hold"
    if not free.broken:
        return f"{holds} exactly, and at no cost: the unconstrained model already agrees."
    held = sum(bool(each.binding) for each in weights_of(constrained, pair.dataset.quantities))
    binds = f"{found.binding:,} {'binds' if found.binding == 1 else 'bind'}, on {counted(held, 'weight')} (◆)"
    return f"{holds} exactly, and {binds}. The unconstrained model breaks {free.broken:,}."


def cautions(pair: Pair, scores: dict[ModelLabel, Floats]) -> list[str]:
    """What would make the results misleading if it went unsaid."""
    found = [
        f"Rounding stopped the solver short of the best {name.word} model. Lower C."
        for name, model in svms(pair).items()
        if not model.converged_
    ]
    alike = [name for name, score in scores.items() if (score > 0).all() or (score <= 0).all()]
    if pair.reference_label in alike:
        found.append(
            f"{pair.reference_label.subject} puts every held-out row in the same class. C may be too small "
            "for this table, or one class too rare."
        )
    elif alike:
        found.append("Under these constraints the model puts every held-out row in the same class.")
    return found


def preparation(pair: Pair) -> str:
    """What was done to the table before the SVM saw it."""
    model, train = svms(pair)[CONSTRAINED], pair.train
    labels = [train.quantities[name].label for name in model.schema_.names]
    categories = model.design_.categories()
    gaps = [label for label, gap in zip(labels, pair.dataset.X.isna().any(), strict=True) if gap]
    pooled = [labels[index] for index, found in categories.items() if (np.bincount(found + 1)[1:] > 1).any()]
    sentences = [f"Numbers are standardised on the {len(train):,} training rows."]
    if gaps:
        sentences.append(f"Missing values of {joined(gaps)} are imputed with the training average.")
    if categories:
        sentences.append(
            f"The levels of {joined([labels[index] for index in categories])} are one-hot encoded: each has "
            "a weight of its own, and one that training did not see counts as average."
        )
    if pooled:
        sentences.append(f"The rarest levels of {joined(pooled)} share one weight.")
    return " ".join(sentences)


def _path(model: StandardisedSVC, train: Dataset, Cs: list[float]) -> Floats:
    return model.path(train.X, train.y.to_numpy(), Cs, train.weights)


def _own_accuracy(recipe: Recipe, dataset: Dataset) -> float:
    scores = responses(fit_model(recipe, dataset).model, dataset).values
    return SCORE_ACCURACY(np.asarray(dataset.y), scores, dataset.weights)
