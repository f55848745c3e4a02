"""Selects the images that a sync asks for, and downloads them."""

import io
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice

from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from atlas.analysis.queue import queue_analysis
from atlas.catalog.pairs import find_pair
from atlas.ingest.batches import Outcome
from atlas.ingest.hpa.xml import COMPOSITE_SUFFIX, GeneEntry, file_name, image_key
from atlas.models import AnyImage, BatchItem, Blob, Cohort, Target
from atlas.models.kinds import CORE, FIELD, KINDS, ImageKind, kind_of
from atlas.storage.blobs import store_bytes
from atlas.sync.client import AtlasClient, FetchError, NotFoundError, atlas_client
from atlas.sync.request import SyncRequest
from atlas.work.progress import Progress, no_progress
from atlas.work.queues import ANALYSES, wake
from imaging.io import inspect_image

CONNECTIONS = 4
IMAGES_PER_WAKE = 20
COMPOSITE_COLOURS = ("green", "blue", "red")
ER_COLOUR = "yellow"
KINDS_OF_CHOICE = {"all": KINDS, "tissue": (CORE,), "fields": (FIELD,), "none": ()}

# By file name.
type Files = dict[str, Blob]


@dataclass(frozen=True)
class ImageKey:
    """Identifies an Atlas image, whether or not it is stored yet."""

    kind: ImageKind
    antibody: str
    key: str


class ImageSelection:
    """Which of a gene's images a request asks for."""

    def __init__(self, request: SyncRequest) -> None:
        self._kinds = KINDS_OF_CHOICE[request.images]
        self._pair = find_pair(request.cancer, normals=request.normals) if request.cancer else None

    def stored(self, ensembl_ids: Collection[str]) -> list[AnyImage]:
        """The current rows. Those that failed before come last, so that they cannot hold up the rest."""
        targets = Target.objects.current().filter(antibody__cohort__name=Cohort.ATLAS_NAME)
        antibodies = targets.filter(protein__ensembl_id__in=ensembl_ids).values("antibody")
        images: list[AnyImage] = []
        for kind in self._kinds:
            rows = kind.objects.current().filter(antibody__in=antibodies)
            if kind is CORE and self._pair:
                rows = rows.filter(tissue__in=self._pair.core_tissues())
            failures = BatchItem.objects.filter(outcome=Outcome.FAILED, **{kind.name: OuterRef("pk")})
            images += rows.select_related("antibody").order_by(Exists(failures), "pk")
        return images

    def listed(self, entry: GeneEntry) -> Iterator[tuple[ImageKey, str]]:
        """What `stored` would give once the entry is loaded, with each image's URL."""
        for antibody in entry.antibodies:
            for assay in antibody.tissues if CORE in self._kinds else ():
                if self._pair is None or self._pair.takes(assay.tissue, is_cancer=assay.is_cancer):
                    for url in (url for donor in assay.donors for url in donor.cores):
                        yield ImageKey(CORE, antibody.name, image_key(url)), url
            for url in (url for assay in antibody.cell_lines for url in assay.urls if FIELD in self._kinds):
                yield ImageKey(FIELD, antibody.name, image_key(url)), url


@dataclass
class Fetched:
    """How much was downloaded, and the reason for each image that failed."""

    cores: int = 0
    fields: int = 0
    bytes: int = 0
    failed: list[tuple[AnyImage, str]] = field(default_factory=list)


def fetch_images(
    images: Iterable[AnyImage], *, progress: Progress = no_progress, into: Fetched | None = None
) -> Fetched:
    """Downloads the images that have no files yet, queues their analysis and wakes the workers.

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
                fetched.fields += bool(files) and kind_of(image) is FIELD
                fetched.cores += bool(files) and kind_of(image) is CORE
                fetched.bytes += sum(blob.size for blob in files.values())
            if done % IMAGES_PER_WAKE == 0 or done == len(missing):
                wake(ANALYSES)
            progress(done / len(missing), f"Fetching images: {len(missing) - done:,} to go")
    return fetched


def _downloads(source: ImageSource, images: Sequence[AnyImage]) -> Generator[tuple[AnyImage, Future[Files]]]:
    """Yields each image as its download ends. Up to CONNECTIONS downloads run at a time."""

    def download(image: AnyImage) -> Files:
        with closing(connection):
            # Another sync may have got there first.
            is_missing = type(image).objects.filter(pk=image.pk, analysis=None).exists()
            return source.files_of(image) if is_missing else {}

    waiting, running = iter(images), dict[Future[Files], AnyImage]()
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
            source.client.limiter.stop()


class ImageSource:
    """Downloads image files. For each host in the XML it remembers which mirror layout worked."""

    def __init__(self, client: AtlasClient) -> None:
        self.client = client
        self._layouts: dict[str, int] = {}

    def files_of(self, image: AnyImage) -> Files:
        """A core's file or a field's channels. If a channel is missing, the composite, which lacks the ER."""
        if kind_of(image) is FIELD and COMPOSITE_SUFFIX in image.url:
            with suppress(NotFoundError):
                files = dict(self._file(channel_url(image.url, colour)) for colour in COMPOSITE_COLOURS)
                with suppress(NotFoundError):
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


def channel_url(composite: str, colour: str) -> str:
    return composite.replace(f"{COMPOSITE_SUFFIX}.", f"_{colour}.")


def file_size(client: AtlasClient, listed: str) -> int:
    """In bytes, or 0 if no server states it."""
    try:
        return client.size(list(dict.fromkeys(client.hosts.image_urls(listed))))
    except FetchError:
        return 0


def field_size(client: AtlasClient, composite: str) -> int:
    channels = {channel_url(composite, colour) for colour in (*COMPOSITE_COLOURS, ER_COLOUR)}
    return sum(file_size(client, url) for url in channels) or file_size(client, composite)


@transaction.atomic
def _attach(image: AnyImage, files: Files) -> None:
    """Saves the files and queues the analysis together, so an image without an analysis needs fetching."""
    stored = type(image).objects.select_for_update().get(pk=image.pk)
    if stored.analysis_id is None:
        stored.attach_files(files)
        queue_analysis(stored)
    image.refresh_from_db()
