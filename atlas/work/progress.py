"""How long work says how far it has come."""

from collections.abc import Callable

# Takes the share that is done, from 0 to 1, and what is happening now.
Progress = Callable[[float, str], None]


def no_progress(share: float, activity: str) -> None:
    """For callers that show none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes this stretch of the whole."""
    return lambda share, activity: progress(start + share * (end - start), activity)
