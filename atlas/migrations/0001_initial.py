import django.contrib.auth.models
import django.contrib.auth.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="AtlasFile",
            fields=[
                ("url", models.CharField(max_length=1000, primary_key=True, serialize=False)),
                ("etag", models.TextField(blank=True)),
                ("last_modified", models.TextField(blank=True)),
                ("sha256", models.CharField(max_length=64)),
                ("release", models.CharField(blank=True, max_length=10)),
            ],
        ),
        migrations.CreateModel(
            name="AtlasPace",
            fields=[
                ("site", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("next_request_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("sha256", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("size", models.BigIntegerField()),
                ("extension", models.CharField(max_length=12)),
            ],
        ),
        migrations.CreateModel(
            name="Cohort",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("folded_name", models.CharField(max_length=200, unique=True)),
                ("simulated", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="LoginAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name_digest",
                    models.CharField(help_text="Hashed, since people type passwords as names", max_length=64),
                ),
                ("address", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="ProteinMap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "points",
                    models.JSONField(
                        help_text="Each has protein (its id), gene, name, x and y (0 to 1), cluster, fields and patterns"
                    ),
                ),
                (
                    "clusters",
                    models.JSONField(
                        help_text="Each has cluster (from 1), name, proteins and patterns (shares)"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined"),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("curator", "Curator"), ("admin", "Admin")],
                        default="viewer",
                        max_length=10,
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("prefix", models.CharField(max_length=12)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("atlas_xml", "Atlas XML"),
                            ("atlas_table", "Atlas table"),
                            ("sheet", "Sheet"),
                            ("upload", "Upload"),
                            ("sync", "Sync"),
                        ],
                        max_length=12,
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("loading", "Loading"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        db_index=True,
                        default="loading",
                        max_length=10,
                    ),
                ),
                ("counts", models.JSONField(default=dict, help_text="Items by outcome")),
                (
                    "notes",
                    models.JSONField(
                        default=list, help_text="What the user should know, such as unmatched names"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "compared_when",
                    models.CharField(
                        blank=True,
                        help_text="Its state when its labels were last compared with predictions",
                        max_length=10,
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
            ],
        ),
        migrations.CreateModel(
            name="Analysis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("ok", "Ok"),
                            ("unusable", "Unusable"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Interactive"), (1, "Bulk"), (2, "Background")], default=1
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("not_before", models.DateTimeField(blank=True, null=True)),
                ("lease_token", models.UUIDField(blank=True, null=True)),
                ("lease_expires_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("version", models.PositiveIntegerField()),
                (
                    "recipe",
                    models.CharField(
                        help_text="A hash of everything that the result depends on", max_length=64
                    ),
                ),
                ("given_pixel_size", models.FloatField(blank=True, null=True)),
                ("given_channels", models.CharField(blank=True, max_length=200)),
                (
                    "flags",
                    models.CharField(
                        blank=True, help_text="Quality flags, joined by semicolons", max_length=200
                    ),
                ),
                ("pixel_size", models.FloatField(blank=True, null=True)),
                ("pixel_size_source", models.CharField(blank=True, max_length=30)),
                ("measurements", models.JSONField(default=dict)),
                (
                    "cell_mask",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "given_mask",
                    models.ForeignKey(
                        blank=True,
                        help_text="A core's region or a field's cells",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "nucleus_mask",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "analyses",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Classifier",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "task",
                    models.CharField(
                        choices=[
                            ("field-pattern", "Field pattern"),
                            ("tissue-level", "Tissue level"),
                            ("tissue-location", "Tissue location"),
                        ],
                        max_length=20,
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="The file's hash, or the built-in scorer's version", max_length=64
                    ),
                ),
                ("built_in", models.BooleanField(default=False)),
                ("classes", models.JSONField()),
                (
                    "card",
                    models.JSONField(default=dict, help_text="Features, training set and cross-validation"),
                ),
                ("active", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "file",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "replaced",
                    models.ForeignKey(
                        blank=True,
                        help_text="What a rollback restores",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.classifier",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Antibody",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("key", models.CharField(max_length=220)),
                (
                    "release",
                    models.CharField(
                        blank=True, help_text="The Atlas release of its images and labels", max_length=10
                    ),
                ),
                (
                    "reliability",
                    models.CharField(
                        blank=True, help_text="The Atlas's grade of its tissue staining", max_length=30
                    ),
                ),
                (
                    "cohort",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="antibodies",
                        to="atlas.cohort",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FeatureNames",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("family", models.CharField(max_length=50)),
                ("version", models.PositiveIntegerField()),
                ("names", models.JSONField()),
            ],
            options={
                "verbose_name_plural": "feature names",
                "constraints": [
                    models.UniqueConstraint(fields=("family", "version"), name="one_name_list_per_version")
                ],
            },
        ),
        migrations.CreateModel(
            name="Field",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=500)),
                (
                    "key",
                    models.CharField(
                        help_text="The Atlas's file stem, or a hash of a lab's name and pixels",
                        max_length=200,
                    ),
                ),
                ("url", models.URLField(blank=True, help_text="Where the Atlas lists it", max_length=500)),
                (
                    "pixel_size",
                    models.FloatField(blank=True, help_text="Microns, where the user gave it", null=True),
                ),
                ("cell_line", models.CharField(blank=True, max_length=100)),
                (
                    "channels",
                    models.CharField(
                        blank=True, help_text="Channel order, where the user gave it", max_length=200
                    ),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        blank=True,
                        help_text="The one that counts",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.analysis",
                    ),
                ),
                (
                    "antibody",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="fields",
                        to="atlas.antibody",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.batch"
                    ),
                ),
                (
                    "cell_mask",
                    models.ForeignKey(
                        blank=True,
                        help_text="The user's own cell labels",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "withdrawn_in",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.batch",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="analysis",
            name="field",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="%(class)s_rows",
                to="atlas.field",
            ),
        ),
        migrations.CreateModel(
            name="FieldFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                (
                    "blob",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.blob"
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="files", to="atlas.field"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("ok", "Ok"),
                            ("unusable", "Unusable"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Interactive"), (1, "Bulk"), (2, "Background")], default=1
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("not_before", models.DateTimeField(blank=True, null=True)),
                ("lease_token", models.UUIDField(blank=True, null=True)),
                ("lease_expires_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("kind", models.CharField(max_length=30)),
                ("arguments", models.JSONField(default=dict)),
                (
                    "key",
                    models.CharField(
                        blank=True, help_text="Open jobs with one key are one job", max_length=200
                    ),
                ),
                ("progress", models.FloatField(default=0, help_text="From 0 to 1")),
                ("activity", models.CharField(blank=True, help_text="What it is doing now", max_length=200)),
                ("result", models.JSONField(default=dict)),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Patient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("folded_name", models.CharField(max_length=200)),
                ("sex", models.CharField(blank=True, max_length=20)),
                ("age", models.PositiveSmallIntegerField(blank=True, null=True)),
                (
                    "cohort",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="patients",
                        to="atlas.cohort",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "label",
                    models.CharField(
                        blank=True,
                        help_text="A level, a location, or patterns joined by semicolons",
                        max_length=500,
                    ),
                ),
                (
                    "probabilities",
                    models.JSONField(help_text="By class; empty where a core's location cannot be told"),
                ),
                ("confidence", models.FloatField(blank=True, null=True)),
                ("uncertain", models.BooleanField(default=False)),
                ("out_of_fold", models.BooleanField(default=False)),
                (
                    "variation",
                    models.JSONField(
                        default=dict, help_text="By class: the standard deviation between cells"
                    ),
                ),
                (
                    "cell_probabilities",
                    models.JSONField(
                        default=list, help_text="A row per cell, in the classifier's class order"
                    ),
                ),
                (
                    "label_gap",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Steps from the Atlas's or a sheet's label; empty until compared",
                        null=True,
                    ),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="predictions",
                        to="atlas.analysis",
                    ),
                ),
                (
                    "classifier",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="atlas.classifier",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Protein",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ensembl_id", models.CharField(blank=True, max_length=20)),
                ("name", models.CharField(max_length=100)),
                ("folded_name", models.CharField(db_index=True, max_length=200)),
                (
                    "name_release",
                    models.FloatField(default=0, help_text="Rank of the Atlas release that gave the name"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["ensembl_id"], name="atlas_prote_ensembl_42311b_idx")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ensembl_id", ""), _negated=True),
                        fields=("ensembl_id",),
                        name="one_protein_per_id",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("ensembl_id", "")),
                        fields=("folded_name",),
                        name="one_own_protein_per_name",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="GeneSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("normal", "Normal"), ("cancer", "Cancer"), ("subcellular", "Subcellular")],
                        max_length=12,
                    ),
                ),
                ("release", models.CharField(blank=True, max_length=10)),
                ("release_rank", models.FloatField()),
                ("from_table", models.BooleanField()),
                ("antibody", models.CharField(blank=True, help_text="Named by the XML only", max_length=100)),
                ("reliability", models.CharField(blank=True, max_length=30)),
                ("labels", models.JSONField()),
                ("digest", models.CharField(max_length=32)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.batch"
                    ),
                ),
                (
                    "withdrawn_in",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.batch",
                    ),
                ),
                (
                    "protein",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="summaries",
                        to="atlas.protein",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "gene summaries",
            },
        ),
        migrations.CreateModel(
            name="AtlasEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("release", models.CharField(blank=True, max_length=10)),
                (
                    "protein",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="atlas_entry",
                        to="atlas.protein",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "Atlas entries",
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cell_type", models.CharField(blank=True, max_length=100)),
                ("level", models.CharField(blank=True, max_length=30)),
                ("intensity", models.CharField(blank=True, max_length=30)),
                ("quantity", models.CharField(blank=True, max_length=30)),
                (
                    "location",
                    models.CharField(
                        blank=True, help_text="Of a core: cytoplasmic, both or nuclear", max_length=60
                    ),
                ),
                (
                    "locations",
                    models.JSONField(
                        blank=True, default=list, help_text="Of a field: Atlas locations or patterns"
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        choices=[
                            ("accept", "Accepted"),
                            ("correct", "Corrected"),
                            ("exclude", "Excluded"),
                            ("undo", "Undone"),
                            ("region", "Region drawn"),
                            ("second_read", "Second read"),
                        ],
                        max_length=12,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reviews",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)s_rows",
                        to="atlas.field",
                    ),
                ),
                (
                    "region",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        blank=True,
                        help_text="The decision that stood before",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.review",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="field",
            name="review",
            field=models.ForeignKey(
                blank=True,
                help_text="The latest decision",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="atlas.review",
            ),
        ),
        migrations.CreateModel(
            name="StoredFeatures",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", models.BinaryField()),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="features",
                        to="atlas.analysis",
                    ),
                ),
                (
                    "names",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.featurenames"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "stored features",
            },
        ),
        migrations.CreateModel(
            name="Synonym",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("folded_name", models.CharField(db_index=True, max_length=200)),
                (
                    "protein",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="synonyms",
                        to="atlas.protein",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "antibody",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="targets",
                        to="atlas.antibody",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.batch"
                    ),
                ),
                (
                    "protein",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="targets",
                        to="atlas.protein",
                    ),
                ),
                (
                    "withdrawn_in",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.batch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tissue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("is_cancer", models.BooleanField()),
                (
                    "normals",
                    models.JSONField(
                        default=dict,
                        help_text="For a cancer: the user's choice of normal tissues, each with its cell types",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("name", "is_cancer"), name="one_tissue_per_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="TissueImage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=500)),
                (
                    "key",
                    models.CharField(
                        help_text="The Atlas's file stem, or a hash of a lab's name and pixels",
                        max_length=200,
                    ),
                ),
                ("url", models.URLField(blank=True, help_text="Where the Atlas lists it", max_length=500)),
                (
                    "pixel_size",
                    models.FloatField(blank=True, help_text="Microns, where the user gave it", null=True),
                ),
                (
                    "histology",
                    models.CharField(
                        blank=True, help_text="Site and subtype, joined by semicolons", max_length=500
                    ),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        blank=True,
                        help_text="The one that counts",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.analysis",
                    ),
                ),
                (
                    "antibody",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="cores", to="atlas.antibody"
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.batch"
                    ),
                ),
                (
                    "blob",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="cores", to="atlas.patient"
                    ),
                ),
                (
                    "region",
                    models.ForeignKey(
                        blank=True,
                        help_text="The part that counts",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        blank=True,
                        help_text="The latest decision",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.review",
                    ),
                ),
                (
                    "tissue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="cores", to="atlas.tissue"
                    ),
                ),
                (
                    "withdrawn_in",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.batch",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="review",
            name="core",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="%(class)s_rows",
                to="atlas.tissueimage",
            ),
        ),
        migrations.CreateModel(
            name="HeldOutScore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("probabilities", models.JSONField(help_text="By class")),
                (
                    "cell_probabilities",
                    models.JSONField(default=list, help_text="Of a field: a row per cell"),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        blank=True,
                        help_text="If given, the score does not hold for another region or mask",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="atlas.analysis",
                    ),
                ),
                (
                    "classifier",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="held_out_scores",
                        to="atlas.classifier",
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)s_rows",
                        to="atlas.field",
                    ),
                ),
                (
                    "core",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)s_rows",
                        to="atlas.tissueimage",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="BatchItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("row", models.PositiveIntegerField(blank=True, null=True)),
                ("name", models.TextField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("added", "Added"),
                            ("updated", "Updated"),
                            ("unchanged", "Unchanged"),
                            ("valid", "Valid"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "corrections",
                    models.JSONField(
                        default=dict, help_text="What it changed in a stored image, as [old, new]"
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="items", to="atlas.batch"
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.field",
                    ),
                ),
                (
                    "core",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="atlas.tissueimage",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Annotation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cell_type", models.CharField(blank=True, max_length=100)),
                ("level", models.CharField(blank=True, max_length=30)),
                ("intensity", models.CharField(blank=True, max_length=30)),
                ("quantity", models.CharField(blank=True, max_length=30)),
                (
                    "location",
                    models.CharField(
                        blank=True, help_text="Of a core: cytoplasmic, both or nuclear", max_length=60
                    ),
                ),
                (
                    "locations",
                    models.JSONField(
                        blank=True, default=list, help_text="Of a field: Atlas locations or patterns"
                    ),
                ),
                ("cell_line", models.CharField(blank=True, max_length=100)),
                (
                    "antibody",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="annotations",
                        to="atlas.antibody",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.batch"
                    ),
                ),
                (
                    "withdrawn_in",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.batch",
                    ),
                ),
                (
                    "field",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="annotations",
                        to="atlas.field",
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.patient",
                    ),
                ),
                (
                    "tissue",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.tissue",
                    ),
                ),
                (
                    "core",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="annotations",
                        to="atlas.tissueimage",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="analysis",
            name="core",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="%(class)s_rows",
                to="atlas.tissueimage",
            ),
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sheet_path", models.CharField(max_length=500)),
                ("rows", models.PositiveIntegerField()),
                (
                    "defaults",
                    models.JSONField(
                        default=dict, help_text="Values for columns that the sheet leaves empty"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "batch",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="upload",
                        to="atlas.batch",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.job",
                    ),
                ),
                (
                    "sheet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.blob"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UploadFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=500)),
                ("problem", models.TextField(blank=True)),
                (
                    "blob",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="atlas.blob",
                    ),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="atlas.upload",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Cell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.PositiveIntegerField()),
                ("x", models.FloatField(help_text="Pixels")),
                ("y", models.FloatField(help_text="Pixels")),
                ("area", models.FloatField(help_text="Square microns")),
                ("on_border", models.BooleanField()),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cells",
                        to="atlas.analysis",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("analysis", "label"), name="one_cell_per_label")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="classifier",
            constraint=models.UniqueConstraint(
                fields=("task", "fingerprint"), name="one_classifier_per_fingerprint"
            ),
        ),
        migrations.AddConstraint(
            model_name="classifier",
            constraint=models.UniqueConstraint(
                condition=models.Q(("active", True)), fields=("task",), name="one_active_classifier"
            ),
        ),
        migrations.AddConstraint(
            model_name="classifier",
            constraint=models.CheckConstraint(
                condition=models.Q(("built_in", True), ("file__isnull", False), _connector="OR"),
                name="trained_classifier_has_file",
            ),
        ),
        migrations.AddConstraint(
            model_name="antibody",
            constraint=models.UniqueConstraint(fields=("cohort", "key"), name="one_antibody_per_cohort"),
        ),
        migrations.AddConstraint(
            model_name="fieldfile",
            constraint=models.UniqueConstraint(fields=("field", "name"), name="one_field_file_per_name"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "priority", "id"], name="job_queue"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state__in", ["failed", "unusable"]), _negated=True),
                    models.Q(("reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="job_refusal_has_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("lease_expires_at__isnull", False),
                        ("lease_token__isnull", False),
                        ("state", "running"),
                    ),
                    models.Q(models.Q(("state", "running"), _negated=True), ("lease_token", None)),
                    _connector="OR",
                ),
                name="job_is_leased_while_running",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("state__in", ["pending", "running"]), models.Q(("key", ""), _negated=True)
                ),
                fields=("key",),
                name="one_open_job_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="patient",
            constraint=models.UniqueConstraint(
                fields=("cohort", "folded_name"), name="one_patient_per_cohort"
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(("uncertain", True)), fields=["classifier", "confidence"], name="uncertain"
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(
                condition=models.Q(("label_gap__gt", 0)),
                fields=["classifier", "-label_gap", "-confidence"],
                name="disagreeing",
            ),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(condition=models.Q(("label_gap", None)), fields=["id"], name="uncompared"),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(fields=["classifier", "id"], name="predictions_by_classifier"),
        ),
        migrations.AddIndex(
            model_name="prediction",
            index=models.Index(fields=["label", "id"], name="predictions_by_label"),
        ),
        migrations.AddConstraint(
            model_name="prediction",
            constraint=models.UniqueConstraint(
                fields=("analysis", "classifier"), name="one_prediction_per_classifier"
            ),
        ),
        migrations.AddIndex(
            model_name="genesummary",
            index=models.Index(fields=["kind", "release_rank"], name="atlas_genes_kind_46c440_idx"),
        ),
        migrations.AddConstraint(
            model_name="field",
            constraint=models.UniqueConstraint(fields=("antibody", "key"), name="one_field_per_key"),
        ),
        migrations.AddConstraint(
            model_name="field",
            constraint=models.CheckConstraint(
                condition=models.Q(("pixel_size", None), ("pixel_size__gt", 0), _connector="OR"),
                name="field_pixel_size_is_positive",
            ),
        ),
        migrations.AddConstraint(
            model_name="storedfeatures",
            constraint=models.UniqueConstraint(
                fields=("analysis", "names"), name="one_feature_set_per_family"
            ),
        ),
        migrations.AddConstraint(
            model_name="synonym",
            constraint=models.UniqueConstraint(
                fields=("protein", "folded_name"), name="one_synonym_per_protein"
            ),
        ),
        migrations.AddConstraint(
            model_name="target",
            constraint=models.UniqueConstraint(fields=("protein", "antibody"), name="one_target_per_pair"),
        ),
        migrations.AddConstraint(
            model_name="tissueimage",
            constraint=models.UniqueConstraint(fields=("antibody", "key"), name="one_tissueimage_per_key"),
        ),
        migrations.AddConstraint(
            model_name="tissueimage",
            constraint=models.CheckConstraint(
                condition=models.Q(("pixel_size", None), ("pixel_size__gt", 0), _connector="OR"),
                name="tissueimage_pixel_size_is_positive",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("core__isnull", False), ("field", None)),
                    models.Q(("core", None), ("field__isnull", False)),
                    _connector="OR",
                ),
                name="review_has_one_image",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("decision", "exclude"), _negated=True),
                    models.Q(("reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="exclusion_has_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="heldoutscore",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("core__isnull", False), ("field", None)),
                    models.Q(("core", None), ("field__isnull", False)),
                    _connector="OR",
                ),
                name="heldoutscore_has_one_image",
            ),
        ),
        migrations.AddConstraint(
            model_name="heldoutscore",
            constraint=models.UniqueConstraint(
                fields=("classifier", "field"), name="one_held_out_score_per_field"
            ),
        ),
        migrations.AddConstraint(
            model_name="heldoutscore",
            constraint=models.UniqueConstraint(
                fields=("classifier", "core"), name="one_held_out_score_per_core"
            ),
        ),
        migrations.AddConstraint(
            model_name="batchitem",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("outcome__in", ["failed", "skipped"]), _negated=True),
                    models.Q(("reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="batch_item_refusal_has_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="annotation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("tissue__isnull", False),
                    models.Q(("cell_line", ""), _negated=True),
                    ("field__isnull", False),
                    ("core__isnull", False),
                    _connector="OR",
                ),
                name="annotation_has_subject",
            ),
        ),
        migrations.AddIndex(
            model_name="analysis",
            index=models.Index(fields=["state", "priority", "id"], name="analysis_queue"),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state__in", ["failed", "unusable"]), _negated=True),
                    models.Q(("reason", ""), _negated=True),
                    _connector="OR",
                ),
                name="analysis_refusal_has_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("lease_expires_at__isnull", False),
                        ("lease_token__isnull", False),
                        ("state", "running"),
                    ),
                    models.Q(models.Q(("state", "running"), _negated=True), ("lease_token", None)),
                    _connector="OR",
                ),
                name="analysis_is_leased_while_running",
            ),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("core__isnull", False), ("field", None)),
                    models.Q(("core", None), ("field__isnull", False)),
                    _connector="OR",
                ),
                name="analysis_has_one_image",
            ),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.UniqueConstraint(
                fields=("field", "recipe"), name="one_analysis_per_field_recipe"
            ),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.UniqueConstraint(
                fields=("core", "recipe"), name="one_analysis_per_core_recipe"
            ),
        ),
        migrations.AddConstraint(
            model_name="uploadfile",
            constraint=models.UniqueConstraint(fields=("upload", "path"), name="one_upload_file_per_path"),
        ),
        migrations.AddConstraint(
            model_name="uploadfile",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("blob__isnull", False), models.Q(("problem", ""), _negated=True), _connector="OR"
                ),
                name="refused_upload_file_has_problem",
            ),
        ),
    ]
