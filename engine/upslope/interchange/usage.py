"""Two things that change an XGBoost model's predictions, and that its file does not record.

It reads the unstored zeros of a sparse matrix as missing. And after early stopping, R predicts with the trees
up to the best round while Python's `Booster` uses them all, though both write the same file.
"""

from dataclasses import replace

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.interchange.model import source_of, with_nodes, with_origin
from upslope.interchange.nodes import Nodes
from upslope.interchange.readers.xgboost import all_trees_note, best_trees_note, blanked
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Rows
from upslope.questions import Choice, Question

_MANY_ZEROS, _MANY_SPLITS = 0.1, 10
_EXAMINED_ROWS = 20_000


def as_used(model: Model, sparse: bool | None, best_round: bool | None) -> FittedModel:
    """An imported model as its owner runs it. None leaves a matter as it was."""
    form = model.form_
    if not form.is_import:
        raise InputError(
            "Only another library's model can be sparse or stop at its best round. Leave that out."
        )
    if source_of(form).origin.library != "XGBoost" or source_of(form).origin.sparse is not None:
        sparse = None  # Only XGBoost reads zeros so, and in a pipeline the steps have settled it.
    if sparse is None and not source_of(form).origin.best_trees:
        return FittedModel(form)
    nodes, origin = source_of(form).nodes, source_of(form).origin
    if best_round is not None and (n_best := origin.best_trees):
        notes = [note for note in form.notes if note != all_trees_note(n_best, nodes.n_trees)]
        if best_round:
            notes.append(best_trees_note(n_best, nodes.n_trees))
            nodes = _first_trees(nodes, n_best)
        form, origin = replace(form, notes=tuple(notes)), replace(origin, best_trees=None)
    if sparse is not None:
        if sparse and len(nodes.blanking) and not nodes.blank[0] < 0 <= nodes.blank[1]:
            raise InputError(
                "The model already counts another number as missing. Retrain it with NaN for that."
            )
        nodes, origin = blanked(nodes, 0.0) if sparse else nodes, replace(origin, sparse=sparse)
    form = form if nodes is source_of(form).nodes else with_nodes(form, nodes)
    return with_origin(FittedModel(form), best_trees=origin.best_trees, sparse=origin.sparse)


def require_usage(form: Form, X: Rows | None, function: str = "") -> None:
    """Raise the question that must be answered before a verdict on this model, if there is one."""
    if form.source and (n_best := form.source.origin.best_trees):
        n_trees = form.source.nodes.n_trees
        cause = (
            f"Training stopped early, and the first {n_best:,} of the model's {n_trees:,} trees scored best. "
            "Its file does not say which of them you predict with."
        )
        choices = [
            Choice(True, f"The first {n_best:,}, as R does"),
            Choice(False, f"All {n_trees:,}, as Python's Booster.predict does"),
        ]
        raise Question("best_round", cause, choices, function)
    if X is not None and may_be_sparse(form) and seems_sparse(form, form.inputs.encode(X)):
        raise sparse_question(function)


def sparse_question(function: str = "") -> Question:
    cause = (
        "The model may have been trained on a sparse matrix, whose zeros XGBoost reads as missing. Its file "
        "does not say, and its predictions for this table depend on it."
    )
    choices = [Choice(True, "It takes a sparse matrix"), Choice(False, "It takes zeros as numbers")]
    return Question("zero_is_missing", cause, choices, function)


def may_be_sparse(form: Form) -> bool:
    source = form.source
    is_open = source is not None and (source.origin.library, source.origin.sparse) == ("XGBoost", None)
    return is_open and not (source_of(form).nodes.levels or len(source_of(form).nodes.blanking))


def seems_sparse(form: Form, matrix: Floats) -> bool:
    """Whether more of the columns that hold zeros look as if training never saw one, than as if it did."""
    nodes, votes = source_of(form).nodes, 0
    for feature, values in enumerate(matrix[:: len(matrix) // _EXAMINED_ROWS + 1].T):
        splits, positive = nodes.feature == feature, values[values > 0]
        is_number = not form.inputs.schema.columns[feature].has_levels
        if not (is_number and splits.any() and len(positive) and (values == 0).any()):
            continue
        thresholds = nodes.threshold[splits]
        if ((thresholds >= 0) & (thresholds < positive.min())).any():
            votes -= 1  # A split parts the zeros from the next value up.
        elif np.nanmin(values) == 0:
            # XGBoost parts missing values from all others at twice the largest, or below the smallest.
            parts_missing = ((thresholds < 0) | (thresholds >= 2 * positive.max())).any()
            knows_missing = parts_missing or len(np.unique(nodes.missing_left[splits])) > 1
            skips_zeros = (values == 0).mean() >= _MANY_ZEROS and len(thresholds) >= _MANY_SPLITS
            votes += bool(skips_zeros or (knows_missing and not np.isnan(values).any()))
    return votes > 0


def _first_trees(nodes: Nodes, count: int) -> Nodes:
    end = nodes.starts[count]
    names = "feature", "threshold", "missing_left", "left", "right", "value"
    return replace(
        nodes,
        starts=nodes.starts[: count + 1],
        levels={node: levels for node, levels in nodes.levels.items() if node < end},
        blanking=nodes.blanking[nodes.blanking < end],
        **{name: getattr(nodes, name)[:end] for name in names},
    )
