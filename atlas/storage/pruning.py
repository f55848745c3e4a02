"""Deletes uploaded files that nothing has referred to for a week.

A file is marked when it is first found unreferenced. Whoever stores or claims it again clears the mark
before looking for it in storage. Row and file are deleted under the row's lock, so either the mark is
cleared in time or the file is seen to be gone. A file with no row is kept: another database may use it.
"""

from collections.abc import Collection
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, Now

from atlas.models import BatchItem, Blob
from atlas.models.kinds import KINDS
from atlas.storage.database import ROWS_AT_ONCE, in_parts
from imaging.io.formats import EXTENSIONS

# Longer than any job or request may take between storing a file and referring to it.
GRACE = timedelta(days=7)
UPLOADED_EXTENSIONS = ("sheet", "geojson", *(ending.lstrip(".") for ending in EXTENSIONS.values()))


def prune_blobs(*, keep: Collection[str]) -> int:
    """`keep` are the hashes of further files to keep. Returns the bytes freed."""
    unreferenced = set(_unreferenced().values_list("pk", flat=True)).difference(keep)
    marked = set(Blob.objects.exclude(unnamed_since=None).values_list("pk", flat=True))
    for blobs in in_parts(Blob, marked - unreferenced, size=ROWS_AT_ONCE):
        blobs.update(unnamed_since=None)
    for blobs in in_parts(Blob, unreferenced - marked, size=ROWS_AT_ONCE):
        blobs.update(unnamed_since=Now())
    return sum(map(_delete_if_overdue, unreferenced & marked))


@transaction.atomic
def _delete_if_overdue(sha256: str) -> int:
    overdue = Blob.objects.filter(pk=sha256, unnamed_since__lt=Now() - GRACE)
    blob = overdue.select_for_update().first()
    if blob is None or not _unreferenced().filter(pk=sha256).exists():
        return 0
    overdue.delete()
    default_storage.delete(blob.storage_name)
    return blob.size


def _unreferenced() -> QuerySet[Blob]:
    """Uploaded files that no foreign key and no pending correction refers to.

    It is one query, so a correction that is applied meanwhile is seen in one form or the other.
    """
    blobs = Blob.objects.filter(extension__in=UPLOADED_EXTENSIONS)
    for relation in Blob._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            users = relation.related_model._default_manager.filter(**{relation.field.name: OuterRef("pk")})
            blobs = blobs.exclude(Exists(users))
    pending = BatchItem.objects.filter(pending_corrections__isnull=False)
    for kind in KINDS:
        # One NULL among the masks would make NOT IN match no file.
        mask = Coalesce(KT(f"pending_corrections__{kind.mask_column}"), Value(""), output_field=TextField())
        blobs = blobs.exclude(pk__in=pending.values_list(mask))
    return blobs
