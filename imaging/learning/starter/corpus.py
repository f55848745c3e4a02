"""The labelled Atlas samples, segmented as `analyze` would and put on the measuring grid."""

import csv
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np

from imaging.fluorescence.features.scene import on_grid
from imaging.fluorescence.features.zones import GRID
from imaging.fluorescence.field_image import REFERENCES, FieldImage
from imaging.fluorescence.loading import load_field
from imaging.fluorescence.segmentation import segment_field

# Gallery pictures are chosen for their looks and mosaics repeat cells, so neither is ever scored.
SCORED_FOLDERS = ("small", "full")
FOLDERS = (*SCORED_FOLDERS, "gallery", "mosaics")
_SCALE_BAR_TOP = 0.94


@dataclass(frozen=True)
class Sample:
    """`group` is the antibody where it is known, else the field. `share` is 1 over the group's fields."""

    name: str
    folder: str
    group: str
    share: float
    patterns: frozenset[str]
    files: tuple[Path, ...]
    image: FieldImage = field(repr=False)
    cells: np.ndarray = field(repr=False)
    nuclei: np.ndarray = field(repr=False)

    @property
    def is_scored(self) -> bool:
        return self.folder in SCORED_FOLDERS

    @property
    def is_canvas(self) -> bool:
        """Whether it has whole cells and every reference, to paint patterns on."""
        return self.is_scored and set(REFERENCES) <= set(self.image.planes)

    @property
    def set_aside(self) -> bool:
        """Whether it is in the quarter of the small fields that played no part in any design choice."""
        return self.folder == "small" and hashlib.sha256(self.name.encode()).digest()[0] % 4 == 0


def read_files(paths: Iterable[Path]) -> dict[str, BytesIO]:
    return {path.name: BytesIO(path.read_bytes()) for path in paths}


def load_samples(root: Path) -> Iterator[Sample]:
    """Every field with a nucleus in it, from the folders under `root` that each hold a labels.csv."""
    for folder in FOLDERS:
        rows = list(csv.DictReader((root / folder / "labels.csv").read_text().splitlines()))
        groups = [row.get("antibody") or row["field"] for row in rows]
        for row, group in zip(rows, groups, strict=True):
            files = tuple(sorted((root / folder).glob(f"{row['field']}[._]*")))
            loaded = load_field(read_files(files))
            image, found = loaded.image, loaded.nuclei
            if folder == "gallery":
                above_bar = round(_SCALE_BAR_TOP * image.shape[0])
                planes = {role: plane[:above_bar] for role, plane in image.planes.items()}
                image, found = FieldImage(planes, image.pixel_size), None
            cells, nuclei = segment_field(image, nuclei=found)
            if nuclei.any():
                image = image.resampled(GRID)
                yield Sample(
                    name=row["field"],
                    folder=folder,
                    group=group,
                    share=1 / groups.count(group),
                    patterns=frozenset(filter(None, row["patterns"].split(";"))),
                    files=files,
                    image=image,
                    cells=on_grid(cells, image.shape),
                    nuclei=on_grid(nuclei, image.shape),
                )
