"""The parts of a report that do not come from the scores: its title, provenance and pictures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from screening.statistics.parameters import ScreenParameters


@dataclass(frozen=True)
class ReportContext:
    """`left_out` counts cores dropped before the screen, by reason. `notes` are warnings about the input.

    `thumbnail` turns an `image` value into a small JPEG, and `fluorescence` a gene into its location.
    `materials` are sentences for the methods paragraph on where the scores came from.
    """

    title: str
    source: str
    parameters: ScreenParameters
    created: datetime
    simulated: bool = False
    left_out: Mapping[str, int] = field(default_factory=dict)
    provenance: Mapping[str, str] = field(default_factory=dict)
    uses_atlas: bool = False
    thumbnail: Callable[[str], bytes | None] | None = None
    fluorescence: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    materials: Sequence[str] = ()
