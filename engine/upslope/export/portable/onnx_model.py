"""A model as an ONNX graph in float64."""

from collections.abc import Iterator, Sequence

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.data.presets import Formula
from upslope.export.portable import onnx_cells
from upslope.export.portable.inputs import Input, inputs_of
from upslope.export.portable.language import Language, Moment, Operation
from upslope.export.portable.onnx_graph import ML, Graph
from upslope.export.portable.prediction import prediction
from upslope.interchange.from_ensemble import Flat, View
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.estimator import Model

_SETS_AT_ONCE = 32  # Bounds the memory that a large batch's tests of levels take.
_NODES_AT_ONCE = 20_000  # ONNX Runtime takes 30 times as long to load a whole forest as one operator.


class _Operators(Language[str]):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __call__(self, operation: Operation, *arguments: str | float) -> str:
        return self.graph.add(
            operation, *(each if isinstance(each, str) else float(each) for each in arguments)
        )

    def number(self, column: Input) -> str:
        return column.name

    def level(self, column: Input) -> str:
        return onnx_cells.level(self.graph, column)

    def moment(self, column: Input) -> Moment[str]:
        return onnx_cells.moment(self.graph, column)

    def lookup(self, position: str, table: Floats, missing: float) -> str:
        return self.graph.add("Gather", np.append(table, missing), self._index(position, len(table)))

    def sum_trees(self, flat: Flat, features: Sequence[str]) -> list[str]:
        """A test of levels is a looked-up column of 0 and 1.

        ONNX has such a test, but ONNX Runtime copies the branch below it for each level, and so for each
        combination of levels along a path.
        """
        nodes, graph = flat.nodes, self.graph
        common = graph.add(
            "Concat", *(self._view(view, features[view.feature]) for view in flat.views), axis=1
        )
        feature, threshold, terms = nodes.feature.copy(), nodes.threshold.copy(), []
        for trees, on_levels in _groups(nodes):
            parts, width = [common], len(flat.views)
            for index in np.unique(nodes.feature[on_levels]).tolist():
                own = [node for node in on_levels if nodes.feature[node] == index]
                n_levels = 1 + max(int(nodes.levels[node].max(initial=0)) for node in own)
                table = np.zeros((n_levels + 1, len(own)))
                for place, node in enumerate(own):
                    table[nodes.levels[node], place], feature[node], threshold[node] = 1, width + place, 0.5
                rows = graph.add("Squeeze", self._index(features[index], n_levels), [1])
                parts.append(graph.add("Gather", graph.cast(graph.constant(table > 0), np.float64), rows))
                width += len(own)
            matrix = graph.add("Concat", *parts, axis=1) if on_levels else common
            terms.append(self._ensemble(matrix, nodes, feature, threshold, trees))
        return terms

    def _ensemble(self, matrix: str, nodes: Nodes, feature: Ints, threshold: Floats, trees: slice) -> str:
        starts = nodes.starts[trees.start : trees.stop + 1]
        span = slice(starts[0], starts[-1])
        is_leaf, roots = nodes.feature[span] == LEAF, starts[:-1] - starts[0]
        ids = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
        left, right = (
            (roots.repeat(np.diff(starts)) + side[span])[~is_leaf] for side in (nodes.left, nodes.right)
        )
        return self.graph.add(
            "TreeEnsemble",
            matrix,
            domain=ML,
            n_targets=1,
            tree_roots=ids[roots].tolist(),
            nodes_modes=np.zeros(len(left), np.uint8),  # True if the value is at most the threshold.
            nodes_featureids=feature[span][~is_leaf].tolist(),
            nodes_splits=threshold[span][~is_leaf],
            nodes_missing_value_tracks_true=nodes.missing_left[span][~is_leaf].astype(int).tolist(),
            nodes_truenodeids=ids[left].tolist(),
            nodes_trueleafs=is_leaf[left].astype(int).tolist(),
            nodes_falsenodeids=ids[right].tolist(),
            nodes_falseleafs=is_leaf[right].astype(int).tolist(),
            leaf_targetids=[0] * int(is_leaf.sum()),
            leaf_weights=nodes.value[span][is_leaf],
        )

    def _view(self, view: View, value: str) -> str:
        seen = value if view.rest is None else self("Where", self("IsNaN", value), np.nan, view.rest)
        for low, high, to in view.moves:
            within = self("And", self("Less", low, value), self("LessOrEqual", value, high))
            seen = self("Where", within, np.nan if to is None else to, seen)
        return seen

    def _index(self, position: str, count: int) -> str:
        """`count` for a missing value, and for any position from there on."""
        return self.graph.cast(self("Where", self("Less", position, count), position, count), np.int64)


def _groups(nodes: Nodes) -> Iterator[tuple[slice, list[int]]]:
    """Runs of trees, and their splits on levels."""
    on_levels, first = sorted(nodes.levels), 0
    before = np.searchsorted(on_levels, nodes.starts)
    for end in range(1, nodes.n_trees + 1):
        is_large = nodes.starts[end] - nodes.starts[first] >= _NODES_AT_ONCE
        if end == nodes.n_trees or is_large or before[end] - before[first] >= _SETS_AT_ONCE:
            yield slice(first, end), on_levels[before[first] : before[end]]
            first = end


def onnx_bytes(model: Model, features: list[Input | Formula], description: str) -> bytes:
    graph = Graph(inputs_of(features))
    return graph.serialised(prediction(_Operators(graph), model, features), description)
