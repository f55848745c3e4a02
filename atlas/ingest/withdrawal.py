"""Withdraws a batch."""

from django.db import transaction
from django.utils import timezone

from atlas.errors import InputError
from atlas.ingest.batch_images import SHEET_KINDS
from atlas.ingest.batches import apply_corrections, undo_corrections
from atlas.models import Batch, Target
from atlas.models.kinds import KINDS


@transaction.atomic
def withdraw_batch(batch: Batch) -> None:
    """Takes a mistaken sheet or upload out of future runs. Loading its rows again brings them back."""
    if batch.kind not in SHEET_KINDS:
        raise InputError(
            "Only a sheet or an upload can be withdrawn. Atlas data is replaced by a newer release"
        )
    apply_corrections()  # Else another process could apply some after they were undone.
    done = Batch.objects.filter(pk=batch.pk, state=Batch.State.DONE)
    if not done.update(state=Batch.State.WITHDRAWN, finished_at=timezone.now()):
        raise InputError(f"{batch.name} has not been loaded, or is already withdrawn")
    undo_corrections(batch)
    # A later sheet may have added images to an antibody that this one introduced.
    for target in Target.objects.filter(batch=batch):
        for kind in KINDS:
            if image := kind.objects.current().filter(antibody=target.antibody_id).first():
                Target.objects.filter(pk=target.pk).update(batch=image.batch_id)
