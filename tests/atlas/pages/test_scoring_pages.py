import io
import json
import re

import numpy as np
import pytest
from lxml import html
from PIL import Image

from atlas.analysis.scoring import apply_version
from atlas.models import Analysis, Cohort, ScorerVersion, State
from atlas.pages.images import pictures_url
from atlas.review import decisions, teaching
from screening.runs.service import run_screen
from tests.support.builders import make_antibody, make_core, score_analysis
from tests.support.teaching import faint_lab, flood, measured, stroke
from tests.support.uploading import run_analyses
from tests.support.visiting import rows, said, text


@pytest.fixture
def lab(db):
    return faint_lab()


def facts(page, section):
    return {text(term): text(term.getnext()) for term in page.get_element_by_id(section).iter("dt")}


def test_a_core_shows_the_pathologists_scores(lab, curator):
    shown, stored = facts(curator.open(f"/cores/{lab.strong.pk}/"), "scores"), measured(lab.strong)
    percents = [stored[f"{name}_percent"] for name in ("positive", "weak", "moderate", "strong")]
    found = re.fullmatch(r"(.*)% (.*)% weak, (.*)% moderate, (.*)% strong", shown["Positive"]).groups()
    assert list(map(float, found)) == pytest.approx(percents, abs=0.051)
    assert int(shown["H-score"].removesuffix(" of 300")) == pytest.approx(stored["h_score"], abs=0.51)
    assert (shown["Allred"], shown["Counted cells"]) == (
        f"{stored['allred']} of 8",
        str(stored["counted_cells"]),
    )
    assert shown["Membrane grade"].startswith(str(stored["membrane_grade"]))
    assert (shown["Compartment"], shown["Target"]) == ("Cytoplasm", "Epithelium")


def test_a_core_with_no_target_cells_has_layers_and_is_offered_for_teaching(lab, curator):
    cores = (lab.negative, lab.weak, lab.moderate, lab.strong)
    teaching.apply_strokes(lab.cohort, [flood(core, "immune") for core in cores], author=None, seen=None)
    run_analyses()
    lab.strong.refresh_from_db()
    assert lab.strong.analysis.state == State.UNUSABLE
    page = curator.open(f"/cores/{lab.strong.pk}/")
    assert "stays out of the test: too few cells" in text(page.get_element_by_id("left-out"))
    assert facts(page, "scores")["Scorer"].endswith("the cohort’s version 1")
    layer = np.asarray(Image.open(io.BytesIO(curator.get(f"{pictures_url(lab.strong)}tissue.jpg").content)))
    red, _, blue = layer[100:220, 100:220].mean(axis=(0, 1))
    assert blue > red + 20
    assert "4 cores have too few cells" in text(curator.open(f"/cohorts/{lab.cohort.pk}/"))


def test_a_flagged_core_stays_out_until_a_curator_grades_it(curator):
    core = make_core(make_antibody("ALPHA"), "cancer", "P1", flags="white_assumed;pixel_size_contradicted")

    def notice():
        return [text(one) for one in curator.open(f"/cores/{core.pk}/").xpath("//*[@id='left-out']")]

    assert notice() == ["This core stays out of the test: the nuclei's size disagrees with the pixel size."]
    graded = decisions.correct(core, decisions.Labels(level="high"), author=curator.user, seen=None)
    assert notice() == []
    decisions.exclude(core, author=curator.user, seen=graded.pk, reason="Torn")
    assert notice() == ["This core stays out of the test: a curator has excluded it."]


def test_a_stale_thresholds_form_is_refused_and_keeps_what_was_typed(lab, curator, colleague):
    address = f"/cohorts/{lab.cohort.pk}/thresholds/?negative={lab.negative.pk}&strong={lab.strong.pk}"
    stale, action = curator.open(address), address.rpartition("/")[2]
    assert [row[1].split("was")[0] for row in rows(stale)] == ["Negative", "Strong"]
    assert colleague.submit(address, action, apply="").status_code == 302
    typed = {"from_weak": "0.11", "from_moderate": "0.22", "from_strong": "0.44", "note": "<b>Mine</b>"}
    again = html.fromstring(curator.send(stale, action, apply="", **typed).text)
    assert "has changed since you opened it" in text(again)
    assert ScorerVersion.objects.count() == 1
    assert curator.send(again, action).status_code == 200  # Enter only shows the effect.
    assert ScorerVersion.objects.count() == 1
    page = curator.open(curator.send(again, action, apply="")["Location"])
    assert Cohort.objects.get().scorer_version.thresholds == [0.11, 0.22, 0.44]
    assert "<b>Mine</b>" in text(page.get_element_by_id("versions"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("weak=strong.png&strong=weak.png", "The controls contradict each other"),
        ("weak=nothing&strong=%00&moderate=99999999999999999999999", "Study has no core 'nothing'"),
        ("from_weak=0.5&from_moderate=0.2&from_strong=0.6", "three rising optical densities"),
        ("from_weak=x&from_moderate=&from_strong=nan", "Give all three thresholds as numbers"),
    ],
)
def test_the_thresholds_page_says_what_is_wrong(lab, curator, query, message):
    assert message in text(curator.open(f"/cohorts/{lab.cohort.pk}/thresholds/?{query}"))


def test_cores_are_found_by_protein_patient_or_file(study, curator):
    address = f"/cohorts/{study.screen.cohort_id}/thresholds/"
    for words, count in (("flat1", 8), ("n2", 2), ("BROKEN", 1), ("nothing", 0)):
        assert len(curator.open(address, q=words).xpath("//*[@id='cores']//li")) == count, words


def test_strokes_that_cannot_be_used_come_back_as_a_refusal(lab, curator):
    for strokes, message in (
        ("[{", "could not be read"),
        (json.dumps([stroke(lab.weak, y=-50)]), "miss its tissue"),
    ):
        for address in (f"/cores/{lab.weak.pk}/teach/preview/", f"/cohorts/{lab.cohort.pk}/strokes/"):
            assert message in curator.post(address, {"strokes": strokes}).json()["refusal"]


def test_a_stale_undo_takes_back_nothing_and_the_page_follows_the_analyses(study, curator):
    cohort, address = study.screen.cohort, f"/cohorts/{study.screen.cohort_id}/"
    first = apply_version(cohort, author=None, seen=None, thresholds=[0.1, 0.2, 0.3])
    stale = curator.open(address)
    assert text(stale.get_element_by_id("reanalysis")) == "0 of 18 cores analysed with version 1."
    assert stale.get_element_by_id("reanalysis").get("hx-get") == address
    apply_version(cohort, author=None, seen=first.pk, thresholds=[0.1, 0.2, 0.4])
    assert "is now version 2" in said(curator.send(stale, "/undo/"))
    for _ in range(2):
        curator.submit(address, "/undo/")
    live = html.fragment_fromstring(curator.get(address, headers={"HX-Request": "true"}).text)
    assert (text(live), live.get("hx-get")) == ("17 of 18 cores analysed with the defaults. 1 failed", None)


def test_runs_and_their_comparison_name_the_scoring(study, curator):
    apply_version(study.screen.cohort, author=None, seen=None, thresholds=[0.1, 0.2, 0.3])
    old = curator.open(f"/runs/{study.run.pk}/")
    assert text(old.get_element_by_id("scorer")) == "Built-in scorer 2"
    assert "The cohort is scored differently now 17 cores are being analysed again" in text(old)
    for analysis in Analysis.objects.filter(state=State.PENDING):
        score_analysis(analysis, level=1)
    run = run_screen(study.screen)
    assert "with version 1" in text(curator.open(f"/runs/{run.pk}/").get_element_by_id("scorer"))
    compared = text(curator.open(f"/runs/{run.pk}/compare/"))
    assert "These runs were scored differently" in compared
    assert compared.count("Built-in scorer 2") == 2
    assert "scored differently" not in text(
        curator.open(f"/runs/{study.run.pk}/compare/", **{"with": study.run.pk - 1})
    )
