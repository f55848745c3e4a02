"""The evidence for a score, drawn on the image at its full size."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from imaging.planes import resize_labels, resize_mask
from imaging.tissue.cells import FoundCells
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.paper.patches import PATCH_COLOUR as PATCH_COLOUR
from imaging.tissue.section import Section
from imaging.vocabulary import INTENSITIES

type Colour = tuple[int, int, int]

GRADE_COLOURS: dict[str, Colour] = dict(
    zip(INTENSITIES, ((40, 110, 220), (240, 200, 30), (245, 130, 20), (205, 20, 40)), strict=True)
)
UNCOUNTED_COLOUR = (45, 45, 45)
TYPE_COLOURS: dict[str, Colour] = dict(
    zip(TISSUE_TYPES, ((213, 60, 40), (0, 158, 115), (40, 90, 220), (240, 200, 30)), strict=True)
)
TYPE_PALETTE = np.array([(255, 255, 255), *TYPE_COLOURS.values()], np.uint8)
"""For the values of a type map."""
ARTEFACT_COLOUR = (230, 0, 200)
LEGENDS = {
    "cells": GRADE_COLOURS | {"not counted": UNCOUNTED_COLOUR},
    "tissue": TYPE_COLOURS | {"ink, pigment or fold": ARTEFACT_COLOUR},
}
LEGEND_DENSITIES = (0.1, 0.3, 0.6, 1.0)
LEGEND_TEXT_SHARE, MIN_LEGEND_TEXT = 1 / 70, 12
"""The text's height: as a share of the picture's side, and at least in pixels."""
ROWS_AT_ONCE = 256
SHADES_PER_DENSITY = 128
_ABSORPTION = {"dab": (0.37, 0.57, 0.73), "haematoxylin": (0.70, 0.62, 0.33)}


class Legend(NamedTuple):
    title: str
    colours: dict[str, Colour]


def draw_overlays(section: Section, found: FoundCells) -> dict[str, np.ndarray]:
    """Four RGB uint8 pictures of the image's size: "tissue", "dab", "haematoxylin" and "cells"."""
    return dict(draw_in_turn(section, found))


def draw_in_turn(section: Section, found: FoundCells) -> Iterator[tuple[str, np.ndarray]]:
    """The overlays one by one, so that a caller that saves them need not hold them all."""
    rgb = section.pyramid.halved(0)
    types, artefacts = resize_labels(found.type_map, rgb.shape), resize_mask(section.artefacts, rgb.shape)
    amounts = {name: np.empty_like(types) for name in _ABSORPTION}
    drawn = np.empty_like(rgb)
    bands = [slice(top, top + ROWS_AT_ONCE) for top in range(0, len(rgb), ROWS_AT_ONCE)]
    for rows in bands:
        stains, pigment = section.stains_of(rgb[rows])
        drawn[rows] = cv2.addWeighted(rgb[rows], 0.65, TYPE_PALETTE.take(types[rows], axis=0), 0.35, 0)
        drawn[rows][artefacts[rows] | pigment] = ARTEFACT_COLOUR
        for name, amount in amounts.items():
            density = np.maximum(getattr(stains, name), 0) * (types[rows] > 0)
            amount[rows] = cv2.convertScaleAbs(density, alpha=SHADES_PER_DENSITY)
    del types, artefacts
    yield "tissue", drawn
    for name in _ABSORPTION:
        drawn, amount, shades = np.empty_like(rgb), amounts.pop(name), _shades(name)
        for rows in bands:
            drawn[rows] = shades.take(amount[rows], axis=0)
        yield name, drawn
    del drawn
    yield "cells", draw_cells(section, found)


def _shades(stain: str) -> np.ndarray:
    """The colours of 256 rising amounts."""
    densities = np.arange(256)[:, None] / SHADES_PER_DENSITY
    return (255 * 10 ** (-densities * _ABSORPTION[stain])).round().astype(np.uint8)


def draw_cells(section: Section, found: FoundCells) -> np.ndarray:
    """Each nucleus's outline, in the colour of its grade."""
    drawn, width = section.pyramid.halved(0).copy(), max(1, round(0.8 / section.scale.pixel_size))
    outlines = (16 * (found.cells.outlines(found.cells.nucleus_radii) - 0.5)).astype(np.int32)
    cv2.polylines(
        drawn, list(outlines[~found.counted]), True, UNCOUNTED_COLOUR, max(1, width // 2), cv2.LINE_AA, 4
    )
    for grade, colour in enumerate(GRADE_COLOURS.values()):
        chosen = list(outlines[found.counted & (found.grades == grade)])
        cv2.polylines(drawn, chosen, True, colour, width, cv2.LINE_AA, 4)
    return drawn


def legend_of(view: str, compartment: str) -> Legend:
    """What the colours of one of a core's overlays mean."""
    if view in _ABSORPTION:
        shades = _shades(view).tolist()
        colours = {f"{od:g}": tuple(shades[round(od * SHADES_PER_DENSITY)]) for od in LEGEND_DENSITIES}
        return Legend(f"{'DAB' if view == 'dab' else 'Haematoxylin'}, OD", colours)
    if view == "patches":
        return Legend("Published features", {"patch": PATCH_COLOUR})
    title = "Tissue type" if view == "tissue" else f"DAB in {compartment.replace('_', ' ')}"
    return Legend(title, LEGENDS[view])


def add_legend(rgb: np.ndarray, view: str, compartment: str) -> None:
    """Draws on the overlay's palest corner, so that its size and coordinates stay those of the image."""
    text_size = max(MIN_LEGEND_TEXT, round(LEGEND_TEXT_SHARE * np.sqrt(rgb.shape[0] * rgb.shape[1])))
    box = _draw_legend(legend_of(view, compartment), text_size)
    box.thumbnail((rgb.shape[1], rgb.shape[0]))
    rows, columns = ((slice(side), slice(-side, None)) for side in (box.height, box.width))
    max((rgb[corner] for corner in product(rows, columns)), key=np.mean)[:] = np.asarray(box)


def _draw_legend(legend: Legend, size: int) -> Image.Image:
    font, gap, line = ImageFont.load_default(size), size // 2, round(1.3 * size)
    widths = [font.getlength(legend.title), *(line + font.getlength(name) for name in legend.colours)]
    box = Image.new("RGB", (round(max(widths)) + 2 * gap, line * len(widths) + 2 * gap), "white")
    pen = ImageDraw.Draw(box)
    pen.rectangle((0, 0, box.width - 1, box.height - 1), outline="grey", width=1 + size // 30)
    pen.text((gap, gap), legend.title, "black", font)
    for place, (name, colour) in enumerate(legend.colours.items(), 1):
        top = gap + place * line
        pen.rectangle((gap, top + size // 6, gap + size - size // 6, top + size), colour)
        pen.text((gap + line, top), name, "black", font)
    return box
