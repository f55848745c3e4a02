"""Finds TIFF files that are cut off. tifffile only logs that, and goes on with fewer pages or tags."""

import struct
from collections.abc import Iterator

import numpy as np
import tifffile

# Tags up to SampleFormat say how to read the pixels. Vendors' own tags, above it, are often faulty.
_LAST_ESSENTIAL_TAG = 339


def is_whole(file: tifffile.TiffFile, pages: np.ndarray) -> bool:
    return (
        len(pages) >= (file.imagej_metadata or {}).get("images", 1)
        and _number_at(file, file.pages.next_page_offset or 0, file.tiff.offsetformat) == 0
        and all(code in file.pages.first.tags for code in _listed_tags(file) if code <= _LAST_ESSENTIAL_TAG)
        and all(page is not None and _has_its_data(page, file.filehandle.size) for page in pages)
    )


def _has_its_data(page: tifffile.TiffPage | tifffile.TiffFrame, file_size: int) -> bool:
    ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    return bool(ends) and max(ends) <= file_size


def _listed_tags(file: tifffile.TiffFile) -> Iterator[int]:
    layout, start = file.tiff, file.pages.first.offset
    for index in range(_number_at(file, start, layout.tagnoformat)):
        yield _number_at(file, start + layout.tagnosize + index * layout.tagsize, f"{file.byteorder}H")


def _number_at(file: tifffile.TiffFile, offset: int, number_format: str) -> int:
    file.filehandle.seek(offset)
    return int(struct.unpack(number_format, file.filehandle.read(struct.calcsize(number_format)))[0])
