"""F1 at IoU 0.5 of nuclei against drawn outlines, and of cells against the Atlas's automatic masks."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks import field_reference
from benchmarks.machine import describe_machine, samples_folder
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.segmentation import segment_field
from imaging.planes import rescale

# The nuclei images that the segmenter's settings were chosen on. All four cell masks were used too.
TUNED_ON = ("0", "10", "11")
CELL_LINES = {"gnf": "U2OS", "ic100": "3T3"}


@dataclass(frozen=True)
class Case:
    planes: Mapping[str, np.ndarray]
    truth: np.ndarray


def match_counts(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The numbers of matched, true and found objects. Above an IoU of 0.5, a match is unique."""
    columns = int(found.max()) + 1
    pairs = truth.astype(np.int64) * columns + found
    overlap = np.bincount(pairs.ravel(), minlength=(int(truth.max()) + 1) * columns).reshape(-1, columns)
    true_areas, found_areas = overlap.sum(axis=1), overlap.sum(axis=0)
    matched = 2 * overlap > true_areas[:, None] + found_areas - overlap
    return np.array(
        [matched[1:, 1:].sum(), np.count_nonzero(true_areas[1:]), np.count_nonzero(found_areas[1:])]
    )


def f1(counts: np.ndarray) -> float:
    return 2 * counts[0] / max(1, counts[1] + counts[2])


def segment(planes: Mapping[str, np.ndarray], method: str = "default") -> np.ndarray:
    """Cells if there is more than a DNA plane, and otherwise nuclei, through the path that files take."""
    files = {
        f"field_{colour}.tif": io.BytesIO(
            cv2.imencode(".tif", plane, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()
        )
        for colour, plane in planes.items()
    }
    field = load_field(files)
    cells, nuclei = segment_field(field.image, method=method, nuclei=field.nuclei)
    return cells if len(planes) > 1 else nuclei


def plain_baseline(planes: Mapping[str, np.ndarray]) -> np.ndarray:
    return field_reference.cells(planes) if len(planes) > 1 else field_reference.nuclei(planes["blue"])


def as_jpeg(plane: np.ndarray) -> np.ndarray:
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", plane, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_GRAYSCALE)
    )


def unevenly_lit(plane: np.ndarray) -> np.ndarray:
    """Light that falls to 40% across the field, on a sloping background, from a 16-bit camera."""
    light = np.linspace(0.4, 1, plane.shape[1])
    noise = np.random.default_rng(0).normal(0, 8, plane.shape)
    return (400 + 16 * light * (plane + 0.3 * np.percentile(plane, 95)) + noise).astype(np.uint16)


def _altered(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Mapping[str, np.ndarray]], np.ndarray]:
    return lambda planes: segment({colour: change(plane) for colour, plane in planes.items()})


COLUMNS: dict[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = {
    "Default": segment,
    "Quarter size": _altered(lambda plane: rescale(plane, 0.25)),
    "1.5 times the size": _altered(lambda plane: rescale(plane, 1.5)),
    "JPEG 60": _altered(as_jpeg),
    "Uneven light": _altered(unevenly_lit),
    "`paper`": lambda planes: segment(planes, "paper"),
    "Plain baseline": plain_baseline,
}


def _grey(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


def sample_sets(samples: Path) -> Iterator[tuple[str, list[Case]]]:
    for prefix, cell_line in CELL_LINES.items():
        for tuned in (False, True):
            paths = [
                path
                for path in sorted((samples / "nuclei" / "images").glob(f"{prefix}-*.png"))
                if (path.stem.rpartition("-")[2] in TUNED_ON) == tuned
            ]
            cases = [
                Case({"blue": _grey(path)}, _grey(samples / "nuclei" / "masks" / path.name)) for path in paths
            ]
            yield f"{cell_line} nuclei, {'tuned on' if tuned else 'held out'}", cases
    masks = sorted((samples / "fields" / "cell-masks").glob("*.png"))
    full = samples / "fields" / "full"
    yield (
        "Cells, tuned on",
        [Case(field_reference.read_field(full / mask.stem), _grey(mask)) for mask in masks],
    )


def score(cases: list[Case], method: Callable[[Mapping[str, np.ndarray]], np.ndarray]) -> np.ndarray:
    counts = np.zeros(3, int)
    for case in cases:
        found = method(case.planes).astype(np.uint16)
        size = case.truth.shape[::-1]
        counts += match_counts(case.truth, cv2.resize(found, size, interpolation=cv2.INTER_NEAREST_EXACT))
    return counts


def main() -> None:
    cv2.setNumThreads(1)
    print(f"{describe_machine()}\n\n| Set | Images | Objects | {' | '.join(COLUMNS)} |")
    print("|---" * (3 + len(COLUMNS)) + "|")
    for name, cases in sample_sets(samples_folder()):
        counts = [score(cases, method) for method in COLUMNS.values()]
        scores = " | ".join(f"{f1(one):.2f}" for one in counts)
        print(f"| {name} | {len(cases)} | {counts[0][1]} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
