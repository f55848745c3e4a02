"""Training at the first paper's scale, on simulated features: `python -m benchmarks.training`.

With `--samples`, instead every method on the real sample fields; `--deep NETWORK` adds a network's features.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.machine import describe_machine, samples_folder
from markerlens.environment import configure_process

# Fields of each of the nine classes in the first paper.
FREQUENCIES = (40, 260, 226, 218, 180, 612, 247, 1720, 54)
STORED_FIELDS, CELLS_PER_STORED_FIELD = 12_500, 8


def timed(job: str, target: int, action: Callable[[], Any]) -> Any:
    wall, cpu = time.perf_counter(), time.process_time()
    result = action()
    print(
        f"| {job} | {time.process_time() - cpu:.1f} | {time.perf_counter() - wall:.1f} | {target} |",
        flush=True,
    )
    return result


def at_scale() -> None:
    import numpy as np

    from benchmarks.simulated_examples import simulate_examples
    from imaging.learning.evaluation import cross_validate, score_images
    from imaging.learning.pipeline import Recipe, fit
    from imaging.learning.selection import discriminant_ranking

    examples = simulate_examples(
        proteins=907, images=4, cells=8, features=1247, informative=150, frequencies=FREQUENCIES,
        separation=0.15, multi_label=True,
    )  # fmt: skip
    print(f"{describe_machine()}\n\n{len(examples.values):,} cells with 1,247 simulated features.\n")
    print("| Job | CPU seconds | Seconds | Target |\n|---|---|---|---|")
    ranking = timed(
        "Select 100 features by SDA",
        5,
        lambda: discriminant_ranking(examples.values, examples.row_labels, limit=100),
    )

    def train() -> tuple[dict[str, Any], Any, Any]:
        scores, fitted = (
            score_images(examples, cross_validate(examples, Recipe(), folds=5)),
            fit(examples, Recipe()),
        )
        return scores, fitted.as_graph(), fitted.scaling.columns

    scores, graph, columns = timed("Default training with 5-fold evaluation", 300, train)
    predict_stored(graph, examples.values[:, columns])
    print(
        f"\nSDA chose {len(ranking)} features, {np.sum(ranking < 150)} among the 150 informative ones. "
        f"Held-out macro F1 is {scores['macro_f1']:.2f}, against {scores['majority']['macro_f1']:.2f} "
        "for the majority class."
    )


def predict_stored(graph: Any, values: Any) -> None:
    """Activates the trained classifier in a new installation that holds 100,000 cells."""
    import django

    django.setup()
    from django.db import transaction

    from atlas.analysis.features import store_features
    from atlas.catalog.cohorts import ensure_cohort
    from atlas.models import Analysis, Antibody, Batch, Cell, Field, State
    from atlas.storage.database import prepare_database
    from atlas.training.activation import activate, store_model
    from atlas.training.labels import NINE_CLASSES
    from imaging.feature_set import FeatureSet
    from imaging.learning.families import current_version
    from imaging.learning.model_file import package_model

    prepare_database()
    names, version = tuple(f"feature_{column}" for column in range(values.shape[1])), current_version("cell")
    batch = Batch.objects.create(state=Batch.State.DONE)
    antibody = Antibody.objects.create(cohort=ensure_cohort("Simulated", simulated=True))
    blocks = values.reshape(-1, CELLS_PER_STORED_FIELD, len(names))
    with transaction.atomic():
        numbers = range(1, STORED_FIELDS + 1)
        Field.objects.bulk_create(
            Field(pk=n, key=n, antibody=antibody, batch=batch, analysis_id=n) for n in numbers
        )
        analyses = Analysis.objects.bulk_create(
            Analysis(pk=n, field_id=n, version=1, state=State.OK) for n in numbers
        )
        Cell.objects.bulk_create(
            Cell(analysis_id=n, label=label + 1, x=0, y=0, area=1, on_border=False)
            for n in numbers
            for label in range(CELLS_PER_STORED_FIELD)
        )
        for analysis in analyses:
            store_features(analysis, [FeatureSet("cell", version, names, blocks[analysis.pk % len(blocks)])])
    model = package_model(
        graph, task="field-pattern", name="Benchmark", classes=NINE_CLASSES, multi_label=True,
        feature_family="cell", feature_version=version, feature_names=names, card={},
    )  # fmt: skip
    classifier = store_model(model)[0]
    predicted = timed("Predict 100,000 stored cells again", 60, lambda: activate(classifier))
    assert predicted == STORED_FIELDS


def on_samples(home: Path, options: list[str]) -> None:
    """A field whose antibody is unknown counts as a protein of its own."""
    with (home / "fields.csv").open("w", newline="") as stream:
        sheet = csv.writer(stream)
        sheet.writerow(["field", "gene", "antibody", "locations"])
        for folder in (samples_folder().resolve() / "fields" / name for name in ("small", "full")):
            for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
                antibody = row.get("antibody") or row["field"]
                sheet.writerow([folder / row["field"], antibody, antibody, row["locations"]])
    markerlens = [sys.executable, "-m", "markerlens"]
    for command in (["ingest", str(home / "fields.csv")], ["process"]):
        subprocess.run([*markerlens, *command], check=True, stdout=sys.stderr)
    for classes in ("patterns", "nine"):
        print(f"\n# Classes: {classes}\n", flush=True)
        subprocess.run([*markerlens, "methods", "field-pattern", "--classes", classes, *options], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", action="store_true")
    options, for_methods = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["MARKERLENS_HOME"] = home
        for server in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(server, None)
        configure_process()
        if options.samples:
            on_samples(Path(home), for_methods)
        else:
            at_scale()


if __name__ == "__main__":
    main()
