"""The Atlas's or a sheet's labels that apply to an image, and how far its prediction lies from them."""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

from django.db.models import F, Q

from atlas.catalog.tissues import DEFAULT_NORMALS, without_number
from atlas.files.tables.values import cell_line_key
from atlas.models import Annotation, Batch, Field, Prediction, Task, Tissue, TissueImage
from atlas.models.kinds import KINDS
from imaging.vocabulary import pattern_of

PREDICTIONS_AT_ONCE = 500
ANTIBODIES_PER_UPDATE = 50


def labels_of_cores(cores: Sequence[TissueImage]) -> dict[int, list[Annotation]]:
    """By core: its own label, else its patient's, else those of its normal tissue's cell types."""
    current = Annotation.objects.current().order_by("pk")
    own, shared = defaultdict(list), defaultdict(list)
    for label in current.filter(core__in=[core.pk for core in cores]):
        own[label.core_id].append(label)
    for label in current.filter(
        antibody__in={core.antibody_id for core in cores}, tissue__in={core.tissue_id for core in cores}
    ):
        shared[label.antibody_id, label.tissue_id, label.patient_id].append(label)
    compared = compared_cell_types()

    def of_tissue(core: TissueImage) -> list[Annotation]:
        labels = shared[core.antibody_id, core.tissue_id, None]
        wanted = compared[without_number(core.tissue.name)]
        return [label for label in labels if label.cell_type in wanted] or labels

    return {
        core.pk: own[core.pk] or shared[core.antibody_id, core.tissue_id, core.patient_id] or of_tissue(core)
        for core in cores
    }


def locations_of_fields(fields: Sequence[Field]) -> dict[int, list[str]]:
    """By field: its own locations, else those of its antibody in its cell line."""
    labels = Annotation.objects.current().filter(
        antibody__in={field.antibody_id for field in fields}, tissue=None, core=None
    )
    own, shared = {}, {}
    columns = ("field", "antibody", "cell_line", "locations")
    for field, antibody, cell_line, locations in labels.values_list(*columns):
        if field:
            own[field] = locations
        else:
            shared[antibody, cell_line_key(cell_line)] = locations
    return {
        field.pk: own.get(field.pk) or shared.get((field.antibody_id, cell_line_key(field.cell_line)), [])
        for field in fields
    }


def compared_cell_types() -> dict[str, set[str]]:
    """By normal tissue: the cell types that some cancer is compared with."""
    saved = Tissue.objects.filter(is_cancer=True).values_list("normals", flat=True)
    compared: dict[str, set[str]] = defaultdict(set)
    for normals in (*DEFAULT_NORMALS.values(), *saved):
        for tissue, cell_types in normals.items():
            compared[without_number(tissue)].update(cell_types)
    return compared


def compare_with_labels(*, seconds: float = 2) -> None:
    """Updates `Prediction.label_gap` for about this long. The next call continues from there."""
    deadline = time.monotonic() + seconds
    for batch in Batch.objects.exclude(state=Batch.State.LOADING).exclude(compared_when=F("state")):
        _clear_gaps(batch)
    while _compare_some() and time.monotonic() < deadline:
        pass


def pattern_gap(predicted: Sequence[str], locations: Sequence[str]) -> int:
    """0 if the patterns are the same or none is given, 1 if some are shared, and 2 if none is."""
    called, given = (set(filter(None, map(pattern_of, names))) for names in (predicted, locations))
    return 0 if not given or given == called else 1 if given & called else 2


def _clear_gaps(batch: Batch) -> None:
    """Clears the gaps of the antibodies whose labels the batch added or withdrew."""
    relabelled = Annotation.objects.filter(Q(batch=batch) | Q(withdrawn_in=batch))
    antibodies = relabelled.values_list("antibody", flat=True).distinct()
    for chunk in batched(antibodies, ANTIBODIES_PER_UPDATE, strict=False):
        for kind in KINDS:
            analyses = kind.objects.filter(antibody__in=chunk).values("analysis")
            Prediction.objects.filter(analysis__in=analyses).exclude(label_gap=None).update(label_gap=None)
    Batch.objects.filter(pk=batch.pk).update(compared_when=batch.state)


def _compare_some() -> bool:
    """Fills in one chunk of empty gaps. False if none was left."""
    waiting = Prediction.objects.filter(label_gap=None).order_by("pk")
    columns = ("pk", "classifier__task", "label", "analysis__field", "analysis__core")
    rows = list(waiting.values_list(*columns)[:PREDICTIONS_AT_ONCE])
    if not rows:
        return False
    fields = Field.objects.filter(pk__in={field for *_, field, _ in rows})
    cores = TissueImage.objects.filter(pk__in={core for *_, core in rows}).select_related("tissue")
    locations, grades = locations_of_fields(list(fields)), labels_of_cores(list(cores))
    by_gap = defaultdict(list)
    for prediction, task, label, field, core in rows:
        if field:
            gap = pattern_gap(label.split(";"), locations[field])
        else:
            step = {name: index for index, name in enumerate(Task(task).classes)}
            given = {getattr(annotation, Task(task).aspect) for annotation in grades[core]} & step.keys()
            gap = min((abs(step[label] - step[name]) for name in given if label in step), default=0)
        by_gap[gap].append(prediction)
    for gap, predictions in by_gap.items():
        Prediction.objects.filter(pk__in=predictions).update(label_gap=gap)
    return True
