"""The demo's simulated colon cohort: its planted changes, images and sample sheets.

Its proteins and patients are invented. This module needs no database.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from atlas.files.processes import map_in_order
from atlas.files.tables.writing import write_csv
from atlas.work.progress import Progress
from imaging.simulation.cores import simulate_core
from imaging.simulation.fields import simulate_field
from imaging.simulation.slide import Slide
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

COHORT = "Simulated colon cohort"
CANCER = "colorectal cancer"
NORMAL_PATIENTS = 4
CANCER_PATIENTS = 7
CORES_PER_CANCER_PATIENT = (2, 2, 2, 1, 1, 1, 1)
CELL_LINES = ("Simulated line A", "Simulated line B")
CORE_PIXEL_SIZE = 0.8
FIELD_PIXEL_SIZE = 0.32
PATIENT_SD = 0.25
CORE_SD = 0.08
SHARE_SD = 0.04

type Row = dict[str, object]
type Drawing = Callable[[], None]


@dataclass(frozen=True)
class Planted:
    """Levels run from 0 to 3, and nuclear shares from 0 to 1: normal first, then cancer.

    `affected` cancer patients show the change. `patterns` has the fluorescence of each cell line.
    """

    gene: str
    change: str
    levels: tuple[float, float]
    nuclear_shares: tuple[float, float]
    patterns: tuple[str, str]
    affected: int = CANCER_PATIENTS


PROTEINS = (
    Planted("SIM01", "overexpression", (0.1, 2.6), (0.05, 0.05), ("plasma_membrane", "plasma_membrane")),
    Planted("SIM02", "overexpression", (1.0, 2.9), (0.95, 0.95), ("nucleus", "nucleus")),
    Planted("SIM03", "overexpression", (0.9, 2.5), (0.05, 0.05), ("mitochondria", "mitochondria")),
    Planted("SIM04", "loss", (2.8, 0.2), (0.05, 0.05), ("cytosol", "cytosol")),
    Planted("SIM05", "loss", (2.9, 1.0), (0.95, 0.95), ("nucleoli", "nucleoli;nucleus")),
    Planted("SIM06", "translocation", (2.4, 2.4), (0.05, 0.95), ("cytosol", "nucleus")),
    Planted("SIM07", "translocation", (2.3, 2.3), (0.95, 0.05), ("nucleus", "cytosol;nucleus")),
    Planted("SIM08", "loss in a subgroup", (2.7, 0.0), (0.95, 0.95), ("nucleus", "nucleus"), affected=3),
    Planted("SIM09", "none", (2.0, 2.0), (0.05, 0.05), ("golgi", "golgi")),
    Planted("SIM10", "none", (2.8, 2.8), (0.05, 0.05), ("cytoskeleton", "cytoskeleton")),
    Planted("SIM11", "none", (2.2, 2.2), (0.95, 0.95), ("nucleus", "nucleus")),
    Planted("SIM12", "none", (1.1, 1.1), (0.05, 0.05), ("punctate", "punctate")),
    Planted("SIM13", "none", (2.4, 2.4), (0.5, 0.5), ("er", "er")),
    Planted("SIM14", "none", (0.0, 0.0), (0.05, 0.05), ("centrosome", "centrosome")),
)


def write_cohort(folder: Path, *, progress: Progress) -> list[Path]:
    """Draws the images into the folder, and returns the paths of their sample sheets."""
    folder.mkdir(parents=True, exist_ok=True)
    sheets = {
        folder / "simulated-cores.csv": list(_cores(folder)),
        folder / "simulated-fields.csv": list(_fields(folder)),
    }
    drawings = [drawing for rows in sheets.values() for _, drawing in rows]
    for done, _ in enumerate(map_in_order(call, drawings, jobs=None, if_killed=None)):
        progress(done / len(drawings), "Drawing simulated cores and fields")
    for path, rows in sheets.items():
        write_csv(pd.DataFrame([row for row, _ in rows]).assign(cohort=COHORT), path)
    return list(sheets)


def _cores(folder: Path) -> Iterator[tuple[Row, Drawing]]:
    for number, protein in enumerate(PROTEINS):
        random = np.random.default_rng(number)
        for condition, tissue, cores_per_patient in (
            ("normal", "colon", (1,) * NORMAL_PATIENTS),
            ("cancer", CANCER, CORES_PER_CANCER_PATIENT),
        ):
            slide = Slide.random(int(random.integers(1 << 30)))  # Each arm lies on a slide of its own.
            for person, cores in enumerate(cores_per_patient):
                arm = int(condition == "cancer" and person < protein.affected)
                level = float(np.clip(random.normal(protein.levels[arm], PATIENT_SD), 0, 3))
                share = float(np.clip(random.normal(protein.nuclear_shares[arm], SHARE_SD), 0, 1))
                patient = f"{condition[0].upper()}{person + 1:02}"
                for core in "ab"[:cores]:
                    name = f"simulated_{protein.gene}_{patient}{core}.jpg"
                    row: Row = {"image": name, "gene": protein.gene, "antibody": f"anti-{protein.gene}"}
                    row |= {"condition": condition, "tissue": tissue, "patient": patient}
                    row["pixel_size"] = CORE_PIXEL_SIZE
                    row["level"] = LEVELS[round(level)]
                    row["location"] = TISSUE_LOCATIONS[round(2 * share)] if round(level) else ""
                    stained = float(np.clip(random.normal(level, CORE_SD), 0, 3))
                    seed = int(random.integers(1 << 30))
                    draw = partial(_draw_core, folder / name, condition=condition, slide=slide)
                    yield row, partial(draw, level=stained, nuclear_share=share, seed=seed)


def _fields(folder: Path) -> Iterator[tuple[Row, Drawing]]:
    for number, protein in enumerate(PROTEINS):
        for line, (cell_line, patterns) in enumerate(zip(CELL_LINES, protein.patterns, strict=True)):
            name = f"simulated_{protein.gene}_line{cell_line[-1]}"
            row: Row = {"field": name, "gene": protein.gene, "antibody": f"anti-{protein.gene}"}
            row |= {"cell_line": cell_line, "locations": patterns, "pixel_size": FIELD_PIXEL_SIZE}
            yield row, partial(_draw_field, folder / name, patterns.split(";"), 10 * number + line)


def _draw_core(path: Path, **settings: Any) -> None:
    Image.fromarray(simulate_core(**settings, pixel_size=CORE_PIXEL_SIZE)).save(path, quality=90)


def _draw_field(stem: Path, patterns: list[str], seed: int) -> None:
    field = simulate_field(patterns=patterns, seed=seed, pixel_size=FIELD_PIXEL_SIZE)
    for role, plane in field.planes.items():
        Image.fromarray(plane).save(f"{stem}_{role}.png", compress_level=1)
