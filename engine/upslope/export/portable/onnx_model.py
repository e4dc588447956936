"""A model as an ONNX graph in float64."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from upslope.arrays import Floats, Ints
from upslope.data.presets import Formula
from upslope.export.portable.inputs import Input, inputs_of, result_names
from upslope.export.portable.prediction import Format, Moment, prediction
from upslope.interchange.from_ensemble import Flat, View
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.form import Form
from upslope.model.language import Operation
from upslope.model.schema import Schema

ML = "ai.onnx.ml"

_OPSETS = {"": 20, ML: 5}  # The first versions with operators on text, and with trees in float64.
_IR_VERSION = 10


class _Graph:
    """A graph under construction. A value is a name, and has the shape (rows, 1) unless said otherwise."""

    def __init__(self, inputs: list[Input]) -> None:
        self.inputs, self.prefix = inputs, "_"
        while any(column.name.startswith(self.prefix) for column in inputs):
            self.prefix += "_"
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[object, onnx.TensorProto] = {}

    def add(self, operator: str, *arguments: str | ArrayLike, domain: str = "", **attributes: Any) -> str:
        """An argument that is not a name is a constant."""
        return self.add_several(1, operator, *arguments, domain=domain, **attributes)[0]

    def add_several(
        self, n_outputs: int, operator: str, *arguments: str | ArrayLike, domain: str = "", **attributes: Any
    ) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in arguments]
        outputs = [f"{self.prefix}{len(self.nodes)}_{place}" for place in range(n_outputs)]
        for key, value in attributes.items():
            attributes[key] = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            stored = array.astype(object) if array.dtype.kind == "U" else array
            self.constants[key] = numpy_helper.from_array(stored, f"{self.prefix}c{len(self.constants)}")
        return self.constants[key].name

    def cast(self, value: str, dtype: type[np.generic]) -> str:
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def serialised(self, results: list[str], names: list[str], description: str) -> bytes:
        def column(name: str, is_text: bool = False) -> onnx.ValueInfoProto:
            kind = onnx.TensorProto.STRING if is_text else onnx.TensorProto.DOUBLE
            return helper.make_tensor_value_info(name, kind, ["rows", 1])

        named = (helper.make_node("Identity", [old], [new]) for old, new in zip(results, names, strict=True))
        graph = helper.make_graph(
            [*self.nodes, *named],
            "upslope",
            [column(each.name, each.is_text) for each in self.inputs],
            [column(name) for name in names],
            list(self.constants.values()),
        )
        opsets = [helper.make_opsetid(*item) for item in _OPSETS.items()]
        return helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=_IR_VERSION,
            producer_name="Upslope",
            doc_string=description,
        ).SerializeToString()


_MOST_LOOSE_LETTERS = 20_000  # Beyond them a pattern is too large, and only the levels' own spellings match.
_SPACE = r"[\t-\r\x1c-\x1f\x{85}\p{Z}]*"  # `values.SPACES`, as ONNX Runtime's patterns name them.
_EMPTY = ("", "NaT", "nan", "None", "<NA>")  # What pandas and NumPy make of a missing date, as text.
_DATE = (
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:\d\d)?)?)?"
    r"|\d{8}(T000000)?"
)


def _level(graph: _Graph, column: Input) -> str:
    if not column.is_text:
        position = _encoded(graph, column.name, column.numbers, np.float64, column.other)
        return graph.add("Where", graph.add("IsNaN", column.name), np.nan, position)
    if not column.loose or not 0 < sum(map(len, column.words)) <= _MOST_LOOSE_LETTERS:
        return _encoded(graph, column.name, column.words, object)
    # No operator drops spaces or case, so one pattern gives each bit of the position, counted from 1.
    distinct, places = _distinct(graph, column.name)
    patterns = [(_loose(word), place + 1) for word, place in column.words.items()]
    patterns += [(_any_spelling(value), place + 1) for value, place in column.numbers.items()]
    total = graph.constant(-1.0)
    for bit in (2**power for power in range(max(count for _, count in patterns).bit_length())):
        matches = _matches(graph, distinct, (pattern for pattern, count in patterns if count & bit))
        total = graph.add("Add", total, graph.add("Where", matches, float(bit), 0.0))
    return graph.add("Gather", graph.add("Where", graph.add("Less", total, 0.0), np.nan, total), places)


def _moment(graph: _Graph, column: Input) -> Moment[str]:
    def pieces(text: str, mark: str, count: int = 2, filler: str = "") -> list[str]:
        """The first `count` pieces between marks, with `filler` for those that a cell lacks."""
        padded = graph.add("StringConcat", text, graph.constant((mark + filler) * (count - 1) + mark + "."))
        split, _ = graph.add_several(2, "StringSplit", padded, delimiter=mark, maxsplit=count)
        return [graph.add("Gather", split, place, axis=1) for place in range(count)]

    def numbers(text: str, mark: str, count: int) -> list[str]:
        padded = graph.add("StringConcat", graph.constant("0"), text)
        return [graph.cast(piece, np.float64) for piece in pieces(padded, mark, count, "0")]

    def minutes(hours: str, rest: str) -> str:
        return graph.add("Add", graph.add("Mul", hours, 60.0), rest)

    def digits(value: str, unit: float) -> str:
        return graph.add("Floor", graph.add("Div", value, unit))

    distinct, places = _distinct(graph, column.name)
    is_empty = _matches(graph, distinct, map(_loose, (*_EMPTY, *column.absent_words)))
    text = graph.add("Where", _matches(graph, distinct, [_DATE]), distinct, graph.constant("0"))
    day, after_t = pieces(text, "T")
    day, after_space = pieces(day, " ")
    clock, _ = pieces(graph.add("StringConcat", after_t, after_space), "Z")
    clock, east = pieces(clock, "+")
    clock, west = pieces(clock, "-")
    *time, seconds = numbers(clock, ":", 3)
    offset = graph.add("Sub", minutes(*numbers(east, ":", 2)), minutes(*numbers(west, ":", 2)))
    year, month, date = numbers(day, "-", 3)
    joined = graph.add("Less", 9999.0, year)  # As in 20241231.
    hundreds, years = digits(year, 100.0), digits(year, 10_000.0)
    parts = (
        graph.add("Where", joined, years, year),
        graph.add("Where", joined, graph.add("Sub", hundreds, graph.add("Mul", years, 100.0)), month),
        graph.add("Where", joined, graph.add("Sub", year, graph.add("Mul", hundreds, 100.0)), date),
        graph.add("Sub", minutes(*time), offset),
        seconds,
    )
    return Moment._make(
        graph.add("Gather", graph.add("Where", is_empty, np.nan, part), places) for part in parts
    )


def _distinct(graph: _Graph, column: str) -> tuple[str, str]:
    """The (n,) distinct cells, and each row's place among them."""
    distinct, _, places, _ = graph.add_several(4, "Unique", column)
    return distinct, graph.add("Unsqueeze", places, [1])


def _encoded(
    graph: _Graph, column: str, places: Mapping[Any, int], dtype: type, other: float = np.nan
) -> str:
    keys: Any = np.array(list(places) or [dtype() if dtype is np.float64 else ""], dtype)
    found = graph.add(
        "LabelEncoder",
        column,
        domain=ML,
        keys_tensor=keys,
        values_tensor=np.arange(len(keys)),
        default_tensor=np.array([-1]),
    )
    return graph.add("Gather", np.array([*places.values(), other], np.float64), found)


def _matches(graph: _Graph, text: str, patterns: Iterable[str]) -> str:
    return graph.add("RegexFullMatch", text, pattern=f"(?i){_SPACE}(?:{'|'.join(patterns)}){_SPACE}")


def _loose(word: str) -> str:
    """A pattern for the word in any spacing. Letters are written as code points, which need no escaping."""
    return _SPACE.join(rf"\x{{{ord(letter):x}}}" for letter in word if not letter.isspace())


def _any_spelling(value: float) -> str:
    """A pattern for the number, with any zeros before it or after its decimals."""
    whole, _, decimals = np.format_float_positional(abs(value), trim="-").partition(".")
    after = re.escape(f".{decimals}") + "0*" if decimals else r"(\.0*)?"
    return f"{'-' if value < 0 else ''}0*{whole}{after}"


_SETS_AT_ONCE = 32  # Bounds the memory that a large batch's tests of levels take.
_NODES_AT_ONCE = 20_000  # ONNX Runtime takes 30 times as long to load a whole forest as one operator.


class _Operators(Format[str]):
    def __init__(self, schema: Schema, graph: _Graph) -> None:
        super().__init__(schema)
        self.graph = graph

    def __call__(self, operation: Operation, *arguments: str | float) -> str:
        return self.graph.add(
            operation, *(each if isinstance(each, str) else float(each) for each in arguments)
        )

    def number(self, column: Input) -> str:
        return column.name

    def level(self, column: Input) -> str:
        return _level(self.graph, column)

    def moment(self, column: Input) -> Moment[str]:
        return _moment(self.graph, column)

    def lookup(self, position: str, table: Floats, missing: float) -> str:
        return self.graph.add("Gather", np.append(table, missing), self._index(position, len(table)))

    def sum_flat(self, flat: Flat, features: Sequence[str]) -> list[str]:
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
        """The position as an integer. A missing one, or one past the end, becomes `count`."""
        return self.graph.cast(self("Where", self("Less", position, count), position, count), np.int64)


def _groups(nodes: Nodes) -> Iterator[tuple[slice, list[int]]]:
    """The runs of trees that share an operator, each with its splits on levels."""
    on_levels, first = sorted(nodes.levels), 0
    before = np.searchsorted(on_levels, nodes.starts)
    for end in range(1, nodes.n_trees + 1):
        is_large = nodes.starts[end] - nodes.starts[first] >= _NODES_AT_ONCE
        if end == nodes.n_trees or is_large or before[end] - before[first] >= _SETS_AT_ONCE:
            yield slice(first, end), on_levels[before[first] : before[end]]
            first = end


def onnx_bytes(form: Form, features: list[Input | Formula], description: str) -> bytes:
    graph = _Graph(inputs_of(features))
    results = prediction(_Operators(form.inputs.schema, graph), form, features)
    return graph.serialised(results, result_names(form, graph.inputs), description)
