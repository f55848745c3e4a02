"""Fetches the pixels of images that the Atlas's XML lists."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from atlas.models import Field, Priority, TissueImage
from atlas.work.jobs import Progress, no_progress


@dataclass
class Fetched:
    cores: int = 0
    fields: int = 0
    bytes: int = 0
    failed: list[tuple[Field | TissueImage, str]] = field(default_factory=list)


def fetch_images(
    images: Iterable[Field | TissueImage], *, priority: int = Priority.BULK, progress: Progress = no_progress
) -> Fetched:
    """Fetches those that have no pixels yet, queues their analysis and wakes the workers.

    Raises AtlasUnavailableError, a MarkerlensError, if the Atlas stops answering. What was fetched stays.
    """
    raise NotImplementedError
