"""Channel names and pixel size from the TIFF dialects that microscopes and scanners write."""

import math
import re
from typing import Any

import tifffile
from lxml import etree

_MICRONS_PER_UNIT = {
    "nm": 1e-3,
    "nanometer": 1e-3,
    "um": 1.0,
    "µm": 1.0,
    "μm": 1.0,
    "\\u00b5m": 1.0,
    "micron": 1.0,
    "microns": 1.0,
    "micrometer": 1.0,
    "mm": 1e3,
}
_OME_MICRONS_PER_UNIT = {**_MICRONS_PER_UNIT, "cm": 1e4, "m": 1e6}
# No light microscope is outside this range, so such a value is a default or a print size.
_PLAUSIBLE_MICRONS = (0.005, 20.0)


def channel_names(file: tifffile.TiffFile) -> tuple[str, ...]:
    if (pixels := _ome_pixels(file)) is not None:
        names = tuple(one.get("Name") or one.get("Fluor") or "" for one in pixels.iterfind("{*}Channel"))
        return names if any(names) else ()
    imagej = file.imagej_metadata or {}
    labels = imagej.get("Labels", ())
    labels = [labels] if isinstance(labels, str) else labels
    # Channels vary fastest in an ImageJ hyperstack, and a label's later lines are metadata.
    return tuple(label.partition("\n")[0] for label in labels[: imagej.get("channels", 1)])


def pixel_size(file: tifffile.TiffFile) -> float | None:
    """Microns per pixel. Resolution tags count only where ImageJ's description gives them a small unit."""
    page = file.pages.first
    if (pixels := _ome_pixels(file)) is not None:
        unit = _OME_MICRONS_PER_UNIT.get(pixels.get("PhysicalSizeXUnit", "µm"), math.nan)
        size = _number(pixels.get("PhysicalSizeX")) * unit
    elif file.imagej_metadata and page.resolution[0] > 0:
        size = (
            _MICRONS_PER_UNIT.get(str(file.imagej_metadata.get("unit")).lower(), math.nan)
            / page.resolution[0]
        )
    elif file.is_lsm and file.lsm_metadata:
        size = file.lsm_metadata["VoxelSizeX"] * 1e6
    elif aperio := re.search(r"\bMPP\s*=\s*([\d.,]+)", page.description):
        size = _number(aperio[1])
    else:
        return None
    return size if _PLAUSIBLE_MICRONS[0] <= size <= _PLAUSIBLE_MICRONS[1] else None


def _ome_pixels(file: tifffile.TiffFile) -> Any:
    if not file.ome_metadata:
        return None
    parser = etree.XMLParser(resolve_entities=False)
    return etree.fromstring(file.ome_metadata.encode(), parser).find(".//{*}Pixels")


def _number(text: str | None) -> float:
    return float(text.replace(",", ".")) if text else math.nan
