"""Writes an ensemble as an ONNX graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from imaging.learning.starter.network import LIMIT
from imaging.learning.starter.training import Ensemble


def ensemble_graph(ensemble: Ensemble, slope: np.ndarray, offset: np.ndarray) -> onnx.ModelProto:
    """Features to probabilities: sigmoid(slope * the members' mean logit + offset)."""
    nodes, constants = [], []

    def constant(value: np.ndarray | float, dtype: type = np.float32) -> str:
        constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"constant_{len(constants)}"))
        return constants[-1].name

    def node(operation: str, *inputs: str, output: str = "", **attributes: int) -> str:
        nodes.append(helper.make_node(operation, inputs, [output or f"value_{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    scaling = ensemble.scaling
    missing = node("IsNaN", "features")
    tamed = node("Asinh", node("Div", "features", constant(scaling.unit)))
    standard = node("Div", node("Sub", tamed, constant(scaling.centre)), constant(scaling.spread))
    filled = node("Clip", node("Where", missing, constant(0), standard), constant(-LIMIT), constant(LIMIT))
    flags = node(
        "Gather", node("Cast", missing, to=TensorProto.FLOAT), constant(scaling.flagged, np.int64), axis=1
    )
    inputs = node("Concat", filled, flags, axis=1)
    logits = []
    for network in ensemble.networks:
        layer = inputs
        for depth, (weights, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            layer = node("Gemm", node("Relu", layer) if depth else layer, constant(weights), constant(bias))
        logits.append(layer)
    calibrated = node("Add", node("Mul", node("Mean", *logits), constant(slope)), constant(offset))
    node("Sigmoid", calibrated, output="probabilities")

    source = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", len(scaling.unit)])
    result = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", len(offset)])
    graph = helper.make_graph(nodes, "ensemble", [source], [result], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
