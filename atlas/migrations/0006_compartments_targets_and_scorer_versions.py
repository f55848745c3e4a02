import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

PROTECT = django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = [
        ("atlas", "0005_keep_fold_models"),
    ]

    operations = [
        migrations.CreateModel(
            name="ScorerVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(help_text="From 1 in each cohort")),
                (
                    "thresholds",
                    models.JSONField(help_text="The DAB from which a cell is weak, moderate and strong"),
                ),
                (
                    "type_correction",
                    models.JSONField(blank=True, default=list, help_text="A row for each tissue type"),
                ),
                (
                    "strokes",
                    models.JSONField(
                        blank=True, default=list, help_text="What the tissue types were taught from"
                    ),
                ),
                (
                    "controls",
                    models.JSONField(blank=True, default=list, help_text="What the thresholds were set from"),
                ),
                ("note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cohort",
                    models.ForeignKey(on_delete=PROTECT, related_name="scorer_versions", to="atlas.cohort"),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        blank=True,
                        help_text="What an undo restores",
                        null=True,
                        on_delete=PROTECT,
                        related_name="+",
                        to="atlas.scorerversion",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "undone_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("cohort", "number"), name="one_scorer_version_per_number")
                ]
            },
        ),
        migrations.AddField(
            model_name="cohort",
            name="scorer_version",
            field=models.ForeignKey(
                blank=True,
                help_text="The one in effect",
                null=True,
                on_delete=PROTECT,
                related_name="+",
                to="atlas.scorerversion",
            ),
        ),
        migrations.AddField(
            model_name="tissueimage",
            name="compartment",
            field=models.CharField(blank=True, help_text="Where the user gave it", max_length=20),
        ),
        migrations.AddField(
            model_name="tissueimage",
            name="target",
            field=models.CharField(
                blank=True, help_text="The cells to count, where the user gave them", max_length=20
            ),
        ),
        migrations.AddField(
            model_name="analysis",
            name="target",
            field=models.CharField(
                blank=True, help_text="The cells of a core that are counted", max_length=20
            ),
        ),
        migrations.AddField(
            model_name="analysis",
            name="scorer_version",
            field=models.ForeignKey(
                blank=True, null=True, on_delete=PROTECT, related_name="+", to="atlas.scorerversion"
            ),
        ),
        migrations.AddField(
            model_name="analysis",
            name="compartment",
            field=models.CharField(blank=True, help_text="The one that `measurements` are of", max_length=20),
        ),
        migrations.CreateModel(
            name="CompartmentScores",
            fields=[
                (
                    "analysis",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="atlas.analysis",
                    ),
                ),
                ("measurements", models.JSONField()),
            ],
            options={"verbose_name_plural": "compartment scores"},
        ),
        migrations.AddField(
            model_name="analysis",
            name="staining",
            field=models.JSONField(
                blank=True, help_text="Where the stain lies, if the nuclei show", null=True
            ),
        ),
    ]
