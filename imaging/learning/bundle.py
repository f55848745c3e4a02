"""A classifier's folds travel in its exported file, as constants that its graph does not use."""

from collections.abc import Iterable

import onnx
from onnx import TensorProto, helper

from imaging.learning.foreign_models import parse_self_contained

FOLD_PREFIX = "markerlens-fold-"


def bundled(classifier: bytes, folds: Iterable[bytes]) -> bytes:
    model = onnx.load_from_string(classifier)
    model.graph.initializer.extend(
        helper.make_tensor(f"{FOLD_PREFIX}{number}", TensorProto.UINT8, [len(fold)], fold, raw=True)
        for number, fold in enumerate(folds)
    )
    return bytes(model.SerializeToString())


def unbundled(data: bytes) -> tuple[bytes, list[bytes]]:
    """The classifier's own file and its folds' files, each inspected, since someone else may have made it."""
    model = parse_self_contained(data)
    constants, folds = model.graph.initializer, list[bytes]()
    while constants and constants[-1].name.startswith(FOLD_PREFIX):
        parse_self_contained(fold := constants.pop().raw_data)
        folds.append(fold)
    return (model.SerializeToString() if folds else data), folds
