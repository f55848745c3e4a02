"""Fetches the pixels of images that the Atlas's XML lists."""

import io
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice

from django.db import connection, transaction

from atlas.analysis.queue import queue_analysis
from atlas.ingest.hpa.antibodies import COMPOSITE_SUFFIX, file_name
from atlas.models import Blob, Field, FieldFile, TissueImage
from atlas.storage.blobs import store_bytes
from atlas.sync.client import AtlasClient, atlas_client
from atlas.sync.errors import AbsentError, FetchError
from atlas.work.progress import Progress, no_progress
from atlas.work.wake import ANALYSES, wake
from imaging.io import inspect_image

CONNECTIONS = 4
IMAGES_PER_WAKE = 20
COMPOSITE_COLOURS = ("green", "blue", "red")
ER_COLOUR = "yellow"

Image = Field | TissueImage
# By file name.
Files = dict[str, Blob]


@dataclass
class Fetched:
    cores: int = 0
    fields: int = 0
    bytes: int = 0
    failed: list[tuple[Image, str]] = field(default_factory=list)


def fetch_images(
    images: Iterable[Image],
    *,
    progress: Progress = no_progress,
    into: Fetched | None = None,
) -> Fetched:
    """Fetches those that have no pixels yet, queues their analysis and wakes the workers.

    Raises AtlasUnavailableError, a MarkerlensError, if the Atlas stops answering. What was fetched stays,
    and is counted in `into`. Call it outside any transaction: its threads write to the database.
    """
    missing = [image for image in images if image.analysis_id is None]
    fetched = into or Fetched()
    with atlas_client() as client, closing(_downloads(ImageSource(client), missing)) as downloads:
        for done, (image, download) in enumerate(downloads, 1):
            try:
                files = download.result()
            except FetchError as error:
                fetched.failed.append((image, str(error)))
            else:
                _attach(image, files)
                fetched.fields += bool(files) and isinstance(image, Field)
                fetched.cores += bool(files) and isinstance(image, TissueImage)
                fetched.bytes += sum(blob.size for blob in files.values())
            if done % IMAGES_PER_WAKE == 0 or done == len(missing):
                wake(ANALYSES)
            progress(done / len(missing), f"Fetching images: {len(missing) - done:,} to go")
    return fetched


def channel_url(composite: str, colour: str) -> str:
    return composite.replace(f"{COMPOSITE_SUFFIX}.", f"_{colour}.")


class ImageSource:
    """Finds out which layout a mirror has for each host in the XML, and keeps to it."""

    def __init__(self, client: AtlasClient) -> None:
        self.client = client
        self._layouts: dict[str, int] = {}

    def files_of(self, image: Image) -> Files:
        """A field's channels one by one. Where they are not on offer, its composite, which lacks the ER."""
        if isinstance(image, Field) and COMPOSITE_SUFFIX in image.url:
            with suppress(AbsentError):
                files = dict(self._file(channel_url(image.url, colour)) for colour in COMPOSITE_COLOURS)
                with suppress(AbsentError):
                    files.update([self._file(channel_url(image.url, ER_COLOUR))])
                return files
        return dict([self._file(image.url)])

    def _file(self, listed: str) -> tuple[str, Blob]:
        urls = self.client.hosts.image_urls(listed)
        host = listed.partition("//")[2].partition("/")[0]
        tried = [urls[self._layouts[host]]] if host in self._layouts else list(dict.fromkeys(urls))
        download = self.client.fetch(tried, inspect_image)
        self._layouts[host] = urls.index(download.url)
        data = download.data or b""
        extension = inspect_image(io.BytesIO(data)).extension.lstrip(".")
        return file_name(listed), store_bytes(data, extension=extension)


def _downloads(source: ImageSource, images: Sequence[Image]) -> Generator[tuple[Image, Future[Files]]]:
    """Each image once its download has ended, with a few under way at a time."""

    def download(image: Image) -> Files:
        with closing(connection):
            # Another sync may have got there first.
            is_missing = type(image).objects.filter(pk=image.pk, analysis=None).exists()
            return source.files_of(image) if is_missing else {}

    waiting, running = iter(images), dict[Future[Files], Image]()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            while True:
                for image in islice(waiting, CONNECTIONS - len(running)):
                    running[pool.submit(download, image)] = image
                if not running:
                    return
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(ended), ended
        finally:
            source.client.pace.stop()


@transaction.atomic
def _attach(image: Image, files: Files) -> None:
    """An image gets its pixels and its analysis together, so one without an analysis is one to fetch."""
    stored = type(image).objects.select_for_update().get(pk=image.pk)
    if stored.analysis_id is None:
        if isinstance(stored, Field):
            FieldFile.objects.bulk_create(
                FieldFile(field=stored, name=name, blob=blob) for name, blob in files.items()
            )
        else:
            (stored.blob,) = files.values()
            stored.save(update_fields=["blob"])
        queue_analysis(stored)
    image.refresh_from_db()
