import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("atlas", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="TriageRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cancer", models.CharField(max_length=100, unique=True)),
                ("genes", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Screen",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("cancer", models.CharField(max_length=100)),
                (
                    "normals",
                    models.JSONField(
                        blank=True, default=list, help_text="Normal tissues; empty for the cancer's own pair"
                    ),
                ),
                (
                    "subtype",
                    models.CharField(
                        blank=True, help_text="Text that a cancer core's histology holds", max_length=100
                    ),
                ),
                (
                    "genes",
                    models.JSONField(
                        blank=True, default=list, help_text="The watch list; empty for every protein"
                    ),
                ),
                ("parameters", models.JSONField(blank=True, default=dict)),
                (
                    "triaged_genes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Genes to correct over; empty to follow the triages that were run",
                        null=True,
                    ),
                ),
                (
                    "every_minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Time between ticks; empty for a screen that is only run by hand",
                        null=True,
                    ),
                ),
                (
                    "emails",
                    models.JSONField(
                        blank=True, default=list, help_text="Addresses that are told of changed calls"
                    ),
                ),
                ("next_tick_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cohort",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="screens", to="atlas.cohort"
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "last_tick",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScreenRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "complete",
                    models.BooleanField(default=False, help_text="Set once all its results are written"),
                ),
                (
                    "question",
                    models.JSONField(help_text="The cohort, tissues, genes and parameters as they were"),
                ),
                (
                    "provenance",
                    models.JSONField(help_text="Classifiers, Atlas releases and software version"),
                ),
                (
                    "fingerprint",
                    models.CharField(help_text="A hash of the question and the inputs", max_length=64),
                ),
                (
                    "files",
                    models.JSONField(
                        help_text="The hash of each file, by name. inputs.csv.gz has a row per core"
                    ),
                ),
                ("calls", models.JSONField(help_text="Proteins by call")),
                ("left_out", models.JSONField(help_text="Cores that did not count, by reason")),
                ("notes", models.JSONField(default=list)),
                (
                    "changes",
                    models.JSONField(default=dict, help_text="What differs from the screen's run before"),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "screen",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="screening.screen",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="screen",
            name="notified_run",
            field=models.ForeignKey(
                blank=True,
                help_text="The run whose calls the addresses know",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="screening.screenrun",
            ),
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("per_antibody", models.BooleanField()),
                ("antibody", models.CharField(blank=True, max_length=100)),
                ("gene", models.CharField(max_length=100)),
                ("name", models.CharField(max_length=100)),
                ("rank", models.PositiveIntegerField()),
                (
                    "call",
                    models.CharField(
                        choices=[
                            ("candidate", "Candidate"),
                            ("suggestive", "Suggestive"),
                            ("no_evidence", "No evidence"),
                            ("too_few_patients", "Too few patients"),
                        ],
                        max_length=20,
                    ),
                ),
                ("p_value", models.FloatField(null=True)),
                ("q_value", models.FloatField(null=True)),
                ("expression_effect", models.FloatField(null=True)),
                ("location_effect", models.FloatField(null=True)),
                ("normal_patients", models.PositiveIntegerField()),
                ("cancer_patients", models.PositiveIntegerField()),
                ("details", models.JSONField(help_text="The row's other columns")),
                (
                    "spans",
                    models.JSONField(
                        default=dict, help_text="Where the protein's rows lie in the run's packed tables"
                    ),
                ),
                (
                    "protein",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="results",
                        to="atlas.protein",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="screening.screenrun",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        choices=[
                            ("shortlisted", "Shortlisted"),
                            ("dismissed", "Dismissed"),
                            ("reopened", "Reopened"),
                        ],
                        max_length=12,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("stands", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "protein",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verdicts",
                        to="atlas.protein",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        help_text="The one they looked at",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="screening.screenrun",
                    ),
                ),
                (
                    "screen",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verdicts",
                        to="screening.screen",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="screen",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("every_minutes", None), ("next_tick_at", None)),
                    models.Q(
                        ("every_minutes__gt", 0),
                        ("every_minutes__isnull", False),
                        ("next_tick_at__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="scheduled_screen_has_next_tick",
            ),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(fields=["run", "per_antibody", "rank"], name="screening_r_run_id_10e1e4_idx"),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                condition=models.Q(("per_antibody", False)),
                fields=[
                    "run",
                    "protein",
                    "call",
                    "rank",
                    "expression_effect",
                    "location_effect",
                    "p_value",
                    "q_value",
                    "cancer_patients",
                    "name",
                    "gene",
                ],
                name="listed_results",
            ),
        ),
        migrations.AddConstraint(
            model_name="result",
            constraint=models.UniqueConstraint(
                fields=("run", "protein", "per_antibody", "antibody"), name="one_result_per_run"
            ),
        ),
        migrations.AddConstraint(
            model_name="verdict",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stands", True)),
                fields=("screen", "protein"),
                name="one_standing_verdict",
            ),
        ),
    ]
