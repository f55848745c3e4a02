"""A sheet's changes to images that are stored already. They wait in its items until its batch is done."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from atlas.analysis.queue import queue_analysis
from atlas.models import Batch, BatchItem, Field, Priority, Review, TissueImage
from atlas.work.wake import ANALYSES, wake

ITEMS_PER_TRANSACTION = 200


def differences(image: Field | TissueImage, given: dict[str, Any]) -> dict[str, Any]:
    """The given values that the image lacks. A curator's region outranks a sheet's."""
    differing = {name: value for name, value in given.items() if getattr(image, name) != value}
    if "region_id" in differing and Review.objects.filter(core=image.pk, decision=Review.Decision.REGION):
        del differing["region_id"]
    return differing


def apply_corrections() -> None:
    """Of all batches that are done, whichever process loaded them."""
    while _due().exists():
        apply_some_corrections()


@transaction.atomic
def apply_some_corrections() -> None:
    items = _due().select_related("batch").select_for_update(of=["self"])[:ITEMS_PER_TRANSACTION]
    for item in items:
        image = _locked_image(item)
        values = differences(image, item.pending_corrections or {})
        item.corrections = {name: [getattr(image, name), value] for name, value in values.items()}
        item.pending_corrections = None
        item.save(update_fields=["corrections", "pending_corrections"])
        _change(image, values, Priority.of_sheet(sum(item.batch.counts.values())))
    if items:
        wake(ANALYSES)


def undo_corrections(batch: Batch) -> None:
    """Gives images back what this batch changed, unless something later has changed it again."""
    for item in batch.items.exclude(corrections={}).order_by("-pk"):
        image = _locked_image(item)
        values = {name: old for name, (old, new) in item.corrections.items() if getattr(image, name) == new}
        _change(image, values, Priority.BULK)


def _due() -> QuerySet[BatchItem]:
    # Given a join, SQLite reads every item of every batch, and not the index of these few.
    done = Batch.objects.filter(pk=OuterRef("batch"), state=Batch.State.DONE)
    return BatchItem.objects.filter(Exists(done), pending_corrections__isnull=False).order_by("pk")


def _locked_image(item: BatchItem) -> Field | TissueImage:
    model, pk = (Field, item.field_id) if item.field_id else (TissueImage, item.core_id)
    assert pk is not None
    return model.objects.select_for_update(no_key=True).get(pk=pk)


def _change(image: Field | TissueImage, values: dict[str, Any], priority: int) -> None:
    for name, value in values.items():
        setattr(image, name, value)
    image.save(update_fields=list(values))
    queue_analysis(image, priority=priority)
