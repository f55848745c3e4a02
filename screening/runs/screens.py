"""A saved screen: its settings, the cores in its scope, and its latest run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from atlas.analysis.queue import awaiting_reanalysis
from atlas.analysis.scoring import cores_of
from atlas.catalog.cohorts import find_cohort
from atlas.catalog.gene_lists import with_built_in_lists
from atlas.catalog.genes import find_protein
from atlas.catalog.pairs import Pair, find_cancer, find_pair
from atlas.errors import InputError
from atlas.models import Batch, Classifier, Cohort, Job, Protein, Review, Target, Tissue, TissueImage, User
from atlas.models.kinds import CORE
from atlas.work.queues import queue_job
from screening.models import Screen, ScreenRun
from screening.statistics.parameters import ScreenParameters

_HOW_TO_IMPORT = "bring some with `markerlens ingest` or `markerlens sync`"


def build_screen(
    *,
    cancer: str = "",
    cohort: str = "",
    normals: Sequence[str] = (),
    subtype: str = "",
    genes: Sequence[str] = (),
    parameters: ScreenParameters | None = None,
    triaged_genes: int | None = None,
    name: str = "",
    user: User | None = None,
) -> Screen:
    """An unsaved screen. The cancer and the cohort may be left out where only one has images."""
    chosen = find_cohort(cohort) if cohort else None
    cancer = find_cancer(cancer) if cancer else _only_cancer(chosen)
    chosen = chosen or _only_cohort(cancer)
    watched = with_built_in_lists(genes)
    for gene in watched:
        find_protein(gene)  # An ambiguous name is refused now, since it would fail every tick.
    return Screen(
        name=name or f"{cancer.capitalize()}{f' ({subtype})' if subtype else ''} in {chosen.name}"[:200],
        cohort=chosen,
        cancer=cancer,
        normals=list(find_pair(cancer, normals=normals).normals) if normals else [],
        subtype=subtype.strip()[:100],
        genes=watched,
        parameters=asdict(parameters or ScreenParameters()),
        triaged_genes=triaged_genes,
        created_by=user,
    )


def save_once(screen: Screen) -> Screen:
    """Saves the screen, unless one has the same settings: that is returned, so that runs form one history."""
    settings: dict[str, Any] = {
        name: getattr(screen, name)
        for name in ("cohort", "cancer", "normals", "subtype", "genes", "parameters", "triaged_genes")
    }
    same = Screen.objects.filter(**settings).order_by("pk").first()
    if same is None:
        screen.save()
    return same or screen


def queue_run(screen: Screen, *, user: User | None) -> Job:
    """The job's result holds the run's id."""
    return queue_job("screen", {"screen": screen.pk}, key=f"screen {screen.pk}", user=user)


def _stored_cores() -> QuerySet[TissueImage]:
    return TissueImage.objects.current().filter(blob__isnull=False)


def _only_cancer(cohort: Cohort | None) -> str:
    cores = _stored_cores().filter(antibody__cohort=cohort) if cohort else _stored_cores()
    with_cores = Tissue.objects.filter(Exists(cores.filter(tissue=OuterRef("pk"))))
    cancers = with_cores.filter(is_cancer=True).order_by("name")
    if not cancers:
        raise InputError(f"There are no cancer cores yet: {_HOW_TO_IMPORT}")
    if len(cancers) > 1:
        raise InputError(f"Name the cancer. These have cores: {', '.join(map(str, cancers))}")
    return cancers[0].name


def _only_cohort(cancer: str) -> Cohort:
    cores = _stored_cores().filter(tissue__name=cancer, tissue__is_cancer=True)
    cohorts = Cohort.objects.filter(Exists(cores.filter(antibody__cohort=OuterRef("pk")))).order_by("name")
    if not cohorts:
        raise InputError(f"There are no images of {cancer} yet: {_HOW_TO_IMPORT}")
    if len(cohorts) > 1:
        raise InputError(
            f"Several cohorts have {cancer} cores, so name the cohort: {', '.join(map(str, cohorts))}"
        )
    return cohorts[0]


@dataclass(frozen=True)
class Scope:
    """The cores of a screen's two arms. For the Atlas, only antibodies with a fetched core are included.

    `outside` counts the cohort's other cores by reason. `watched` is None for a gene that is not stored.
    """

    targets: QuerySet[Target]
    cores: QuerySet[TissueImage]
    outside: dict[str, int]
    watched: dict[str, Protein | None]
    pair: Pair


def find_scope(screen: Screen) -> Scope:
    pair = find_pair(screen.cancer, normals=screen.normals)
    tissues = pair.core_tissues(in_own_study=not screen.cohort.is_atlas)
    proteins = {gene: find_protein(gene) for gene in screen.genes}
    targets = Target.objects.current().filter(antibody__cohort=screen.cohort_id)
    if screen.genes:
        targets = targets.filter(protein__in=[protein for protein in proteins.values() if protein])
    listed = TissueImage.objects.current().filter(antibody__in=targets.values("antibody"))
    in_pair = listed.filter(tissue__in=tissues)
    of_subtype = (
        Q(tissue__is_cancer=False) | Q(histology__icontains=screen.subtype) if screen.subtype else Q()
    )
    fetched = Q(antibody__in=in_pair.filter(blob__isnull=False).values("antibody"))

    elsewhere = listed.exclude(tissue__in=tissues).filter(blob__isnull=False).values_list("tissue__name")
    outside = {
        f"not part of this comparison: {name}": cores for name, cores in elsewhere.annotate(Count("pk"))
    }
    if screen.subtype:
        outside[f"a subtype other than {screen.subtype}"] = (
            in_pair.filter(fetched).exclude(of_subtype).count()
        )
    if screen.cohort.is_atlas:
        outside["of antibodies whose images are not fetched"] = in_pair.exclude(fetched).count()
        in_pair = in_pair.filter(fetched)
    return Scope(
        targets=targets,
        cores=in_pair.filter(of_subtype),
        outside={reason: cores for reason, cores in sorted(outside.items()) if cores},
        watched=proteins,
        pair=pair,
    )


def latest_runs() -> QuerySet[ScreenRun]:
    """Each screen's latest, the newest first."""
    latest = ScreenRun.objects.finished().values("screen").annotate(run=Max("pk")).values("run")
    return ScreenRun.objects.filter(pk__in=latest).select_related("screen__cohort").order_by("-pk")


def since(run: ScreenRun) -> dict[str, Any]:
    """Counts the reviews and batches since the run, and says whether its classifiers or scoring changed.

    `reanalysing` counts the cohort's cores that a new run may have to wait for.
    """
    cohort = run.screen.cohort
    decided = Review.objects.filter(created_at__gt=run.created_at, core__antibody__cohort=cohort).exclude(
        decision=Review.Decision.SECOND_READ
    )
    used = [classifier["id"] for classifier in run.provenance["classifiers"].values()]
    return {
        "decisions": decided.count(),
        "batches": Batch.objects.filter(finished_at__gt=run.created_at).count(),
        "classifier": Classifier.objects.filter(pk__in=used, active=False).exists(),
        "scorer": (run.scorer, run.scoring_version_id) != (CORE.analysis_version, cohort.scorer_version_id),
        "reanalysing": awaiting_reanalysis(cores_of(cohort)).count(),
    }
