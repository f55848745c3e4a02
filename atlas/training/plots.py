"""The plots of cards and of the protein map, as SVG. lxml escapes every text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from django.utils.safestring import SafeString
from lxml import etree

INK, MUTED, RULE, ACCENT = "#16222e", "#5b6b79", "#dde3e8", "#0b6e75"
COLOURS = (
    *(ACCENT, "#d55e00", "#2563a8", "#e69f00", "#cc79a7", "#009e73"),
    *("#56b4e9", "#7b4fb5", "#8c564b", "#8a9a1b", "#e0457b", "#4d4d4d"),
)
_LEFT, _TOP, _SIDE = 52, 14, 290
_LETTER = 7.4
_MAP_SIDE, _MAP_MARGIN = 640, 18

Shape = etree._Element


def confusion_matrix(counts: Sequence[Sequence[float]], names: Sequence[str]) -> SafeString:
    """A multi-label matrix has one more column, for labels that were missed with nothing in their place."""
    columns = [*names, "nothing"][: len(counts[0])]
    margin, cell = 16 + _LETTER * max(map(len, columns)), max(30, 220 // len(columns))
    shapes = []
    for index, name in enumerate(columns):
        x, y = margin + (index + 0.5) * cell, len(names) * cell + 14
        shapes.append(_text(name, x, y, "end", transform=f"rotate(-45 {x} {y})"))
    for index, (name, row) in enumerate(zip(names, counts, strict=True)):
        y = index * cell + 2
        shapes.append(_text(name, margin - 8, y + cell / 2 + 4, "end"))
        for column, count in enumerate(row):
            x, share = margin + column * cell, count / (sum(row) or 1)
            box = {"x": x, "y": y, "width": cell - 2, "height": cell - 2, "rx": 2}
            tip = _shape("title", f"{name} predicted as {columns[column]}: {count:,}")
            shapes.append(_shape("rect", "", tip, **box, fill=ACCENT, fill_opacity=0.04 + 0.96 * share))
            if count:
                ink = "#fff" if share > 0.6 else INK
                shapes.append(_text(f"{count}", x + cell / 2 - 1, y + cell / 2 + 3, fill=ink, font_size=10.5))
    return _picture(
        shapes, margin + len(columns) * cell, len(names) * cell + 0.75 * margin + 14, "Confusion matrix"
    )


def calibration_curve(bins: Sequence[Mapping[str, float]]) -> SafeString:
    shapes = _axes("Predicted probability", "Share that came true")
    shapes.append(_curve([(0, 0), (1, 1)], MUTED, stroke_dasharray="4 4", stroke_width=1))
    shapes.append(_curve([(row["predicted"], row["observed"]) for row in bins], ACCENT))
    largest = max(row["count"] for row in bins)
    for row in bins:
        x, y = _place(row["predicted"], row["observed"])
        tip = _shape("title", f"{row['count']:,} at {row['predicted']:.0%}: {row['observed']:.0%} came true")
        radius = 2.5 + 4.5 * (row["count"] / largest) ** 0.5
        shapes.append(_shape("circle", "", tip, cx=x, cy=y, r=radius, fill=ACCENT, stroke="#fff"))
    return _picture(shapes, _LEFT + _SIDE + 22, _TOP + _SIDE + 44, "Calibration")


def precision_curves(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> SafeString:
    """A curve for each name. Recall is the share of the predictions that is kept, as in the first paper."""
    shapes = _axes("Recall: share of predictions kept", "Precision")
    for index, (name, points) in enumerate(curves.items()):
        shapes.append(_curve([(row["recall"], row["precision"]) for row in points], COLOURS[index]))
        height = _TOP + _SIDE - 16 * (len(curves) - index) + 6
        shapes.append(_text(name, _LEFT + 10, height, "start", fill=COLOURS[index]))
    return _picture(shapes, _LEFT + _SIDE + 22, _TOP + _SIDE + 44, "Precision against recall")


def protein_scatter(
    points: Sequence[Mapping[str, Any]],
    clusters: Sequence[Mapping[str, Any]],
    *,
    link: Callable[[Mapping[str, Any]], str] | None = None,
) -> SafeString:
    """A `ProteinMap`'s points and clusters. `link` gives the address that a point leads to."""
    span, radius = _MAP_SIDE - 2 * _MAP_MARGIN, max(2.0, min(6.0, 90 / len(points) ** 0.5))
    shapes = [
        _shape("rect", x=0.5, y=0.5, width=_MAP_SIDE - 1, height=_MAP_SIDE - 1, fill="none", stroke=RULE)
    ]
    for point in points:
        colour = COLOURS[(point["cluster"] - 1) % len(COLOURS)]
        style = (
            {"fill": "#fff", "stroke": colour, "stroke_width": 1.6}
            if len(point["patterns"]) > 1
            else {"fill": colour}
        )
        tip = _shape("title", f"{point['name']}: {', '.join(point['patterns']).replace('_', ' ')}")
        x, y = (_MAP_MARGIN + span * point[axis] for axis in "xy")
        dot = _shape("circle", "", tip, cx=x, cy=y, r=radius, **style)
        shapes.append(_shape("a", "", dot, href=link(point)) if link else dot)
    legend = [f"{row['cluster']}. {row['name']} ({row['proteins']:,})" for row in clusters]
    for index, entry in enumerate(legend):
        y = 20 + 22 * index
        shapes.append(_shape("circle", cx=_MAP_SIDE + 22, cy=y, r=6, fill=COLOURS[index % len(COLOURS)]))
        shapes.append(_text(entry, _MAP_SIDE + 36, y + 4, "start", fill=INK))
    y = 30 + 22 * len(legend)
    shapes.append(_shape("circle", cx=_MAP_SIDE + 22, cy=y, r=5, fill="#fff", stroke=MUTED, stroke_width=1.6))
    shapes.append(_text("several patterns", _MAP_SIDE + 36, y + 4, "start"))
    width = _MAP_SIDE + 44 + _LETTER * max(16, *map(len, legend))
    return _picture(shapes, width, _MAP_SIDE, f"Map of {len(points):,} proteins")


def _shape(tag: str, text: str = "", *children: Shape, **attributes: Any) -> Shape:
    written = {
        name.replace("_", "-"): f"{round(value, 2):g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    shape = etree.Element(tag, written)
    shape.text = "".join(filter(str.isprintable, text))
    shape.extend(children)
    return shape


def _text(text: str, x: float, y: float, anchor: str = "middle", fill: str = MUTED, **more: Any) -> Shape:
    return _shape("text", text, x=x, y=y, text_anchor=anchor, fill=fill, **more)


def _place(x: float, y: float) -> tuple[float, float]:
    return _LEFT + _SIDE * float(x), _TOP + _SIDE * (1 - float(y))


def _curve(points: Iterable[tuple[float, float]], colour: str, **style: Any) -> Shape:
    path = " ".join("{:.1f},{:.1f}".format(*_place(x, y)) for x, y in points)
    return _shape("polyline", points=path, fill="none", stroke=colour, **{"stroke_width": 2, **style})


def _axes(across: str, up: str) -> list[Shape]:
    middle = _TOP + _SIDE / 2
    shapes = [
        _text(across, _LEFT + _SIDE / 2, _TOP + _SIDE + 38, fill=INK),
        _text(up, 12, middle, fill=INK, transform=f"rotate(-90 12 {middle})"),
    ]
    for tick in (0, 0.2, 0.4, 0.6, 0.8, 1):
        x, y = _place(tick, tick)
        shapes += [
            _curve(ends, RULE, stroke_width=1) for ends in ([(tick, 0), (tick, 1)], [(0, tick), (1, tick)])
        ]
        shapes += [_text(f"{tick:.0%}", x, _TOP + _SIDE + 18), _text(f"{tick:.0%}", _LEFT - 6, y + 4, "end")]
    return shapes


def _picture(shapes: Sequence[Shape], width: float, height: float, description: str) -> SafeString:
    picture = _shape(
        "svg",
        "",
        *shapes,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        role="img",
        aria_label=description,
        font_size=12,
        font_family="system-ui, sans-serif",
    )
    return SafeString(etree.tostring(picture, encoding="unicode"))
