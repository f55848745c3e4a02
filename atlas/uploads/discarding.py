"""Removes drafts, with the stored files that nothing else needs."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef
from django.utils import timezone

from atlas.models import Blob, Upload
from imaging.reading.formats import EXTENSIONS

ABANDONED_AFTER = timedelta(days=30)
FILES_AT_ONCE = 500
# A checksum may name any stored file, and no foreign key protects a run's.
UPLOADED_KINDS = ("sheet", "geojson", *(ending.lstrip(".") for ending in EXTENSIONS.values()))


@transaction.atomic
def remove_abandoned_drafts() -> None:
    drafts = Upload.objects.filter(batch=None, created_at__lt=timezone.now() - ABANDONED_AFTER)
    for draft in drafts.select_for_update().order_by("pk"):
        remove_draft(draft)


def remove_draft(draft: Upload) -> None:
    """Call this in the transaction that has locked the draft."""
    held = [draft.sheet_id, *draft.files.exclude(blob=None).values_list("blob", flat=True)]
    draft.delete()
    for start in range(0, len(held), FILES_AT_ONCE):
        _remove_unused(held[start : start + FILES_AT_ONCE])


def _remove_unused(checksums: Collection[str]) -> None:
    unused = Blob.objects.filter(pk__in=checksums, extension__in=UPLOADED_KINDS)
    for relation in Blob._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            users = relation.related_model._default_manager.filter(**{relation.field.name: OuterRef("pk")})
            unused = unused.exclude(Exists(users))
    names = {blob.pk: blob.storage_name for blob in unused}
    Blob.objects.filter(pk__in=names).delete()
    transaction.on_commit(partial(_delete_files, names))


def _delete_files(names: dict[str, str]) -> None:
    for sha256, name in names.items():
        if not Blob.objects.filter(pk=sha256).exists():  # Someone may have sent it again meanwhile.
            default_storage.delete(name)
