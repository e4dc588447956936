"""From the fields that an earlier release saved to today's, with the same meaning."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]


def _from_version_1(experiment: Fields) -> list[str]:
    notes: list[str] = []
    model = experiment.get("model", "forest")
    if model == "boosting" or (model == "forest" and experiment.get("signs")):
        notes.append(
            f"{'Boosting has' if model == 'boosting' else 'Constrained forests have'} become more accurate "
            "since this experiment was saved. Its choices are the same, but its numbers may differ a little."
        )
    return notes


# Each takes an experiment's JSON to the next version, in place, and returns what the viewer should be told.
_STEPS: tuple[Callable[[Fields], list[str]], ...] = (_from_version_1,)
VERSION = len(_STEPS) + 1


def migrate(experiment: Fields, version: int) -> list[str]:
    """Bring `experiment` up to `VERSION`. It has not been validated, so a step may raise on a damaged one."""
    return [note for step in _STEPS[version - 1 :] for note in step(experiment)]
