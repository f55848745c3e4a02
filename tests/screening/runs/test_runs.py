import gzip
import io
import json

import pandas as pd
import pytest

from atlas.errors import InputError
from atlas.ingest.batches import withdraw_batch
from atlas.models import Classifier, Prediction, Task
from atlas.pages.protein_images import tissue_groups
from atlas.review import decisions
from screening.runs import inputs
from screening.runs.comparison import changed_calls, with_causes
from screening.runs.files import INPUTS, PATIENTS, rows_behind
from screening.runs.screens import build_screen, save_once, since
from screening.runs.service import run_screen
from screening.scores.reading import read_scores
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores
from tests.support.builders import make_antibody, make_batch, make_core, make_protein, make_user

pytestmark = pytest.mark.django_db


def run(only_if_changed=False, **question):
    return run_screen(save_once(build_screen(**question)), only_if_changed=only_if_changed)


def result(run, gene):
    return run.results.get(gene=gene, per_antibody=False)


def differences(before, after):
    changes = with_causes(changed_calls(before, after), before, after)
    return {change.gene: (change.kind, *change.causes) for change in changes}


def test_a_run_calls_the_planted_change():
    make_protein("UP", normal=0.5, cancer=3)
    make_protein("SAME", normal=2, cancer=2)
    make_protein("FEW", patients=(1, 5))
    done = run()
    assert done.calls == {"candidate": 1, "no_evidence": 1, "too_few_patients": 1}
    assert result(done, "UP").expression_effect == pytest.approx((3 - 0.04) - (0.5 - 0.05))
    assert [row["patient"] for row in rows_behind(result(done, "FEW"), PATIENTS)] == [
        "N0",
        "C0",
        "C1",
        "C2",
        "C3",
        "C4",
    ]
    assert {row["gene"] for row in rows_behind(result(done, "UP"), INPUTS)} == {"UP"}
    assert b"data:image/jpeg" in done.file("report.html").read()


def test_the_methods_name_the_tissues_the_cohort_and_the_reviews():
    decisions.exclude(make_protein("A", cohort="Ours")[-1], author=make_user(), seen=None, reason="fold")
    page = run().file("report.html").read().decode()
    assert "The cores, of colorectal cancer and normal colon, came from the cohort “Ours”. Levels" in page
    assert "Curators accepted, corrected or excluded 1 core." in page


def test_a_runs_inputs_reproduce_it():
    make_protein("UP", normal=0.5, cancer=2)
    make_protein("=1+1", normal=2, cancer=2)
    done = run()
    scores = read_scores(io.BytesIO(done.file(INPUTS).read()), name=INPUTS).scores
    again = screen_scores(scores, ScreenParameters()).results.set_index("gene")["p_value"].to_dict()
    assert again == pytest.approx(
        dict(done.results.filter(per_antibody=False).values_list("gene", "p_value"))
    )
    assert rows_behind(result(done, "=1+1"), INPUTS)[0]["gene"] == "=1+1"


def test_cores_that_do_not_count_are_counted_by_reason():
    cores = make_protein("A")
    antibody = cores[0].antibody
    make_core(antibody, "cancer", "X1", level=None)
    make_core(antibody, "cancer", "X2", flags="blur")
    make_core(antibody, "normal", "X3", tissue="liver")
    decisions.exclude(cores[-1], author=make_user(), seen=None, reason="fold")
    done = run()
    assert sorted(done.left_out.values()) == [1, 1, 1, 1]
    for word in ("not analysed yet", "blur", "liver", "excluded"):
        assert word in " ".join(done.left_out)
    assert result(done, "A").cancer_patients == 4


def test_a_review_outranks_the_prediction_and_a_flag():
    antibody = make_protein("A")[0].antibody
    wrong, right = (make_core(antibody, "cancer", name, level=1.2, flags="blur") for name in ("X1", "X2"))
    curator = make_user()
    decisions.correct(wrong, decisions.Labels(level="high", location="nuclear"), author=curator, seen=None)
    decisions.accept(right, author=curator, seen=None)
    patients = {row["patient"]: row for row in rows_behind(result(run(), "A"), PATIENTS)}
    assert (float(patients["X1"]["level_score"]), float(patients["X1"]["nuclear_share"])) == (3, 1)
    assert float(patients["X2"]["level_score"]) == 1.2


def test_a_correction_counts_in_full_even_if_it_names_the_predicted_level():
    core = make_core(make_protein("A")[0].antibody, "cancer", "X1", level=1.4)
    decisions.correct(core, decisions.Labels(level="low"), author=make_user(), seen=None)
    assert float(rows_behind(result(run(), "A"), INPUTS)[-1]["level_score"]) == 1


def test_cohorts_are_never_pooled():
    make_protein("A", cohort="One", cancer=3)
    make_protein("A", cohort="Two")
    with pytest.raises(InputError, match=r"Several cohorts.*One, Two"):
        run(cancer="colorectal cancer")
    assert [result(run(cohort=name), "A").call for name in ("one", "two")] == ["candidate", "no_evidence"]


def test_a_subtype_and_a_watch_list_narrow_the_screen():
    antibody = make_protein("A")[0].antibody
    make_protein("B")
    for name in ("M1", "M2", "M3"):
        make_core(antibody, "cancer", name, level=3, histology="Colon;Mucinous adenocarcinoma")
    done = run(subtype="mucinous", genes=["a", "NOSUCH"])
    assert list(done.results.filter(per_antibody=False).values_list("gene", "cancer_patients")) == [("A", 3)]
    assert "NOSUCH" in done.notes[0]


def test_only_a_changed_input_makes_a_new_run_and_the_old_one_stays():
    cores = make_protein("A", normal=0.5, cancer=3, patients=(3, 3))
    first = run()
    frozen = gzip.decompress(first.file(INPUTS).read())
    assert run(only_if_changed=True) is None
    decisions.exclude(cores[-1], author=make_user(), seen=None, reason="torn")
    second = run(only_if_changed=True)
    assert differences(first, second) == {"A": ("lost", "a review")}
    assert (second.changes["calls"], second.changes["cores"]) == ({"lost": 1}, {"a review": 1})
    assert result(first, "A").call == "candidate"
    assert gzip.decompress(first.file(INPUTS).read()) == frozen


def test_new_and_withdrawn_images_are_named_as_causes():
    antibody = make_protein("A", normal=0.5, cancer=3, patients=(3, 2))[0].antibody
    first = run()
    batch = make_batch()
    make_core(antibody, "cancer", "X", level=3, batch=batch)
    second = run()
    withdraw_batch(batch)
    assert differences(first, second) == {"A": ("new", "new images")}
    assert differences(second, run()) == {"A": ("lost", "withdrawn images")}


def test_parameters_and_the_correction_are_named_as_causes():
    make_protein("A", normal=1, cancer=2.2)
    first = run()
    assert differences(first, run(parameters=ScreenParameters(expression_margin=2))) == {
        "A": ("lost", "parameters")
    }
    assert differences(first, run(triaged_genes=10**9)) == {
        "A": ("lost", "the correction over other proteins")
    }


def test_scores_come_from_the_active_classifier_alone():
    cores = make_protein("A", normal=0.5, cancer=3)
    first = run()
    Classifier.objects.filter(task=Task.TISSUE_LEVEL).update(active=False)
    other = Classifier.objects.create(
        task=Task.TISSUE_LEVEL,
        name="Other",
        fingerprint="other",
        built_in=True,
        classes=["low", "high"],
        active=True,
    )
    for core in cores[:-1]:
        Prediction.objects.create(
            analysis=core.analysis, classifier=other, probabilities={"low": 0.5, "high": 0.5}
        )
    second = run()
    assert (
        pd.read_csv(second.file(INPUTS).open(), compression="gzip")["level_score"].dropna().tolist()
        == [2] * 7
    )
    assert differences(first, second) == {"A": ("lost", "a new classifier")}


def test_a_screen_with_nothing_to_work_on_says_what_to_do():
    with pytest.raises(InputError, match="no images of colorectal cancer yet"):
        run(cancer="Colorectal Cancer")
    make_core(make_antibody("A"), "cancer", "P1", level=None)
    with pytest.raises(InputError, match="markerlens process"):
        run()


def test_cores_of_a_second_normal_tissue_are_new_images_and_not_parameters():
    antibody = make_protein("A", normal=0.5, cancer=3, patients=(1, 5))[0].antibody
    first = run()
    for patient in ("R1", "R2"):
        make_core(antibody, "normal", patient, level=0.5, tissue="rectum")
    second = run()
    assert differences(first, second) == {"A": ("new", "new images")}
    assert differences(second, run(normals=["colon"])) == {"A": ("lost", "a different comparison")}


def test_a_labs_ovarian_tumours_are_compared_with_its_normal_ovaries():
    antibody = make_antibody("A")
    for person in range(4):
        make_core(antibody, "normal", f"P{person}", level=0.5, tissue="ovary")
        make_core(antibody, "cancer", f"P{person}", level=3, tissue="ovarian cancer")
    assert result(run(), "A").call == "candidate"
    assert result(run(normals=["fallopian tube"]), "A").call == "too_few_patients"
    (on_its_page,) = tissue_groups([antibody])
    assert [tissue.name for tissue in on_its_page.tissues] == ["ovarian cancer", "ovary"]


def test_a_subgroup_marker_has_its_cores_in_the_report():
    antibody = make_protein("A", normal=3, cancer=3, patients=(3, 9))[0].antibody
    for patient in ("L1", "L2", "L3"):
        make_core(antibody, "cancer", patient, level=0)
    done = run()
    assert result(done, "A").call == "no_evidence"
    assert done.file("report.html").read().count(b"data:image/jpeg") == 6


def test_a_line_break_in_a_name_does_not_shift_the_next_proteins_rows():
    antibody = make_protein("A")[0].antibody
    make_core(antibody, "cancer", 'two\n"lines"', level=3)
    make_protein("B")
    done = run()
    for table in (INPUTS, PATIENTS):
        assert 'two\n"lines"' in {row["patient"] for row in rows_behind(result(done, "A"), table)}
        assert {row["gene"] for row in rows_behind(result(done, "B"), table)} == {"B"}


def test_stored_results_have_the_numbers_of_the_files():
    make_protein("A", normal=0.1, cancer=3, patients=(12, 12))
    done = run()
    (written,) = json.loads(done.file("results.json").read())["results"]
    stored = result(done, "A")
    assert 0 < stored.details["expression_p"] == written["expression_p"] < 1e-12
    assert stored.expression_effect == written["expression_effect"]


def test_a_decision_made_while_a_run_gathers_is_left_to_the_next(monkeypatch):
    core, curator = make_protein("A")[-1], make_user()
    first = decisions.exclude(core, author=curator, seen=None, reason="fold")
    apply_reviews = inputs._apply_reviews

    def decide_again_first(cores):
        decisions.exclude(core, author=curator, seen=first.pk, reason="tear")
        apply_reviews(cores)

    monkeypatch.setattr(inputs, "_apply_reviews", decide_again_first)
    done = run()
    assert (done.left_out, since(done)["decisions"]) == ({"status excluded by a curator": 1}, 1)
