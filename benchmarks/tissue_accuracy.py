"""The tissue scorer against pathologists' marks and grades, and on changed files and restained cores."""

import io
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from benchmarks.machine import samples_folder
from benchmarks.tissue_reference import mean_dab, read_rgb
from imaging.planes import Pyramid
from imaging.simulation.restain import restain, scale_dab
from imaging.tissue.analysis import CoreResult, analyze_core
from imaging.tissue.cells import FoundCells
from imaging.tissue.options import ScoringOptions
from imaging.tissue.score import CoreScore

FOLDERS = ("atlas-cores", "her2-cores", "graded-thumbnails", "ki67")
KNOWN_LOCATIONS = {
    "Ki-67 crops": ("ki67/*.png", "nuclear"),
    "HER2 2+ and 3+": ("her2-cores/[23]_*.jpg", "cytoplasmic"),
    "Mitochondrial protein": ("atlas-cores/55449_*.jpg", "cytoplasmic"),
}
KI67 = ("ki67-breast", "ki67-camera", "ki67-cores")
GUIDES = (
    *("prostate_cancer_mib_validation_1", "spots_A_08_1_top_left", "spots_B_10_3_top_left"),
    *("ZT76_17_A_1_8", "ZT76_17_B_8_3", "ZT80_16_A_4_3", "7921_A_1_2"),
)
"""The files whose results guided the design. In a folder with none of these, every other file did."""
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


def analyze(path: Path, stream: io.BytesIO | None = None, method: str = "default") -> CoreResult:
    """As `analyze tissue` with no options. `stream` is a changed copy of the file."""
    scoring = ScoringOptions(from_atlas=path.parent.name == "atlas-cores")
    return analyze_core(stream or io.BytesIO(path.read_bytes()), method=method, scoring=scoring)


analyzed = cache(analyze)


def _score(result: CoreResult) -> CoreScore:
    if result.score is None:
        raise SystemExit(f"A sample is unusable: {result.unusable_reason}")
    return result.score


def score_file(path: Path, method: str = "default") -> CoreScore:
    return _score(analyzed(path) if method == "default" else analyze(path, method=method))


def score_pixels(rgb: np.ndarray) -> CoreScore:
    return _score(analyze_core(saved(Image.fromarray(rgb))))


def split(folder: Path, *, held_out: bool) -> list[Path]:
    """The files that guided no choice in the scorer, or else those that did."""
    paths = sorted(folder.glob("*.*g"))
    guides = [path for path in paths if path.stem in GUIDES] or paths[::2]
    return [path for path in paths if (path in guides) != held_out]


def f1(pairs: Iterable[tuple[np.ndarray, pd.DataFrame]]) -> float:
    """Of found points against marked ones, matched one to one within 16 px and pooled over the images."""
    matched = total = 0
    for found, marks in pairs:
        too_far = cdist(found, marks[["x", "y"]]) > 16
        matched += np.sum(~too_far[linear_sum_assignment(too_far)])
        total += len(found) + len(marks)
    return 2 * matched / total


def found_in(path: Path) -> FoundCells:
    found = analyzed(path).found
    assert found is not None
    return found


def nucleus_f1(paths: list[Path]) -> float:
    marks = pd.read_csv(paths[0].parent / "points.csv")
    return f1(
        (found_in(path).cells.points, of_one)
        for path in paths
        for _, of_one in marks[marks["file"] == path.name].groupby("pathologist")
    )


def positive_f1(paths: list[Path], *, counted: bool = True) -> float:
    marks = pd.read_csv(paths[0].parent / "points.csv").query("cell == 'positive'")
    return f1(
        (
            found.cells.points[(found.grades > 0) & (found.counted | (not counted))],
            marks[marks["file"] == path.name],
        )
        for path, found in zip(paths, map(found_in, paths), strict=True)
    )


def index_error(paths: list[Path]) -> float:
    """An image that gets no score counts as 0% positive."""
    given = pd.read_csv(paths[0].parent / "labels.csv", index_col=0).iloc[:, -1]
    scores = {path.name: analyzed(path).score for path in paths}
    return float(
        np.mean(
            [abs((score.positive_percent if score else 0) - given[name]) for name, score in scores.items()]
        )
    )


def share_nuclear(paths: list[Path]) -> float:
    return float(
        np.mean(
            [
                bool(score and score.location == "nuclear")
                for score in (analyzed(path).score for path in paths)
            ]
        )
    )


def type_agreement(tissue: Path, *, held_out: bool, epithelium: bool) -> str:
    """At places that were model-labelled from the pictures alone, before any network was trained."""
    places = pd.read_csv(Path(__file__).with_name("tissue_places.csv"))
    places = places[(places["tissue_type"] == "epithelium") == epithelium]
    right = []
    for name, x, y, _ in places.itertuples(index=False):
        if (Path(name).stem in GUIDES) != held_out:
            types, (width, height) = found_in(tissue / name).type_map, Image.open(tissue / name).size
            right.append(
                (types[y * types.shape[0] // height, x * types.shape[1] // width] == 1) == epithelium
            )
    return f"{np.mean(right):.2f} of {len(right)}"


def print_cells(tissue: Path) -> None:
    print("| Measure | Images | Held out | Guided the design |\n|---|---|---:|---:|")
    for title, measure, folders in (
        ("Nuclei, F1", nucleus_f1, ["nucleus-points"]),
        ("Positive nuclei among the counted cells, F1", positive_f1, KI67[:2]),
        ("Positive nuclei among all cells, F1", partial(positive_f1, counted=False), KI67[:2]),
        ("Ki-67 index, mean error in points", index_error, KI67),
        ("Share called nuclear", share_nuclear, KI67),
    ):
        for folder in folders:
            halves = [split(tissue / folder, held_out=held_out) for held_out in (True, False)]
            print(f"| {title} | {folder} |", *(f"{measure(paths):.2f} of {len(paths)} |" for paths in halves))
    for title, epithelium in (("Epithelium found", True), ("Other tissue rejected", False)):
        figures = (
            type_agreement(tissue, held_out=held_out, epithelium=epithelium) for held_out in (True, False)
        )
        print(f"| {title} | places in cores |", *(f"{figure} |" for figure in figures))
    print("\n| Pixel size from the nuclei | Cores | Microns |\n|---|---:|---|")
    for title, folders in (
        ("HER2 scanner", ("her2-cores", "tumour-poor")),
        ("Ki-67 scanner", ("ki67-cores",)),
    ):
        sizes = [
            analyzed(path).pixel_size or 0 for folder in folders for path in (tissue / folder).glob("*.jpg")
        ]
        low, high = min(sizes), max(sizes)
        print(f"| {title} | {len(sizes)} | {low:.2f} to {high:.2f}: {high / low:.2f} times |")
    print()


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
                (kind, folder, abs(_score(analyze(path, change(rgb))).level_score - original))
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
    def score_of(rgb: np.ndarray) -> CoreScore | None:
        return analyze_core(saved(Image.fromarray(rgb))).score

    rising, errors, located, lost = [], [], [], []
    for path in (*tissue.glob("atlas-cores/*.jpg"), *tissue.glob("her2-cores/*.jpg")):
        rgb = Pyramid(read_rgb(path)).within(1500)
        scaled = [score_of(scale_dab(rgb, gain)) for gain in GAINS]
        planted = {
            name: score_of(restain(rgb, level=2, nuclear_share=share)) for name, share in PLANTED.items()
        }
        rising.append(np.all(np.diff([score.level_score if score else np.nan for score in scaled]) > 0))
        errors += [abs(score.level_score - 2) for score in planted.values() if score]
        located += [bool(score and score.location == name) for name, score in planted.items()]
        lost += [score is None for score in (*scaled, *planted.values())]
    print("\n| Restained cores | Result |\n|---|---:|")
    print(f"| Score rises with DAB × {', '.join(map(str, GAINS))} | {sum(rising)} of {len(rising)} |")
    print(f"| Planted location found | {sum(located)} of {len(located)} |")
    print(f"| Mean distance from the planted level 2 | {np.mean(errors):.2f} |")
    print(f"| Unusable, for want of target cells | {sum(lost)} of {len(lost)} |")


def main() -> None:
    for print_table in (print_cells, print_grades, print_locations, print_changes, print_restaining):
        print_table(samples_folder() / "tissue")


if __name__ == "__main__":
    main()
