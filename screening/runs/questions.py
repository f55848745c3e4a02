"""Validates a screen's settings, and saves it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from atlas.catalog.cohorts import find_cohort
from atlas.catalog.gene_lists import with_built_in_lists
from atlas.catalog.genes import find_protein
from atlas.catalog.pairs import find_cancer, find_pair
from atlas.errors import InputError
from atlas.models import Cohort, Job, Tissue, TissueImage, User
from atlas.work.jobs import queue_job
from screening.models import Screen
from screening.statistics.parameters import ScreenParameters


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
    cancers = Tissue.objects.filter(Exists(cores.filter(tissue=OuterRef("pk"))), is_cancer=True).order_by(
        "name"
    )
    if not cancers:
        raise InputError(
            "There are no cancer cores yet: bring some with `markerlens ingest` or `markerlens sync`"
        )
    if len(cancers) > 1:
        raise InputError(f"Name the cancer. These have cores: {', '.join(map(str, cancers))}")
    return cancers[0].name


def _only_cohort(cancer: str) -> Cohort:
    cores = _stored_cores().filter(
        tissue__name=cancer, tissue__is_cancer=True, antibody__cohort=OuterRef("pk")
    )
    cohorts = Cohort.objects.filter(Exists(cores)).order_by("name")
    if not cohorts:
        raise InputError(
            f"There are no images of {cancer} yet: bring some with `markerlens ingest` or `markerlens sync`"
        )
    if len(cohorts) > 1:
        raise InputError(
            f"Several cohorts have {cancer} cores, so name the cohort: {', '.join(map(str, cohorts))}"
        )
    return cohorts[0]
