"""The Atlas's or a sheet's labels that apply to an image, at whatever level they were given."""

from collections import defaultdict
from collections.abc import Sequence

from atlas.models import Annotation, Field, Tissue, TissueImage
from atlas.tissues import DEFAULT_NORMALS, without_number
from atlas.vocabulary import cell_line_key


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
    for field, antibody, cell_line, locations in labels.values_list(
        "field", "antibody", "cell_line", "locations"
    ):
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
