"""The built-in classifiers, the active ones, and their loaded models."""

from functools import lru_cache
from typing import Any

from django.db import transaction

from atlas.models import Blob, Classifier, Task
from atlas.storage.blobs import store_bytes
from imaging.fluorescence.patterns import starter_model
from imaging.learning.model_file import Model
from imaging.versions import CORE_ANALYSIS_VERSION
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS


def scorer_fingerprint(version: int) -> str:
    return f"scorer-{version}"


def shown_card(model: Model) -> dict[str, Any]:
    """The model card for the database. The long training record stays in the file."""
    return {key: value for key, value in model.card.items() if key != "seen"}


def register_built_ins() -> None:
    """Stores this version's built-in classifiers. Each replaces an active built-in, never a trained one."""
    model = starter_model()
    file = store_bytes(model.data, extension="onnx")
    scorer = {
        "name": f"Built-in scorer {CORE_ANALYSIS_VERSION}",
        "fingerprint": scorer_fingerprint(CORE_ANALYSIS_VERSION),
    }
    starter = {"name": model.name, "fingerprint": file.sha256, "file": file, "card": shown_card(model)}
    for task, classes, fields in (
        (Task.FIELD_PATTERN, model.classes, starter),
        (Task.TISSUE_LEVEL, LEVELS, scorer),
        (Task.TISSUE_LOCATION, TISSUE_LOCATIONS, scorer),
    ):
        with transaction.atomic():
            classifier, created = Classifier.objects.get_or_create(
                task=task,
                fingerprint=fields["fingerprint"],
                defaults={**fields, "classes": list(classes), "built_in": True},
            )
            active = Classifier.objects.filter(task=task, active=True)
            if created and not active.filter(built_in=False).exists():
                active.update(active=False)
                Classifier.objects.filter(pk=classifier.pk).update(active=True)


def active_classifiers() -> dict[str, Classifier]:
    """By task."""
    active = Classifier.objects.filter(active=True).defer("card")
    if len(active) < len(Task):
        register_built_ins()
        active = active.all()
    return {classifier.task: classifier for classifier in active}


@lru_cache(maxsize=6)
def load_model(sha256: str) -> Model:
    return Model.from_bytes(Blob.objects.get(pk=sha256).read())
