"""The experiment as a small, readable, versioned file."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from upslope.data.dataset import Dataset
from upslope.errors import InputError
from upslope.experiment.recipe import is_tuned
from upslope.experiment.settings import Experiment

Fields = dict[str, Any]

_COPIES = (
    "Since this experiment was saved, Upslope has come to keep copies of a row on one side of every split. "
    "Its choices are the same, but with copies in its table, its numbers differ."
)


def _from_version_1(experiment: Fields) -> list[str]:
    notes: list[str] = []
    model = experiment.get("model", "forest")
    if model == "boosting" or (model == "forest" and experiment.get("signs")):
        notes.append(
            f"{'Boosting has' if model == 'boosting' else 'Constrained forests have'} become more accurate "
            "since this experiment was saved. Its choices are the same, but its numbers may differ a little."
        )
    return notes


def _from_version_2(experiment: Fields) -> list[str]:
    if reference := experiment.get("reference"):
        reference["usage"] = {"logged": reference.pop("logged", False)}
    by = experiment.get("holdout", {}).get("by", "random")
    return [] if experiment["source"]["kind"] == "preset" or by in ("date", "group") else [_COPIES]


# Each takes an experiment's JSON to the next version, in place, and returns what the viewer should be told.
_STEPS: tuple[Callable[[Fields], list[str]], ...] = (_from_version_1, _from_version_2)
VERSION = len(_STEPS) + 1


def migrate(experiment: Fields, version: int) -> list[str]:
    """Bring `experiment` up to `VERSION`. It has not been validated, so a step may raise on a damaged one."""
    return [note for step in _STEPS[version - 1 :] for note in step(experiment)]


def due_notes(notes: Sequence[str], experiment: Experiment, dataset: Dataset | None) -> tuple[str, ...]:
    """The notes without that on copies, unless the table is known to have some that change the fit."""
    holdout = experiment.holdout
    if _COPIES in notes and dataset is not None:
        tunes_otherwise = is_tuned(experiment) and holdout.groups(dataset) is not None
        if tunes_otherwise or holdout.parts_copies(dataset):
            return tuple(notes)
    return tuple(note for note in notes if note != _COPIES)


FORMAT = "upslope-experiment"
SUFFIX = ".upslope.json"
MAX_BYTES = 2**21


def experiment_to_text(experiment: Experiment) -> str:
    return (
        json.dumps(document(experiment=experiment.model_dump(mode="json")), indent=2, ensure_ascii=False)
        + "\n"
    )


def experiment_from_text(content: str | bytes) -> Experiment:
    """Raises `InputError` if the file is damaged, from a newer version, or beyond the limits."""
    return experiment_in(read_document(content, "file"), "file")


def experiment_in(fields: dict[str, Any], what: str) -> Experiment:
    """The experiment that `read_document` found, whichever version saved it."""
    saved = fields.get("experiment")
    if not isinstance(saved, dict):
        return Experiment.parse(saved)
    try:
        notes = migrate(saved, fields["version"])
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise damaged(what) from None
    return Experiment.parse(saved | {"notes": notes})


def document(**fields: Any) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, **fields}


def read_document(content: str | bytes, what: str) -> dict[str, Any]:
    """The fields of a file or a link, once its size, format and version have been checked."""
    if len(content) > MAX_BYTES:
        raise InputError(
            f"This {what} is too large to be an experiment: the limit is {MAX_BYTES // 2**20} MB. "
            "Open one that Upslope made."
        )
    try:
        fields = json.loads(content)
        # JSON can spell half a Unicode character, which no page could show.
        json.dumps(fields, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise damaged(what) from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"This {what} is not an Upslope experiment. Open one from the Share page.")
    version = fields.get("version")
    if type(version) is not int or version < 1:
        raise damaged(what)
    if version > VERSION:
        raise InputError(
            f"This {what} is from a newer Upslope (format {version}; this one reads up to {VERSION}). "
            "Upgrade Upslope to open it."
        )
    return fields


def damaged(what: str) -> InputError:
    return InputError(f"This {what} is damaged or cut short. Ask for a complete copy of it.")
