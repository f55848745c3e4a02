"""One dot per patient, for one antibody and axis."""

import numpy as np
import pandas as pd
from django.utils.safestring import SafeString

from screening.report import svg
from screening.report.svg import Scale
from screening.statistics.axes import Axis

WIDTH, HEIGHT = 270, 190
LEFT, TOP, BOTTOM = 80, 28, 156
ARMS = {"normal": (122.0, svg.NORMAL), "cancer": (216.0, svg.CANCER)}
SWARM_WIDTH = 74
# Beyond this, dots lose their tooltips and lines, which would swell the page.
MAX_NAMED_PATIENTS = 250


def patients_svg(patients: pd.DataFrame, axis: Axis, *, paired: bool) -> SafeString:
    """`patients` are rows of patients.csv with a score on the axis. Lines join a patient's tissues."""
    y = Scale(0, axis.top, BOTTOM, TOP)
    parts = [svg.text(axis.name.capitalize(), LEFT, 13, anchor="start", fill=svg.INK, font_weight=600)]
    for value, name in zip(np.linspace(0, axis.top, len(axis.classes)), axis.classes, strict=True):
        parts.append(svg.line(LEFT, y(value), WIDTH - 4, y(value)))
        parts.append(svg.text(axis.class_words(name), LEFT - 7, y(value) + 4, anchor="end", font_size=11))

    radius = 3.6 if len(patients) <= 40 else 2.4
    crowded = len(patients) > MAX_NAMED_PATIENTS
    places, dots = {}, []
    for condition, (centre, colour) in ARMS.items():
        arm = patients[patients["condition"] == condition]
        heights = y(arm[axis.score].to_numpy())
        spots = list(zip(centre + _swarm(heights, radius), heights, strict=True))
        places[condition] = dict(zip(arm["patient"], spots, strict=True))
        if crowded:
            dots.append(svg.dots(spots, radius, colour))
        else:
            for patient, value, (x, height) in zip(arm["patient"], arm[axis.score], spots, strict=True):
                tooltip = svg.tooltip(f"{patient}: {value:.2f}")
                dots.append(
                    svg.element("circle", tooltip, cx=x, cy=height, r=radius, fill=colour, fill_opacity=0.8)
                )
        if len(arm):
            mean = heights.mean()
            dots.append(svg.line(centre - 26, mean, centre + 26, mean, svg.INK, stroke_width=1.5))
        parts.append(svg.text(f"{condition.capitalize()} ({len(arm)})", centre, BOTTOM + 24, fill=colour))
    if paired and not crowded:
        for patient, (x, height) in places["normal"].items():
            if partner := places["cancer"].get(patient):
                parts.append(svg.line(x, height, partner[0], partner[1], stroke_width=0.8))
    description = f"{axis.name.capitalize()} of each normal and cancer patient"
    return svg.picture(parts + dots, width=WIDTH, height=HEIGHT, description=description)


def _swarm(heights: np.ndarray, radius: float) -> np.ndarray:
    """Sideways offsets that spread dots of a similar height."""
    rows = np.round(heights / (2 * radius))
    offsets = np.zeros(len(heights))
    for row in np.unique(rows):
        count = np.count_nonzero(rows == row)
        offsets[rows == row] = (np.arange(count) - (count - 1) / 2) * min(2.2 * radius, SWARM_WIDTH / count)
    return offsets
