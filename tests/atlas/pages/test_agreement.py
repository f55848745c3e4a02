import numpy as np
import pytest
from lxml import html
from sklearn.metrics import cohen_kappa_score

from atlas.models import Review
from atlas.review import decisions
from atlas.review.second_reads import graded_agreement, pooled_agreement
from atlas.training.request import TrainingRequest
from atlas.training.service import train
from imaging.vocabulary import LEVELS
from tests.support.builders import make_antibody, make_core
from tests.support.training_rows import make_graded_cores
from tests.support.visiting import rows


@pytest.mark.parametrize("seed", range(3))
def test_weighted_kappa_equals_that_of_scikit_learn(seed):
    random = np.random.default_rng(seed)
    first = random.integers(0, 4, 40)
    second = np.clip(first + random.integers(-1, 3, 40), 0, 3)
    found = graded_agreement([(LEVELS[a], LEVELS[b]) for a, b in zip(first, second, strict=True)], LEVELS)
    assert found.kappa == pytest.approx(
        cohen_kappa_score(first, second, labels=range(4), weights="quadratic")
    )
    assert found.same == pytest.approx((first == second).mean())


def test_pooled_kappa_gives_no_credit_for_classes_that_nobody_names():
    pairs = [({"a"}, {"a"})] * 20 + [({"a"}, set())] * 5 + [(set(), {"a"})] * 10 + [(set(), set())] * 15
    assert pooled_agreement(pairs, ["a"]).kappa == pooled_agreement(pairs, "abcd").kappa == pytest.approx(0.4)


def test_kappa_is_undefined_where_every_answer_is_the_same():
    assert graded_agreement([("low", "low")] * 3, LEVELS).kappa is None


def test_a_second_read_is_blind_changes_nothing_and_is_compared(curator, colleague):
    antibody = make_antibody("ALPHA", name="HPA1")
    cores = [
        make_core(antibody, "cancer", f"Patient{n}", level=level) for n, level in enumerate((0, 0, 3, 3))
    ]
    for core in cores:
        decisions.accept(core, author=curator.user, seen=None)
    assert curator.get("/review/blind/cores/")["Location"] == "/review/agreement/"

    for _ in cores:
        page = colleague.open("/review/blind/cores/")
        source = html.tostring(page.find(".//main")).decode()
        assert not any(word in source for word in ("ALPHA", "HPA1", "Patient", "curator", "Cell grades"))
        assert not page.xpath("//input[@name='intensity' or @name='quantity' or @name='location'][@checked]")
        is_first = page.forms[-1].action == f"/cores/{cores[0].pk}/second-read/"
        grades = ("negative", "none") if is_first else ("strong", ">75%")
        colleague.send(page, "/second-read/", intensity=grades[0], quantity=grades[1], location="none")
    assert colleague.get("/review/blind/cores/")["Location"] == "/review/agreement/"
    assert set(antibody.cores.values_list("review__decision", flat=True)) == {Review.Decision.ACCEPT}
    assert rows(curator.open("/review/agreement/")) == [
        ["colleague and curator", "Tissue level", "4", "75%", "0.50 few images"],
        ["colleague and the model", "Tissue level", "4", "75%", "0.50 few images"],
    ]


def test_a_model_is_not_compared_on_an_image_that_it_learnt_from(curator, colleague):
    cores = make_graded_cores(scored="low")[-4:]
    classifier = train(TrainingRequest("tissue-level", learner="linear")).classifier
    for core in cores:
        decisions.accept(core, author=curator.user, seen=None)
    for _ in cores:
        page = colleague.open("/review/blind/cores/")
        colleague.send(page, "/second-read/", intensity="strong", quantity=">75%", location="none")
    assert rows(curator.open("/review/agreement/"))[1][:3] == ["colleague and the model", "Tissue level", "4"]
    classifier.predictions.filter(analysis=cores[0].analysis).update(out_of_fold=False)
    assert rows(curator.open("/review/agreement/"))[1][2] == "3"
