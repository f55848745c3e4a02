"""The starter model's card, and its scores as Markdown."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from imaging.fluorescence.patterns import POOLS_BY_LIGHT
from imaging.learning.model_file import SEEN_DIGITS
from imaging.learning.starter.examples import Example, Sample

_MIN_CONFIDENT_FIELDS = 5  # With fewer, their accuracy is not reported.
TITLES = {
    "set_aside": "Set aside",
    "all_fields": "All fields",
    "protein_and_nucleus": "All, with protein and nucleus only",
    "protein_alone": "All, with protein only",
}


def write_card(
    samples: Sequence[Sample], examples: Sequence[Example], scores: Mapping[str, Any]
) -> dict[str, Any]:
    """The card's text entries are shown with the classifier."""
    set_aside, everything = scores["set_aside"], scores["all_fields"]
    return {
        "method": "Small neural networks on each cell's features. Cells count by the protein in them.",
        "training": (
            f"{len(examples):,} pictures made from {len(samples)} real ones: stainings with added noise, "
            "and simulated patterns painted onto real cells."
        ),
        "macro_AUC": (
            f"{_with_interval(set_aside)} on {set_aside['fields']} real fields that guided no design "
            f"choice, and {_with_interval(everything)} on all {everything['fields']}, which may flatter. "
            "Both are cross-validated, by antibody where it is known."
        ),
        "AUC_by_pattern": ", ".join(
            f"{pattern.replace('_', ' ')} {row['auc']:.2f} (n = {row['count']})"
            for pattern, row in everything["per_class"].items()
        ),
        "credit": "Images and locations: the Human Protein Atlas (proteinatlas.org), Creative Commons.",
        "scores": dict(scores),
        "seen": seen_record(samples),
        POOLS_BY_LIGHT: True,
    }


def seen_record(samples: Sequence[Sample]) -> dict[str, list[str]]:
    """The fields' names and their files' hashes, so that the model is never scored on them."""
    files = (path.read_bytes() for sample in samples for path in sample.files)
    return {
        "names": sorted({sample.name for sample in samples}),
        "files": sorted({hashlib.sha256(data).hexdigest()[:SEEN_DIGITS] for data in files}),
    }


def score_tables(scores: Mapping[str, Any]) -> str:
    overall = [
        "| Held-out fields | Count | Macro AUC | First pattern right | Not uncertain | Right among those |",
        "| --- |" + " ---: |" * 5,
    ]
    for name, row in scores.items():
        enough = row["sure_share"] * row["fields"] >= _MIN_CONFIDENT_FIELDS
        shares = (f"{row['top_1']:.0%}", f"{row['sure_share']:.0%}")
        when_sure = f"{row['top_1_when_sure']:.0%}" if enough else None
        overall.append(_row(TITLES[name], row["fields"], _with_interval(row), *shares, when_sure))
    per_class = [
        "| Pattern | Positives | AUC | Precision | Recall | Positives set aside | AUC set aside |",
        "| --- |" + " ---: |" * 6,
    ]
    for pattern, row in scores["all_fields"]["per_class"].items():
        aside = scores["set_aside"]["per_class"].get(pattern, {})
        figures = (row[key] for key in ("count", "auc", "precision", "recall"))
        per_class.append(_row(pattern, *figures, aside.get("count", 0), aside.get("auc")))
    return "\n".join([*overall, "", *per_class])


def _with_interval(row: Mapping[str, Any]) -> str:
    low, high = row["macro_auc_interval"]
    return f"{row['macro_auc']:.2f} ({low:.2f} to {high:.2f})"


def _row(*cells: Any) -> str:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells)
    return f"| {' | '.join('–' if text is None else str(text) for text in texts)} |"
