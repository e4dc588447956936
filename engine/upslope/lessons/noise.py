"""Noise or signal: California's house values from income alone, and simulated harvests with a known truth."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.charts.curves import Look
from upslope.charts.panels import Path
from upslope.data.presets import CALIFORNIA
from upslope.data.roles import ColumnRole, Roles
from upslope.data.table import Table
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.experiment.recipe import Recipe
from upslope.experiment.setting_groups import BoostingSettings
from upslope.experiment.settings import Experiment
from upslope.explain.pair.comparison import both_curves
from upslope.explain.words import counted, percent
from upslope.lessons.scene import (
    Aside,
    Fact,
    Guess,
    Lesson,
    Scene,
    cost_fact,
    cost_sentence,
    difference,
    misses_figure,
    only,
    over_truth,
    pair_figure,
)
from upslope.model.estimator import Model

NOISE_OR_SIGNAL = Lesson(
    "Noise or signal",
    "Is that dip noise or signal?",
    "Do richer districts ever have cheaper houses, or has the model learned noise? Real data can only hint. "
    "In a simulation you know the truth, so you can see when a sign helps.",
    Guess(
        "If the truth turns down, how many rows let a model with the sign ↑ find it?",
        ("About 300", "About 3,000", "No number will"),
        "No number will",
        {"lesson-data": "simulation", "lesson-truth": "turns"},
    ),
    "If the truth only rises, a sign filters out noise, and it matters most when data are few and noisy. If "
    "the truth turns down, no amount of data will get a constrained model there.",
)
_INCOME = "MedInc"
FEATURE, TARGET = "fertiliser", "harvest"
SIZES = (50, 100, 300, 1000, 3000)
NOISES = (2, 5, 10, 20)
GRID = np.linspace(0, 100, 201)
BOOSTING = BoostingSettings(n_estimators=60, max_leaf_nodes=8, min_samples_leaf=3, cross_validate=True)
DRAWS = 8


def income_scene(call: Call = directly) -> Scene:
    """Raises `Unreachable` if the table must be downloaded and cannot be."""
    opening, table = call(open_named, CALIFORNIA.name)
    settings = {"model": "boosting", "boosting": {"cross_validate": True}, "signs": {_INCOME: 1}}
    pair = fit_pair(only(opening, _INCOME).edit(**settings), table, call)
    constrained, unconstrained = (_dips(curves.moves[0]) for curves in both_curves(pair, _INCOME, call))
    cost = difference(pair, call)
    facts = [
        Fact(counted(unconstrained, "dip"), "in the unconstrained curve", UNCONSTRAINED),
        cost_fact(cost),
    ]
    finding = (
        f"Five-fold cross-validation stopped boosting at {counted(pair.reference.n_estimators_, 'tree')} "
        f"without the sign and {pair.constrained.n_estimators_:,} with it, which leaves "
        f"{counted(constrained, 'dip') if constrained else 'no dip'}. {cost_sentence(cost)}"
    )
    if unconstrained and not cost.is_cost:
        finding += " So nothing shows that the dips are more than noise."
    caption = (
        f"House values in {len(pair.train):,} districts, predicted from income alone. Red is where a richer "
        "district gets a lower value."
    )
    figure = pair_figure(pair, _INCOME, Look(side_by_side=True, individual=False, trimmed=False), call)
    return Scene(pair.experiment, table, _INCOME, figure, caption, facts, finding)


def _dips(moves: Ints) -> int:
    """Count a curve's dips. Several falls with no rise between them are one dip."""
    falling = moves[moves != 0] < 0
    return int(np.count_nonzero(np.diff(falling.astype(int), prepend=0) > 0))


class World(NamedTuple):
    """`noise` is a standard deviation. Links hold a sample's digest, so no world's sample may ever change."""

    rows: int
    noise: int
    turns_down: bool

    def truth(self, fertiliser: Floats) -> Floats:
        excess = np.maximum(fertiliser - 60, 0) * self.turns_down
        return 80 - 40 * np.exp(-fertiliser / 30) - excess**2 / 60

    def sample(self, draw: int = 0) -> pd.DataFrame:
        """A larger sample keeps a smaller one's rows, and more noise moves each the same way."""
        places, noises = np.random.default_rng(draw).spawn(2)
        fertiliser = places.uniform(GRID[0], GRID[-1], self.rows).round(1)
        harvest = self.truth(fertiliser) + self.noise * noises.normal(size=self.rows)
        return pd.DataFrame({FEATURE: fertiliser, TARGET: harvest.round(2)})

    @property
    def file_name(self) -> str:
        ending = "-turning-down" if self.turns_down else ""
        return f"harvests-{self.rows}-rows-noise-{self.noise}{ending}.csv"

    def file(self) -> bytes:
        return self.sample().to_csv(index=False).encode()

    def miss(self, model: Model) -> float:
        """The RMSE against the truth, over the whole range."""
        return float(np.sqrt(np.mean((model.response(GRID[:, None]) - self.truth(GRID)) ** 2)))


FIRST_WORLD = World(300, 10, turns_down=False)  # With fewer rows, luck can let a false sign win.


def open_world(world: World) -> tuple[Experiment, Table]:
    """The lesson's experiment on a world's file."""
    experiment, table = open_file(world.file(), world.file_name)
    roles = Roles((ColumnRole(FEATURE), ColumnRole(TARGET, "target")))
    return experiment.edit(roles=roles, model="boosting", boosting=BOOSTING, signs={FEATURE: 1}), table


def world_named(file_name: str) -> World | None:
    worlds = (World(*settings) for settings in product(SIZES, NOISES, (False, True)))
    return next((world for world in worlds if world.file_name == file_name), None)


def simulation_scene(world: World, call: Call = directly) -> Scene:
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
    figure = over_truth(figure, points, Path(GRID, world.truth(GRID)))
    return Scene(experiment, table, FEATURE, figure, caption, facts, finding)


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
    """The mean distance from the truth at each of `SIZES`."""
    misses = np.empty((len(SIZES), DRAWS))
    for done, (size, draw) in enumerate(np.ndindex(misses.shape)):
        with progress.stage(done / misses.size, (done + 1) / misses.size):
            world = World(round(SIZES[size] * (1 - held_out)), noise, turns_down)
            rows = world.sample(draw + 1)
            misses[size, draw] = world.miss(recipe.estimator(len(rows)).fit(rows[[FEATURE]], rows[TARGET]))
    return misses.mean(axis=1)
