"""Removes drafts that were never submitted. `atlas.pruning` later deletes the files that only they had."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from atlas.models import Upload

ABANDONED_AFTER = timedelta(days=30)


@transaction.atomic
def remove_abandoned_drafts() -> None:
    drafts = Upload.objects.filter(batch=None, created_at__lt=timezone.now() - ABANDONED_AFTER)
    for draft in drafts.select_for_update().order_by("pk"):
        draft.delete()
