"""The biomarker screen as plain functions, from per-image scores to a call per protein. Start at `screen`."""

from typing import Any

from screening.statistics.parameters import ScreenParameters as ScreenParameters


def __getattr__(name: str) -> Any:
    """Loads pandas and SciPy on first use, so that commands which only need the parameters start fast."""
    if name not in ("ScreenOutcome", "screen_scores"):
        raise AttributeError(name)
    from screening.statistics.screen import ScreenOutcome, screen_scores

    return screen_scores if name == "screen_scores" else ScreenOutcome
