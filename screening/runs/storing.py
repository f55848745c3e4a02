"""Copies a run's files to a folder."""

import shutil
from pathlib import Path

from screening.models import ScreenRun


def export_run(run: ScreenRun, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in run.file_names():
        with run.file(name).open() as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)
