import json

import pytest

from atlas.analysis.queue import queue_analysis
from atlas.models import Prediction, Review, State, Tissue
from screening.runs.service import run_screen
from tests.support.builders import make_antibody, make_core, score_analysis
from tests.support.visiting import make_field, said, text

STRONG = {"intensity": "strong", "quantity": ">75%", "location": "nuclear", "cell_type": "Tumor cells"}


@pytest.fixture
def core(db):
    return make_core(make_antibody("ALPHA"), "cancer", "P1", level=1)


def standing(image):
    image.refresh_from_db()
    return image.review


def test_a_correction_keeps_its_author_and_survives_a_new_analysis(curator, core):
    curator.submit(f"/cores/{core.pk}/", "/correct/", **STRONG)
    review = standing(core)
    assert (review.author, review.level, review.location) == (curator.user, "high", "nuclear")
    assert review.cell_type == "tumor cells"
    core.pixel_size = 0.5
    score_analysis(queue_analysis(core), level=0)
    shown = text(curator.open(f"/cores/{core.pk}/").get_element_by_id("standing"))
    assert shown.startswith("high nuclear Corrected by curator")


def test_a_normal_core_offers_the_cell_types_that_a_cancer_is_compared_with(curator, core):
    normal = make_core(core.antibody, "normal", "N1")
    Tissue.objects.filter(is_cancer=True).update(normals={"colon": ["goblet cells"]})
    offered = curator.open(f"/cores/{normal.pk}/").xpath("//datalist[@id='cell-types']/option/@value")
    assert {"glandular cells", "goblet cells"} <= set(offered)


def test_a_field_takes_several_locations_and_offers_them_again(curator):
    field = make_field(make_antibody("ALPHA"))
    curator.submit(f"/fields/{field.pk}/", "/correct/", locations=["golgi", "nuclear speckles"])
    assert standing(field).locations == ["golgi", "nuclear speckles"]
    ticked = curator.open(f"/fields/{field.pk}/").xpath("//input[@name='locations'][@checked]/@value")
    assert ticked == ["golgi", "nuclear speckles"]


def test_the_next_page_undoes_the_decision_and_leads_back(curator, core):
    address = f"/cores/{core.pk}/"
    curator.submit(address, "/accept/")
    curator.submit(address, "/exclude/", reason="Folded", next="/review/")
    assert standing(core).decision == "exclude"
    assert curator.submit("/review/", "/undo/")["Location"] == address
    assert standing(core).decision == "accept"
    assert Review.objects.count() == 3


def test_an_exclusion_needs_a_reason(curator, core):
    assert "Give a reason" in said(curator.submit(f"/cores/{core.pk}/", "/exclude/", reason="  "))
    assert standing(core) is None


@pytest.mark.parametrize(
    ("action", "values"),
    [("/accept/", {}), ("/correct/", STRONG), ("/exclude/", {"reason": "Torn"}), ("/region/", {})],
)
def test_a_page_opened_before_a_colleague_decided_overwrites_nothing(
    curator, colleague, core, action, values
):
    address = f"/cores/{core.pk}/"
    stale = curator.open(address)
    colleague.submit(address, "/exclude/", reason="Folded")
    response = curator.send(stale, action, referer=address, **values)
    assert "has changed since you opened it: Excluded by colleague" in said(response)
    assert (response["Location"], Review.objects.count()) == (address, 1)


def test_a_prediction_that_changed_behind_the_page_is_not_accepted(curator, core):
    stale = curator.open(f"/cores/{core.pk}/")
    Prediction.objects.filter(label="low").update(label="high")
    assert "has changed" in said(curator.send(stale, "/accept/"))
    assert standing(core) is None


def test_a_region_is_scored_again_and_can_be_dropped(curator, core):
    whole = core.analysis_id
    curator.submit(f"/cores/{core.pk}/", "/region/", outlines="[[[0, 0], [6, 0], [6, 6]]]")
    core.refresh_from_db()
    assert json.loads(core.region.read())["coordinates"] == [[[[0, 0], [6, 0], [6, 6], [0, 0]]]]
    assert (core.analysis.state, core.analysis.given_mask) == (State.PENDING, core.region)
    curator.submit(f"/cores/{core.pk}/", "/region/", outlines="[]")
    core.refresh_from_db()
    assert (core.region, core.analysis_id) == (None, whole)


@pytest.mark.parametrize(
    ("outlines", "cause"),
    [
        ("[[[1, 1], [2, 2]]]", "three corners"),
        ("[[[100, 100], [200, 100], [200, 200]]]", "covers no part"),
        ("[[[1, 1], [2, NaN], [3, 1]]]", "Cannot use this outline"),
        ('[[["a"]]]', "list of x and y"),
        ("7", "list of x and y"),
    ],
)
def test_an_outline_that_encloses_nothing_is_refused(curator, core, outlines, cause):
    assert cause in said(curator.submit(f"/cores/{core.pk}/", "/region/", outlines=outlines))
    assert not Review.objects.exists()


def test_decisions_reach_the_next_run(study, curator):
    for core in study.up[:3]:
        curator.submit(f"/cores/{core.pk}/", "/correct/", **STRONG | {"location": "cytoplasmic"})
    assert "3 decisions on this cohort’s cores" in text(curator.open("/"))
    assert len(curator.open(f"/runs/{study.run.pk}/proteins/{study.protein.pk}/").find_class("doubt")) == 3
    assert (
        run_screen(study.screen).results.get(protein=study.protein, per_antibody=False).call == "no_evidence"
    )
