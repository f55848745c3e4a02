"""Deletes uploaded files that nothing has named for a week.

A file is marked when first found unnamed, and whoever stores or claims it again clears the mark before
looking for it in storage. Row and file go under the row's lock, so that either the mark is cleared in time
or the file is seen to be gone. A file with no row is never touched: another database may name it.
"""

from collections.abc import Collection
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef, QuerySet
from django.db.models.functions import Now

from atlas.ingest.corrections import apply_corrections
from atlas.models import Blob
from atlas.storage.bulk import ROWS_AT_ONCE, in_parts
from imaging.io.formats import EXTENSIONS

# Longer than any job or request may take between storing a file and naming it.
GRACE = timedelta(days=7)
UPLOADED_KINDS = ("sheet", "geojson", *(ending.lstrip(".") for ending in EXTENSIONS.values()))


def prune_blobs(*, also_named: Collection[str]) -> int:
    """`also_named` are hashes that are named without a foreign key. Returns the bytes freed."""
    unnamed = set(_unnamed().values_list("pk", flat=True)).difference(also_named)
    marked = set(Blob.objects.exclude(unnamed_since=None).values_list("pk", flat=True))
    for blobs in in_parts(Blob, marked - unnamed, size=ROWS_AT_ONCE):
        blobs.update(unnamed_since=None)
    for blobs in in_parts(Blob, unnamed - marked, size=ROWS_AT_ONCE):
        blobs.update(unnamed_since=Now())
    apply_corrections()  # Until they are applied, no foreign key names their masks.
    overdue = Blob.objects.filter(unnamed_since__lt=Now() - GRACE)
    return sum(_delete(overdue.filter(pk=sha256)) for sha256 in unnamed & marked)


@transaction.atomic
def _delete(overdue: QuerySet[Blob]) -> int:
    blob = overdue.select_for_update().first()
    if blob is None or not _unnamed().filter(pk=blob.pk).exists():
        return 0
    overdue.delete()
    default_storage.delete(blob.storage_name)
    return blob.size


def _unnamed() -> QuerySet[Blob]:
    unnamed = Blob.objects.filter(extension__in=UPLOADED_KINDS)
    for relation in Blob._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            users = relation.related_model._default_manager.filter(**{relation.field.name: OuterRef("pk")})
            unnamed = unnamed.exclude(Exists(users))
    return unnamed
