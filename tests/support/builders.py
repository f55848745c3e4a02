"""Stored rows for tests that are not about pixels, and small image files for those that are."""

import io
import uuid

import numpy as np
from PIL import Image

from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.queue import queue_analysis
from atlas.catalog.cohorts import ensure_cohort
from atlas.catalog.genes import create_own_protein, find_protein
from atlas.models import (
    Analysis,
    Antibody,
    Batch,
    Patient,
    Prediction,
    State,
    Target,
    Task,
    Tissue,
    TissueImage,
    User,
)
from atlas.storage.blobs import store_bytes
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS

PASSWORD = "a long test password"


def make_user(role="curator", name=None):
    return User.objects.create_user(name or role, password=PASSWORD, role=role)


def make_batch(name="sheet.csv"):
    return Batch.objects.create(kind=Batch.Kind.SHEET, name=name, state=Batch.State.DONE)


def tiny_png(seed=0, side=8):
    """Noise: a valid image whose bytes differ with the seed."""
    encoded = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)).save(
        encoded, "PNG"
    )
    return encoded.getvalue()


def make_antibody(gene, *, name="Ab1", cohort="Study", batch=None):
    protein = find_protein(gene) or create_own_protein(gene)
    antibody, is_new = Antibody.objects.get_or_create(
        cohort=ensure_cohort(cohort), key=f"{protein.pk}:{name.lower()}", defaults={"name": name}
    )
    if is_new:
        Target.objects.create(protein=protein, antibody=antibody, batch=batch or make_batch())
    return antibody


def make_core(
    antibody, condition, patient, *, level=2.0, nuclear=0.0, tissue=None, flags="", batch=None, **fields
):
    """A core that the built-in scorer has scored. With `level=None` it still awaits analysis."""
    is_cancer = condition == "cancer"
    tissue = tissue or ("colorectal cancer" if is_cancer else "colon")
    core = TissueImage.objects.create(
        antibody=antibody,
        key=uuid.uuid4().hex,
        patient=Patient.objects.get_or_create(
            cohort=antibody.cohort, folded_name=patient.lower(), name=patient
        )[0],
        tissue=Tissue.objects.get_or_create(name=tissue, is_cancer=is_cancer)[0],
        batch=batch or antibody.targets.first().batch,
        **{"name": f"{antibody.pk}_{patient}.png", "blob": store_bytes(tiny_png(), extension="png")} | fields,
    )
    analysis = queue_analysis(core)
    if level is not None:
        score_analysis(analysis, level=level, nuclear=nuclear, flags=flags)
    return TissueImage.objects.get(pk=core.pk)


def score_analysis(analysis, *, level, nuclear=0.0, flags=""):
    """Probabilities whose expected level is `level`, and whose nuclear share is `nuclear`."""
    measurements = {
        "h_score": 100 * level,
        "intensity": "",
        "quantity": "",
        "stained_share": 0.5,
        "cells": 100,
    }
    for task, axis, classes, value in (
        (Task.TISSUE_LEVEL, "level", LEVELS, level),
        (Task.TISSUE_LOCATION, "location", TISSUE_LOCATIONS, 2 * nuclear),
    ):
        probabilities = {name: round(max(0, 1 - abs(value - place)), 6) for place, name in enumerate(classes)}
        label = max(probabilities, key=probabilities.get)
        measurements |= {axis: label, f"{axis}_probabilities": probabilities}
        Prediction.objects.create(
            analysis=analysis,
            classifier=active_classifiers()[task],
            label=label,
            probabilities=probabilities,
            confidence=probabilities[label],
        )
    Analysis.objects.filter(pk=analysis.pk).update(state=State.OK, flags=flags, measurements=measurements)


def make_protein(gene, *, normal=1.0, cancer=1.0, patients=(3, 5), **antibody_options):
    """The cores of one antibody: one for each patient, scattered a little around each arm's level."""
    antibody = make_antibody(gene, **antibody_options)
    return [
        make_core(
            antibody, condition, f"{condition[0].upper()}{person}", level=abs(level - 0.05 * (person % 3))
        )
        for condition, level, count in zip(("normal", "cancer"), (normal, cancer), patients, strict=True)
        for person in range(count)
    ]
