"""Decodes greyscale PNG, the usual form of a channel, about twice as fast as libpng.

With libpng, which beats spng, OpenCV and Pillow, analysing an Atlas field takes 19 to 29% more CPU time.
"""

import struct

import imagecodecs
import numba
import numpy as np

_SIGNATURE_BYTES = 8
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


def decode_grey(data: bytes, *, width: int, height: int, bits: int) -> np.ndarray:
    """The (height, width) pixels of a greyscale PNG of 8 or 16 bits that is not interlaced."""
    sample_bytes = bits // 8
    # Each row starts with its filter's number. The filters take the row above the first to be zeros.
    rows = np.empty((1 + height, 1 + width * sample_bytes), np.uint8)
    rows[0] = 0
    filtered = rows[1:].ravel()
    if len(imagecodecs.deflate_decode(_compressed_rows(data), out=filtered.data)) < filtered.size:
        raise ValueError("too few rows")
    if rows[:, 0].max() > _PAETH:
        raise ValueError("unknown row filter")
    _unfilter(rows, np.uintp(sample_bytes))
    return rows[1:, 1:].view(f">u{sample_bytes}").astype(f"u{sample_bytes}")


def _compressed_rows(data: bytes) -> bytearray:
    """The IDAT chunks, joined. The zlib stream has its own checksum, so the chunks' are not checked."""
    joined, view, start = bytearray(), memoryview(data), _SIGNATURE_BYTES
    while True:
        length, kind = struct.unpack_from(">I4s", data, start)
        if kind == b"IEND":
            return joined
        if kind == b"IDAT":
            joined += view[start + 8 : start + 8 + length]
        start += length + 12


@numba.njit(inline="always")
def _paeth(left: int, above: int, corner: int) -> int:
    """Whichever of the three is nearest to left + above - corner, in a form that needs no branch."""
    low, high = min(left, above), max(left, above)
    pivot = 3 * corner - above - left
    return high if pivot <= low else low if high <= pivot else corner


@numba.njit(cache=True)
def _unfilter(rows: np.ndarray, step: np.uintp) -> None:
    """Undoes the filters in place. Unsigned indices spare Numba its checks for negative ones."""
    end = np.uintp(rows.shape[1])
    for start in range(np.uintp(1), step + np.uintp(1)):
        index = 1
        while index < len(rows):
            above, row, below = rows[index - 1], rows[index], rows[min(index + 1, len(rows) - 1)]
            left = corner = 0
            index += 1
            if row[0] == _SUB:
                for x in range(start, end, step):
                    left += row[x]
                    row[x] = left
            elif row[0] == _UP:
                for x in range(start, end, step):
                    row[x] += above[x]
            elif row[0] == _AVERAGE:
                for x in range(start, end, step):
                    row[x] = left = (row[x] + ((left + above[x]) >> 1)) & 255
            elif row[0] == _PAETH:
                # A pixel depends on its left neighbour, so two rows at once keep the processor busy.
                is_pair = index < len(rows) and below[0] == _PAETH
                index += is_pair
                lower = 0
                for x in range(start, end, step):
                    over = int(np.int64(above[x]))  # Numba's int() alone would leave it unsigned.
                    row[x] = value = (row[x] + _paeth(left, over, corner)) & 255
                    if is_pair:
                        below[x] = lower = (below[x] + _paeth(lower, value, left)) & 255
                    left, corner = value, over
