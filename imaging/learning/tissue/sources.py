"""The images that the models learn from. Their licences allow it: see docs/tissue-models.md."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.measure import regionprops_table

from imaging.learning.tissue.restaining import Random, Staining
from imaging.simulation.cores import simulate_core
from imaging.tissue.stains import absorbance, counterstain_blueness, optical_density, unmix

LABELS = Path(__file__).parent / "labels"
CORE_PIXEL_SIZES = {"atlas-cores": 0.45, "her2-cores": 0.23, "tumour-poor": 0.23}
SET_ASIDE = ("55449_A_1_6", "150481_A_8_5", "2_a5593c5e", "7921_A_1_2")
FINEST = 0.6
"""Microns a pixel. Finer images are shrunk to this once, so that cutting a tile from them does not alias."""
NUCLEUS_DIAMETER = 7.5
"""Microns, assumed where a set gives no pixel size."""

# A tissue label has a bit for each type that the place may be, and 0 where nothing is known.
EPITHELIUM, STROMA, IMMUNE, OTHER = 1, 2, 4, 8
_TILE_LABELS = {
    **dict.fromkeys(("TUM", "TUMOR"), EPITHELIUM),
    **dict.fromkeys(("STR", "MUS", "STROMA"), STROMA),
    **dict.fromkeys(("LYM", "LYMPHO"), IMMUNE),
    **dict.fromkeys(("MUC", "DEB", "DEBRIS"), OTHER),
    **dict.fromkeys(("ADI", "ADIPOSE"), STROMA | OTHER),
}


@dataclass(frozen=True)
class Source:
    """An image with what is known of it. The planes have the image's shape."""

    name: str
    rgb: np.ndarray
    staining: Staining
    pixel_size: float
    nuclei: np.ndarray | None = None
    """Labels, uint16."""
    centres: np.ndarray | None = None
    """Float32, rising to 1 at the centre of each nucleus."""
    types: np.ndarray | None = None


def outlined_nuclei(samples: Path) -> dict[str, list[Source]]:
    """By set, the images whose nuclei people have outlined."""
    sets: dict[str, list[Source]] = {"tnbc": [], "dsb2018": [], "fluorescence": []}
    for name in ("tnbc", "dsb2018", "bbbc039"):
        for row, rgb, mask in _rows(samples / "training" / name):
            is_fluorescent = name == "bbbc039" or row.get("label") == "fluorescence"
            if is_fluorescent:
                low, high = np.percentile(rgb, 5), np.percentile(rgb[mask > 0], 90)
                rgb = (235 * 10 ** (-0.7 * np.clip((rgb - low) / (high - low), 0, 1.5))).astype(np.uint8)
            areas = np.bincount(mask.ravel())[1:]
            diameter = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)
            pixel_size = float(row["um_per_px"] or NUCLEUS_DIAMETER / diameter)
            source = _source(
                row["file"], rgb, "grey" if is_fluorescent else "eosin", pixel_size, tinted=name == "dsb2018"
            )
            sets["fluorescence" if is_fluorescent else name].append(with_nuclei(source, _like(mask, source)))
    return sets


def with_nuclei(source: Source, nuclei: np.ndarray) -> Source:
    centres: np.ndarray = np.zeros(nuclei.shape, np.float32)
    rows, columns = np.mgrid[: nuclei.shape[0], : nuclei.shape[1]]
    for label in np.unique(nuclei)[1:]:
        y, x = np.nonzero(nuclei == label)
        sigma = np.clip(0.24 * np.sqrt(len(y)), 1.3 / source.pixel_size, 2.4 / source.pixel_size)
        near = tuple(
            slice(max(0, int(at - 3 * sigma)), int(at + 3 * sigma) + 1) for at in (y.mean(), x.mean())
        )
        peak = np.exp(-((rows[near] - y.mean()) ** 2 + (columns[near] - x.mean()) ** 2) / (2 * sigma**2))
        centres[near] = np.maximum(centres[near], peak)
    return replace(source, nuclei=nuclei.astype(np.uint16), centres=centres)


def crowded(source: Source, random: Random) -> Source:
    """With copies of its own nuclei packed between them, since tumours are denser than these sets."""
    assert source.nuclei is not None
    rgb, nuclei = source.rgb.astype(np.float32), source.nuclei.astype(np.int32)
    inner = np.setdiff1d(nuclei, np.concatenate([[0], nuclei[[0, -1]].ravel(), nuclei[:, [0, -1]].ravel()]))
    cutouts = [(source.nuclei == label).astype(np.float32) for label in random.permutation(inner)[:30]]
    middles = [cv2.minEnclosingCircle(cv2.findNonZero(cutout))[0] for cutout in cutouts]
    side, zoom, label = 40, random.uniform(0.9, 1.35), nuclei.max()
    for _ in range(
        int(nuclei.size / 60 * random.uniform(0.2, 1)) if cutouts and min(nuclei.shape) > side else 0
    ):
        top, left = (random.integers(length - side) for length in nuclei.shape)
        place, chosen = np.s_[top : top + side, left : left + side], random.integers(len(cutouts))
        if nuclei[top + side // 2, left + side // 2]:
            continue
        turn = cv2.getRotationMatrix2D(
            middles[chosen], random.uniform(0, 360), zoom * random.uniform(0.85, 1.15)
        )
        turn[:, 2] += side / 2 - np.array(middles[chosen])
        alpha = cv2.warpAffine(cutouts[chosen], turn, (side, side))
        body = alpha > 0.5
        if body.sum() > 12 and np.mean(nuclei[place][body] > 0) < 0.1:
            alpha = cv2.GaussianBlur(alpha, (0, 0), 0.6)[..., None]
            rgb[place] += alpha * (cv2.warpAffine(source.rgb, turn, (side, side)) - rgb[place])
            nuclei[place][body] = label = label + 1
    return with_nuclei(replace(source, rgb=rgb.astype(np.uint8)), nuclei)


def sheets_of_cells(breast: list[Source], random: Random) -> list[Source]:
    """Solid tumour, which the other sets hardly show: crowded breast tiles with large, round nuclei."""
    sheets = []
    for source in breast:
        shapes = regionprops_table(source.nuclei, properties=("equivalent_diameter_area", "eccentricity"))
        diameter, eccentricity = (np.median(values) for values in shapes.values())
        for _ in range(3 if diameter * source.pixel_size > 6.2 and eccentricity < 0.78 else 0):
            sheet = crowded(source, random)
            cover = cv2.GaussianBlur(np.asarray(sheet.nuclei, bool).astype(np.float32), (0, 0), 10)
            sheets.append(replace(sheet, types=np.uint8(EPITHELIUM) * (cover > 0.2)))
    return sheets


def dab_cores(samples: Path) -> list[Source]:
    """Real DAB cores, with model-labelled tissue types."""
    cores = []
    for folder, pixel_size in CORE_PIXEL_SIZES.items():
        for path in sorted((samples / "tissue" / folder).glob("*.jpg")):
            if path.stem not in SET_ASIDE:
                core = _source(path.stem, _read(path), "dab", pixel_size)
                types = cv2.imread(LABELS / f"{path.stem}.png", cv2.IMREAD_UNCHANGED)
                cores.append(replace(core, types=None if types is None else _like(types, core)))
    return cores


def simulated_cores() -> list[Source]:
    """The demo's kind of core, so that it too is read rightly. Its epithelium is what takes the stain."""
    cores = []
    for seed, condition in enumerate(("normal", "cancer") * 4, start=10_000):
        blank, stained, drawn = (
            simulate_core(condition=condition, level=level, nuclear_share=share, seed=seed, size=512)
            for level, share in ((0, 0), (3, 0.5), (seed % 7 / 2, seed % 3 / 2))
        )
        added = cv2.blur(np.log(blank[..., 2] / (stained[..., 2] + 1.0)), (5, 5))
        types = EPITHELIUM * (added > 0.25) + STROMA * (
            (added < 0.05) & (cv2.blur(blank[..., 0], (5, 5)) < blank[0, 0, 0] - 12)
        )
        cores.append(replace(_source("simulated", drawn, "dab", 0.8), types=types.astype(np.uint8)))
    return cores


def typed_tiles(samples: Path) -> dict[str, list[Source]]:
    """By set, the H&E tiles whose tissue types people have given."""
    by_mask = {
        "ebhi-seg": [STROMA | IMMUNE | OTHER, EPITHELIUM],
        "wsss4luad": [0, EPITHELIUM, STROMA | IMMUNE, 0],
    }
    sets: dict[str, list[Source]] = {}
    for name in (*by_mask, "nct-crc", "kather2016-grey"):
        for row, rgb, mask in _rows(samples / "training" / name):
            pixel_size = float(row["um_per_px"] or row["um_per_px_estimate"])
            source = _source(
                row["file"], rgb, "grey" if "grey" in name else "eosin", pixel_size, tinted=name == "ebhi-seg"
            )
            if name in by_mask:
                types = _like(np.array(by_mask[name], np.uint8)[mask], source)
            elif row["label"] in _TILE_LABELS:
                types = np.full(source.rgb.shape[:2], _TILE_LABELS[row["label"]], np.uint8)
            else:
                continue
            sets.setdefault(name, []).append(replace(source, types=types))
    return sets


def _rows(folder: Path) -> Iterator[tuple[dict[str, str], np.ndarray, Any]]:
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        mask = cv2.imread(folder / row["mask"], cv2.IMREAD_UNCHANGED) if "mask" in row else None
        yield row, _read(folder / row["file"]), mask


def _read(path: Path) -> Any:
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def _source(name: str, rgb: np.ndarray, kind: Any, pixel_size: float, *, tinted: bool = False) -> Source:
    """A `tinted` set has no common white, so each image's brightest part stands for its glass."""
    if pixel_size < FINEST:
        zoom, pixel_size = pixel_size / FINEST, FINEST
        rgb = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    sample = np.ascontiguousarray(rgb[::3, ::3])
    white = np.percentile(sample, 90 if kind == "dab" else 99, axis=(0, 1))
    if kind != "dab":
        white = white if tinted else np.maximum(white, 230)
        darkest = np.percentile(optical_density(sample, white)[0], 99)
        return Source(name, rgb, Staining(kind, white, max(float(darkest), 0.35)), pixel_size)
    light = absorbance(sample, white)
    tissue = light.density > 0.03
    blueness = counterstain_blueness(light, tissue)
    darkest = np.percentile(unmix(light, blueness).haematoxylin[tissue], 99) / 1.8
    return Source(name, rgb, Staining(kind, white, float(darkest), blueness), pixel_size)


def _like(labels: np.ndarray, source: Source) -> np.ndarray:
    return cv2.resize(labels, source.rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
