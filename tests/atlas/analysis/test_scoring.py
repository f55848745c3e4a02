"""What a stored core is scored with: its target, and its cohort's version."""

import io

import pandas as pd
import pytest

from atlas.analysis.queue import ReanalysisError, awaiting_reanalysis, queue_analysis
from atlas.analysis.run import run_analysis
from atlas.analysis.scoring import apply_version, cores_of, scoring_options, undo_version
from atlas.errors import ConflictError, InputError
from atlas.ingest.batches import withdraw_batch
from atlas.models import Analysis, Cohort, Job, Priority, State, TissueImage
from atlas.review import decisions
from atlas.storage.blobs import store_bytes
from atlas.training.dataset import gather_training_set
from atlas.training.request import TrainingRequest
from atlas.work.attempts import work_off
from imaging.tissue.analysis import analyze_core
from imaging.tissue.tissue_types import FEATURES
from screening.models import ScreenRun
from screening.runs import service
from screening.runs.comparison import changed_calls, with_causes
from screening.runs.files import INPUTS
from screening.runs.screens import build_screen, queue_run, save_once, since
from screening.runs.service import run_screen
from screening.scheduling.schedule import queue_tick
from tests.atlas.api.conftest import api, as_role  # noqa: F401
from tests.support import atlas_files
from tests.support.builders import make_antibody, make_core, make_protein, make_user, score_analysis, tiny_png
from tests.support.stained_cores import PIXEL_SIZE, core_sheet, load_cores, stained_core, stored_core
from tests.support.uploading import run_analyses, run_jobs

pytestmark = pytest.mark.django_db

STRICT = (3, 3.5, 4)


def apply(seen=None, cohort="Study", **changes):
    return apply_version(
        Cohort.objects.get(name=cohort), author=None, seen=seen, **{"thresholds": STRICT} | changes
    )


def score_pending(level=1, most=None):
    for analysis in Analysis.objects.filter(state=State.PENDING)[:most]:
        score_analysis(analysis, level=level)


def screen(**question):
    return save_once(build_screen(**question))


def test_the_target_follows_the_tissue_and_its_correction_unless_a_sheet_gives_one(tmp_path):
    def target():
        return scoring_options(stored_core("nuclear1").analysis).target

    load_cores(tmp_path, "nuclear1", target="")
    first = stored_core("nuclear1").analysis
    assert target() == "epithelium"
    corrected = load_cores(tmp_path, "nuclear1", target="", tissue="glioma")
    assert target() == "all"
    given = load_cores(tmp_path, "nuclear1", target="Stromal cells", tissue="glioma")
    assert target() == "stroma"
    withdraw_batch(given)
    withdraw_batch(corrected)
    assert stored_core("nuclear1").analysis == first
    load_cores(tmp_path, "nuclear1", target="", histology="Malignant lymphoma")
    assert target() == "lymphoid"


@pytest.mark.parametrize(
    ("condition", "tissue", "histology", "target"),
    [
        ("cancer", "melanoma", "Lymph node;Malignant melanoma, Metastatic site", "all"),
        ("cancer", "breast cancer", "Soft tissue;Duct carcinoma", "epithelium"),
        ("cancer", "stomach cancer", "Stomach;Gastrointestinal stromal tumor", "all"),
        ("normal", "colon", "Smooth muscle;Normal tissue, NOS", "epithelium"),
        ("normal", "ovary", "Ovary;Normal tissue, NOS", "all"),
    ],
)
def test_the_site_in_a_histology_does_not_decide_the_target(condition, tissue, histology, target):
    core = make_core(make_antibody("G"), condition, "P1", tissue=tissue, histology=histology)
    assert core.analysis.target == target


def test_a_row_with_an_unknown_or_contradicted_choice_fails_alone(tmp_path):
    names = ("nuclear1", "nuclear2", "nuclear1")
    batch = load_cores(tmp_path, *names, compartment=["", "golgi", ""], target=["all", "all", "immune"])
    added, unknown, repeated = batch.items.order_by("row")
    assert added.outcome == "added"
    assert "the compartment 'golgi' is not one of" in unknown.reason
    assert repeated.reason == "line 2 gives the same image another compartment or target"


def test_an_atlas_core_may_assume_its_width_and_follows_a_corrected_tissue():
    xml = atlas_files.gene_xml(1, "G", atlas_files.antibody_xml(normal=(), cancer=(3,)))
    atlas_files.load(xml)
    core = TissueImage.objects.get()
    core.attach_files({"core": store_bytes(tiny_png(), extension="png")})
    options = scoring_options(queue_analysis(core))
    assert (options.from_atlas, options.target) == (True, "epithelium")
    assert not scoring_options(make_core(make_antibody("Own"), "cancer", "P1").analysis).from_atlas
    atlas_files.load(xml.replace(b"Colorectal cancer", b"Glioma"))
    core.refresh_from_db()
    assert (core.analysis.target, core.analysis.state) == ("all", State.PENDING)


def test_an_upload_is_scored_as_its_sheet_says_and_the_scores_are_in_the_api_and_the_export(api):  # noqa: F811
    api.load(
        {"nuclear1.jpg": stained_core("nuclear1")}, sheet=core_sheet(["nuclear1"], compartment="cytoplasm")
    )
    apply(cohort=Cohort.objects.get().name, thresholds=(0.05, 0.2, 0.4))
    run_analyses()
    options = scoring_options(stored_core("nuclear1").analysis)
    assert (options.compartment, options.target, options.thresholds) == ("cytoplasm", "all", (0.05, 0.2, 0.4))
    score = analyze_core(io.BytesIO(stained_core("nuclear1")), pixel_size=PIXEL_SIZE, scoring=options).score
    (core,) = api.rows("cores/")
    (exported,) = pd.read_csv(io.BytesIO(api.download("exports/cores.csv"))).to_dict("records")
    for shown in (core["analysis"], exported):
        assert (shown["compartment"], shown["target"], shown["scoring_version"]) == ("cytoplasm", "all", 1)
    for column in (
        *("h_score", "counted_cells", "positive_percent", "weak_percent", "moderate_percent"),
        *("strong_percent", "allred", "membrane_grade", "epithelium_share"),
    ):
        expected = pytest.approx(getattr(score, column), abs=1e-5)
        assert (core["analysis"]["measurements"][column], exported[column]) == (expected, expected), column


def test_a_core_without_target_cells_stays_out_until_a_curator_grades_it(tmp_path):
    load_cores(tmp_path, "nuclear1", target="stroma")
    cohort = Cohort.objects.get()
    all_epithelium = [[0] * FEATURES + [bias] for bias in (1000, 0, 0, 0)]
    apply_version(cohort, author=None, seen=None, type_correction=all_epithelium)
    run_analyses()
    core = stored_core("nuclear1")
    assert (core.analysis.state, "no_target" in core.analysis.flags) == (State.UNUSABLE, True)
    assert sum(run_screen(screen()).left_out.values()) == 1
    decisions.correct(core, decisions.Labels(level="medium"), author=make_user(), seen=None)
    done = run_screen(screen())
    assert (done.left_out, done.ranking().get().cancer_patients) == ({}, 1)


def test_a_version_rescores_its_cohort_alone_and_an_undo_restores_the_scores_at_once(tmp_path):
    load_cores(tmp_path, "nuclear1", cohort="Study")
    other = make_core(make_antibody("G", cohort="Other"), "cancer", "P1")
    run_analyses()
    before, curator, cohort = stored_core("nuclear1").analysis, make_user(), Cohort.objects.get(name="Study")
    version = apply()
    run_analyses()
    assert (before.measurements["level"], stored_core("nuclear1").analysis.measurements["level"]) == (
        "high",
        "not_detected",
    )
    assert TissueImage.objects.get(pk=other.pk).analysis == other.analysis
    assert undo_version(cohort, author=curator, seen=version.pk) is None
    assert stored_core("nuclear1").analysis == before
    version.refresh_from_db()
    assert (version.undone_by, version.thresholds) == (curator, list(STRICT))


def test_versions_build_on_each_other_and_refuse_a_stale_or_bad_change():
    cohort = make_antibody("G").cohort
    with pytest.raises(InputError, match="no scoring of its own"):
        undo_version(cohort, author=None, seen=None)
    first = apply(note="Controls", controls=[{"core": 1}])
    with pytest.raises(ConflictError, match="is now version 1"):
        apply()
    with pytest.raises(InputError, match="three rising"):
        apply(first.pk, thresholds=(0.5, 0.2, 0.6))
    second = apply_version(cohort, author=None, seen=first.pk, strokes=[{"core": 2}])
    assert (second.number, second.thresholds, second.controls, second.note) == (
        2,
        list(STRICT),
        [{"core": 1}],
        "",
    )
    with pytest.raises(ConflictError):
        undo_version(cohort, author=None, seen=first.pk)
    assert undo_version(cohort, author=None, seen=second.pk) == first
    third = apply(first.pk)
    assert (third.number, third.replaces, third.strokes) == (3, first, [])


def test_an_undo_drops_the_unstarted_work_and_queues_the_cores_that_came_since():
    antibody = make_protein("A")[0].antibody
    version = apply()
    newcomer = make_core(antibody, "cancer", "Later")
    undo_version(antibody.cohort, author=None, seen=version.pk)
    (pending,) = Analysis.objects.filter(state=State.PENDING)
    assert (pending.core, pending.scorer_version) == (newcomer, None)
    with pytest.raises(ReanalysisError, match="1 of these cores is still"):
        run_screen(screen())


def test_an_analysis_that_ends_after_an_undo_does_not_count(tmp_path):
    load_cores(tmp_path, "nuclear1", cohort="Study")
    run_analyses()
    before, version = stored_core("nuclear1").analysis, apply()

    def undo_and_finish(analysis):
        undo_version(version.cohort, author=None, seen=version.pk)
        run_analysis(analysis)

    work_off(Analysis.objects.all(), undo_and_finish)
    assert Analysis.objects.filter(state=State.OK).count() == 2
    assert stored_core("nuclear1").analysis == before


def test_nothing_runs_on_the_part_that_is_done(api):  # noqa: F811
    make_protein("A", normal=0.5, cancer=3)
    make_protein("B", cohort="Other")
    question = screen(cohort="Study")
    first, version = run_screen(question), apply(note="Our controls")
    score_pending(most=5)
    news = since(ScreenRun.objects.get(pk=first.pk))
    assert (news["scorer"], news["reanalysing"]) == (True, 3)
    with pytest.raises(ReanalysisError, match=r"3 of these cores are still.*markerlens process"):
        run_screen(question)
    with pytest.raises(ReanalysisError):
        gather_training_set(TrainingRequest("tissue-level").resolved())
    for table in ("patients", "proteins"):
        assert api.get(f"exports/{table}.csv").status_code == 409
        assert b"Other" in api.download(f"exports/{table}.csv", cohort="Other")
    cores = pd.read_csv(io.BytesIO(api.download("exports/cores.csv", cohort="Study")))
    assert cores["status"].value_counts().to_dict() == {"ok": 5, "not analysed yet": 3}
    assert cores["level_score"].dropna().tolist() == [1] * 5
    jobs = [queue_run(question, user=None), queue_tick(question)]
    run_jobs()
    assert set(Job.objects.values_list("state", "attempts")) == {(State.PENDING, 0)}
    assert run_screen(screen(cohort="Other")).left_out == {}

    score_pending()
    Job.objects.update(not_before=None)
    run_jobs()
    second = ScreenRun.objects.get(pk=Job.objects.get(pk=jobs[0].pk).result["run"])
    assert (second.left_out, second.scoring_version_id, since(second)["scorer"]) == ({}, version.pk, False)
    assert second.provenance["scoring_version"]["note"] == "Our controls"
    assert "with version 1 of the cohort’s scoring" in second.file("report.html").read().decode()
    (change,) = with_causes(changed_calls(first, second), first, second)
    assert (change.kind, change.causes) == ("lost", ("another version of the cohort’s scoring",))


def test_the_cores_that_a_run_waits_for_go_first():
    make_protein("A")
    make_protein("B")
    apply()
    with pytest.raises(ReanalysisError):
        run_screen(screen(genes=["B"]))
    pending = Analysis.objects.filter(state=State.PENDING)
    assert set(pending.values_list("core__antibody__targets__protein__name", "priority")) == {
        ("A", Priority.BACKGROUND),
        ("B", Priority.BULK),
    }


def test_a_new_core_or_a_new_region_does_not_hold_up_a_run():
    cores = make_protein("A")
    apply()
    score_pending()
    make_core(cores[0].antibody, "cancer", "New", level=None)
    region = decisions.region_geojson(cores[0], [[[0, 0], [7, 0], [7, 7]]])
    decisions.draw_region(cores[0], region, author=make_user(), seen=None)
    assert not awaiting_reanalysis(cores_of(cores[0].antibody.cohort))
    assert run_screen(screen()).left_out == {"status not analysed yet": 2}


def test_a_run_finishes_the_queueing_that_a_killed_change_began():
    make_protein("A")
    version = Cohort.objects.get().scorer_versions.create(number=1, thresholds=STRICT)
    Cohort.objects.update(scorer_version=version)
    with pytest.raises(ReanalysisError, match="8 of these"):
        run_screen(screen())


def test_a_run_that_is_overtaken_by_an_undo_names_what_it_read(monkeypatch):
    make_protein("A", normal=2, cancer=2)
    versions, gather = [apply()], service.gather_inputs
    score_pending(level=0)

    def undo_first(*arguments):
        if versions:
            undo_version(Cohort.objects.get(), author=None, seen=versions.pop().pk)
        return gather(*arguments)

    monkeypatch.setattr(service, "gather_inputs", undo_first)
    done = run_screen(screen())
    assert done.provenance["scoring_version"] is None
    assert pd.read_csv(done.file(INPUTS).open(), compression="gzip")["level_score"].min() > 1.8
