"""Writes the SVG plots of pages and reports. Every text and attribute is escaped here.

Matplotlib is not used for these. It gives marks no tooltips, and the pages' Content-Security-Policy blocks
its inline styles. It also took 290 ms of CPU time for a classifier's card, against 2 ms, and 1.7 MB for a
volcano plot of 15,000 proteins, against 0.1 MB. docs/report.md has the measurements.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

INK, MUTED, RULE, FAINT = "#16222e", "#5b6b79", "#dde3e8", "#b4bfc8"
ACCENT, AMBER, CANCER, NORMAL = "#0b6e75", "#d99a1b", "#c2410c", "#2563a8"
DASHES = "4 4"
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Svg(str):
    """A complete plot. It is a valid SVG file, templates insert it unescaped, and notebooks display it."""

    def __html__(self) -> str:
        return self

    def _repr_svg_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<SVG of {len(self):,} characters>"


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` linearly onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[float]:
        """At most eight round values, in steps of 1, 2 or 5 times a power of ten."""
        least = (self.high - self.low) / 7
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return [
            round(index * step, 9)
            for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]


def picture(parts: Sequence[str], *, width: float, height: float, description: str) -> Svg:
    """`description` is what a screen reader announces."""
    markup = element(
        "svg",
        "".join(parts),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        role="img",
        aria_label=description,
        font_size=12,
        font_family="-apple-system, Segoe UI, Roboto, Helvetica, Arial, sans-serif",
    )
    return Svg(markup)


def tick_label(value: float) -> str:
    return f"{value:g}".replace("-", "−")


def axes(
    x: Scale, y: Scale, *, x_title: str, y_title: str, label: Callable[[float], str] = tick_label
) -> list[str]:
    """Grid lines, tick labels and titles. They take 56 pixels on the left and 44 below."""
    left, right, bottom, top = x.start, x.end, y.start, y.end
    parts = []
    for value in x.ticks():
        parts.append(line(x(value), top, x(value), bottom, RULE if value else FAINT))
        parts.append(text(label(value), x(value), bottom + 17))
    for value in y.ticks():
        parts.append(line(left, y(value), right, y(value), RULE if value else FAINT))
        parts.append(text(label(value), left - 8, y(value) + 4, anchor="end"))
    return [
        *parts,
        text(x_title, (left + right) / 2, bottom + 37, fill=INK),
        text(y_title, -(top + bottom) / 2, left - 42, fill=INK, transform="rotate(-90)"),
    ]


def text(
    words: str, x: float, y: float, *, anchor: str = "middle", fill: str = MUTED, **attributes: Any
) -> str:
    return element("text", _escaped(words), x=x, y=y, text_anchor=anchor, fill=fill, **attributes)


def line(x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **attributes: Any) -> str:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **attributes)


def dots(points: Iterable[tuple[float, float]], radius: float, colour: str) -> str:
    """Many dots in one small path: each is a line of zero length with round caps, on a whole pixel."""
    moves = "".join(dict.fromkeys(f"M{x:.0f} {y:.0f}h0" for x, y in points))
    return element(
        "path", d=moves, stroke=colour, stroke_width=2 * radius, stroke_linecap="round", stroke_opacity=0.7
    )


def mark(tag: str, tooltip: str, *, link: str = "", **attributes: Any) -> str:
    """A shape with a tooltip and, if given an address, a link."""
    shape = element(tag, f"<title>{_escaped(tooltip)}</title>", **attributes)
    return element("a", shape, href=link) if link else shape


def element(tag: str, content: str = "", **attributes: Any) -> str:
    """`content` is markup, and is not escaped. In attribute names `_` stands for `-`."""
    written = [f' {name.replace("_", "-")}="{_attribute(value)}"' for name, value in attributes.items()]
    return f"<{tag}{''.join(written)}>{content}</{tag}>"


def _attribute(value: Any) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else _escaped(str(value))


def _escaped(words: str) -> str:
    return escape(_NOT_XML.sub("", words))
