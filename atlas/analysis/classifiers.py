"""The built-in and active classifiers, their loaded models, and what each was trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import batched
from typing import Any

from django.db import transaction

from atlas.models import AnyImage, Blob, Classifier, Field, FieldFile, Target, Task
from atlas.storage.blobs import store_bytes
from atlas.storage.database import ROWS_AT_ONCE
from imaging.fluorescence.patterns import starter_model
from imaging.learning.model_file import SEEN_DIGITS, Model
from imaging.versions import CORE_ANALYSIS_VERSION
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

SCORER_PREFIX = "scorer-"


def scorer_fingerprint(version: int) -> str:
    return f"{SCORER_PREFIX}{version}"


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
    active = Classifier.objects.filter(active=True).defer("card")
    scorers = {row.fingerprint for row in active if row.fingerprint.startswith(SCORER_PREFIX)}
    if len(active) < len(Task) or scorers - {scorer_fingerprint(CORE_ANALYSIS_VERSION)}:
        register_built_ins()
        active = active.all()
    return {classifier.task: classifier for classifier in active}


@lru_cache(maxsize=6)
def load_model(sha256: str) -> Model:
    return Model.from_bytes(Blob.objects.get(pk=sha256).read())


def record_of(images: Sequence[AnyImage]) -> dict[str, list[str]]:
    """The training record. It goes into the classifier's file, so an export keeps it."""
    genes, files = _genes(), _files(images)
    return {
        "genes": sorted({gene for image in images for gene in genes[image.antibody_id]}),
        "files": sorted({file for image in images for file in files[image.pk]}),
    }


def record_in(classifier: Classifier) -> Mapping[str, Any] | None:
    """None if its file has no record. The built-in scorer was trained on nothing."""
    if classifier.file_id is None:
        return {}
    record = load_model(classifier.file_id).card.get("seen")
    return record if isinstance(record, dict) else None


def was_seen(images: Sequence[AnyImage], record: Mapping[str, Any]) -> list[bool]:
    """Whether the record has each image's protein, one of its files, or its name."""
    seen_genes, seen_files, seen_names = (set(record.get(key, ())) for key in ("genes", "files", "names"))
    genes, files = _genes() if seen_genes else defaultdict(set), _files(images)
    return [
        bool(genes[image.antibody_id] & seen_genes or files[image.pk] & seen_files)
        or image.name.rpartition("/")[2] in seen_names
        for image in images
    ]


def _genes() -> dict[int, set[str]]:
    """By antibody: its proteins' names, in lower case, and their Ensembl ids."""
    genes: dict[int, set[str]] = defaultdict(set)
    for antibody, *names in Target.objects.values_list(
        "antibody", "protein__ensembl_id", "protein__folded_name"
    ):
        genes[antibody].update(filter(None, names))
    return genes


def _files(images: Sequence[AnyImage]) -> dict[int, set[str]]:
    """By image: its files' shortened hashes. `file_hashes` would take one query for each field."""
    files = defaultdict(set)
    for chunk in batched(images, ROWS_AT_ONCE, strict=False):
        fields = FieldFile.objects.filter(field__in=[image.pk for image in chunk if isinstance(image, Field)])
        of_cores = [(image.pk, image.blob_id) for image in chunk if not isinstance(image, Field)]
        for image, sha256 in [*fields.values_list("field", "blob"), *of_cores]:
            if sha256:
                files[image].add(sha256[:SEEN_DIGITS])
    return files
