"""A small simulated cohort with pixels, and strokes on it."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from atlas.storage.blobs import store_bytes
from imaging.simulation.cores import simulate_core
from imaging.simulation.slide import Slide
from imaging.vocabulary import INTENSITIES
from tests.support.builders import make_antibody, make_core
from tests.support.image_files import pillow
from tests.support.uploading import run_analyses

SIDE = 320


@cache
def _faint_core(level):
    rgb = simulate_core(
        condition="cancer", level=level, nuclear_share=0, seed=3, size=SIDE, slide=Slide(dab=0.55)
    )
    return pillow(rgb).getvalue()


def faint_lab():
    """A core of each intensity from a lab that stains faintly, analysed with the defaults."""
    antibody = make_antibody("MARK1")
    cores = {
        name: make_core(
            antibody,
            "cancer",
            f"P{level}",
            level=None,
            name=f"{name}.png",
            pixel_size=0.8,
            blob=store_bytes(_faint_core(level), extension="png"),
        )
        for level, name in enumerate(INTENSITIES)
    }
    run_analyses()
    return SimpleNamespace(cohort=antibody.cohort, **cores)


def stroke(core, tissue_type="other", *, y=160):
    return {"core": core.pk, "type": tissue_type, "radius": 8, "points": [[110, y], [210, y]]}


def flood(core, tissue_type):
    """A stroke that covers the whole core."""
    return stroke(core, tissue_type) | {"radius": SIDE}


def measured(core):
    core.refresh_from_db()
    return core.analysis.measurements


def grey_core(antibody):
    blob = store_bytes(pillow(np.eye(80, dtype=np.uint8) * 200).getvalue(), extension="png")
    return make_core(antibody, "cancer", "G", name="grey.png", blob=blob)
