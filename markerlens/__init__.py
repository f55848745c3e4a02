"""Scores tissue cores, classifies fluorescence fields and screens for biomarkers.

`analyze_tissue`, `analyze_fields` and `screen` work on files, arrays and DataFrames, with no database.
"""

import os
from typing import TYPE_CHECKING

from atlas.errors import InputError, LimitError, MarkerlensError
from imaging.versions import RELEASE

__version__ = RELEASE
__all__ = [
    "FieldsResult",
    "InputError",
    "LimitError",
    "MarkerlensError",
    "ScreenResult",
    "TissueResult",
    "analyze_fields",
    "analyze_tissue",
    "screen",
]

if TYPE_CHECKING:
    from atlas.files.analyze.results import FieldsResult, TissueResult
    from atlas.files.analyze.run import analyze_fields, analyze_tissue
    from screening.files import ScreenResult, screen
else:

    def __getattr__(name: str) -> object:
        """Imports the numerical libraries on first use, since `markerlens --help` imports this module too."""
        if name in ("analyze_fields", "analyze_tissue"):
            _import_opencv()
            from atlas.files.analyze import run as module
        elif name in ("FieldsResult", "TissueResult"):
            _import_opencv()
            from atlas.files.analyze import results as module
        elif name in ("ScreenResult", "screen"):
            from screening import files as module
        else:
            raise AttributeError(f"module 'markerlens' has no attribute {name!r}")
        return getattr(module, name)


def _import_opencv() -> None:
    """Undoes OpenCV's change to LD_LIBRARY_PATH, which every program that the caller starts would inherit."""
    library_path = os.environ.get("LD_LIBRARY_PATH")
    import cv2  # noqa: F401

    if library_path is None:
        os.environ.pop("LD_LIBRARY_PATH", None)
    else:
        os.environ["LD_LIBRARY_PATH"] = library_path


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
