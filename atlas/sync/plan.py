"""The dry run of a sync: counts the missing tables and images, and estimates their size."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from atlas.catalog.releases import release_rank
from atlas.models import AtlasEntry, AtlasFile, Cohort
from atlas.models.kinds import CORE, FIELD, KINDS, ImageKind, kind_of
from atlas.sync.client import AtlasClient, FetchError, atlas_client
from atlas.sync.images import COMPOSITE_COLOURS, ER_COLOUR, ImageKey, ImageSelection, channel_url
from atlas.sync.metadata import TABLES, FetchedEntry, fetch_genes, find_release
from atlas.sync.request import SyncOutcome, SyncRequest
from atlas.work.progress import Progress, no_progress

# How many images' sizes are requested.
SAMPLED_CORES, SAMPLED_FIELDS = 8, 2
# Assumed if the server states no sizes.
TYPICAL_CORE_BYTES, TYPICAL_FIELD_BYTES, TYPICAL_TABLE_BYTES = 850_000, 650_000, 3_000_000


def plan_sync(request: SyncRequest, *, progress: Progress = no_progress) -> SyncOutcome:
    """What `run_sync` would fetch. It reads the genes' XML, requests a few sizes, and stores nothing."""
    request = request.checked()
    outcome, selection = SyncOutcome(), ImageSelection(request)
    seen: set[str] = set()
    missing: Counter[ImageKind] = Counter()
    examples: dict[ImageKind, list[str]] = defaultdict(list)

    def record_failure(name: str, reason: str) -> None:
        outcome.problems.append(f"{name}: {reason}")

    with atlas_client() as client:
        if request.tables:
            try:
                _plan_tables(client, request, outcome)
            except FetchError as error:
                record_failure("The tables", str(error))
        for _, ensembl_id, fetched in fetch_genes(
            client, request, on_failure=record_failure, progress=progress
        ):
            outcome.genes += 1
            listed = _listed(selection, ensembl_id, fetched)
            listed = {image: url for image, url in listed.items() if image.antibody not in seen}
            antibodies = {image.antibody for image in listed}
            seen |= antibodies
            wanted = listed.keys() - _fetched(antibodies)
            outcome.already_stored += len(listed) - len(wanted)
            for kind in KINDS:
                urls = sorted(listed[image] for image in wanted if image.kind is kind)
                missing[kind] += len(urls)
                examples[kind] += _sample(urls, SAMPLED_CORES)
        outcome.cores, outcome.fields = missing[CORE], missing[FIELD]
        core_sizes = [_size(client, url) for url in _sample(examples[CORE], SAMPLED_CORES)]
        field_sizes = [_field_size(client, url) for url in _sample(examples[FIELD], SAMPLED_FIELDS)]
    outcome.bytes += round(outcome.cores * _mean(core_sizes, TYPICAL_CORE_BYTES))
    outcome.bytes += round(outcome.fields * _mean(field_sizes, TYPICAL_FIELD_BYTES))
    return outcome


def _plan_tables(client: AtlasClient, request: SyncRequest, outcome: SyncOutcome) -> None:
    roots, release = find_release(client, request)
    for table in TABLES:
        urls = table.urls(roots, release)
        if not AtlasFile.objects.filter(url__in=urls, release=release).exists():
            outcome.tables += 1
            outcome.bytes += client.size(urls) or TYPICAL_TABLE_BYTES


def _listed(selection: ImageSelection, ensembl_id: str, fetched: FetchedEntry) -> dict[ImageKey, str]:
    """The images that would be current after the sync, with their URLs."""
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
        ImageKey(kind_of(image), image.antibody.name, image.key): image.url
        for image in selection.stored([ensembl_id])
    }


def _fetched(antibodies: set[str]) -> set[ImageKey]:
    lookup = {"antibody__cohort__name": Cohort.ATLAS_NAME, "antibody__key__in": antibodies}
    return {
        ImageKey(kind, *row)
        for kind in KINDS
        for row in kind.objects.filter(**lookup).exclude(analysis=None).values_list("antibody__name", "key")
    }


def _sample(urls: Sequence[str], count: int) -> Sequence[str]:
    return urls[:: len(urls) // count or 1][:count]


def _size(client: AtlasClient, listed: str) -> int:
    try:
        return client.size(list(dict.fromkeys(client.hosts.image_urls(listed))))
    except FetchError:
        return 0


def _field_size(client: AtlasClient, composite: str) -> int:
    channels = {channel_url(composite, colour) for colour in (*COMPOSITE_COLOURS, ER_COLOUR)}
    return sum(_size(client, url) for url in channels) or _size(client, composite)


def _mean(sizes: Sequence[int], typical: int) -> float:
    return fmean([size for size in sizes if size] or [typical])
