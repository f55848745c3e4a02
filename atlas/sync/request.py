"""The request for a sync, its outcome, and its queueing as a job."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from atlas.catalog.gene_lists import with_built_in_lists
from atlas.catalog.pairs import find_pair
from atlas.catalog.vocabulary import parse_release
from atlas.errors import InputError, LimitError
from atlas.models import Job, Priority, User
from atlas.work.queues import queue_job

IMAGE_CHOICES = ("all", "tissue", "fields", "none")
MAX_GENES = 25_000


@dataclass(frozen=True)
class SyncRequest:
    """`genes` are symbols, synonyms, Ensembl ids or names of built-in lists.

    `cancer` limits cores to that cancer and its normal tissue, or `normals`. An empty `release` means the
    newest. `tables` also fetches the three tables that triage reads.
    """

    genes: Sequence[str] = ()
    cancer: str = ""
    normals: Sequence[str] = ()
    images: str = "all"
    release: str = ""
    tables: bool = False

    def checked(self) -> SyncRequest:
        """Validates the request and normalises its names, without contacting the Atlas. Raises InputError."""
        genes = with_built_in_lists(gene.strip() for gene in self.genes if gene.strip())
        if not genes and not self.tables:
            raise InputError("Name at least one gene, or ask for the tables")
        if len(genes) > MAX_GENES:
            raise LimitError(f"One sync takes at most {MAX_GENES:,} genes")
        if self.images not in IMAGE_CHOICES:
            raise InputError(f"Images must be one of {', '.join(IMAGE_CHOICES)}, not {self.images!r}")
        if self.normals and not self.cancer:
            raise InputError("A normal tissue needs the cancer that it is compared with")
        pair = find_pair(self.cancer, normals=self.normals) if self.cancer else None
        return replace(
            self,
            genes=genes,
            cancer=pair.cancer if pair else "",
            normals=list(pair.normals) if pair and self.normals else [],
            release=self.release and parse_release(self.release),
        )


@dataclass
class SyncOutcome:
    """What a sync fetched or, in a dry run, would fetch. A dry run's `bytes` is an estimate.

    `genes` counts those found, changed or not. `batches` are the ids of the batches that hold an outcome
    per gene, table and failed image. `problems` names each of these that failed, with the reason.
    """

    genes: int = 0
    tables: int = 0
    cores: int = 0
    fields: int = 0
    bytes: int = 0
    already_stored: int = 0
    batches: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def queue_sync(request: SyncRequest, *, user: User | None = None) -> Job:
    """A job of kind "sync", or an identical open one. Its result is a `SyncOutcome`'s fields."""
    arguments = asdict(request.checked())
    digest = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()
    return queue_job("sync", arguments, key=f"sync {digest}", priority=Priority.BULK, user=user)
