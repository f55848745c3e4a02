from atlas.work.jobs import Progress


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes this stretch of the whole."""
    return lambda share, activity: progress(start + share * (end - start), activity)
