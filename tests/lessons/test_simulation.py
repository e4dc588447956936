"""The simulation bears out its takeaway, and its links can be opened."""

from itertools import product

import numpy as np
import pytest

from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import table_for
from upslope.lessons.noise import (
    FIRST_WORLD,
    GRID,
    NOISES,
    SIZES,
    World,
    by_size,
    open_world,
    simulation_scene,
    world_named,
)


def gains(world):
    figure = by_size(world, open_world(world)[0]).figure
    misses = {trace.name: trace.y for trace in figure.data}
    return misses[UNCONSTRAINED.name] - misses[CONSTRAINED.name]


def test_the_truth_falls_only_if_it_is_said_to():
    for turns_down in (False, True):
        assert (np.diff(World(50, 2, turns_down).truth(GRID)) < 0).any() == turns_down


def test_a_true_sign_helps_most_with_few_noisy_rows_and_a_false_one_stays_wrong():
    noisy, quiet = gains(World(50, NOISES[-1], False)), gains(World(50, NOISES[0], False))
    assert (noisy > 0).all() and noisy[0] > noisy[-1] and noisy[0] > quiet[0]
    assert gains(World(50, 10, True))[-1] < -2


@pytest.mark.parametrize(
    "settings", list(product([SIZES[0], SIZES[-1]], [NOISES[0], NOISES[-1]], [False, True]))
)
def test_the_sentence_follows_the_two_misses(settings):
    scene = simulation_scene(World(*settings))
    misses = {fact.model: float(fact.value) for fact in scene.facts}
    assert ("closer to" in scene.finding) == (misses[CONSTRAINED] < misses[UNCONSTRAINED])


def test_a_link_finds_its_sample_again_and_so_does_the_downloaded_file():
    world = World(100, 10, True)
    experiment, table = open_world(world)
    assert table.digest == "6e6da7a503c635d04bab78398ad8fb13df71f851c13cbc78c00dfb816d9fb37c"
    sealed = from_link(to_link(experiment))
    assert sealed.open(open_world(world_named(sealed.name))[1]) == experiment
    assert table_for(experiment, world.file()).digest == table.digest
    assert world_named("harvests-999999999-rows-noise-10.csv") is None


def test_the_first_sample_bears_out_the_lesson_either_way():
    assert "closer to" in simulation_scene(FIRST_WORLD).finding
    assert "further from" in simulation_scene(FIRST_WORLD._replace(turns_down=True)).finding
