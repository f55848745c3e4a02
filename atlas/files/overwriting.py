"""Keeps a command from writing over what it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from atlas.errors import InputError


def protect_inputs(inputs: Iterable[Path | str | None], out: Path, names: Iterable[str]) -> None:
    """Refuses to overwrite an input. `names` are the files and folders that will be written in `out`."""
    written = [out / name for name in names if (out / name).exists()]
    given = (Path(path) for path in set(inputs) if path and written)
    for path in filter(os.path.exists, given):
        if any(part.samefile(target) for part in (path, *path.resolve().parents) for target in written):
            raise InputError(f"The results would overwrite {path}, which is an input: choose another --out")
