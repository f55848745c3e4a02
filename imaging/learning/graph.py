"""Writes ONNX graphs from features to probabilities, in operators that every ONNX Runtime has."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    INPUT = "features"

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Returns the name of the result. An input is such a name, or numbers."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def finish(self, result: str, *, features: int, classes: int) -> onnx.ModelProto:
        nodes = [*self._nodes, helper.make_node("Identity", [result], ["probabilities"])]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])]
            for name, width in ((self.INPUT, features), ("probabilities", classes))
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        graph = helper.make_graph(nodes, "classifier", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
