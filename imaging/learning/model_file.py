"""A trained classifier as one self-describing ONNX file, with no pickle in it."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime

from imaging.errors import ImageError
from imaging.feature_set import FeatureSet, join_families

FORMAT_VERSION = 1
METADATA_KEY = "markerlens"
# A card's "seen" lists training files by this much of their SHA-256.
SEEN_DIGITS = 12
_BATCH_ROWS = 4096


class ModelError(ImageError):
    """A model file cannot be read, or does not fit the features that it is given."""


@dataclass(frozen=True)
class Model:
    """A graph from float32 features (rows x features, NaN where missing) to probabilities (rows x classes).

    The graph has one input, and the probabilities are its last output. `card` is free-form JSON:
    how the model was trained and how it scored.
    """

    data: bytes = field(repr=False)
    task: str
    name: str
    classes: tuple[str, ...]
    multi_label: bool
    feature_family: str
    feature_version: int
    feature_names: tuple[str, ...] = field(repr=False)
    card: dict[str, Any] = field(repr=False, compare=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        session = _session(data, os.getpid())
        try:
            description = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            if (version := description.pop("format")) != FORMAT_VERSION:
                raise ModelError(f"The model has format {version}; this Markerlens reads {FORMAT_VERSION}.")
            lists = {key: tuple(description[key]) for key in ("classes", "feature_names")}
            model = cls(data, **(description | lists))
            model._check_types()
        except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
            raise ModelError(
                "This ONNX file is not a Markerlens model: it does not describe itself."
            ) from error
        widths = [port.shape[1:] for port in (*session.get_inputs(), session.get_outputs()[-1])]
        if widths != [[len(model.feature_names)], [len(model.classes)]]:
            raise ModelError("The model's graph does not match the features and classes that it lists.")
        return model

    def _check_types(self) -> None:
        texts = (self.task, self.name, self.feature_family, *self.classes, *self.feature_names)
        if not all(isinstance(text, str) and text.isprintable() for text in texts):
            raise TypeError
        if not isinstance(self.card, dict) or len(set(self.classes)) < max(len(self.classes), 2):
            raise TypeError
        seen = self.card.get("seen", {})
        if not all(isinstance(entry, str) for listed in seen.values() for entry in listed):
            raise TypeError

    @property
    def families(self) -> list[str]:
        return self.feature_family.split("+")

    def pick(self, feature_sets: Iterable[FeatureSet]) -> FeatureSet | None:
        """The model's features among an image's, or None if they are absent or of another version."""
        joined = join_families(feature_sets, self.families)
        return joined if joined and joined.version == self.feature_version else None

    def predict(self, features: FeatureSet) -> np.ndarray:
        """Probabilities, a row for each row of features. Columns are picked by name."""
        if (features.family, features.version) != (self.feature_family, self.feature_version):
            raise ModelError(
                f"The model {self.name} needs {self.feature_family} features of version "
                f"{self.feature_version}, not {features.family} features of version {features.version}."
            )
        position = {name: column for column, name in enumerate(features.names)}
        if absent := [name for name in self.feature_names if name not in position]:
            raise ModelError(
                f"The model {self.name} needs features that were not measured: {', '.join(absent[:5])}."
            )
        columns = [position[name] for name in self.feature_names]
        session = _session(self.data, os.getpid())
        probabilities = np.empty((len(features.values), len(self.classes)))
        for start in range(0, len(probabilities), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            batch = features.values[rows].take(columns, axis=1).astype(np.float32, copy=False)
            probabilities[rows] = session.run(None, {session.get_inputs()[0].name: batch})[-1]
        if not ((probabilities >= 0) & (probabilities <= 1 + 1e-5)).all():
            raise ModelError(f"The model {self.name} gives values that are not probabilities.")
        return probabilities


def package_model(graph: Any, **fields: Any) -> Model:
    """Makes an `onnx.ModelProto` a model file, by writing into it every field of `Model` but `data`."""
    description = {"format": FORMAT_VERSION, **fields}
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(description, allow_nan=False))
    return Model.from_bytes(graph.SerializeToString())


def run_graph(data: bytes, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """The first output of an ONNX file."""
    return _session(data, os.getpid()).run(None, inputs)[0]


@lru_cache(maxsize=8)
def _session(data: bytes, process: int) -> onnxruntime.InferenceSession:
    """Keyed by process, so that a forked worker never runs its parent's session."""
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False  # It would keep the memory of the largest picture for good.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise ModelError(f"Not a readable ONNX model file: {error}") from error
