"""Just enough SVG for the report's plots. Every text and attribute is escaped here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from django.utils.safestring import SafeString

INK, MUTED, RULE, FAINT = "#16222e", "#5b6b79", "#dde3e8", "#b4bfc8"
ACCENT, AMBER, CANCER, NORMAL = "#0b6e75", "#d99a1b", "#c2410c", "#2563a8"


def element(tag: str, content: str = "", **attributes: Any) -> str:
    """`content` is markup. Attribute names have `_` for `-`."""
    written = "".join(
        f' {name.replace("_", "-")}="{_attribute(value)}"' for name, value in attributes.items()
    )
    return f"<{tag}{written}>{content}</{tag}>"


def _attribute(value: Any) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else escape(str(value))


def text(
    words: str, x: float, y: float, *, anchor: str = "middle", fill: str = MUTED, **attributes: Any
) -> str:
    return element("text", escape(words), x=x, y=y, text_anchor=anchor, fill=fill, **attributes)


def tooltip(words: str) -> str:
    return element("title", escape(words))


def line(x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **attributes: Any) -> str:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **attributes)


def dots(places: Iterable[tuple[float, float]], radius: float, colour: str) -> str:
    """Many dots in few bytes: each is a line of no length, with round ends."""
    moves = "".join(dict.fromkeys(f"M{x:.0f} {y:.0f}h0" for x, y in places))
    return element(
        "path", d=moves, stroke=colour, stroke_width=2 * radius, stroke_linecap="round", stroke_opacity=0.7
    )


def picture(parts: Sequence[str], *, width: int, height: int, description: str) -> SafeString:
    markup = element(
        "svg",
        "".join(parts),
        viewBox=f"0 0 {width} {height}",
        role="img",
        aria_label=description,
        font_size=12,
        font_family="-apple-system, Segoe UI, Roboto, Helvetica, Arial, sans-serif",
    )
    return SafeString(markup)


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[float]:
        least = (self.high - self.low) / 7
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return [
            round(place * step, 9)
            for place in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]


def tick_label(value: float) -> str:
    return f"{value:g}".replace("-", "−")
