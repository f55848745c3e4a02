"""The error for an input that cannot be analysed, and the checks of shared options."""

import math

METHODS = ("default", "paper")


class ImageError(Exception):
    """An input cannot be analysed as given. The message names the cause and, where there is one, the fix."""


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")


def check_pixel_size(microns: float | None) -> None:
    if microns is not None and not 0 < microns < math.inf:
        raise ImageError(f"the pixel size must be a number of microns above 0, such as 0.4, not {microns}")
