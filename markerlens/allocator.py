"""Memory for processes that analyse one image after another."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_KEPT_BLOCK = 256 << 20, 32 << 20


@cache
def reuse_freed_memory() -> None:
    """glibc hands each image's arrays back to the kernel, and asking for them again slows every process."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)
