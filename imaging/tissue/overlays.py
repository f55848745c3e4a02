"""The evidence for a score, drawn on the image at its full size."""

import cv2
import numpy as np

from imaging.planes import resize_labels, resize_mask
from imaging.tissue.cells import FoundCells
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.section import Section
from imaging.vocabulary import INTENSITIES

type Colour = tuple[int, int, int]

GRADE_COLOURS: dict[str, Colour] = dict(
    zip(INTENSITIES, ((40, 110, 220), (240, 200, 30), (245, 130, 20), (205, 20, 40)), strict=True)
)
UNCOUNTED_COLOUR = (130, 130, 130)
TYPE_COLOURS: dict[str, Colour] = dict(
    zip(TISSUE_TYPES, ((213, 60, 40), (0, 158, 115), (40, 90, 220), (240, 200, 30)), strict=True)
)
ARTEFACT_COLOUR = (230, 0, 200)
LEGENDS = {
    "cells": GRADE_COLOURS | {"not counted": UNCOUNTED_COLOUR},
    "tissue": TYPE_COLOURS | {"ink, pigment or fold": ARTEFACT_COLOUR},
}
ROWS_AT_ONCE = 512
_ABSORPTION = {"dab": (0.37, 0.57, 0.73), "haematoxylin": (0.70, 0.62, 0.33)}


def draw_overlays(section: Section, found: FoundCells) -> dict[str, np.ndarray]:
    """Four RGB uint8 pictures of the image's size: "tissue", "dab", "haematoxylin" and "cells"."""
    rgb = section.pyramid.halved(0)
    types, artefacts = resize_labels(found.type_map, rgb.shape), resize_mask(section.artefacts, rgb.shape)
    tints = np.array([(255, 255, 255), *TYPE_COLOURS.values()], np.uint8)
    drawn = {name: np.empty_like(rgb) for name in ("tissue", *_ABSORPTION)}
    for top in range(0, len(rgb), ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        stains, pigment = section.stains_of(rgb[rows])
        drawn["tissue"][rows] = cv2.addWeighted(rgb[rows], 0.65, tints.take(types[rows], axis=0), 0.35, 0)
        drawn["tissue"][rows][artefacts[rows] | pigment] = ARTEFACT_COLOUR
        for name, absorption in _ABSORPTION.items():
            drawn[name][rows] = _draw_stain(getattr(stains, name) * (types[rows] > 0), absorption)
    return drawn | {"cells": _draw_cells(rgb, found, section.scale.pixel_size)}


def _draw_stain(amount: np.ndarray, absorption: tuple[float, float, float]) -> np.ndarray:
    steps = np.arange(256)[:, None] / 128
    palette = (255 * 10 ** (-steps * absorption)).round().astype(np.uint8)
    return palette.take(cv2.convertScaleAbs(np.maximum(amount, 0), alpha=128), axis=0)


def _draw_cells(rgb: np.ndarray, found: FoundCells, pixel_size: float) -> np.ndarray:
    """Each nucleus's outline, in the colour of its grade."""
    drawn, width = rgb.copy(), max(1, round(0.8 / pixel_size))
    outlines = (16 * (found.cells.outlines(found.cells.nucleus_radii) - 0.5)).astype(np.int32)
    cv2.polylines(
        drawn, list(outlines[~found.counted]), True, UNCOUNTED_COLOUR, max(1, width // 2), cv2.LINE_AA, 4
    )
    for grade, colour in enumerate(GRADE_COLOURS.values()):
        chosen = list(outlines[found.counted & (found.grades == grade)])
        cv2.polylines(drawn, chosen, True, colour, width, cv2.LINE_AA, 4)
    return drawn
