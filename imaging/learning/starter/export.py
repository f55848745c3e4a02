"""Writes an ensemble as an ONNX graph."""

import onnx

from imaging.learning.graph import Graph
from imaging.learning.learners.dense import Layers
from imaging.learning.starter.network import LIMIT
from imaging.learning.starter.scoring import Calibration
from imaging.learning.starter.training import Ensemble


def ensemble_graph(ensemble: Ensemble, calibration: Calibration) -> onnx.ModelProto:
    """From features to the calibrated probability of the members' mean logit."""
    graph, scaling = Graph(), ensemble.scaling
    missing = graph.add("IsNaN", graph.INPUT)
    tamed = graph.add("Asinh", graph.add("Div", graph.INPUT, scaling.unit))
    standard = graph.add("Div", graph.add("Sub", tamed, scaling.centre), scaling.spread)
    filled = graph.add("Clip", graph.add("Where", missing, 0.0, standard), -LIMIT, LIMIT)
    flags = graph.add(
        "Gather", graph.add("Cast", missing, to=onnx.TensorProto.FLOAT), scaling.flagged, axis=1
    )
    inputs = graph.add("Concat", filled, flags, axis=1)
    logits = [Layers(network.weights, network.biases).write(graph, inputs) for network in ensemble.networks]
    scaled = graph.add("Mul", graph.add("Mean", *logits), calibration.slope)
    probabilities = graph.add("Sigmoid", graph.add("Add", scaled, calibration.offsets))
    return graph.finish(probabilities, features=len(scaling.unit), classes=len(calibration.offsets))
