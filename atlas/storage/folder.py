"""Files in the home's folder."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage


class AtomicFileStorage(FileSystemStorage):
    """Writes to a temporary file and renames it, so that an interrupted write leaves no partial file."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # Names are content hashes: a second write holds the same bytes.

    def listing(self, folder: str) -> Iterator[tuple[float, int, str]]:
        """The time of writing, size and name of each complete file under a folder."""
        for path in Path(self.path(folder)).rglob("[!.]*"):
            if path.is_file():
                status = path.stat()
                yield status.st_mtime, status.st_size, path.relative_to(self.location).as_posix()

    def _save(self, name: str, content: File) -> str:
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as stream:
                stream.writelines(content.chunks())
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        return name
