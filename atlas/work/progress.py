"""Progress callbacks for long-running work. This module needs no Django."""

from collections.abc import Callable

# Takes the share that is done, from 0 to 1, and what is happening now.
type Progress = Callable[[float, str], None]


def no_progress(share: float, activity: str) -> None:
    """Ignores the progress."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A callback for one step, whose 0 to 1 becomes `start` to `end` of the whole."""
    return lambda share, activity: progress(start + share * (end - start), activity)
