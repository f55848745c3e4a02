"""Fetches a balanced training set from the Atlas, and has it analysed."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from atlas.analysis.run import run_analysis
from atlas.errors import InputError
from atlas.models import Analysis, AnyImage, GeneSummary, Protein, Target, Task, User
from atlas.models.kinds import FIELD
from atlas.models.ledger import OPEN_STATES
from atlas.sync.images import fetch_images
from atlas.sync.request import SyncRequest
from atlas.sync.service import run_sync
from atlas.training.labels import PAPER_CELL_TYPE, PAPER_TISSUE, classes_of, field_label, labelled
from atlas.training.request import TrainingRequest
from atlas.work import leases
from atlas.work.attempts import work_off
from atlas.work.progress import Progress, part_of
from imaging.vocabulary import LEVELS

# A classifier generalises better from many proteins with few images each.
MAX_PER_PROTEIN = 4
GENES_PER_CLASS_AT_ONCE = 25
# The search for a class stops after this many genes for each image of its quota.
MAX_GENES_PER_IMAGE = 3


def fetch_preset(request: TrainingRequest, *, user: User | None, progress: Progress) -> list[str]:
    """Returns notes on shortfalls. A second run chooses the same images, and fetches none twice."""
    candidates = _candidates(request, user, part_of(progress, 0, 0.05))
    quota = math.ceil(request.size / len(candidates))
    waiting = {name: islice(genes, MAX_GENES_PER_IMAGE * quota) for name, genes in candidates.items()}
    counts, chosen, asked, problems = Counter[str](), dict[int, AnyImage](), set[str](), list[str]()
    while genes := [
        gene for name in waiting for gene in _next_genes(waiting[name], quota - counts[name], asked)
    ]:
        progress(0.05 + 0.15 * min(len(chosen) / request.size, 1), f"Choosing images: {len(chosen):,} so far")
        loaded = Protein.objects.filter(ensembl_id__in=genes, atlas_entry__isnull=False)
        if unknown := sorted(set(genes) - set(loaded.values_list("ensembl_id", flat=True))):
            problems += run_sync(SyncRequest(unknown, images="none"), user=user).problems
        for gene in genes:
            _choose(gene, request, chosen, counts, quota)
    fetched = fetch_images(chosen.values(), progress=part_of(progress, 0.2, 0.7))
    problems += [f"{image}: {reason}" for image, reason in fetched.failed]
    _analyse(part_of(progress, 0.7, 1), {image.analysis_id for image in chosen.values() if image.analysis_id})
    short = ", ".join(f"{name} ({counts[name]:,})" for name in candidates if counts[name] < quota)
    notes = [f"The Atlas gave fewer than the {quota:,} images wanted of: {short}."] if short else []
    return notes + ([f"{len(problems):,} downloads failed, such as {problems[0]}"] if problems else [])


def _candidates(request: TrainingRequest, user: User | None, progress: Progress) -> dict[str, list[str]]:
    """By class, rarest first: the genes that the Atlas's tables say may show it, shuffled."""
    kind = GeneSummary.Kind.SUBCELLULAR if request.kind is FIELD else GeneSummary.Kind.NORMAL
    summaries = GeneSummary.objects.current().filter(kind=kind).exclude(protein__ensembl_id="")
    problems = []
    if not summaries.filter(from_table=True).exists():
        problems = run_sync(SyncRequest(tables=True), user=user, progress=progress).problems
    rows = summaries.order_by("release_rank", "from_table").values_list(
        "protein__ensembl_id", "labels", "reliability"
    )
    hints = {
        gene: _likely_classes(labels, request) if grade != "uncertain" else ()
        for gene, labels, grade in rows.iterator()
    }
    genes = sorted(hints, key=lambda gene: _shuffle_key(gene, request))
    candidates = {name: [gene for gene in genes if name in hints[gene]] for name in classes_of(request)}
    if not any(candidates.values()):
        raise InputError(
            " ".join(["A preset chooses genes from the Atlas's tables, and found none.", *problems])
        )
    return dict(sorted(filter(lambda item: item[1], candidates.items()), key=lambda item: len(item[1])))


def _likely_classes(labels: dict, request: TrainingRequest) -> Sequence[str]:
    if request.kind is FIELD:
        return list(field_label(labels["main"] + labels["additional"], request).classes)
    in_colon = labels.get(PAPER_TISSUE, {}).get(PAPER_CELL_TYPE)
    if request.task == Task.TISSUE_LEVEL:
        return [in_colon] if request.preset == "paper" else LEVELS
    return classes_of(request) if in_colon in LEVELS[1:] else ()


def _shuffle_key(name: str, request: TrainingRequest) -> bytes:
    """A sort key for a random order that stays the same when other names are added."""
    return hashlib.sha256(f"{request.seed} {name}".encode()).digest()


def _next_genes(waiting: Iterator[str], lacking: int, asked: set[str]) -> list[str]:
    count = min(math.ceil(max(lacking, 0) / MAX_PER_PROTEIN), GENES_PER_CLASS_AT_ONCE)
    genes = list(islice((gene for gene in waiting if gene not in asked), count))
    asked.update(genes)
    return genes


def _choose(
    gene: str, request: TrainingRequest, chosen: dict[int, AnyImage], counts: Counter[str], quota: int
) -> None:
    """Adds to `chosen` and `counts` the gene's images of classes that still lack some."""
    antibodies = Target.objects.current().filter(protein__ensembl_id=gene).values("antibody")
    listed = request.kind.objects.current().filter(antibody__in=antibodies).exclude(url="")
    shuffled = sorted(labelled(listed, request), key=lambda pair: _shuffle_key(pair[0].key, request))
    own = Counter[str]()
    for image, label in shuffled:
        wanted = any(counts[name] < quota and own[name] < MAX_PER_PROTEIN for name in label.classes)
        if wanted and image.pk not in chosen:
            chosen[image.pk] = image
            counts.update(label.classes)
            own.update(label.classes)


def _analyse(progress: Progress, wanted: set[int]) -> None:
    """Shares the analyses with any running workers, and finishes them alone if there are none."""
    unfinished = Analysis.objects.filter(state__in=OPEN_STATES)
    while left := sorted(wanted.intersection(unfinished.values_list("pk", flat=True))):
        progress(1 - len(left) / len(wanted), f"Analysing: {len(left):,} images to go")
        some = Analysis.objects.filter(pk__in=left[-100:])
        leases.free_expired(some)
        if not leases.due(some).exists():
            time.sleep(0.5)
        work_off(some, run_analysis, seconds=5)
