"""Keeps what is slow to draw in storage, under a hash of all that it depends on."""

import hashlib
import threading
from collections.abc import Callable, Mapping

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

import markerlens

FOLDER = "derived"
# A page asks for several files of one set at once: one thread makes them while the others wait.
_LOCKS = [threading.Lock() for _ in range(64)]


def derived_key(*sources: object) -> str:
    return hashlib.sha256(repr((markerlens.__version__, sources)).encode()).hexdigest()


def derived_file(key: str, name: str, make: Callable[[], Mapping[str, bytes]]) -> bytes:
    """One of the files that `make` gives, by name. Raises FileNotFoundError if it gives no such file."""
    folder = f"{FOLDER}/{key[:2]}/{key}"
    if not default_storage.exists(f"{folder}/{name}"):
        with _LOCKS[int(key[:4], 16) % len(_LOCKS)]:
            if not default_storage.exists(f"{folder}/{name}"):
                for made, data in make().items():
                    default_storage.save(f"{folder}/{made}", ContentFile(data))
    with default_storage.open(f"{folder}/{name}") as stream:
        return stream.read()
