"""The tissue scorer against pathologists' grades, known locations, changed files and restained cores."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import spearmanr

from benchmarks.machine import samples_folder
from benchmarks.tissue_reference import mean_dab, read_rgb
from imaging.planes import Pyramid
from imaging.simulation.restain import restain, scale_dab
from imaging.tissue.analysis import analyze_core
from imaging.tissue.score import CoreScore

FOLDERS = ("atlas-cores", "her2-cores", "graded-thumbnails", "ki67")
KNOWN_LOCATIONS = {
    "Ki-67 crops": ("ki67/*.png", "nuclear"),
    "HER2 2+ and 3+": ("her2-cores/[23]_*.jpg", "cytoplasmic"),
    "Mitochondrial protein": ("atlas-cores/55449_*.jpg", "cytoplasmic"),
}
GAINS = (0, 0.25, 0.5, 1, 1.5, 2)
PLANTED = {"cytoplasmic": 0.0, "both": 0.5, "nuclear": 1.0}


def saved(image: Image.Image, image_format: str = "TIFF", **options: int) -> io.BytesIO:
    image.save(stream := io.BytesIO(), image_format, **options)
    stream.seek(0)
    return stream


def _tinted(*gains: float) -> Callable[[np.ndarray], io.BytesIO]:
    return lambda rgb: saved(Image.fromarray(cv2.transform(rgb, np.diag(gains))))


CHANGES: dict[str, Callable[[np.ndarray], io.BytesIO]] = {
    "Turned 90°": lambda rgb: saved(Image.fromarray(rgb).transpose(Image.Transpose.ROTATE_90)),
    "Turned 30°, black corners": lambda rgb: saved(
        Image.fromarray(rgb).rotate(30, Image.Resampling.BILINEAR, expand=True)
    ),
    "JPEG quality 75": lambda rgb: saved(Image.fromarray(rgb), "JPEG", quality=75),
    "JPEG quality 40": lambda rgb: saved(Image.fromarray(rgb), "JPEG", quality=40),
    "Half size": lambda rgb: saved(Image.fromarray(rgb).reduce(2)),
    "Yellow white": _tinted(1, 0.95, 0.85),
    "Blue white": _tinted(0.88, 0.9, 1),
}


def _score(stream: io.BytesIO, method: str = "default") -> CoreScore:
    result = analyze_core(stream, method=method)
    if result.score is None:
        raise SystemExit(f"A sample is unusable: {result.unusable_reason}")
    return result.score


def score_file(path: Path, method: str = "default") -> CoreScore:
    return _score(io.BytesIO(path.read_bytes()), method)


def score_pixels(rgb: np.ndarray) -> CoreScore:
    return _score(saved(Image.fromarray(rgb)))


def print_grades(tissue: Path) -> None:
    print("| Spearman with the pathologists | Cores | Scorer | `--method paper` | Mean DAB |")
    print("|---|---:|---:|---:|---:|")
    for folder, column in (("graded-thumbnails", "score"), ("her2-cores", "her2")):
        labels = pd.read_csv(tissue / folder / "labels.csv", dtype=str)
        paths = [tissue / folder / name for name in labels["image"]]
        methods = [
            [score_file(path, method).level_score for path in paths] for method in ("default", "paper")
        ]
        methods.append([mean_dab(read_rgb(path)) for path in paths])
        grades = labels[column].str.rstrip("+").astype(int)
        print(
            f"| {folder} | {len(paths)} |", *(f"{spearmanr(grades, scores)[0]:.2f} |" for scores in methods)
        )


def print_locations(tissue: Path) -> None:
    print("\n| Stain | Location | Right |\n|---|---|---:|")
    for name, (pattern, location) in KNOWN_LOCATIONS.items():
        right = [score_file(path).location == location for path in tissue.glob(pattern)]
        print(f"| {name} | {location} | {sum(right)} of {len(right)} |")


def print_changes(tissue: Path) -> None:
    moves = []
    for folder in FOLDERS:
        for path in (tissue / folder).glob("*.*g"):
            rgb, original = read_rgb(path), score_file(path).level_score
            moves += [
                (kind, folder, abs(_score(change(rgb)).level_score - original))
                for kind, change in CHANGES.items()
            ]
    largest = (
        pd.DataFrame(moves, columns=["kind", "folder", "move"]).groupby(["kind", "folder"])["move"].max()
    )
    print("\n| Largest move of `level_score` |", *(f"{folder} |" for folder in FOLDERS))
    print("|---|" + "---:|" * len(FOLDERS))
    for kind in CHANGES:
        print(f"| {kind} |", *(f"{largest[kind, folder]:.2f} |" for folder in FOLDERS))


def print_restaining(tissue: Path) -> None:
    rising, errors, located = [], [], []
    for path in (*tissue.glob("atlas-cores/*.jpg"), *tissue.glob("her2-cores/*.jpg")):
        rgb = Pyramid(read_rgb(path)).within(1500)
        rising.append(np.all(np.diff([score_pixels(scale_dab(rgb, gain)).level_score for gain in GAINS]) > 0))
        for location, share in PLANTED.items():
            score = score_pixels(restain(rgb, level=2, nuclear_share=share))
            errors.append(abs(score.level_score - 2))
            located.append(score.location == location)
    print("\n| Restained cores | Result |\n|---|---:|")
    print(f"| Score rises with DAB × {', '.join(map(str, GAINS))} | {sum(rising)} of {len(rising)} |")
    print(f"| Planted location found | {sum(located)} of {len(located)} |")
    print(f"| Mean distance from the planted level 2 | {np.mean(errors):.2f} |")


def main() -> None:
    for print_table in (print_grades, print_locations, print_changes, print_restaining):
        print_table(samples_folder() / "tissue")


if __name__ == "__main__":
    main()
