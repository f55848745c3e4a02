"""Rebuilds the starter model from the labelled samples, and prints its held-out scores as Markdown."""

import argparse
from pathlib import Path

import cv2

from imaging.fluorescence.patterns import STARTER_FILE
from imaging.learning.starter.card import score_tables
from imaging.learning.starter.examples import VIEWS, load_samples, make_examples


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m imaging.learning.starter", description=__doc__)
    parser.add_argument("fields", type=Path, help="the samples' fields folder")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name(STARTER_FILE))
    parser.add_argument("--views", type=int, default=VIEWS, help="windows drawn from each field")
    options = parser.parse_args()
    try:
        from imaging.learning.starter.building import build_model
        from imaging.learning.starter.training import Recipe
    except ModuleNotFoundError as error:
        parser.error(f"rebuilding needs {error.name}: pip install 'markerlens[deep]'")
    cv2.setNumThreads(1)
    samples = list(load_samples(options.fields))
    model = build_model(samples, make_examples(samples, range(options.views)), Recipe())
    options.out.write_bytes(model.data)
    print(score_tables(model.card["scores"]))


if __name__ == "__main__":
    main()
