"""Stores, activates and rolls back classifiers, and updates stored predictions to match."""

import logging
from typing import Any

from django.db import transaction

from atlas.analysis.classifiers import (
    active_classifiers,
    load_model,
    register_built_ins,
    scorer_fingerprint,
    shown_card,
)
from atlas.analysis.compartments import settle_compartments, unsettled_antibodies
from atlas.analysis.predictions import predict_with
from atlas.analysis.queue import queue_outdated
from atlas.errors import InputError
from atlas.models import Classifier, Job, Task
from atlas.models.kinds import KINDS
from atlas.storage.blobs import store_bytes
from atlas.training.request import MAX_NAME_LENGTH
from atlas.work.progress import Progress, no_progress
from imaging.learning.families import check_current, check_installed
from imaging.learning.model_file import Model, ModelError
from imaging.versions import CORE_ANALYSIS_VERSION

logger = logging.getLogger(__name__)


def activate(classifier: Classifier, *, rollback: bool = False, progress: Progress = no_progress) -> int:
    """Predicts before switching, so that no screen finds scores missing. Returns the count of predictions."""
    check_usable(classifier)
    predicted = predict_with(classifier, progress=progress)
    with transaction.atomic():
        versions = Classifier.objects.filter(task=classifier.task)
        before = next((row for row in versions.select_for_update().only("active") if row.active), None)
        if before != classifier:
            versions.filter(active=True).update(active=False, **({"replaced": None} if rollback else {}))
            versions.filter(pk=classifier.pk).update(
                active=True, **({} if rollback else {"replaced": before})
            )
    classifier.refresh_from_db(fields=["active", "replaced"])
    # Workers may have finished images in between.
    return predicted + predict_with(classifier)


def retire_outdated() -> None:
    """Activates the newest built-in classifier in place of one whose features an upgrade has changed."""
    for classifier in Classifier.objects.filter(active=True, built_in=False):
        try:
            check_current(load_model(classifier.file_id))
        except ModelError as error:
            logger.warning("%s The built-in classifier takes over.", error)
            activate(_newest_built_in(classifier.task))


def activation_job(job: Job, progress: Progress) -> dict[str, Any]:
    classifier = Classifier.objects.get(pk=job.arguments["classifier"])
    predicted = activate(classifier, rollback=job.arguments["rollback"], progress=progress)
    return {"classifier": classifier.pk, "predicted": predicted}


def previous_classifier(task: str) -> Classifier:
    """The one that a rollback returns to."""
    if task not in Task.values:
        raise InputError(f"The task must be one of {', '.join(Task.values)}, not {task!r}")
    active = active_classifiers()[task]
    if active.replaced is None:
        raise InputError(f"There is nothing to roll back to: no classifier came before {active}")
    return _newest_built_in(task) if active.replaced.built_in else active.replaced


def _newest_built_in(task: str) -> Classifier:
    """An upgrade may have added one since a trained classifier was activated."""
    return Classifier.objects.filter(task=task, built_in=True).latest("pk")


def check_usable(classifier: Classifier) -> None:
    """Raises InputError if this version of Markerlens does not measure what the classifier needs."""
    if classifier.file_id is None and classifier.fingerprint != scorer_fingerprint(CORE_ANALYSIS_VERSION):
        raise InputError(f"{classifier} was part of an earlier version of Markerlens")
    if classifier.file_id:
        try:
            check_current(model := load_model(classifier.file_id))
            check_installed(model.families)
        except ModelError as error:
            raise InputError(str(error)) from error


def store_model(model: Model) -> tuple[Classifier, bool]:
    """The stored classifier, and whether it is new."""
    active_classifiers()  # The built-ins come first, so that there is always one to return to.
    file = store_bytes(model.data, extension="onnx")
    card = shown_card(model)
    described = {"name": model.name[:MAX_NAME_LENGTH], "classes": list(model.classes), "card": card}
    return Classifier.objects.get_or_create(
        task=model.task, fingerprint=file.sha256, defaults={"file": file, **described}
    )


def catch_up(*, progress: Progress = no_progress) -> dict[str, Any]:
    """Queues outdated analyses and makes missing predictions, as is needed after an upgrade."""
    register_built_ins()
    retire_outdated()
    queued = sum(queue_outdated(kind.objects.current()) for kind in KINDS)
    settle_compartments(unsettled_antibodies())
    predicted = sum(predict_with(active, progress=progress) for active in active_classifiers().values())
    return {"queued": queued, "predicted": predicted}


def catch_up_job(job: Job, progress: Progress) -> dict[str, Any]:
    return catch_up(progress=progress)
