"""Proofs are about the exact sum of the trees, but the library that an imported model came from rounds it."""

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.any_model import GridModel
from upslope.model.estimator import Model, inverse_link
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import value_bound
from upslope.trees.prediction import staged_sums


def noise_of(model: Model) -> float:
    """A move of the raw output that is no larger than this does not count."""
    if isinstance(model, GridModel):
        return model.noise
    structure = model.structure()
    return structure.noise if isinstance(structure, Ensemble) else 0.0


def coverage(model: Model, each_tree_obeys: bool) -> str:
    """What a proof says of the source's own predictions. Nothing for a model of Upslope's."""
    ensemble = model.structure()
    if not isinstance(ensemble, Ensemble) or ensemble.source_type is None:
        return ""
    kind = np.dtype(ensemble.source_type).name
    if each_tree_obeys:  # Rounding never reverses the order of two sums whose terms are in order.
        return f"Every tree keeps the sign by itself, so the proof also holds for the source's {kind} sums."
    output = {"identity": "prediction", "log": "log of the prediction", "logit": "log-odds"}[model.link]
    return (
        f"The proof is of the exact sum of the trees. The source rounds that sum to {kind}, which can move "
        f"the {output} the wrong way by at most {rounding_bound(ensemble):.2g}."
    )


def _last_digit(ensemble: Ensemble) -> float:
    """No partial sum in the source's arithmetic has a coarser last binary digit than this."""
    if ensemble.source_type is None:
        return 0.0
    return float(np.finfo(ensemble.source_type).eps) * (abs(ensemble.base) + value_bound(ensemble.trees))


def rounding_bound(ensemble: Ensemble) -> float:
    """The most that the source's rounding can add to the difference between two raw outputs."""
    return ensemble.noise + (ensemble.n_trees + 4) * _last_digit(ensemble)


def margins(ensemble: Ensemble) -> list[tuple[float, bool]]:
    """The sizes of fall to search above, in turn, while rounding hides the falls that are found.

    With each goes whether smaller falls are below the source's last digit, so that finding none is a proof.
    """
    if ensemble.source_type is None:
        return [(0.0, True)]
    unheld = ensemble.noise + _last_digit(ensemble)
    return [(ensemble.noise, True), (unheld, True), (rounding_bound(ensemble), False)]


def source_confirms(model: Model, pairs: Floats, responses: Floats, ways: Ints) -> Flags:
    """Whether (pairs, 2, features) inputs still go against their `ways` in their source's arithmetic."""
    if isinstance(model, GridModel):
        return np.abs(np.diff(responses)[:, 0]) > model.noise
    ensemble = model.structure()
    if not isinstance(ensemble, Ensemble) or ensemble.source_type is None or not len(pairs):
        return np.ones(len(pairs), bool)
    sums = staged_sums(ensemble.trees, ensemble.bins.apply(np.concatenate(pairs)))
    terms = np.vstack([np.full(sums.shape[1], ensemble.base), np.diff(sums, axis=0, prepend=0)])
    with np.errstate(over="ignore", invalid="ignore"):
        raw = terms.astype(ensemble.source_type).cumsum(axis=0)[-1]
        first, second = inverse_link(model.link, raw).reshape(-1, 2).T
        # Libraries differ in the last digit of their exponentials.
        doubt = 0 if model.link == "identity" else 2 * np.spacing(np.maximum(first, second))
        return (ways * (first - second) > doubt) & (np.abs(np.diff(sums[-1])[::2]) > ensemble.noise)
