"""The dry run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from atlas.catalog.releases import release_rank
from atlas.models import AtlasEntry, AtlasFile, Cohort, Field, TissueImage
from atlas.sync.client import AtlasClient, atlas_client
from atlas.sync.entries import FetchedEntry
from atlas.sync.errors import FetchError
from atlas.sync.genes import asked_genes
from atlas.sync.images import COMPOSITE_COLOURS, ER_COLOUR, channel_url
from atlas.sync.request import SyncOutcome, SyncRequest
from atlas.sync.selection import Listed, Selection
from atlas.sync.tables import TABLES, find_release
from atlas.work.progress import Progress, no_progress

SIZED_CORES, SIZED_FIELDS = 8, 2
# Where the server states no sizes.
USUAL_CORE_BYTES, USUAL_FIELD_BYTES, USUAL_TABLE_BYTES = 850_000, 650_000, 3_000_000


def plan_sync(request: SyncRequest, *, progress: Progress = no_progress) -> SyncOutcome:
    """What `run_sync` would fetch. It reads the genes' XML, asks a few images' size, and loads nothing."""
    request = request.checked()
    outcome, selection = SyncOutcome(), Selection(request)
    seen: set[str] = set()
    missing: Counter[bool] = Counter()
    examples: dict[bool, list[str]] = defaultdict(list)

    def refuse(name: str, reason: str) -> None:
        outcome.problems.append(f"{name}: {reason}")

    with atlas_client() as client:
        if request.tables:
            try:
                _plan_tables(client, request, outcome)
            except FetchError as error:
                refuse("The tables", str(error))
        for _, ensembl_id, fetched in asked_genes(client, request, refuse=refuse, progress=progress):
            outcome.genes += 1
            listed = _listed(selection, ensembl_id, fetched)
            listed = {image: url for image, url in listed.items() if image.antibody not in seen}
            antibodies = {image.antibody for image in listed}
            seen |= antibodies
            wanted = listed.keys() - _fetched(antibodies)
            outcome.already_stored += len(listed) - len(wanted)
            for is_field in (False, True):
                urls = sorted(listed[image] for image in wanted if image.is_field == is_field)
                missing[is_field] += len(urls)
                examples[is_field] += _spread(urls, SIZED_CORES)
        outcome.cores, outcome.fields = missing[False], missing[True]
        core_sizes = [_size(client, url) for url in _spread(examples[False], SIZED_CORES)]
        field_sizes = [_field_size(client, url) for url in _spread(examples[True], SIZED_FIELDS)]
    outcome.bytes += round(outcome.cores * _mean(core_sizes, USUAL_CORE_BYTES))
    outcome.bytes += round(outcome.fields * _mean(field_sizes, USUAL_FIELD_BYTES))
    return outcome


def _plan_tables(client: AtlasClient, request: SyncRequest, outcome: SyncOutcome) -> None:
    roots, release = find_release(client, request)
    for table in TABLES:
        urls = table.urls(roots, release)
        if not AtlasFile.objects.filter(url__in=urls, release=release).exists():
            outcome.tables += 1
            outcome.bytes += client.size(urls) or USUAL_TABLE_BYTES


def _listed(selection: Selection, ensembl_id: str, fetched: FetchedEntry) -> dict[Listed, str]:
    """The images that would be in effect after the sync, with their URLs."""
    loaded = (
        AtlasEntry.objects.filter(protein__ensembl_id=ensembl_id).values_list("release", flat=True).first()
    )
    if (
        fetched.entry
        and not fetched.entry.is_bare
        and release_rank(fetched.release) >= release_rank(loaded or "")
    ):
        return dict(selection.listed(fetched.entry))
    return {
        Listed(isinstance(image, Field), image.antibody.name, image.key): image.url
        for image in selection.stored([ensembl_id])
    }


def _fetched(antibodies: set[str]) -> set[Listed]:
    lookup = {"antibody__cohort__name": Cohort.ATLAS_NAME, "antibody__key__in": antibodies}
    return {
        Listed(model is Field, *row)
        for model in (TissueImage, Field)
        for row in model.objects.filter(**lookup).exclude(analysis=None).values_list("antibody__name", "key")
    }


def _spread(urls: Sequence[str], count: int) -> Sequence[str]:
    return urls[:: len(urls) // count or 1][:count]


def _size(client: AtlasClient, listed: str) -> int:
    try:
        return client.size(list(dict.fromkeys(client.hosts.image_urls(listed))))
    except FetchError:
        return 0


def _field_size(client: AtlasClient, composite: str) -> int:
    channels = {channel_url(composite, colour) for colour in (*COMPOSITE_COLOURS, ER_COLOUR)}
    return sum(_size(client, url) for url in channels) or _size(client, composite)


def _mean(sizes: Sequence[int], usual: int) -> float:
    return fmean([size for size in sizes if size] or [usual])
