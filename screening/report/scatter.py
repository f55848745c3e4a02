"""A scatter plot of proteins, marked by call, that stays small with any number of them."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from screening.report import formats, svg
from screening.report.svg import Scale
from screening.statistics.parameters import FOUND

WIDTH, HEIGHT = 520, 430
LEFT, RIGHT, TOP, BOTTOM = 56, 506, 46, 356
# Only this many proteins get a tooltip and a link. The rest share a path per call.
MAX_MARKS = 300
MAX_LABELS = 14
COLOURS = {"no_evidence": svg.FAINT, "suggestive": svg.AMBER, "candidate": svg.ACCENT}

Link = Callable[[str], str] | None
Box = tuple[float, float, float, float]  # left, top, right, bottom


def frame(x: Scale, y: Scale, *, x_title: str, y_title: str) -> list[str]:
    parts = []
    for value in x.ticks():
        parts.append(svg.line(x(value), TOP, x(value), BOTTOM, svg.RULE if value else svg.FAINT))
        parts.append(svg.text(svg.tick_label(value), x(value), BOTTOM + 17))
    for value in y.ticks():
        parts.append(svg.line(LEFT, y(value), RIGHT, y(value), svg.RULE if value else svg.FAINT))
        parts.append(svg.text(svg.tick_label(value), LEFT - 8, y(value) + 4, anchor="end"))
    return [
        *parts,
        svg.text(x_title, (LEFT + RIGHT) / 2, BOTTOM + 37, fill=svg.INK),
        svg.text(y_title, -(TOP + BOTTOM) / 2, 14, fill=svg.INK, transform="rotate(-90)"),
    ]


def legend(points: pd.DataFrame, *, diamonds: bool = False) -> list[str]:
    calls = [call for call in reversed(COLOURS) if (points["call"] == call).any()]
    entries = [(formats.CALL_WORDS[call], COLOURS[call], False) for call in calls]
    if diamonds:
        entries.append(("Led by location", svg.MUTED, True))
    parts = []
    for place, (words, colour, diamond) in enumerate(entries):
        x = LEFT + 6 + place * 108
        parts.append(svg.element("path", d=_shape(x, HEIGHT - 12, 4, diamond), fill=colour))
        parts.append(svg.text(words, x + 10, HEIGHT - 8, anchor="start"))
    return parts


def marks(points: pd.DataFrame, link: Link) -> list[str]:
    """`points` are results in rank order, with `x` and `y` in pixels and `diamond`."""
    radius = 4.0 if len(points) < 100 else 3.0 if len(points) < 2000 else 2.0
    single, rest = points[:MAX_MARKS], points[MAX_MARKS:]
    parts = []
    for call, colour in COLOURS.items():
        parts += _crowd(rest[rest["call"] == call], radius * 0.8, colour)
        rows = single[single["call"] == call][::-1].itertuples()
        parts += [_mark(row, radius if call in FOUND else radius * 0.8, link) for row in rows]
    return parts + _labels(single[single["call"].isin(FOUND)])


def _crowd(points: pd.DataFrame, radius: float, colour: str) -> list[str]:
    places = list(points[["x", "y", "diamond"]].round().drop_duplicates().itertuples(index=False))
    diamonds = "".join(_shape(x, y, radius, diamond) for x, y, diamond in places if diamond)
    return [
        svg.dots(((x, y) for x, y, diamond in places if not diamond), radius, colour),
        svg.element("path", d=diamonds, fill=colour, fill_opacity=0.7),
    ]


def _shape(x: float, y: float, radius: float, diamond: bool) -> str:
    if diamond:
        reach = f"{radius * 1.3:.1f}"
        return f"M{x:.1f} {y - radius * 1.3:.1f}l{reach} {reach} -{reach} {reach} -{reach} -{reach}z"
    arc = f"a{radius:.1f} {radius:.1f} 0 0 0"
    return f"M{x - radius:.1f} {y:.1f}{arc} {2 * radius:.1f} 0{arc} -{2 * radius:.1f} 0z"


def _mark(row: Any, radius: float, link: Link) -> str:
    mark = svg.element(
        "path",
        svg.tooltip(f"{row.name}: {row.direction}, P {formats.probability(row.p_value)}"),
        d=_shape(row.x, row.y, radius, row.diamond),
        fill=COLOURS[row.call],
        stroke="#fff",
        stroke_width=0.5,
    )
    target = link(row.gene) if link else ""
    return svg.element("a", mark, href=target) if target else mark


def _labels(points: pd.DataFrame) -> list[str]:
    """The leading names beside their marks, wherever they hide no other finding."""
    taken = [(row.x - 4, row.y - 4, row.x + 4, row.y + 4) for row in points.itertuples()]
    parts = []
    for row in points[:MAX_LABELS].itertuples():
        name = formats.shortened(row.name, 16)
        width = 7.0 * len(name)
        beside, centred = (row.x + 7, row.x - 7 - width), row.x - width / 2
        places = [(left, row.y - 6) for left in beside] + [(centred, row.y - 18), (centred, row.y + 6)]
        for left, top in places:
            right, bottom = left + width, top + 12
            inside = left > LEFT and right < WIDTH and top > TOP - 6 and bottom < BOTTOM
            if inside and not any(_overlap((left, top, right, bottom), box) for box in taken):
                taken.append((left, top, right, bottom))
                halo = {
                    "stroke": "#fff",
                    "stroke_width": 3,
                    "paint_order": "stroke",
                    "pointer_events": "none",
                }
                anchor, x = {beside[0]: ("start", left), beside[1]: ("end", right)}.get(
                    left, ("middle", row.x)
                )
                parts.append(svg.text(name, x, top + 10, anchor=anchor, fill=svg.INK, font_size=11, **halo))
                break
    return parts


def _overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]
