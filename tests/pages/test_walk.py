"""A seeded random walk over every control of the real pages.

UPSLOPE_WALKS and UPSLOPE_STEPS make it longer, and UPSLOPE_SEED says where it begins.
An odd seed begins with a pin. A failure prints its steps.
"""

import os
from collections import Counter
from random import Random

import pytest

from tests.data.openml_server import fake_openml
from tests.pages.files import FILES, pinned_start, small_start
from tests.pages.tab import PAGES

FIRST, WALKS, STEPS = (
    int(os.environ.get(f"UPSLOPE_{name}", n)) for name, n in (("SEED", 0), ("WALKS", 2), ("STEPS", 40))
)
AVOIDED = ("See an example",)  # It tunes on a large table.
CANCELLING = ("Never mind", "Cancel", "No, start afresh")
TEXTS = ("", "age", "A few words", "column,rule\nage,down", "column,rule\nage,sideways", "x" * 30)
NUMBERS = (None, 0, -1, 1, 3, 50, 45000, 1e9)


def a_value(tab, control, random):
    kind, options, proto = control.kind, control.options, control.node.proto
    held = tab.held.get(control.id, (kind, None))[1]
    if control.key == "dataset":
        options = [each for each in options if ".csv" in each or "own" in each or "Simul" in each]
    if kind in ("selectbox", "radio", "tabs"):
        return random.choice(options or [None])
    if kind == "multiselect" or (kind == "button_group" and proto.click_mode == proto.MULTI_SELECT):
        option = random.choice(
            [*options, *(["-9"] if getattr(proto, "accept_new_options", False) else [])] or held or [None]
        )
        is_full = 0 < getattr(proto, "max_selections", 0) <= len(held)
        return [each for each in held if each != option] + (
            [] if option in (*held, None) or is_full else [option]
        )
    if kind in ("button_group", "select_slider"):
        return [random.choice(options)]
    if kind == "number_input":
        fitting = (each for each in NUMBERS if each is not None and proto.min <= each <= proto.max)
        return random.choice([*fitting, *([] if proto.HasField("default") else [None])] or [held])
    if kind == "slider":
        return [proto.min + proto.step * random.randint(0, int((proto.max - proto.min) / proto.step))]
    if kind == "popover":
        return control.id not in tab.open_menus
    if kind == "pagination":
        return random.randint(1, proto.num_pages)
    if kind == "file_uploader":
        names = [name for name in FILES if not proto.type or name.endswith(tuple(proto.type))]
        suited = [name for name in names if ("model" in name) == ("model" in control.key)] or names
        name = random.choice([*suited, *suited, *names, None])
        return name and (name, FILES[name])
    if kind == "date_input":
        return [random.choice(["1990-01-01", "2021-06-01"])]
    return random.choice(TEXTS) if kind.startswith("text") else not held


def is_for_display(tab, control):
    """Menus, tabs and the widgets that are tied to nothing of the viewer's."""
    if control.kind in ("button", "file_uploader"):
        return control.label in CANCELLING
    return control.kind in ("popover", "tabs") or control.key not in tab.viewer.bindings


def check_step(tab, control, value):
    before, page, errors = tab.viewer.workspace, tab.viewer.page, len(tab.app.error)
    was, for_display = tab.experiment, is_for_display(tab, control)
    tab.use(control, value)
    after = tab.viewer.workspace
    if for_display:
        assert tab.experiment == was, "A display control, or cancelling, changed the experiment."
    if len(tab.app.error) > errors and tab.viewer.page == page and control.kind not in ("popover", "tabs"):
        assert tab.find(control.key) or tab.find(control.label) or tab.find("Never mind"), (
            "The control has gone."
        )
        if tab.app.get_by_key("notices").error or control.kind == "file_uploader":
            assert tab.experiment == was, "A refused step changed the experiment."
    kept = {work.key: work.experiment for work in after.tables}
    for work in before.tables[1:]:
        if work.lesson is None and work.key != after.now.key:
            assert kept[work.key] == work.experiment, "Work on another table has changed."


def check_taking_back(tab, control, earlier, was):
    """Put a choice back as it was or, where that would not say what is wanted, press Undo."""
    again = tab.find(control.key)
    is_choice = control.kind in ("selectbox", "button_group", "toggle", "text_input")
    if (
        is_choice
        and again
        and (not again.options or earlier in (*again.options, *([each] for each in again.options)))
    ):
        print(f"put {control.key} back to {earlier}")
        assert tab.use(again, earlier).experiment == was, "Putting a choice back does not restore everything."
    elif tab.find("undo") and tab.viewer.workspace.now.past[0] == was:
        print("undo")
        assert tab.use("undo").experiment == was, "Undo does not restore everything."


def check_leaving(tab, random):
    """Leave by another table and another page, and return."""
    was = tab.experiment
    if tab.find("dataset") and tab.viewer.workspace.now.lesson is None:
        name = tab.value("dataset")
        tab.use("dataset", next(each for each in tab.find("dataset").options if "Simul" in each))
        tab.use("dataset", name)
    tab.go(random.choice([*PAGES, "data", "data"]))
    assert tab.experiment == was, "Going away and back changed the experiment."


@pytest.fixture(autouse=True)
def no_network(tmp_path, monkeypatch):
    with fake_openml() as server:
        for name, value in server.environment(tmp_path).items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.parametrize("seed", range(FIRST, FIRST + WALKS))
def test_no_walk_loses_work(seed):
    random, tab, used = Random(seed), pinned_start() if seed % 2 else small_start(), Counter()
    for _ in range(STEPS):
        if random.random() < 0.08:
            print("go back and forth")
            check_leaving(tab, random)
        controls = [each for each in tab.controls if each.label not in AVOIDED]
        # The kinds of control that have been used least come first, however many of one kind there are.
        kinds = [each.key.rstrip("0123456789") or each.label for each in controls]
        alike = Counter(kinds)
        control, kind = random.choices(
            [*zip(controls, kinds, strict=True)],
            [1 / (alike[kind] * (1 + used[kind]) ** 2) for kind in kinds],
        )[0]
        used[kind] += 1
        value = a_value(tab, control, random)
        print(f"{tab.viewer.page}: {control.key} ({control.label}) = {str(value)[:60]}")
        was, earlier = tab.experiment, tab.held.get(control.id, (None, None))[1]
        check_step(tab, control, value)
        if (now := tab.experiment) != was:
            assert tab.run_again().experiment == now, "The experiment changed with no click."
            if random.random() < 0.4:
                check_taking_back(tab, control, earlier, was)
