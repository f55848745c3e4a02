"""Fetches the three tables that triage reads."""

import io
from contextlib import suppress
from dataclasses import dataclass

from atlas.catalog.genes import ensembl_id_of
from atlas.catalog.releases import release_rank
from atlas.errors import InputError
from atlas.ingest.batches import BatchWriter, Outcome
from atlas.ingest.files import check_table, load_atlas_file
from atlas.models import AtlasEntry, AtlasFile
from atlas.sync.client import AtlasClient
from atlas.sync.entries import checked_release, fetch_entry
from atlas.sync.errors import AbsentError, WebPageError
from atlas.sync.request import SyncRequest
from atlas.sync.transfer import Download

# The tables do not name their release, but the XML of any gene does. These are TSPAN6 and CCNB1.
PROBED_GENES = ("ENSG00000000003", "ENSG00000134057")
FIRST_RELEASE_WITH_NEW_PATHS = 24


@dataclass(frozen=True)
class Table:
    name: str
    old_stem: str
    new_stem: str

    def urls(self, roots: list[str], release: str) -> list[str]:
        """The path of the release's own era comes first."""
        paths = [f"download/{self.old_stem}.tsv.zip", f"download/tsv/{self.new_stem}.tsv.zip"]
        if not 0 < release_rank(release) < FIRST_RELEASE_WITH_NEW_PATHS:
            paths.reverse()
        return [f"{root}/{path}" for root in roots for path in paths]


CANCER_TABLE = Table("cancer table", "pathology", "cancer_data")
TABLES = (
    Table("normal tissue table", "normal_tissue", "normal_ihc_data"),
    CANCER_TABLE,
    Table("subcellular table", "subcellular_location", "subcellular_location"),
)


def find_release(client: AtlasClient, request: SyncRequest) -> tuple[list[str], str]:
    """The roots that hold the tables, and their release: unknown, if a mirror has none of the genes tried."""
    asked, roots = request.release, client.hosts.roots(request.release)
    loaded = AtlasEntry.objects.order_by("pk").values_list("protein__ensembl_id", flat=True)
    for gene in dict.fromkeys(
        [*PROBED_GENES, *filter(None, map(ensembl_id_of, request.genes[:2])), *loaded[:2]]
    ):
        with suppress(AbsentError, WebPageError):
            found = fetch_entry(client, gene, roots)
            return [found.download.url.rpartition("/")[0]], checked_release(found.release, asked)
    return roots, asked


def fetch_table(client: AtlasClient, table: Table, roots: list[str], release: str) -> Download | None:
    """None if the table is as it was last loaded for this release."""
    urls = table.urls(roots, release)
    known = AtlasFile.objects.filter(release=release).in_bulk(urls)
    download = client.fetch(urls, check_table, known=known)
    return None if download.is_same_as(known.get(download.url)) else download


def load_download(writer: BatchWriter, download: Download, release: str) -> None:
    name = download.url.rpartition("/")[2]
    try:
        with writer.loading():
            load_atlas_file(writer, io.BytesIO(download.data or b""), name=name, release=release)
    except InputError as error:
        writer.record(name, Outcome.FAILED, str(error))
