"""One antibody's cores are read in one compartment, whatever the order in which they come and go."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from atlas.analysis import run
from atlas.analysis.compartments import settle_compartments
from atlas.analysis.scoring import scoring_options
from atlas.ingest.batches import withdraw_batch
from atlas.models import Analysis, Batch, State, TissueImage
from atlas.review import decisions
from atlas.training.activation import catch_up
from atlas.work import leases
from imaging.tissue.analysis import analyze_core
from imaging.tissue.grading import choose_compartment
from imaging.tissue.options import ScoringOptions
from screening.runs import inputs
from screening.runs.files import INPUTS
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from tests.support.builders import make_antibody, make_core, make_user
from tests.support.stained_cores import PIXEL_SIZE, load_cores, stained_core, stored_core
from tests.support.uploading import run_analyses

pytestmark = pytest.mark.django_db

NAMES = ["nuclear1", "nuclear2", "cytoplasmic3", "cytoplasmic4", "unstained5"]


@cache
def from_pixels(name):
    return analyze_core(
        io.BytesIO(stained_core(name)), pixel_size=PIXEL_SIZE, scoring=ScoringOptions(target="all")
    )


def check_settled(expected=None):
    """Returns the compartment, once every stored answer is what the pixels give in it."""
    cores = TissueImage.objects.current().filter(analysis__state=State.OK)
    results = {core: from_pixels(core.name.removesuffix(".jpg")) for core in cores}
    if not results:
        return None
    expected = expected or choose_compartment([result.staining for result in results.values()])
    for core, result in results.items():
        analysis, score = core.analysis, result.scores[expected]
        assert scoring_options(analysis).compartment == analysis.measurements["compartment"] == expected
        assert analysis.measurements["h_score"] == pytest.approx(score.h_score)
        level, location = analysis.predictions.order_by("classifier__task")
        assert (level.label, location.label) == (score.level, score.location)
        assert level.probabilities[score.level] == pytest.approx(score.level_probabilities.max(), abs=1e-5)
    return expected


def screened():
    done = run_screen(save_once(build_screen()))
    return done, pd.read_csv(done.file(INPUTS).open(), compression="gzip")


@pytest.fixture
def readings(monkeypatch):
    """Has an entry for each time that a stored core's pixels are analysed."""
    calls = []
    monkeypatch.setattr(run, "analyze_core", lambda *a, **k: calls.append(None) or analyze_core(*a, **k))
    return calls


def test_a_protein_that_leaves_the_nucleus_is_not_read_as_lost(tmp_path, readings):
    load_cores(tmp_path, "nuclear1", "nuclear2")
    run_analyses()
    check_settled("nucleus")
    before = screened()[0]
    moved = load_cores(tmp_path, "cytoplasmic3", "cytoplasmic4")
    run_analyses()
    check_settled("whole_cell")
    assert stored_core("cytoplasmic3").analysis.measurements["level"] == "high"
    assert screened()[0].changes["cores"] == {"new images": 2, "another compartment": 2}
    withdraw_batch(moved)
    check_settled("nucleus")
    assert screened()[0].fingerprint == before.fingerprint
    assert len(readings) == 4


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_arrivals_analyses_and_withdrawals(tmp_path, readings, seed):
    rng, batches, seen = random.Random(seed), {}, set()
    for _ in range(30):
        name = rng.choice(NAMES)
        if rng.random() < 0.4:  # A withdrawn core's analysis runs too.
            if analysis := leases.claim(Analysis.objects.filter(core__name=f"{name}.jpg")):
                run.run_analysis(analysis)
        elif name in batches:
            withdraw_batch(batches.pop(name))
        else:
            batches[name] = load_cores(tmp_path, name)
        seen.add(check_settled())
    assert len(seen - {None}) > 1
    assert len(readings) == Analysis.objects.filter(state=State.OK).count() <= len(NAMES)


@pytest.mark.django_db(transaction=True)
def test_two_workers_that_finish_at_the_same_moment(tmp_path, monkeypatch):
    load_cores(tmp_path, "nuclear1", "cytoplasmic3")
    catch_up()
    together, read = threading.Barrier(2, timeout=120), run._read_core

    def read_and_wait(*arguments, **options):
        result = read(*arguments, **options)
        together.wait()
        return result

    def work(analysis):
        run.run_analysis(analysis)
        connection.close()

    monkeypatch.setattr(run, "_read_core", read_and_wait)
    with ThreadPoolExecutor(2) as workers:
        list(workers.map(work, [leases.claim(Analysis.objects.all()) for _ in range(2)]))
    assert check_settled() == "whole_cell"


def test_a_sheet_sets_the_compartment_without_a_new_analysis(tmp_path, readings):
    load_cores(tmp_path, "nuclear1", "nuclear2")
    run_analyses()
    correction = load_cores(tmp_path, "nuclear1", compartment="Membranous")
    check_settled("membrane")
    withdraw_batch(correction)
    check_settled("nucleus")
    load_cores(tmp_path, "nuclear1", compartment="cytoplasm")
    load_cores(tmp_path, "nuclear1", compartment="auto")
    check_settled("nucleus")
    run_analyses()
    assert len(readings) == 2


def test_an_antibody_that_is_given_two_compartments_stays_out_of_a_run(tmp_path):
    batch = load_cores(tmp_path, "nuclear1", "nuclear2", compartment=["nucleus", "cytoplasm"])
    assert "several compartments, which a screen cannot compare: G Ab1" in batch.notes[-1]
    run_analyses()
    assert [stored_core(name).analysis.compartment for name in NAMES[:2]] == ["nucleus", "cytoplasm"]
    done = screened()[0]
    assert done.left_out == {"status antibody given several compartments": 2}
    assert "one compartment: cores of G" in done.notes[-1]
    load_cores(tmp_path, "nuclear2", compartment="nucleus")
    assert screened()[0].changes["cores"] == {"another compartment": 2}


def test_a_region_takes_a_cores_vote_away_until_it_is_removed(tmp_path):
    load_cores(tmp_path, "nuclear1", "cytoplasmic3")
    run_analyses()
    core, curator = stored_core("cytoplasmic3"), make_user()
    region = decisions.region_geojson(core, [[[0, 0], [300, 0], [300, 300]]])
    drawn = decisions.draw_region(core, region, author=curator, seen=None)
    check_settled("nucleus")
    decisions.draw_region(core, None, author=curator, seen=drawn.pk)
    check_settled("whole_cell")


@pytest.mark.parametrize("repair", [catch_up, screened])
def test_a_load_that_was_killed_before_it_settled_is_made_good(tmp_path, repair):
    load_cores(tmp_path, "nuclear1")
    late = Batch.objects.filter(pk=load_cores(tmp_path, "cytoplasmic3").pk)
    late.update(state=Batch.State.LOADING)
    run_analyses()
    check_settled("nucleus")
    late.update(state=Batch.State.DONE)
    repair()
    check_settled("whole_cell")


def test_a_run_reads_again_if_the_compartment_changes_under_it(tmp_path, monkeypatch):
    load_cores(tmp_path, "nuclear1")
    run_analyses()
    read, core = inputs._predictions, stored_core("nuclear1")

    def correct_first(*arguments):
        TissueImage.objects.update(compartment="membrane")
        settle_compartments([core.antibody_id])
        return read(*arguments)

    monkeypatch.setattr(inputs, "_predictions", correct_first)
    (row,) = screened()[1].itertuples()
    assert row.compartment == "membrane"
    assert row.level_score == pytest.approx(from_pixels("nuclear1").scores["membrane"].level_score, abs=1e-4)


def test_settling_takes_two_queries_however_many_cores_agree():
    antibody = make_antibody("G")
    for patient in range(30):
        make_core(antibody, "cancer", f"P{patient}")
    Analysis.objects.update(compartment="nucleus", staining=vars(from_pixels("nuclear1").staining))
    with CaptureQueriesContext(connection) as queries:
        settle_compartments([antibody.pk])
    assert len(queries) == 2
