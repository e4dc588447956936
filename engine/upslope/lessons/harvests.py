"""Simulated harvests whose truth is known, as files that open like a viewer's own."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.roles import ColumnRole, Roles
from upslope.data.table import Table
from upslope.experiment.opening import open_file
from upslope.experiment.settings import BoostingSettings, Experiment
from upslope.model.estimator import Model

FEATURE, TARGET = "fertiliser", "harvest"
SIZES = (50, 100, 300, 1000, 3000)
NOISES = (2, 5, 10, 20)
GRID = np.linspace(0, 100, 201)
BOOSTING = BoostingSettings(n_estimators=60, max_leaf_nodes=8, min_samples_leaf=3, cross_validate=True)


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
        return f"harvests-{self.rows}-rows-noise-{self.noise}{'-turning-down' * self.turns_down}.csv"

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
