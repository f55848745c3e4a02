"""Draws the simulated cohort's images, and writes its sample sheets. It needs no database."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from atlas.files.processes import map_in_order
from atlas.files.tables.writing import write_csv
from imaging.simulation.cores import simulate_core
from imaging.simulation.fields import simulate_field
from imaging.simulation.slide import Slide
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS
from workers.demo import plan

CORE_PIXEL_SIZE = 0.8
FIELD_PIXEL_SIZE = 0.32
PATIENT_SD = 0.25
CORE_SD = 0.08
SHARE_SD = 0.04
CORES_PER_CANCER_PATIENT = (2, 2, 2, 1, 1, 1, 1)

Row = dict[str, object]
Drawing = Callable[[], None]


def write_cohort(folder: Path, *, progress: Callable[[float, str], None]) -> list[Path]:
    """Returns the sheets."""
    folder.mkdir(parents=True, exist_ok=True)
    sheets = {
        folder / "simulated-cores.csv": list(_cores(folder)),
        folder / "simulated-fields.csv": list(_fields(folder)),
    }
    drawings = [drawing for rows in sheets.values() for _, drawing in rows]
    for done, _ in enumerate(map_in_order(call, drawings, jobs=None, if_killed=None)):
        progress(done / len(drawings), "Drawing simulated cores and fields")
    for path, rows in sheets.items():
        write_csv(pd.DataFrame([row for row, _ in rows]).assign(cohort=plan.COHORT), path)
    return list(sheets)


def _cores(folder: Path) -> Iterator[tuple[Row, Drawing]]:
    for number, protein in enumerate(plan.PROTEINS):
        random = np.random.default_rng(number)
        for condition, tissue, cores_per_patient in (
            ("normal", "colon", (1,) * plan.NORMAL_PATIENTS),
            ("cancer", plan.CANCER, CORES_PER_CANCER_PATIENT),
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
                    row |= {
                        "condition": condition,
                        "tissue": tissue,
                        "patient": patient,
                        "pixel_size": CORE_PIXEL_SIZE,
                    }
                    row["level"] = LEVELS[round(level)]
                    row["location"] = TISSUE_LOCATIONS[round(2 * share)] if round(level) else ""
                    stained = float(np.clip(random.normal(level, CORE_SD), 0, 3))
                    seed = int(random.integers(1 << 30))
                    yield row, partial(_draw_core, folder / name, condition, stained, share, seed, slide)


def _fields(folder: Path) -> Iterator[tuple[Row, Drawing]]:
    for number, protein in enumerate(plan.PROTEINS):
        for line, (cell_line, patterns) in enumerate(zip(plan.CELL_LINES, protein.patterns, strict=True)):
            name = f"simulated_{protein.gene}_line{cell_line[-1]}"
            row: Row = {"field": name, "gene": protein.gene, "antibody": f"anti-{protein.gene}"}
            row |= {"cell_line": cell_line, "locations": patterns, "pixel_size": FIELD_PIXEL_SIZE}
            yield row, partial(_draw_field, folder / name, patterns.split(";"), 10 * number + line)


def _draw_core(path: Path, condition: str, level: float, share: float, seed: int, slide: Slide) -> None:
    rgb = simulate_core(
        condition=condition,
        level=level,
        nuclear_share=share,
        seed=seed,
        pixel_size=CORE_PIXEL_SIZE,
        slide=slide,
    )
    Image.fromarray(rgb).save(path, quality=90)


def _draw_field(stem: Path, patterns: list[str], seed: int) -> None:
    for role, plane in simulate_field(
        patterns=patterns, seed=seed, pixel_size=FIELD_PIXEL_SIZE
    ).planes.items():
        Image.fromarray(plane).save(f"{stem}_{role}.png", compress_level=1)
