"""What differs between a stored fluorescence field and a stored tissue core.

Code that serves both asks an `ImageKind`. `isinstance` is for reading a column that only one model has.
"""

from dataclasses import dataclass
from typing import Any

from django.db.models import Model

from atlas.models.batches import PublishedQuerySet
from atlas.models.classifiers import Task
from atlas.models.images import AnyImage, Field, TissueImage
from imaging.versions import CORE_ANALYSIS_VERSION, FIELD_ANALYSIS_VERSION


@dataclass(frozen=True, eq=False)
class ImageKind:
    """`CORE` or `FIELD`. Compare kinds with `is`."""

    name: str
    """The word in messages and URLs, and the foreign key of Analysis, Review, Annotation and BatchItem."""
    plural: str
    """Also the related name on Antibody."""
    model: type[AnyImage]
    tasks: tuple[Task, ...]
    """What its classifiers predict."""
    analysis_version: int
    mask_column: str
    """Holds the user's mask: a core's region, or a field's cell labels."""
    sheet_columns: tuple[str, ...]
    """The optional columns of the model that a sheet can set."""
    label_columns: tuple[str, ...]
    """The columns of Annotation and Review that apply to it."""
    related: tuple[str, ...]
    """The foreign keys that only this kind has and that name it on a page, for `select_related`."""

    def __str__(self) -> str:
        return self.name

    @property
    def objects(self) -> PublishedQuerySet[Any]:
        """All rows. Add `.current()` to leave out withdrawn ones and those of unfinished batches."""
        return self.model.objects.all()


CORE = ImageKind(
    name="core",
    plural="cores",
    model=TissueImage,
    tasks=(Task.TISSUE_LEVEL, Task.TISSUE_LOCATION),
    analysis_version=CORE_ANALYSIS_VERSION,
    mask_column="region_id",
    sheet_columns=("pixel_size", "histology", "region_id", "compartment", "target"),
    label_columns=("cell_type", "level", "intensity", "quantity", "location"),
    related=("patient", "tissue"),
)
FIELD = ImageKind(
    name="field",
    plural="fields",
    model=Field,
    tasks=(Task.FIELD_PATTERN,),
    analysis_version=FIELD_ANALYSIS_VERSION,
    mask_column="cell_mask_id",
    sheet_columns=("pixel_size", "cell_line", "channels", "cell_mask_id"),
    label_columns=("locations",),
    related=(),
)
KINDS = (CORE, FIELD)

_BY_MODEL: dict[type[Model], ImageKind] = {kind.model: kind for kind in KINDS}
_BY_NAME = {name: kind for kind in KINDS for name in (kind.name, kind.plural)}
_BY_TASK: dict[str, ImageKind] = {task: kind for kind in KINDS for task in kind.tasks}


def kind_of(image: AnyImage | type[Model]) -> ImageKind:
    return _BY_MODEL[image._meta.model]


def kind_named(name: str) -> ImageKind:
    """From the singular or the plural. Raises KeyError for any other word."""
    return _BY_NAME[name]


def kind_of_task(task: str) -> ImageKind:
    return _BY_TASK[task]


def about(image: AnyImage) -> dict[str, AnyImage]:
    """The keyword argument that ties an Analysis, Review, Annotation or BatchItem to this image."""
    return {kind_of(image).name: image}
