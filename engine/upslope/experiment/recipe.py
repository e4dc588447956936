"""From an experiment to an estimator."""

from dataclasses import dataclass
from typing import Any, Self

from upslope.estimators import new_estimator
from upslope.experiment.settings import Experiment
from upslope.model.estimator import Model
from upslope.model.signs import Sign

# A forest's size grows as trees × rows / leaf size. Past this, each tree draws fewer rows than there are.
_MOST_FOREST_CELLS = 10_000_000


@dataclass(frozen=True)
class Recipe:
    """An estimator's class and parameters, and nothing that does not change the fit."""

    name: str
    parameters: tuple[tuple[str, Any], ...]
    signs: tuple[tuple[str, Sign], ...] = ()
    order: tuple[str, ...] = ()
    codes: tuple[tuple[str, tuple[float, ...]], ...] = ()
    is_bagged: bool = False

    @classmethod
    def of(cls, experiment: Experiment, constrained: bool = True) -> Self:
        signs = tuple(experiment.active_signs.items()) if constrained else ()
        codes = tuple(item for item in experiment.roles.codes.items() if item[0] not in experiment.left_out)
        kind, task = experiment.kind, "Regressor" if experiment.roles.positive is None else "Classifier"
        parameters = tuple(kind.parameters(experiment, bool(signs)).items())
        order = experiment.active_order if constrained else ()
        return cls(kind.estimator.format(task=task), parameters, signs, order, codes, kind.is_bagged)

    def arguments(self, n_rows: int) -> dict[str, Any]:
        """The estimator's keyword arguments, for training on this many rows."""
        arguments = dict(self.parameters)
        if self.is_bagged:
            most_rows = _MOST_FOREST_CELLS * arguments["min_samples_leaf"] // arguments["n_estimators"]
            if n_rows > most_rows:
                arguments["max_samples"] = most_rows
        if self.signs:
            arguments["monotonic_cst"] = {name: sign.plain for name, sign in self.signs}
        if self.codes:
            arguments["codes"] = {name: list(codes) for name, codes in self.codes}
        if self.order:
            arguments["order"] = list(self.order)
        return arguments

    def estimator(self, n_rows: int) -> Model:
        return new_estimator(self.name, self.arguments(n_rows))
