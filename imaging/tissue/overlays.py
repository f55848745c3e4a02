"""The evidence for a score, drawn on the image."""

import cv2
import numpy as np

from imaging.planes import resize_mask
from imaging.tissue.cells import NO_NUCLEUS, Cells
from imaging.tissue.filters import grow
from imaging.tissue.grading import intensity_grades
from imaging.tissue.section import Section

OVERLAY_SIDE = 1500
GRADE_COLOURS = ((40, 110, 220), (240, 200, 30), (245, 130, 20), (205, 20, 40))
"""Negative, weak, moderate and strong."""
OUTLINE_COLOUR = (0, 150, 90)
ARTEFACT_COLOUR = (230, 0, 200)
_SHOWN_AS = {"dab": (0.37, 0.57, 0.73), "haematoxylin": (0.70, 0.62, 0.33)}


def draw_overlays(section: Section, cells: Cells) -> dict[str, np.ndarray]:
    """Four RGB uint8 images of one size: "tissue", "dab", "haematoxylin" and "cells"."""
    pyramid = section.pyramid
    rgb = pyramid.zoomed(min(max(1.0, section.scale.pixel_size), OVERLAY_SIDE / pyramid.side))
    stains, pigment = section.stains_of(rgb)
    artefacts = resize_mask(section.artefacts, rgb.shape) | pigment
    tissue = cv2.resize(section.tissue.astype(np.float32), rgb.shape[1::-1]) > 0.5
    return {
        "tissue": _draw_tissue(rgb, tissue, artefacts, section.epithelium),
        "dab": _draw_stain(stains.dab * (tissue & ~artefacts), _SHOWN_AS["dab"]),
        "haematoxylin": _draw_stain(stains.haematoxylin * (tissue & ~artefacts), _SHOWN_AS["haematoxylin"]),
        "cells": _draw_cells(rgb, cells, section),
    }


def _faded(rgb: np.ndarray, kept: float) -> np.ndarray:
    return cv2.convertScaleAbs(rgb, alpha=kept, beta=255 * (1 - kept))


def _draw_tissue(
    rgb: np.ndarray, scored: np.ndarray, artefacts: np.ndarray, epithelium: np.ndarray
) -> np.ndarray:
    """Each place is drawn as strongly as it counts."""
    weight = cv2.resize(epithelium, rgb.shape[1::-1])
    shown = np.where(scored, 0.3 + 0.7 * weight, 0).astype(np.float32)
    drawn = cv2.blendLinear(rgb, _faded(rgb, 0.2), shown, 1 - shown)
    drawn[grow(scored, 1) & ~scored] = OUTLINE_COLOUR
    drawn[artefacts] = ARTEFACT_COLOUR
    return drawn


def _draw_stain(amount: np.ndarray, absorption: tuple[float, float, float]) -> np.ndarray:
    steps = np.arange(256)[:, None] / 128
    palette = (255 * 10 ** (-steps * absorption)).round().astype(np.uint8)
    return palette.take(cv2.convertScaleAbs(np.maximum(amount, 0), alpha=128), axis=0)


def _draw_cells(rgb: np.ndarray, cells: Cells, section: Section) -> np.ndarray:
    """A dot for an epithelial cell and a ring for a stromal one, smaller where no nucleus shows."""
    drawn = _faded(rgb, 0.55)
    zoom = max(rgb.shape[:2]) / section.pyramid.side
    micron = zoom / section.scale.pixel_size
    centres = (16 * (cells.points * zoom - 0.5)).astype(int).tolist()
    radii = (16 * np.maximum(micron * np.where(cells.kind == NO_NUCLEUS, 1.6, 2.4), 0.5)).astype(int).tolist()
    strokes = np.where(section.under(cells.points, section.epithelium) > 0.4, cv2.FILLED, 1).tolist()
    for centre, radius, stroke, grade in zip(
        centres, radii, strokes, intensity_grades(cells.dab), strict=True
    ):
        cv2.circle(drawn, centre, radius, GRADE_COLOURS[grade], stroke, cv2.LINE_AA, 4)
    return drawn
