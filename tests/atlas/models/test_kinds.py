import pytest

from atlas.models import Analysis, Annotation, Antibody, BatchItem, Review, Task
from atlas.models.kinds import KINDS, kind_of_task


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_kind_names_real_columns(kind):
    for model in (Analysis, Review, Annotation, BatchItem):
        assert model._meta.get_field(kind.name).related_model is kind.model
    assert Antibody._meta.get_field(kind.plural).related_model is kind.model
    columns = {field.attname for field in kind.model._meta.fields}
    assert {kind.mask_column, *kind.sheet_columns, *(f"{name}_id" for name in kind.related)} <= columns
    assert set(kind.label_columns) <= {field.name for field in Review._meta.fields}


def test_every_task_has_a_kind_an_aspect_and_classes():
    assert [(kind_of_task(task).name, task.aspect, len(task.classes)) for task in Task] == [
        ("field", "pattern", 10),
        ("core", "level", 4),
        ("core", "location", 3),
    ]
