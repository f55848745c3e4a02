from typing import Any

from django.db import migrations
from django.db.models.functions import Now


def give_lapsed_leases(apps: Any, schema_editor: Any) -> None:
    """Loads that were killed before there were leases, which the sweep can then end."""
    batches = apps.get_model("atlas", "Batch").objects.using(schema_editor.connection.alias)
    unleased = batches.filter(state="loading", lease_expires_at=None).exclude(kind="upload")
    unleased.update(lease_expires_at=Now())


class Migration(migrations.Migration):
    dependencies = [("atlas", "0003_mark_unnamed_blobs")]

    operations = [migrations.RunPython(give_lapsed_leases, migrations.RunPython.noop)]
