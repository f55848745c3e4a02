import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("atlas", "0004_end_unleased_loads"),
    ]

    operations = [
        migrations.CreateModel(
            name="FoldModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "gene",
                    models.CharField(
                        help_text="An Ensembl id, or else a folded name. It may arrive later", max_length=200
                    ),
                ),
                (
                    "classifier",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fold_models",
                        to="atlas.classifier",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="atlas.blob"
                    ),
                ),
            ],
        ),
        migrations.DeleteModel(
            name="HeldOutScore",
        ),
        migrations.AddConstraint(
            model_name="foldmodel",
            constraint=models.UniqueConstraint(fields=("classifier", "gene"), name="one_fold_model_per_gene"),
        ),
    ]
