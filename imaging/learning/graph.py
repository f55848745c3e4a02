"""Writes ONNX graphs from features to probabilities, in operators that every ONNX Runtime has."""

from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from imaging.learning.model_file import ModelError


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


def check_self_contained(data: bytes) -> None:
    """Refuses a file that could read other files or never end, before ONNX Runtime sees it."""
    try:
        model = onnx.load_from_string(data)
    except DecodeError as error:
        raise ModelError(f"Not a readable ONNX model file: {error}") from error
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    sparse = [*model.graph.sparse_initializer, *(attribute.sparse_tensor for attribute in attributes)]
    tensors = [*model.graph.initializer, *(attribute.t for attribute in attributes)]
    tensors += [part for tensor in sparse for part in (tensor.values, tensor.indices)]
    if any(tensor.external_data for tensor in tensors):
        raise ModelError("The model keeps data in other files, which a Markerlens model never does.")
    if model.functions or any(attribute.HasField("g") for attribute in attributes):
        raise ModelError("The model has loops, branches or functions, which a Markerlens model never has.")
