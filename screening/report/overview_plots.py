"""The plots of all proteins at once."""

import numpy as np
import pandas as pd
from django.utils.safestring import SafeString

from screening.report import scatter, svg
from screening.report.scatter import BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH, Link
from screening.report.svg import Scale
from screening.statistics.axes import EXPRESSION, LOCATION, Axis
from screening.statistics.parameters import SUGGESTIVE_P

SMALLEST_P = 1e-30
_CHANGE_TITLES = {"expression": "Change in expression (levels)", "location": "Change in nuclear share"}


def volcano_svg(results: pd.DataFrame, *, link: Link = None) -> SafeString:
    """Each tested protein's P against its leading axis's effect. `link` turns a gene into an address."""
    tested = results[results["p_value"].notna()].sort_values("rank")
    axis_p = tested[["location_p", "expression_p"]].astype(float).fillna(2)
    by_location = axis_p["location_p"] < axis_p["expression_p"]
    main = LOCATION if by_location.all() and len(tested) else EXPRESSION
    two_axes = main is EXPRESSION and bool(by_location.any())
    # Both axes share the width in proportion to their ranges.
    effect = tested["expression_effect"].mask(by_location, tested["location_effect"] * main.top).astype(float)
    height = -np.log10(tested["p_value"].astype(float).clip(lower=SMALLEST_P))
    x = _centred_scale(effect, main, LEFT, RIGHT)
    y = Scale(0, max(3.0, height.max()) * 1.06, BOTTOM, TOP)

    parts = scatter.frame(x, y, x_title=_CHANGE_TITLES[main.name], y_title="−log₁₀ P")
    if two_axes:
        shares = Scale(x.low / main.top, x.high / main.top, LEFT, RIGHT)
        for value in shares.ticks():
            parts.append(svg.line(shares(value), TOP - 5, shares(value), TOP, svg.FAINT))
            parts.append(svg.text(svg.tick_label(value), shares(value), TOP - 10))
        parts.append(
            svg.text(f"{_CHANGE_TITLES['location']} (diamonds)", (LEFT + RIGHT) / 2, 14, fill=svg.INK)
        )
    threshold = y(-np.log10(SUGGESTIVE_P))
    parts.append(svg.line(LEFT, threshold, RIGHT, threshold, svg.MUTED, stroke_dasharray="4 4"))
    parts += scatter.marks(tested.assign(x=x(effect), y=y(height), diamond=by_location & two_axes), link)
    parts += scatter.legend(tested, diamonds=two_axes)
    return svg.picture(
        parts, width=WIDTH, height=HEIGHT, description="Volcano plot of P value against effect"
    )


def effects_svg(results: pd.DataFrame, *, margins: tuple[float, float], link: Link = None) -> SafeString:
    """Expression effect against location effect, with the expression and location margins as a box."""
    tested = results.dropna(subset="p_value")
    expression, location = tested["expression_effect"].fillna(0), tested["location_effect"].fillna(0)
    x = _centred_scale(expression, EXPRESSION, LEFT, RIGHT, at_least=margins[0])
    y = _centred_scale(location, LOCATION, BOTTOM, TOP, at_least=margins[1])
    parts = scatter.frame(x, y, x_title=_CHANGE_TITLES["expression"], y_title=_CHANGE_TITLES["location"])
    parts += scatter.marks(tested.assign(x=x(expression), y=y(location), diamond=False), link)
    left, right, top, bottom = x(-margins[0]), x(margins[0]), y(margins[1]), y(-margins[1])
    box = f"M{left:.1f} {top:.1f}H{right:.1f}V{bottom:.1f}H{left:.1f}z"
    parts.append(svg.element("path", d=box, fill="none", stroke=svg.MUTED, stroke_dasharray="4 4"))
    parts += scatter.legend(tested)
    return svg.picture(parts, width=WIDTH, height=HEIGHT, description="Change in location against expression")


def arms_svg(results: pd.DataFrame, axis: Axis, *, link: Link = None) -> SafeString:
    """The cancer mean against the normal mean, for scores that have only one axis."""
    tested = results.dropna(subset=f"{axis.name}_p")
    x = Scale(-0.03 * axis.top, 1.03 * axis.top, LEFT, RIGHT)
    y = Scale(x.low, x.high, BOTTOM, TOP)
    score = axis.score.replace("_", " ").capitalize()
    parts = scatter.frame(x, y, x_title=f"{score} in normal tissue", y_title=f"{score} in cancer")
    parts.append(svg.line(x(0), y(0), x(axis.top), y(axis.top), svg.MUTED, stroke_dasharray="4 4"))
    points = tested.assign(
        x=x(tested[f"normal_{axis.score}"]), y=y(tested[f"cancer_{axis.score}"]), diamond=False
    )
    parts += scatter.marks(points, link) + scatter.legend(tested)
    return svg.picture(
        parts, width=WIDTH, height=HEIGHT, description=f"{score} in cancer against normal tissue"
    )


def _centred_scale(effects: pd.Series, axis: Axis, start: float, end: float, *, at_least: float = 0) -> Scale:
    reach = max(axis.top / 3, at_least, effects.abs().max()) * 1.1
    return Scale(-reach, reach, start, end)
