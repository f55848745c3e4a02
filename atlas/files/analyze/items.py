"""What `analyze` works on, and what comes of each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Item:
    """A field or a core. `sheet` is its row of a sample sheet; `problem` says why it cannot be analysed."""

    name: str
    files: tuple[Path, ...] = ()
    pixel_size: float | None = None
    channels: str = ""
    mask: Path | None = None
    sheet: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    variant: str = ""

    @property
    def title(self) -> str:
        """What its rows and files are called."""
        return self.name + self.variant


@dataclass(frozen=True)
class Options:
    out: Path
    method: str = "default"
    pixel_size: float | None = None
    channels: str = ""
    features: bool = False
    patch_features: bool = False
    overlays: bool = False
    masks: Path | None = None
    models: tuple[Path, ...] = ()


Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """An item's row of the main table, and its rows of the other tables, by file name."""

    row: Row
    tables: dict[str, list[Row]] = field(default_factory=dict)


def failure(reason: str) -> Outcome:
    return Outcome({"status": "failed", "reason": reason})
