"""Checks the options that the analyses of fields and of cores share."""

import math

from imaging.errors import ImageError

METHODS = ("default", "paper")


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")


def check_pixel_size(microns: float | None) -> None:
    if microns is not None and not 0 < microns < math.inf:
        raise ImageError(f"the pixel size must be a number of microns above 0, such as 0.4, not {microns}")
