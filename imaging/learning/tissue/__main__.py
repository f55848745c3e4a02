"""Trains both networks, and writes them over the shipped ones."""

import argparse
from pathlib import Path

import numpy as np
import torch

from imaging.learning.tissue import training
from imaging.learning.tissue.networks import export
from imaging.tissue.networks import MODELS


def main() -> None:
    parser = argparse.ArgumentParser("python -m imaging.learning.tissue", description=__doc__)
    parser.add_argument("samples", type=Path, help="the sample data, with its training/ and tissue/ folders")
    samples, random = parser.parse_args().samples, np.random.default_rng(0)
    torch.manual_seed(0)
    nuclei = training.train_nuclei(samples, random, steps=10_000)
    export(nuclei, MODELS / "nuclei.onnx", channels=3)  # The second network learns from this file's answers.
    examples = training.type_examples(training.typed_sources(samples, nuclei, random), random, count=16_000)
    export(training.train_types(examples, random, steps=11_000), MODELS / "tissue-types.onnx", channels=4)


if __name__ == "__main__":
    main()
