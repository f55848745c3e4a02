"""The genes and files that a classifier was trained on. The record is in its file, so an export keeps it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

from atlas.analysis.classifiers import load_model
from atlas.models import AnyImage, Classifier, Field, FieldFile, Target
from atlas.storage.bulk import ROWS_AT_ONCE
from imaging.learning.model_file import SEEN_DIGITS


def record_of(images: Sequence[AnyImage]) -> dict[str, list[str]]:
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
