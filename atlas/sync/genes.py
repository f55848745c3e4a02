"""Walks through a request's genes, for a sync and for its dry run alike."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from atlas.errors import InputError
from atlas.sync.client import AtlasClient
from atlas.sync.entries import FetchedEntry, checked_release, fetch_entry
from atlas.sync.errors import AbsentError, FetchError
from atlas.sync.names import GeneNames
from atlas.sync.request import SyncRequest
from atlas.work.progress import Progress


def asked_genes(
    client: AtlasClient, request: SyncRequest, *, refuse: Callable[[str, str], None], progress: Progress
) -> Iterator[tuple[str, str, FetchedEntry]]:
    """Each gene once: as it was asked for, its Ensembl id and its XML. `refuse` takes a gene and a reason."""
    names, roots = GeneNames(client, request.release), client.hosts.roots(request.release)
    seen = set()
    for done, gene in enumerate(request.genes):
        progress(done / len(request.genes), f"Fetching {gene}")
        try:
            ensembl_id = names.ensembl_id(gene)
            if ensembl_id in seen:
                continue
            seen.add(ensembl_id)
            fetched = fetch_entry(client, ensembl_id, roots)
            release = checked_release(fetched.release, request.release)
        except AbsentError as error:
            where = f"release {request.release}" if request.release else client.hosts.root
            refuse(gene, f"{ensembl_id} is not in {where}: {error}")
        except (InputError, FetchError) as error:
            refuse(gene, str(error))
        else:
            yield gene, ensembl_id, replace(fetched, release=release)
