"""A screen's plots: scatter plots of all proteins, and the patients of one antibody. Sizes are in pixels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from atlas.files import svg
from atlas.files.svg import Scale, Svg
from screening.report import formats
from screening.statistics.axes import EXPRESSION, LOCATION, Axis
from screening.statistics.parameters import FOUND, SUGGESTIVE_P

WIDTH, HEIGHT = 520, 430
LEFT, RIGHT, TOP, BOTTOM = 56, 506, 46, 356
# To keep the page small, only this many proteins get a tooltip and a link. The rest share a path per call.
MAX_MARKS = 300
MAX_LABELS = 14
SMALLEST_P = 1e-30
COLOURS = {"no_evidence": svg.FAINT, "suggestive": svg.AMBER, "candidate": svg.ACCENT}
_CHANGE_TITLES = {"expression": "Change in expression (levels)", "location": "Change in nuclear share"}
_HALO = {"stroke": "#fff", "stroke_width": 3, "paint_order": "stroke", "pointer_events": "none"}

# The centre and colour of each arm's column of patients.
ARMS = {"normal": (122.0, svg.NORMAL), "cancer": (216.0, svg.CANCER)}
SWARM_WIDTH = 74
# With more patients, dots have no tooltips or lines.
MAX_NAMED_PATIENTS = 250

type Link = Callable[[str], str] | None
type Box = tuple[float, float, float, float]  # left, top, right, bottom


def volcano_svg(results: pd.DataFrame, *, link: Link = None) -> Svg:
    """Plots −log₁₀ P against the effect on the axis with the smaller P, for each tested protein.

    `results` is `ScreenOutcome.results`, and `link` turns a gene into an address.
    """
    tested = results[results["p_value"].notna()].sort_values("rank")
    axis_p = tested[["location_p", "expression_p"]].astype(float).fillna(2)
    by_location = axis_p["location_p"] < axis_p["expression_p"]
    main = LOCATION if by_location.all() and len(tested) else EXPRESSION
    two_axes = main is EXPRESSION and bool(by_location.any())
    # Location effects are rescaled to levels, so that both kinds of effect share the x axis.
    effect = tested["expression_effect"].mask(by_location, tested["location_effect"] * main.top).astype(float)
    height = -np.log10(tested["p_value"].astype(float).clip(lower=SMALLEST_P))
    x = _centred_scale(effect, main, LEFT, RIGHT)
    y = Scale(0, max(3.0, height.max()) * 1.06, BOTTOM, TOP)

    parts = svg.axes(x, y, x_title=_CHANGE_TITLES[main.name], y_title="−log₁₀ P")
    if two_axes:
        shares = Scale(x.low / main.top, x.high / main.top, LEFT, RIGHT)
        for value in shares.ticks():
            parts.append(svg.line(shares(value), TOP - 5, shares(value), TOP, svg.FAINT))
            parts.append(svg.text(svg.tick_label(value), shares(value), TOP - 10))
        parts.append(
            svg.text(f"{_CHANGE_TITLES['location']} (diamonds)", (LEFT + RIGHT) / 2, 14, fill=svg.INK)
        )
    threshold = y(-np.log10(SUGGESTIVE_P))
    parts.append(svg.line(LEFT, threshold, RIGHT, threshold, svg.MUTED, stroke_dasharray=svg.DASHES))
    parts += _marks(tested.assign(x=x(effect), y=y(height), diamond=by_location & two_axes), link)
    return _with_legend(parts, tested, "Volcano plot of P value against effect", diamonds=two_axes)


def effects_svg(results: pd.DataFrame, *, margins: tuple[float, float], link: Link = None) -> Svg:
    """Expression effect against location effect, with the expression and location margins as a box."""
    tested = results.dropna(subset="p_value")
    expression, location = tested["expression_effect"].fillna(0), tested["location_effect"].fillna(0)
    x = _centred_scale(expression, EXPRESSION, LEFT, RIGHT, at_least=margins[0])
    y = _centred_scale(location, LOCATION, BOTTOM, TOP, at_least=margins[1])
    parts = svg.axes(x, y, x_title=_CHANGE_TITLES["expression"], y_title=_CHANGE_TITLES["location"])
    parts += _marks(tested.assign(x=x(expression), y=y(location), diamond=False), link)
    left, right, top, bottom = x(-margins[0]), x(margins[0]), y(margins[1]), y(-margins[1])
    box = f"M{left:.1f} {top:.1f}H{right:.1f}V{bottom:.1f}H{left:.1f}z"
    parts.append(svg.element("path", d=box, fill="none", stroke=svg.MUTED, stroke_dasharray=svg.DASHES))
    return _with_legend(parts, tested, "Change in location against expression")


def arms_svg(results: pd.DataFrame, axis: Axis, *, link: Link = None) -> Svg:
    """The cancer mean against the normal mean, for scores that have only one axis."""
    tested = results.dropna(subset=f"{axis.name}_p")
    x = Scale(-0.03 * axis.top, 1.03 * axis.top, LEFT, RIGHT)
    y = Scale(x.low, x.high, BOTTOM, TOP)
    score = axis.score.replace("_", " ").capitalize()
    parts = svg.axes(x, y, x_title=f"{score} in normal tissue", y_title=f"{score} in cancer")
    parts.append(svg.line(x(0), y(0), x(axis.top), y(axis.top), svg.MUTED, stroke_dasharray=svg.DASHES))
    normal, cancer = tested[f"normal_{axis.score}"], tested[f"cancer_{axis.score}"]
    parts += _marks(tested.assign(x=x(normal), y=y(cancer), diamond=False), link)
    return _with_legend(parts, tested, f"{score} in cancer against normal tissue")


def _centred_scale(effects: pd.Series, axis: Axis, start: float, end: float, *, at_least: float = 0) -> Scale:
    limit = max(axis.top / 3, at_least, effects.abs().max()) * 1.1
    return Scale(-limit, limit, start, end)


def _with_legend(parts: list[str], points: pd.DataFrame, description: str, *, diamonds: bool = False) -> Svg:
    calls = [call for call in reversed(COLOURS) if (points["call"] == call).any()]
    entries = [(formats.CALL_WORDS[call], COLOURS[call], False) for call in calls]
    if diamonds:
        entries.append(("Location test", svg.MUTED, True))
    for index, (words, colour, diamond) in enumerate(entries):
        x = LEFT + 6 + index * 108
        parts.append(svg.element("path", d=_shape(x, HEIGHT - 12, 4, diamond), fill=colour))
        parts.append(svg.text(words, x + 10, HEIGHT - 8, anchor="start"))
    return svg.picture(parts, width=WIDTH, height=HEIGHT, description=description)


def _marks(points: pd.DataFrame, link: Link) -> list[str]:
    """`points` are results in rank order, with `x` and `y` in pixels and `diamond`."""
    radius = 4.0 if len(points) < 100 else 3.0 if len(points) < 2000 else 2.0
    single, rest = points[:MAX_MARKS], points[MAX_MARKS:]
    parts = []
    for call, colour in COLOURS.items():
        parts += _plain_marks(rest[rest["call"] == call], radius * 0.8, colour)
        rows = single[single["call"] == call][::-1].itertuples()
        parts += [_mark(row, radius if call in FOUND else radius * 0.8, link) for row in rows]
    return parts + _labels(single[single["call"].isin(FOUND)])


def _plain_marks(points: pd.DataFrame, radius: float, colour: str) -> list[str]:
    """Marks without tooltips or links, at most one on a pixel."""
    positions = list(points[["x", "y", "diamond"]].round().drop_duplicates().itertuples(index=False))
    diamonds = "".join(_shape(x, y, radius, diamond) for x, y, diamond in positions if diamond)
    return [
        svg.dots(((x, y) for x, y, diamond in positions if not diamond), radius, colour),
        svg.element("path", d=diamonds, fill=colour, fill_opacity=0.7),
    ]


def _shape(x: float, y: float, radius: float, diamond: bool) -> str:
    if diamond:
        half = f"{radius * 1.3:.1f}"
        return f"M{x:.1f} {y - radius * 1.3:.1f}l{half} {half} -{half} {half} -{half} -{half}z"
    arc = f"a{radius:.1f} {radius:.1f} 0 0 0"
    return f"M{x - radius:.1f} {y:.1f}{arc} {2 * radius:.1f} 0{arc} -{2 * radius:.1f} 0z"


def _mark(row: Any, radius: float, link: Link) -> str:
    return svg.mark(
        "path",
        f"{row.name}: {row.direction}, P {formats.probability(row.p_value)}",
        link=link(row.gene) if link else "",
        d=_shape(row.x, row.y, radius, row.diamond),
        fill=COLOURS[row.call],
        stroke="#fff",
        stroke_width=0.5,
    )


def _labels(points: pd.DataFrame) -> list[str]:
    """Names beside the top-ranked marks, wherever a name covers no other candidate or suggestive mark."""
    taken = [(row.x - 4, row.y - 4, row.x + 4, row.y + 4) for row in points.itertuples()]
    parts = []
    for row in points[:MAX_LABELS].itertuples():
        name = formats.shortened(row.name, 16)
        width = 7.0 * len(name)
        for anchor, x, left, top in (
            ("start", row.x + 7, row.x + 7, row.y - 6),
            ("end", row.x - 7, row.x - 7 - width, row.y - 6),
            ("middle", row.x, row.x - width / 2, row.y - 18),
            ("middle", row.x, row.x - width / 2, row.y + 6),
        ):
            right, bottom = left + width, top + 12
            inside = left > LEFT and right < WIDTH and top > TOP - 6 and bottom < BOTTOM
            if inside and not any(_overlap((left, top, right, bottom), box) for box in taken):
                taken.append((left, top, right, bottom))
                parts.append(svg.text(name, x, top + 10, anchor=anchor, fill=svg.INK, font_size=11, **_HALO))
                break
    return parts


def _overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def patients_svg(patients: pd.DataFrame, axis: Axis, *, paired: bool) -> Svg:
    """Plots a dot per patient and a bar at each arm's mean, for one antibody and axis.

    `patients` are rows of patients.csv with a score on the axis. If `paired`, lines join a patient's tissues.
    """
    width, height, left, top, bottom = 270, 190, 80, 28, 156
    y = Scale(0, axis.top, bottom, top)
    parts = [svg.text(axis.name.capitalize(), left, 13, anchor="start", fill=svg.INK, font_weight=600)]
    for value, name in zip(np.linspace(0, axis.top, len(axis.classes)), axis.classes, strict=True):
        parts.append(svg.line(left, y(value), width - 4, y(value)))
        parts.append(svg.text(axis.class_words(name), left - 7, y(value) + 4, anchor="end", font_size=11))

    radius = 3.6 if len(patients) <= 40 else 2.4
    crowded = len(patients) > MAX_NAMED_PATIENTS
    positions, dots = {}, []
    for condition, (centre, colour) in ARMS.items():
        arm = patients[patients["condition"] == condition]
        heights = y(arm[axis.score].to_numpy())
        spots = list(zip(centre + _swarm(heights, radius), heights, strict=True))
        positions[condition] = dict(zip(arm["patient"], spots, strict=True))
        if crowded:
            dots.append(svg.dots(spots, radius, colour))
        else:
            dots += [
                svg.mark(
                    "circle", f"{patient}: {value:.2f}", cx=cx, cy=cy, r=radius, fill=colour, fill_opacity=0.8
                )
                for patient, value, (cx, cy) in zip(arm["patient"], arm[axis.score], spots, strict=True)
            ]
        if len(arm):
            mean = heights.mean()
            dots.append(svg.line(centre - 26, mean, centre + 26, mean, svg.INK, stroke_width=1.5))
        parts.append(svg.text(f"{condition.capitalize()} ({len(arm)})", centre, bottom + 24, fill=colour))
    if paired and not crowded:
        for patient, (cx, cy) in positions["normal"].items():
            if partner := positions["cancer"].get(patient):
                parts.append(svg.line(cx, cy, partner[0], partner[1], stroke_width=0.8))
    description = f"{axis.name.capitalize()} of each normal and cancer patient"
    return svg.picture(parts + dots, width=width, height=height, description=description)


def _swarm(heights: np.ndarray, radius: float) -> np.ndarray:
    """Horizontal offsets, in pixels, that spread dots of similar height as in a beeswarm plot."""
    rows = np.round(heights / (2 * radius))
    offsets = np.zeros(len(heights))
    for row in np.unique(rows):
        count = np.count_nonzero(rows == row)
        offsets[rows == row] = (np.arange(count) - (count - 1) / 2) * min(2.2 * radius, SWARM_WIDTH / count)
    return offsets
