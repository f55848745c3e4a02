"""Caches pictures that are slow to draw, under a hash of everything that they depend on."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from imaging.versions import RELEASE

FOLDER = "derived"
# A page asks for several files of one set at once: one thread makes them while the others wait.
_LOCKS = [threading.Lock() for _ in range(64)]


def derived_key(*sources: object) -> str:
    return hashlib.sha256(repr((RELEASE, sources)).encode()).hexdigest()


def derived_file(key: str, name: str, make: Callable[[], Mapping[str, bytes]]) -> bytes:
    """One of the files that `make` gives, by name. Raises FileNotFoundError if it gives no such file."""
    prefix = f"{FOLDER}/{key[:2]}/{key}-"
    with suppress(FileNotFoundError):
        return _read(prefix + name)
    with _LOCKS[int(key[:4], 16) % len(_LOCKS)]:
        with suppress(FileNotFoundError):
            return _read(prefix + name)
        files = make()
        for made, data in files.items():
            default_storage.save(prefix + made, ContentFile(data))
    if name not in files:
        raise FileNotFoundError(name)
    return files[name]


def prune_derived() -> int:
    """Deletes the oldest files until the rest fit the cache's size. Returns the bytes freed."""
    files = sorted(default_storage.listing(FOLDER))  # type: ignore[attr-defined]
    excess, freed = sum(size for _, size, _ in files) - settings.CACHE_BYTES, 0
    for _, size, name in files:
        if freed >= excess:
            break
        default_storage.delete(name)
        freed += size
    return freed


def _read(name: str) -> bytes:
    with default_storage.open(name) as stream:
        return stream.read()
