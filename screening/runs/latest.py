"""Each screen's latest run, and what has happened since."""

from typing import Any

from django.db.models import Max, QuerySet

from atlas.models import Batch, Classifier, Review
from screening.models import ScreenRun


def latest_runs() -> QuerySet[ScreenRun]:
    """Each screen's latest, the newest first."""
    latest = ScreenRun.objects.finished().values("screen").annotate(run=Max("pk")).values("run")
    return ScreenRun.objects.filter(pk__in=latest).select_related("screen__cohort").order_by("-pk")


def since(run: ScreenRun) -> dict[str, Any]:
    """Counts the reviews and batches since the run, and says whether one of its classifiers was replaced."""
    decided = Review.objects.filter(
        created_at__gt=run.created_at, core__antibody__cohort=run.screen.cohort_id
    ).exclude(decision=Review.Decision.SECOND_READ)
    used = [classifier["id"] for classifier in run.provenance["classifiers"].values()]
    return {
        "decisions": decided.count(),
        "batches": Batch.objects.filter(finished_at__gt=run.created_at).count(),
        "classifier": Classifier.objects.filter(pk__in=used, active=False).exists(),
    }
