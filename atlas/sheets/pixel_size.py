import math

from atlas.errors import InputError
from atlas.tabular.values import parse_number

SMALLEST, LARGEST = 0.01, 20.0


def parse_pixel_size(text: str) -> float | None:
    """Microns, from a sheet's cell or an option."""
    size = parse_number(text.removesuffix("µm").removesuffix("um").strip())
    if math.isnan(size):
        return None
    if not SMALLEST <= size <= LARGEST:
        raise InputError(
            f"the pixel size {text!r} is not a number of microns from {SMALLEST:g} to {LARGEST:g}"
        )
    return size
