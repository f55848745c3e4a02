"""Exported classifier files, which carry the classifier's folds as unused ONNX constants.

This is apart from `model_file` because importing onnx is slow.
"""

from collections.abc import Iterable

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from imaging.learning.model_file import ModelError

FOLD_PREFIX = "markerlens-fold-"


def bundle_folds(classifier: bytes, folds: Iterable[bytes]) -> bytes:
    """One file that holds the classifier's file and its folds' files."""
    model = onnx.load_from_string(classifier)
    model.graph.initializer.extend(
        helper.make_tensor(f"{FOLD_PREFIX}{number}", TensorProto.UINT8, [len(fold)], fold, raw=True)
        for number, fold in enumerate(folds)
    )
    return bytes(model.SerializeToString())


def split_bundle(data: bytes) -> tuple[bytes, list[bytes]]:
    """The classifier's own file and its folds' files, each checked, since the file is untrusted."""
    model = parse_self_contained(data)
    constants, folds = model.graph.initializer, list[bytes]()
    while constants and constants[-1].name.startswith(FOLD_PREFIX):
        parse_self_contained(fold := constants.pop().raw_data)
        folds.append(fold)
    return (model.SerializeToString() if folds else data), folds


def parse_self_contained(data: bytes) -> onnx.ModelProto:
    """Refuses a file that could read other files or loop forever, before ONNX Runtime sees it."""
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
