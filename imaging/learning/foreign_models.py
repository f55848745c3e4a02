"""Inspects a model file that someone else made."""

import onnx
from google.protobuf.message import DecodeError

from imaging.learning.model_file import ModelError


def parse_self_contained(data: bytes) -> onnx.ModelProto:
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
    return model
