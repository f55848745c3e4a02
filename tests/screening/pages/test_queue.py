import pandas as pd
import pytest

from atlas.ingest.batches import withdraw_batch
from atlas.models import Annotation, Prediction, Protein
from atlas.review import decisions
from atlas.review.labels import compare_with_labels, pattern_gap
from screening.review.queue import distance_to_call, possible_shift, queued
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from screening.statistics.axes import EXPRESSION
from tests.support.atlas_files import antibody_xml, gene_xml, load
from tests.support.builders import make_antibody, make_batch, make_core, make_protein
from tests.support.visiting import make_field, rows


def images(name):
    return [(doubt.kind, doubt.image_id) for doubt in queued(name)]


def label(core, level, batch=None):
    Annotation.objects.create(antibody=core.antibody, core=core, level=level, batch=batch or make_batch())


def test_the_queue_runs_from_influence_over_doubt_to_disagreement(curator):
    antibody = make_protein("UP1", normal=0, cancer=3)[0].antibody
    outlier = make_core(antibody, "normal", "N9", level=2)
    flat = make_protein("FLAT1")
    make_core(flat[0].antibody, "normal", "N9", level=2)  # As far out, but it is near no call.
    run_screen(save_once(build_screen()))
    unsure, less_sure = (make_field(antibody, sure=sure) for sure in (0.55, 0.5))
    label(flat[0], "high")
    compare_with_labels()

    order = images("all")
    assert order[0] == ("core", outlier.pk)
    assert order[-3:] == [("field", less_sure.pk), ("field", unsure.pk), ("core", flat[0].pk)]
    assert {image for _, image in images("influence")} <= set(antibody.cores.values_list("pk", flat=True))
    assert "expression effect of UP1" in rows(curator.open("/review/"))[0][2]

    page = curator.open("/review/start/")
    assert curator.send(page, "/accept/")["Location"] == "/{}s/{}/?queue=all".format(*order[1])
    assert images("all") == order[1:]


def test_an_unstained_core_has_no_location_that_could_move_a_result(db):
    antibody = make_antibody("MOVED")
    for number in range(5):
        make_core(antibody, "normal", f"N{number}", nuclear=0.02 * number)
        make_core(antibody, "cancer", f"C{number}", nuclear=1 - 0.02 * number)
    stained, unstained = (make_core(antibody, "cancer", f"L{level}", level=level) for level in (2, 0))
    run_screen(save_once(build_screen()))
    of_location = [doubt.image_id for doubt in queued("influence") if "location effect" in doubt.why]
    assert of_location[0] == stained.pk
    assert unstained.pk not in of_location


def test_a_core_weighs_by_its_share_of_the_arm_and_how_far_off_it_may_be():
    cores = pd.DataFrame(
        {"assay": 0, "is_cancer": True, "person": [0, 0, 1, 2], "level_score": [3, 1, 1, 1.0]}
        | dict(
            zip(
                EXPRESSION.probabilities,
                ([0, 0, 0, 0.5], [0, 1, 1, 0], [0, 0, 0, 0.5], [1, 0, 0, 0]),
                strict=True,
            )
        )
    )
    assert possible_shift(cores, EXPRESSION).tolist() == pytest.approx([2 / 6, 0, 0, 1 / 3])
    assert [
        distance_to_call(0.05, 1),
        distance_to_call(0.0001, 0.01),
        distance_to_call(0, 0),
    ] == pytest.approx([1, 2, 301])


def test_disagreement_follows_the_labels_of_each_release(db):
    load(gene_xml(1, "ALPHA", antibody_xml(level="High", fields=[9], location="Cytosol")))
    antibody = Protein.objects.get().targets.get().antibody
    far, _near = (make_core(antibody, "cancer", name, level=n, nuclear=1) for name, n in (("3", 0), ("4", 2)))
    normal = make_core(antibody, "normal", "1", level=3)
    field = make_field(antibody, "golgi")
    compare_with_labels()
    assert images("disagreement")[0] == ("core", far.pk)
    assert set(images("disagreement")[1:]) == {("core", normal.pk), ("field", field.pk)}

    labels = Annotation.objects.current().filter(patient__name="3")
    newer = make_batch()
    Annotation.objects.create(
        antibody=antibody, tissue=far.tissue, patient=far.patient, level="low", batch=newer
    )
    labels.filter(level="high").update(withdrawn_in=newer)
    compare_with_labels()
    assert ("core", far.pk) not in images("disagreement")
    withdraw_batch(newer)
    compare_with_labels()
    assert ("core", far.pk) in images("disagreement")


@pytest.mark.parametrize(
    ("given", "gap"),
    [([], 0), (["aggresome"], 0), (["nucleoplasm"], 0), (["nucleus", "cytosol"], 1), (["cytosol"], 2)],
)
def test_patterns_are_compared_with_locations(given, gap):
    assert pattern_gap(["nucleus"], given) == gap


def test_decided_withdrawn_and_replaced_predictions_wait_for_nobody(curator):
    batch = make_batch()
    antibody = make_antibody("ALPHA")
    waiting, decided, redrawn = (make_core(antibody, "cancer", name) for name in "ABC")
    make_core(antibody, "cancer", "D", batch=batch)
    Prediction.objects.update(uncertain=True)
    decisions.accept(decided, author=curator.user, seen=None)
    decisions.draw_region(redrawn, b"{}", author=curator.user, seen=None)
    withdraw_batch(batch)
    assert images("uncertain") == [("core", waiting.pk)]
