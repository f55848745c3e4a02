"""When a new classifier takes over, and what it is scored on."""

import io

import pytest
from django.db import transaction

from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.compartments import settle_compartments
from atlas.analysis.features import load_features, store_features
from atlas.analysis.predictions import predict_missing
from atlas.analysis.queue import queue_analysis
from atlas.models import Analysis, Classifier, CompartmentScores, FieldFile, FoldModel, Protein
from atlas.storage.blobs import store_bytes
from atlas.training.activation import activate
from atlas.training.dataset import gather_training_set
from atlas.training.exchange import export_classifier, import_classifier
from atlas.training.request import TrainingRequest
from atlas.training.service import recipe_for
from imaging.fluorescence.patterns import starter_model
from imaging.learning.evaluation import cross_validate
from imaging.vocabulary import LEVELS, PATTERNS
from tests.support.builders import make_antibody, make_core
from tests.support.training_rows import make_fields, make_graded_core, make_graded_cores, simulated_features


def test_a_better_classifier_takes_over(quickly):
    make_graded_cores(scored="low")
    trained = quickly("tissue-level")
    comparison = trained.classifier.card["comparison"]
    assert (comparison["macro_f1"], comparison["their_macro_f1"]) == (1, pytest.approx(0.1))
    assert active_classifiers()["tissue-level"] == trained.classifier
    assert trained.verdict.endswith("on 16 proteins held out from both: it is better. It is now active.")


def test_one_that_is_no_better_waits_for_a_person(quickly):
    make_graded_cores()
    trained = quickly("tissue-level")
    assert "it is no better" in trained.verdict
    assert active_classifiers()["tissue-level"].built_in
    assert quickly("tissue-level", activate="always").classifier == trained.classifier
    assert active_classifiers()["tissue-level"] == trained.classifier


def test_never_means_never(quickly):
    make_graded_cores(scored="low")
    assert not quickly("tissue-level", activate="never").activated


def test_a_lead_of_one_protein_may_be_luck(quickly):
    make_graded_cores()
    make_graded_core(make_antibody("Misjudged"), "high", scored="low")
    trained = quickly("tissue-level")
    assert "may be luck" in trained.verdict
    assert not trained.activated


def test_one_that_lacks_a_class_does_not_take_over_by_itself(quickly):
    make_graded_cores(scored="low")
    trained = quickly("tissue-level", classes="three")
    assert "can never answer not detected" in trained.verdict
    assert not trained.activated


def test_every_core_of_a_training_protein_is_scored_by_the_fold_that_left_it_out(quickly):
    cores = make_graded_cores(scored="low")
    unlabelled = make_graded_core(cores[0].antibody, "high", labelled=False, condition="cancer")
    stranger = make_graded_core(make_antibody("Stranger"), "high", labelled=False)
    classifier = quickly("tissue-level").classifier
    predictions = classifier.predictions
    assert all(predictions.get(analysis=core.analysis).out_of_fold for core in (*cores, unlabelled))
    assert predictions.values_list("label", "out_of_fold").get(analysis=stranger.analysis) == ("high", False)
    request = TrainingRequest(**classifier.card["request"])
    training_set = gather_training_set(request)
    held_out = cross_validate(training_set.examples, recipe_for(request, training_set.layout), folds=4)
    for core, row in zip(training_set.images, held_out, strict=True):
        stored = predictions.get(analysis=core.analysis).probabilities
        assert [stored[level] for level in LEVELS] == pytest.approx(row, abs=1e-5)


def test_an_arm_that_arrives_after_training_is_scored_like_the_one_that_was_trained_on(quickly):
    normal = make_graded_cores(scored="low")[5]
    classifier = quickly("tissue-level").classifier
    cancer = make_core(normal.antibody, "cancer", "Later", level=1)
    cancer.analysis.predictions.all().delete()  # The builder gave it one.
    families = ["scorer", "colour"]
    store_features(
        cancer.analysis, load_features([normal.analysis_id], families=families)[normal.analysis_id]
    )
    predict_missing(classifiers=[classifier])
    first, later = (classifier.predictions.get(analysis=core.analysis) for core in (normal, cancer))
    assert (later.probabilities, later.out_of_fold) == (first.probabilities, True)


def test_a_core_that_is_analysed_anew_does_not_keep_its_old_score(quickly):
    core = make_graded_cores(scored="low")[0]
    classifier = quickly("tissue-level").classifier
    core.pixel_size = 0.3
    analysis = queue_analysis(core)
    Analysis.objects.filter(pk=analysis.pk).update(state="ok")
    for family in ("scorer", "colour"):
        store_features(
            analysis,
            [simulated_features(family, [f"{family}_{n}" for n in range(16)], ["high"], seed=0)],
        )
    predict_missing(classifiers=[classifier])
    assert classifier.predictions.values_list("label", "out_of_fold").get(analysis=analysis) == (
        "high",
        True,
    )


def test_a_trained_classifier_defends_with_its_out_of_fold_scores(quickly):
    cores = make_graded_cores(scored="low")
    first = quickly("tissue-level").classifier
    make_graded_core(cores[5].antibody, "high")
    forgotten = Protein.objects.filter(targets__antibody__cores__in=cores[:3])
    FoldModel.objects.filter(gene__in=forgotten.values("folded_name")).delete()
    first.predictions.all().delete()
    comparison = quickly("tissue-level", seed=1).classifier.card["comparison"]
    assert (comparison["against"], comparison["proteins"]) == (first.pk, 13)


def test_an_imported_classifier_scores_its_training_proteins_out_of_fold_whenever_they_arrive(quickly):
    def scores(classifier):
        rows = classifier.predictions.filter(out_of_fold=True).order_by("analysis")
        return list(rows.values_list("probabilities", flat=True))

    with transaction.atomic():
        cores = make_graded_cores()
        trained = quickly("tissue-level", activate="always").classifier
        data, at_home = export_classifier(trained)[1], scores(trained)
        transaction.set_rollback(True)
    imported = import_classifier(io.BytesIO(data))[0]
    make_graded_cores()
    activate(imported)
    assert len(at_home) == len(cores)
    assert scores(imported) == at_home


def test_a_classifier_without_folds_is_scored_only_on_proteins_that_it_has_not_seen(quickly):
    make_graded_cores()
    trained = quickly("tissue-level").classifier
    data = trained.file.read()
    trained.delete()
    activate(import_classifier(io.BytesIO(data))[0])
    assert "has scored 0 of these proteins" in quickly("tissue-level", seed=1).verdict
    make_graded_cores(proteins=2, prefix="new")
    assert quickly("tissue-level").classifier.card["comparison"]["proteins"] == 8


def test_the_starter_is_not_scored_on_its_training_fields(quickly):
    fields = make_fields(*PATTERNS, proteins=3)
    seen = starter_model().card["seen"]
    fields[0].name = f"small/{seen['names'][0]}"
    fields[0].save()
    blob = store_bytes(b"pixels", extension="png")
    blob.pk = seen["files"][0].ljust(64, "0")
    blob.save()
    FieldFile.objects.create(field=fields[1], name="renamed.png", blob=blob)
    trained = quickly("field-pattern")
    assert trained.classifier.card["comparison"]["proteins"] == 28
    assert trained.activated


def test_training_twice_gives_one_classifier(quickly):
    make_graded_cores(scored="low")
    first, again = quickly("tissue-level"), quickly("tissue-level")
    assert again.classifier == first.classifier
    assert Classifier.objects.filter(built_in=False).count() == 1
    assert FoldModel.objects.count() == 4 * len(LEVELS)
    assert "which is active" in again.verdict


def test_a_trained_location_follows_the_compartment_in_which_stain_is_detected(quickly):
    core = make_graded_cores(proteins=6)[-1]
    classifier = quickly("tissue-location", activate="always").classifier
    stained, answer = core.analysis.measurements, classifier.predictions.filter(analysis=core.analysis)
    unstained = stained | {"location": "", "location_probabilities": {}}
    CompartmentScores.objects.create(
        analysis=core.analysis, measurements={"nucleus": stained, "membrane": unstained}
    )
    Analysis.objects.filter(pk=core.analysis_id).update(compartment="nucleus")
    for compartment, expected in (("membrane", ("", False)), ("nucleus", ("nuclear", True))):
        core.antibody.cores.update(compartment=compartment)
        settle_compartments([core.antibody_id])
        assert answer.values_list("label", "out_of_fold").get() == expected
