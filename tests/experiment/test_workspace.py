"""A viewer's work, step by step and in seeded random sequences."""

import os
from copy import copy
from functools import cache
from random import Random

import numpy as np
import pytest

from tests.experiment.own_models import homes, lightgbm_of
from upslope.data.assigning import with_codes, with_role
from upslope.data.reading import ReadOptions
from upslope.errors import InputError
from upslope.experiment.given_files import lacking_model
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.policy import apply_policy
from upslope.experiment.policy_table import read_policy
from upslope.experiment.remembered import with_roles
from upslope.experiment.review.reviewing import Answers
from upslope.experiment.uploads import transferred, with_test_file
from upslope.experiment.workspace import Workspace
from upslope.export.model_file import open_own_model

PLAIN, KEEPING_NA = ReadOptions(), ReadOptions(kept_levels=("NA",))
named = cache(open_named)


def frame_of(month):
    frame = homes(120, seed=month)
    return frame.assign(rent=frame["floor area"] * 9 + frame.age, alley=["NA", "Paved", "Gravel"] * 40)


@cache
def file(month, options=PLAIN):
    data = frame_of(month).to_csv(index=False).encode()
    first, table = open_file(data, f"month {month}.csv", options)
    return with_roles(first, with_role(table, first.roles, "price", "target"), table), table, data


@cache
def model(target):
    fitted = lightgbm_of(frame_of(1), y=frame_of(1)[target], objective="gamma")
    return open_own_model(fitted.model_to_string().encode(), f"{target}.txt"), Answers(
        target=target, logged=False
    )


def edit(space, **changes):
    return space.edited(space.now.experiment.edit(**changes))


def roles(space, new):
    return space.edited(with_roles(space.now.experiment, new, space.table, space.now.past))


def role(space, name, new):
    return roles(space, with_role(space.table, space.now.experiment.roles, name, new))


@pytest.fixture
def space():
    space = Workspace().uploaded(*file(1))
    space = roles(space, with_codes(space.now.experiment.roles, {"rent": [-9, -8, -7]}))
    return edit(space, signs={"rent": 1, "age": 1}, reasons={"rent": "Dear to rent"}, model="forest")


def test_a_file_opens_again_as_it_was_read_and_with_all_that_was_set(space):
    space = edit(space.uploaded(*file(1, KEEPING_NA)), left_out=["town"])
    assert space.now.experiment.signs == {"rent": 1, "age": 1} and "NA" in set(space.table.frame.alley)
    away, data = space.uploaded(*file(2)), file(1)[2]
    assert [work.table is not None for work in away.tables] == [True, False]
    assert away.uploaded(*file(1, away.reading_of(data))).now.experiment == space.now.experiment


def test_the_file_is_held_through_a_preset_and_a_link(space):
    away = space.entered(*named("simulated"))
    assert away.resumed(away.own).now.data == away.opened(file(1)[0], file(1)[1]).now.data == file(1)[2]


def test_a_lesson_leaves_the_work_on_its_table_alone(space):
    first, table = named("simulated")
    mine = edit(space.entered(first, table), signs={"x1": -1})
    lesson = edit(mine.resumed(mine.own).visited(first, table, "4"), signs={"x2": -1})
    back = lesson.resumed(lesson.set_aside[0][0])
    assert back.now.experiment == space.now.experiment
    assert back.entered(first, table).now.experiment == mine.now.experiment
    assert [work.experiment.signs for work, _ in back.set_aside] == [{"x2": -1}]


def test_a_model_of_another_target_sets_the_signs_and_codes_aside(space):
    reviewing = space.reviewed(*model("rent"))
    assert reviewing.now.experiment.roles.target == "rent"
    assert reviewing.unreviewed().now.experiment == space.now.experiment


def test_removing_a_model_takes_what_came_with_it_and_leaves_what_the_viewer_chose(space):
    reviewing = space.reviewed(*model("price"))
    now = reviewing.now.experiment
    assert (now.loss, now.left_out, now.sign("floor area")) == ("gamma", ("alley", "rent"), 1)
    reviewing = reviewing.edited(now.with_signs({"age": -1}).edit(title="Review", left_out=["rent"]))
    wanted = space.now.experiment.with_signs({"age": -1}).edit(title="Review")
    assert reviewing.unreviewed().now.experiment == wanted


def test_changed_answers_keep_the_name_the_features_and_the_challenger(space):
    fitted = lightgbm_of(frame_of(1), y=np.log(frame_of(1).price))
    own = open_own_model(fitted.model_to_string().encode(), "logged.txt")
    reviewing = space.reviewed(own, Answers(target="price", logged=True))
    reference = reviewing.now.experiment.reference.edit(label="In use")
    reviewing = edit(reviewing, reference=reference, left_out=["rent"], model="forest")
    assert reviewing.reviewed(own, Answers.of(reference)) == reviewing
    logged = reviewing.reviewed(own, Answers(target="price", logged="log1p")).now.experiment
    assert (logged.reference.label, logged.left_out, logged.model) == ("In use", ("rent",), "forest")
    assert logged.reference.usage.logged == "log1p"


def test_a_model_takes_the_place_of_another(space):
    replaced = space.reviewed(*model("rent")).reviewed(*model("price"))
    assert replaced.now.experiment == space.reviewed(*model("price")).now.experiment
    assert replaced.table.model is model("price")[0]


def test_settings_move_to_the_file_that_held_their_test_rows(space):
    first, later, _ = file(2)
    moved = transferred(with_test_file(space.now.experiment, later, PLAIN), later, first.source)
    assert (moved.holdout.by, moved.test_file, moved.signs) == ("random", None, space.now.experiment.signs)


@pytest.mark.parametrize(("heading", "codes"), [("best", (-9, -8, -7)), ("codes", (-7,))])
def test_a_policy_that_only_ranks_a_code_leaves_the_others_declared(space, heading, codes):
    policy = read_policy(f"column,rule,{heading}\nrent,up,-7".encode())
    assert apply_policy(policy, space.now.experiment, space.table).experiment.roles.codes["rent"] == codes


def an_edit(space, random):
    now = space.now.experiment
    name = random.choice(now.roles.features)
    return random.choice(
        [
            lambda: space.edited(now.with_signs({name: random.choice([1, -1, 0, "peak"])})),
            lambda: edit(space, reasons={**now.reasons, name: f"Reason {random.random()}"}),
            lambda: edit(space, left_out=set(now.left_out) ^ {name}),
            lambda: edit(space, model=random.choice(["forest", "boosting", "svm"])),
            lambda: role(space, name, random.choice(["ignored", "category", "target", "weight"])),
            lambda: roles(space, with_codes(now.roles, {name: [-9]})),
        ]
    )()


def a_step(space, random):
    """A step, and the step that goes back from it."""
    now, month = space.now, random.choice([1, 2])
    source = now.experiment.source

    def back(away):
        if now.lesson:
            return away.opened(now.experiment, now.table, lesson=now.lesson)
        if source.kind == "preset":
            return away.entered(*named(source.name))
        return away.uploaded(*file(int(source.name[6]), away.reading_of(now.data)))

    def upload():
        return space.uploaded(*file(month, space.reading_of(file(month)[2]) or PLAIN))

    steps = [(lambda: an_edit(space, random), Workspace.undone)] * 6 + [
        (upload, back),
        (lambda: space.entered(*named("simulated")), back),
        (lambda: space.visited(*named("simulated"), str(month)), back),
        (space.unreviewed, Workspace.undone),
        (space.undone, None),
    ]
    if now.data:
        month = int(source.name[6])
        other = file(month, PLAIN if source.kept_levels else KEEPING_NA)
        review = model(random.choice(["price", "rent"]))
        steps += [
            (lambda: space.uploaded(*other), lambda away: away.uploaded(*file(month, source.options))),
            (lambda: space.reviewed(*review), None if now.experiment.reference else Workspace.unreviewed),
            (lambda: space.opened(file(month, source.options)[0], space.table.alone), Workspace.undone),
        ]
    return random.choice(steps)


@pytest.mark.parametrize("seed", range(int(os.environ.get("UPSLOPE_WALKS", "12"))))
def test_no_sequence_of_steps_loses_work(seed):
    random, space = Random(seed), Workspace().uploaded(*file(1))
    for _ in range(60):
        (step, back), before = a_step(space, random), copy(space)
        try:
            new = step()
        except InputError:
            new = space
        assert space == before
        if back and new.now.experiment != space.now.experiment:
            assert back(new).now.experiment == space.now.experiment
        mine = {work.key: work.experiment for work in new.tables if work.lesson is None}
        for work in (work for work in space.tables[1:] if work.lesson is None and work.key != new.now.key):
            assert mine[work.key] == work.experiment
        assert new.now.experiment.source.holds(new.table)
        assert sum(work.is_own and work.table is not None for work in new.tables) == 1
        if new.now.experiment.reference != space.now.experiment.reference and back is Workspace.unreviewed:
            assert not lacking_model(new.now.experiment, new.table)
        space = new
