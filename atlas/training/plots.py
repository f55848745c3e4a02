"""The plots of classifiers' cards and of the protein map, as SVG."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from atlas.files import svg
from atlas.files.svg import Scale, Svg

COLOURS = (
    *(svg.ACCENT, "#d55e00", svg.NORMAL, "#e69f00", "#cc79a7", "#009e73"),
    *("#56b4e9", "#7b4fb5", "#8c564b", "#8a9a1b", "#e0457b", "#4d4d4d"),
)
# All sizes are in pixels.
_X, _Y = Scale(0, 1, 56, 346), Scale(0, 1, 304, 14)
_LETTER_WIDTH = 7.4
_MAP_SIDE, _MAP_MARGIN = 640, 18


def confusion_matrix(counts: Sequence[Sequence[float]], names: Sequence[str]) -> Svg:
    """`counts` has a row per true class and a column per predicted class.

    A multi-label matrix has one more column, for labels that were missed with no other predicted instead.
    """
    columns = [*names, "nothing"][: len(counts[0])]
    margin, cell = 16 + _LETTER_WIDTH * max(map(len, columns)), max(30, 220 // len(columns))
    parts = []
    for index, name in enumerate(columns):
        x, y = margin + (index + 0.5) * cell, len(names) * cell + 14
        parts.append(svg.text(name, x, y, anchor="end", transform=f"rotate(-45 {x} {y})"))
    for index, (name, row) in enumerate(zip(names, counts, strict=True)):
        y = index * cell + 2
        parts.append(svg.text(name, margin - 8, y + cell / 2 + 4, anchor="end"))
        for column, count in enumerate(row):
            x, share = margin + column * cell, count / (sum(row) or 1)
            box: dict[str, Any] = {"x": x, "y": y, "width": cell - 2, "height": cell - 2, "rx": 2}
            tooltip = f"{name} predicted as {columns[column]}: {count:,}"
            parts.append(svg.mark("rect", tooltip, **box, fill=svg.ACCENT, fill_opacity=0.04 + 0.96 * share))
            if count:
                ink = "#fff" if share > 0.6 else svg.INK
                parts.append(
                    svg.text(f"{count}", x + cell / 2 - 1, y + cell / 2 + 3, fill=ink, font_size=10.5)
                )
    width, height = margin + len(columns) * cell, len(names) * cell + 0.75 * margin + 14
    return svg.picture(parts, width=width, height=height, description="Confusion matrix")


def calibration_curve(bins: Sequence[Mapping[str, float]]) -> Svg:
    """Each bin has its mean `predicted` probability, the `observed` frequency, and a `count`."""
    parts = [
        svg.line(_X(0), _Y(0), _X(1), _Y(1), svg.MUTED, stroke_dasharray=svg.DASHES),
        _curve([(row["predicted"], row["observed"]) for row in bins], svg.ACCENT),
    ]
    largest = max(row["count"] for row in bins)
    for row in bins:
        tooltip = f"{row['count']:,} predictions near {row['predicted']:.0%}: {row['observed']:.0%} correct"
        x, y, radius = _X(row["predicted"]), _Y(row["observed"]), 2.5 + 4.5 * (row["count"] / largest) ** 0.5
        parts.append(svg.mark("circle", tooltip, cx=x, cy=y, r=radius, fill=svg.ACCENT, stroke="#fff"))
    return _percent_plot(parts, "Predicted probability", "Observed frequency", "Calibration")


def precision_curves(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> Svg:
    """A curve for each name. Recall here is the share of predictions that is kept, as in the first paper."""
    parts = []
    for index, (name, points) in enumerate(curves.items()):
        parts.append(_curve([(row["recall"], row["precision"]) for row in points], COLOURS[index]))
        y = _Y(0) - 16 * (len(curves) - index) + 6
        parts.append(svg.text(name, _X(0) + 10, y, anchor="start", fill=COLOURS[index]))
    return _percent_plot(parts, "Recall: share of predictions kept", "Precision", "Precision against recall")


def _curve(points: Iterable[tuple[float, float]], colour: str) -> str:
    path = " ".join(f"{_X(x):.1f},{_Y(y):.1f}" for x, y in points)
    return svg.element("polyline", points=path, fill="none", stroke=colour, stroke_width=2)


def _percent_plot(parts: list[str], x_title: str, y_title: str, description: str) -> Svg:
    axes = svg.axes(_X, _Y, x_title=x_title, y_title=y_title, label="{:.0%}".format)
    return svg.picture(axes + parts, width=_X.end + 22, height=_Y.start + 44, description=description)


def protein_scatter(
    points: Sequence[Mapping[str, Any]],
    clusters: Sequence[Mapping[str, Any]],
    *,
    link: Callable[[Mapping[str, Any]], str] | None = None,
) -> Svg:
    """A `ProteinMap`'s points and clusters. `link` gives the address that a point leads to."""
    scale = Scale(0, 1, _MAP_MARGIN, _MAP_SIDE - _MAP_MARGIN)
    radius, side = max(2.0, min(6.0, 90 / len(points) ** 0.5)), _MAP_SIDE - 1
    parts = [svg.element("rect", x=0.5, y=0.5, width=side, height=side, fill="none", stroke=svg.RULE)]
    for point in points:
        colour = COLOURS[(point["cluster"] - 1) % len(COLOURS)]
        style = _ring(colour) if len(point["patterns"]) > 1 else {"fill": colour}
        tooltip = f"{point['name']}: {', '.join(point['patterns']).replace('_', ' ')}"
        x, y, address = scale(point["x"]), scale(point["y"]), link(point) if link else ""
        parts.append(svg.mark("circle", tooltip, link=address, cx=x, cy=y, r=radius, **style))

    legend = [f"{row['cluster']}. {row['name']} ({row['proteins']:,})" for row in clusters]
    for index, entry in enumerate(legend):
        y = 20 + 22 * index
        parts.append(svg.element("circle", cx=_MAP_SIDE + 22, cy=y, r=6, fill=COLOURS[index % len(COLOURS)]))
        parts.append(svg.text(entry, _MAP_SIDE + 36, y + 4, anchor="start", fill=svg.INK))
    y = 30 + 22 * len(legend)
    parts.append(svg.element("circle", cx=_MAP_SIDE + 22, cy=y, r=5, **_ring(svg.MUTED)))
    parts.append(svg.text("several patterns", _MAP_SIDE + 36, y + 4, anchor="start"))
    width = _MAP_SIDE + 44 + _LETTER_WIDTH * max(16, *map(len, legend))
    return svg.picture(parts, width=width, height=_MAP_SIDE, description=f"Map of {len(points):,} proteins")


def _ring(colour: str) -> dict[str, Any]:
    return {"fill": "#fff", "stroke": colour, "stroke_width": 1.6}
