"""Takes a mistaken sheet or upload out of future runs. Loading its rows again brings them back."""

from django.db import transaction
from django.utils import timezone

from atlas.analysis.queue import queue_analysis
from atlas.errors import InputError
from atlas.models import Batch, Field, Target, TissueImage


@transaction.atomic
def withdraw_batch(batch: Batch) -> None:
    if batch.kind not in (Batch.Kind.SHEET, Batch.Kind.UPLOAD):
        raise InputError(
            "Only a sheet or an upload can be withdrawn. Atlas data is replaced by a newer release"
        )
    done = Batch.objects.filter(pk=batch.pk, state=Batch.State.DONE)
    if not done.update(state=Batch.State.WITHDRAWN, finished_at=timezone.now()):
        raise InputError(f"{batch.name} has not been loaded, or is already withdrawn")
    _undo_corrections(batch)
    # A later sheet may have added images to an antibody that this one introduced.
    for target in Target.objects.filter(batch=batch):
        for model in (TissueImage, Field):
            if image := model.objects.current().filter(antibody=target.antibody_id).first():
                Target.objects.filter(pk=target.pk).update(batch=image.batch_id)


def _undo_corrections(batch: Batch) -> None:
    """Gives earlier images back what this batch changed, unless something later has changed it again."""
    for item in batch.items.exclude(corrections={}).order_by("-pk"):
        image = item.field or item.core
        assert image is not None
        undone = {name: old for name, (old, new) in item.corrections.items() if getattr(image, name) == new}
        for name, old in undone.items():
            setattr(image, name, old)
        image.save(update_fields=list(undone))
        queue_analysis(image)
