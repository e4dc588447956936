"""An ONNX graph under construction."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from upslope.export.portable.inputs import Input, result_name

ML = "ai.onnx.ml"

_OPSETS = {"": 20, ML: 5}  # The first with operators on text, and with trees in float64.
_IR_VERSION = 10


class Graph:
    """Values are known by their names. Unless said otherwise, each is (rows, 1)."""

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

    def serialised(self, result: str, description: str) -> bytes:
        def column(name: str, is_text: bool = False) -> onnx.ValueInfoProto:
            kind = onnx.TensorProto.STRING if is_text else onnx.TensorProto.DOUBLE
            return helper.make_tensor_value_info(name, kind, ["rows", 1])

        output = result_name(self.inputs)
        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [result], [output])],
            "upslope",
            [column(each.name, each.is_text) for each in self.inputs],
            [column(output)],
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
