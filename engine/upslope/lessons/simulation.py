"""Noise or signal where the truth is known: simulated harvests, at any sample size and noise."""

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.charts.curves import Look
from upslope.charts.panels import Path
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import Experiment
from upslope.explain.words.phrases import percent
from upslope.lessons.charts import misses_figure, over_truth, pair_figure
from upslope.lessons.harvests import FEATURE, GRID, SIZES, TARGET, World, open_world
from upslope.lessons.scene import Aside, Fact, Scene

DRAWS = 8


def scene(world: World, call: Call = directly) -> Scene:
    experiment, table = call(open_world, world)
    pair = fit_pair(experiment, table, call)
    misses = {name: world.miss(model) for name, model in pair.models.items()}
    facts = [
        Fact(f"{misses[model]:.2f}", f"typical miss of the truth, {model.word}", model)
        for model in reversed(misses)
    ]
    change = misses[CONSTRAINED] / misses[UNCONSTRAINED] - 1
    effect = f"{percent(abs(change))} {'further from' if change > 0 else 'closer to'} the truth"
    crop = "Too much fertiliser harms" if world.turns_down else "More fertiliser always helps"
    finding = (
        f"{crop} this crop, so the sign ↑ is {'false' if world.turns_down else 'true'}. In this sample it "
        f"leaves the model {effect}."
    )
    points = Path(pair.train.X[FEATURE].to_numpy(), np.asarray(pair.train.y))
    figure = pair_figure(pair, FEATURE, Look(individual=False, trimmed=False), call)
    caption = (
        f"Dots are the {len(pair.train):,} training rows: the truth plus noise. Both boosted models stop by "
        "cross-validation. Red goes against the sign."
    )
    return Scene(
        experiment,
        table,
        FEATURE,
        over_truth(figure, points, Path(GRID, world.truth(GRID))),
        caption,
        facts,
        finding,
    )


def by_size(world: World, experiment: Experiment, call: Call = directly) -> Aside:
    """One sample can be lucky, so average a few of every size."""
    recipes = {
        CONSTRAINED: Recipe.of(experiment),
        UNCONSTRAINED: Recipe.of(experiment, constrained=False),
    }
    misses = {
        name: call(mean_misses, recipe, world.noise, world.turns_down, experiment.holdout.share)
        for name, recipe in recipes.items()
    }
    better = int(np.sum(misses[CONSTRAINED] < misses[UNCONSTRAINED]))
    sizes = {0: "no size", len(SIZES): "every size"}.get(better, f"{better} of the {len(SIZES)} sizes")
    sentence = (
        f"One sample can be lucky, so here is the mean of {DRAWS} samples of each size, at this noise. The "
        f"sign helps at {sizes}."
    )
    return Aside(sentence, misses_figure(SIZES, misses, world.rows))


def mean_misses(recipe: Recipe, noise: int, turns_down: bool, held_out: float) -> Floats:
    """For each of `SIZES`."""
    misses = np.empty((len(SIZES), DRAWS))
    for done, (size, draw) in enumerate(np.ndindex(misses.shape)):
        with progress.stage(done / misses.size, (done + 1) / misses.size):
            world = World(round(SIZES[size] * (1 - held_out)), noise, turns_down)
            rows = world.sample(draw + 1)
            misses[size, draw] = world.miss(recipe.estimator(len(rows)).fit(rows[[FEATURE]], rows[TARGET]))
    return misses.mean(axis=1)
