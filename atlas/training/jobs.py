"""Queues training, activation and the protein map."""

import hashlib
import json
from dataclasses import asdict

from atlas.models import Classifier, Job, Priority, User
from atlas.training.activation import check_usable, previous_classifier
from atlas.training.request import TrainingRequest
from atlas.work.queues import queue_job

TRAIN, ACTIVATE, PROTEIN_MAP = "train", "activate", "protein_map"


def queue_training(request: TrainingRequest, *, user: User | None = None) -> Job:
    """The job's result is {"classifier": id, "activated": bool, "verdict": a sentence, "notes": [...]}.

    Raises InputError at once for a wrong choice. Too few examples fail the job, with the reason.
    """
    arguments = asdict(request.resolved())
    key = hashlib.sha256(json.dumps(arguments).encode()).hexdigest()
    return queue_job(TRAIN, arguments, key=f"{TRAIN}:{key}", priority=Priority.BULK, user=user)


def queue_activation(classifier: Classifier, *, user: User | None = None, rollback: bool = False) -> Job:
    """It becomes active once it has predicted every image. The result is {"classifier", "predicted"}."""
    check_usable(classifier)
    arguments = {"classifier": classifier.pk, "rollback": rollback}
    return queue_job(
        ACTIVATE, arguments, key=f"{ACTIVATE}:{classifier.pk}", priority=Priority.BULK, user=user
    )


def queue_rollback(task: str, *, user: User | None = None) -> Job:
    """Raises InputError if no classifier was active before the present one."""
    return queue_activation(previous_classifier(task), user=user, rollback=True)


def queue_protein_map(*, user: User | None = None) -> Job:
    """The result is {"map": id}. `ProteinMap.objects.last()` is the map to show."""
    return queue_job(PROTEIN_MAP, {}, key=PROTEIN_MAP, priority=Priority.BULK, user=user)
