"""Small simulated cores of known stain, loaded through sheets."""

import io
from functools import cache

from PIL import Image

from atlas.ingest.files import ingest_paths
from atlas.models import TissueImage
from imaging.simulation.cores import simulate_core
from tests.support.uploading import table

PIXEL_SIZE = 0.6
# The level and the nuclear share. A core's name is one of these and a number, as in "nuclear2".
STAINS = {"nuclear": (3, 1), "cytoplasmic": (3, 0), "unstained": (0, 0)}


@cache
def stained_core(name):
    level, share = STAINS[name[:-1]]
    rgb = simulate_core(
        condition="cancer",
        level=level,
        nuclear_share=share,
        seed=int(name[-1]),
        size=320,
        pixel_size=PIXEL_SIZE,
    )
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def core_sheet(names, **columns):
    """Each core is of a patient of its own. A column's value is for all rows, or a list with one for each."""
    columns = {
        "image": [f"{name}.jpg" for name in names],
        "patient": list(names),
        **{"gene": "G", "antibody": "Ab1", "condition": "cancer", "tissue": "colorectal cancer"},
        **{"pixel_size": PIXEL_SIZE, "target": "all"},
    } | columns
    values = (value if isinstance(value, list) else [value] * len(names) for value in columns.values())
    return table(columns, *zip(*values, strict=True))


def load_cores(folder, *names, **columns):
    """Returns the batch."""
    for name in names:
        (folder / f"{name}.jpg").write_bytes(stained_core(name))
    (folder / "sheet.csv").write_bytes(core_sheet(names, **columns))
    (writer,) = ingest_paths([folder / "sheet.csv"])
    return writer.batch


def stored_core(name):
    return TissueImage.objects.current().get(name=f"{name}.jpg")
