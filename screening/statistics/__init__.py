"""The biomarker screen as plain functions, from per-image scores to a call per protein."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from screening.statistics.parameters import ScreenParameters

if TYPE_CHECKING:
    from screening.statistics.cores import DISQUALIFYING_FLAGS
    from screening.statistics.screen import ScreenOutcome, screen_scores

__all__ = ["DISQUALIFYING_FLAGS", "ScreenOutcome", "ScreenParameters", "screen_scores"]

_MODULES = {"DISQUALIFYING_FLAGS": "cores", "ScreenOutcome": "screen", "screen_scores": "screen"}


def __getattr__(name: str) -> Any:
    """Loads pandas and SciPy on first use, so that commands which only need the parameters start fast."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
