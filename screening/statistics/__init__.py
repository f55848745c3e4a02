"""The biomarker screen as plain functions, from per-image scores to a call per protein."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from screening.statistics.parameters import ScreenParameters

if TYPE_CHECKING:
    from screening.statistics.screen import ScreenOutcome, screen_scores

__all__ = ["ScreenOutcome", "ScreenParameters", "screen_scores"]


def __getattr__(name: str) -> Any:
    """Loads pandas and SciPy on first use, so that commands which only need the parameters start fast."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.screen"), name)
