"""Analysed, labelled images with simulated features, for tests of training that need no pixels."""

import uuid
import zlib

import numpy as np

from atlas.analysis.features import store_features
from atlas.analysis.queue import queue_analysis
from atlas.models import Analysis, Annotation, Cell, Field, State
from atlas.storage.blobs import store_bytes
from imaging.feature_set import FeatureSet
from imaging.fluorescence.patterns import starter_model
from imaging.learning.families import current_version
from imaging.tissue.paper.baselines import BASELINE_NAMES
from imaging.vocabulary import LEVELS, TISSUE_LOCATIONS
from tests.support.builders import make_antibody, make_core

SHOWN = 8


def simulated_features(family, names, shows, *, seed, rows=1):
    """The first few columns tell what the image shows, and the next few are noise. The rest are missing."""
    values = np.full((rows, len(names)), np.nan, np.float32)
    noise = np.random.default_rng(zlib.crc32(f"{family} {seed}".encode())).standard_normal((rows, 2 * SHOWN))
    values[:, : 2 * SHOWN] = noise
    for name in shows:
        values[:, :SHOWN] += 5 * np.random.default_rng(zlib.crc32(name.lower().encode())).standard_normal(
            SHOWN
        )
    return FeatureSet(family, current_version(family), tuple(names), values)


def make_field(antibody, locations, *, shows=None, cells=3, flags="", **fields):
    """Its features show its locations, unless `shows` says otherwise. No classifier has seen it yet."""
    batch, seed = (
        antibody.targets.first().batch,
        f"{antibody.name} {antibody.targets.first().protein} {antibody.fields.count()}",
    )
    field = Field.objects.create(
        antibody=antibody, key=uuid.uuid4().hex, batch=batch, **{"name": seed} | fields
    )
    analysis = queue_analysis(field)
    Analysis.objects.filter(pk=analysis.pk).update(state=State.OK, flags=flags, measurements={"cells": cells})
    Cell.objects.bulk_create(
        Cell(analysis=analysis, label=label + 1, x=0, y=0, area=500, on_border=not label)
        for label in range(cells)
    )
    shows = locations if shows is None else shows
    # The starter also weighs cells by their light.
    names = dict.fromkeys([*starter_model().feature_names, "intensity_total"])
    families = (("cell", cells), ("field", 1))
    store_features(
        analysis,
        [simulated_features(family, names, shows, seed=seed, rows=rows) for family, rows in families],
    )
    if locations:
        Annotation.objects.create(antibody=antibody, field=field, locations=list(locations), batch=batch)
    return Field.objects.get(pk=field.pk)


def make_fields(*label_sets, proteins=4):
    """One field for each of this many proteins of each set of locations, joined by semicolons."""
    return [
        make_field(make_antibody(f"{labels.replace(';', '+')}-{number}"), labels.split(";"))
        for labels in label_sets
        for number in range(proteins)
    ]


def make_graded_core(
    antibody, level, *, location="", scored=None, labelled=True, condition="normal", **fields
):
    """The built-in scorer has given it the level `scored`, by default the right one."""
    patient = f"P{antibody.cores.count()}"
    seed = f"{antibody.name} {antibody.targets.first().protein} {patient}"
    score = LEVELS.index(scored or level)
    core = make_core(
        antibody, condition, patient, level=score, blob=store_bytes(seed.encode(), extension="png"), **fields
    )
    feature_sets = [
        simulated_features(
            family,
            [f"{family}_{n}" for n in range(2 * SHOWN)],
            [location if family == "location" else level],
            seed=seed,
        )
        for family in ("scorer", "colour", "location", "patch_colour")
    ]
    darkness = 20 * LEVELS.index(level) + core.pk % 5
    baseline = np.concatenate([[darkness, darkness / 100, 0.02], np.eye(100)[darkness]])[None]
    store_features(
        core.analysis,
        [*feature_sets, FeatureSet("baseline", current_version("baseline"), BASELINE_NAMES, baseline)],
    )
    if labelled:
        Annotation.objects.create(
            antibody=antibody, core=core, level=level, location=location, batch=core.batch
        )
    return core


def make_graded_cores(*, levels=LEVELS, proteins=4, scored=None, prefix="", cohort="Study"):
    """One core for each of this many proteins of each level. The stained ones take the locations in turn."""
    return [
        make_graded_core(
            make_antibody(f"{prefix}{level}-{number}", cohort=cohort),
            level,
            location="" if level == LEVELS[0] else TISSUE_LOCATIONS[number % 3],
            scored=scored,
        )
        for level in levels
        for number in range(proteins)
    ]
