import io
import json

import onnx
import pytest
from lxml import etree

from atlas.analysis.cells import cell_calls
from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.patterns import fields_showing, patterns_by_cell_line
from atlas.errors import InputError
from atlas.files.analyze.items import read_models
from atlas.models import Classifier, Job, Prediction, State
from atlas.review import decisions
from atlas.review.labels import pattern_gap
from atlas.training.activation import activate, catch_up, previous_classifier
from atlas.training.cards import describe
from atlas.training.exchange import export_classifier, import_classifier
from atlas.training.jobs import queue_activation, queue_rollback, queue_training
from atlas.training.request import TrainingRequest
from atlas.work.attempts import work_off
from imaging.learning import families
from imaging.learning.bundle import bundle_folds
from tests.support.builders import make_antibody, make_user
from tests.support.training_rows import make_field, make_fields, make_graded_cores
from workers.jobs import run_job

pytestmark = pytest.mark.django_db


def finished(job):
    work_off(Job.objects.all(), run_job)
    job.refresh_from_db()
    return job


def edited(classifier, **changes):
    graph = onnx.load_from_string(export_classifier(classifier)[1])
    graph.metadata_props[0].value = json.dumps(json.loads(graph.metadata_props[0].value) | changes)
    return io.BytesIO(graph.SerializeToString())


def with_data_elsewhere(classifier):
    graph = onnx.load_from_string(export_classifier(classifier)[1])
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "weights.bin")
    return io.BytesIO(graph.SerializeToString())


def test_activation_and_rollback_keep_every_prediction_and_review(quickly):
    core = make_graded_cores(scored="low")[-1]
    scorer, review = (
        active_classifiers()["tissue-level"],
        decisions.accept(core, author=make_user(), seen=None),
    )
    first, second = (quickly("tissue-level", seed=seed, activate="never").classifier for seed in (0, 1))
    assert not first.predictions.exists()
    for classifier in (first, second):
        assert finished(queue_activation(classifier)).result == {"classifier": classifier.pk, "predicted": 16}
    for expected in (first, scorer):
        assert finished(queue_rollback("tissue-level")).result["predicted"] == 0
        assert active_classifiers()["tissue-level"] == expected
    with pytest.raises(InputError, match="nothing to roll back to"):
        previous_classifier("tissue-level")
    assert Prediction.objects.filter(classifier__task="tissue-level").count() == 3 * 16
    core.refresh_from_db()
    assert core.review == review


def test_an_interrupted_activation_leaves_the_old_classifier_active(quickly):
    make_graded_cores()
    classifier = quickly("tissue-level").classifier

    def interrupt(share, activity):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        activate(classifier, progress=interrupt)
    assert active_classifiers()["tissue-level"].built_in


def test_training_runs_as_a_job_and_fails_with_its_reason():
    request = TrainingRequest("tissue-location", learner="linear")
    job = queue_training(request)
    assert queue_training(request) == job
    assert (finished(job).state, job.attempts) == (State.FAILED, 1)
    assert "Training needs two classes" in job.reason
    make_graded_cores(proteins=6)
    job = finished(queue_training(request))
    assert (job.state, job.progress, job.result["activated"]) == (State.OK, 1, True)
    assert Classifier.objects.get(pk=job.result["classifier"]).classes == ["cytoplasmic", "both", "nuclear"]


@pytest.mark.parametrize(
    ("classes", "unit", "label", "pattern"),
    [
        ("nine", "cell", "punctate", "punctate"),
        ("patterns", "field", "punctate", "punctate"),
        ("locations", "voting", "lysosomes", "punctate"),
    ],
)
def test_a_field_is_predicted_in_the_classifiers_own_classes(quickly, classes, unit, label, pattern):
    make_fields("nucleoplasm", "lysosomes", "mitochondria")
    new = make_field(make_antibody("New"), [], shows=["lysosomes"])
    classifier = quickly("field-pattern", classes=classes, unit=unit, activate="always").classifier
    prediction = classifier.predictions.get(analysis=new.analysis)
    assert (prediction.label, {*prediction.probabilities}) == (label, {*classifier.classes})
    assert [len(row) for row in prediction.cell_probabilities] == [3, 3, 3]
    assert classifier.predictions.filter(out_of_fold=True).count() == 12
    assert classifier.card["scores"]["count"] == (36 if unit == "cell" else 12)
    assert cell_calls([new.analysis_id])(new.analysis_id, 2).patterns == (label,)
    assert new in fields_showing(pattern)
    assert pattern_gap([prediction.label], ["vesicles"]) == 0
    protein = new.antibody.targets.get().protein_id
    assert patterns_by_cell_line([protein])[protein][0].call.patterns == (pattern,)


def test_a_card_has_its_figures_and_plots(quickly):
    make_graded_cores()
    card = describe(quickly("tissue-level").classifier)
    assert [(row.name, row.value, row.baseline) for row in card.figures[:2]] == [
        ("Accuracy", "100.0%", "25.0%"),
        ("Macro F1", "1.00", "0.10"),
    ]
    assert card.class_rows[0] == ("not detected", "4", "4", "1.00", "1.00", "1.00", "1.00")
    assert dict(card.facts)["Training set"] == "16 cores, of 16 proteins"
    confusion, calibration, precision = (etree.fromstring(plot.svg) for plot in card.plots)
    assert "high predicted as high: 4" in confusion.itertext()
    assert "Predicted probability" in calibration.itertext()
    assert "Precision" in precision.itertext()


def test_the_built_ins_have_cards_too():
    assert all(describe(classifier).facts[2:] for classifier in active_classifiers().values())


def test_an_export_comes_back_the_same_and_inactive(quickly):
    make_graded_cores()
    trained = quickly("tissue-level", name="../Colon <v2>").classifier
    name, data = export_classifier(trained)
    assert name == "colon-v2.onnx"
    assert import_classifier(io.BytesIO(data)) == (trained, False)
    scores = trained.card["scores"]
    trained.delete()
    imported, is_new = import_classifier(io.BytesIO(data))
    assert (is_new, imported.active, imported.name, imported.card["scores"]) == (
        True,
        False,
        "../Colon <v2>",
        scores,
    )
    with pytest.raises(InputError, match="has no file"):
        export_classifier(active_classifiers()["tissue-level"])


def with_fold(classifier, fold):
    return io.BytesIO(bundle_folds(classifier.file.read(), [fold.read()]))


def test_a_file_that_does_not_fit_is_refused_with_the_cause(quickly):
    make_graded_cores()
    trained = quickly("tissue-level").classifier
    for stream, cause in (
        (io.BytesIO(b""), "Not a readable ONNX"),
        (io.BytesIO(export_classifier(trained)[1][:500]), "Not a readable ONNX"),
        (with_data_elsewhere(trained), "keeps data in other files"),
        (edited(trained, card={"seen": {"genes": 1}}), "does not describe itself"),
        (with_fold(trained, with_data_elsewhere(trained)), "keeps data in other files"),
        (with_fold(trained, edited(trained, card={"held_out": [1]})), "does not belong"),
        (with_fold(trained, edited(trained, card={"held_out": []}, task="mitosis")), "does not belong"),
        (edited(trained, format=2), "has format 2"),
        (edited(trained, name=None), "does not describe itself"),
        (edited(trained, task="mitosis"), "unknown task"),
        (edited(trained, classes=list("abcd")), "must name one of not_detected"),
        (edited(trained, classes=["low", "high"]), "does not match"),
        (edited(trained, feature_version=99), "Train it again"),
        (edited(trained, feature_family="cell"), "does not measure"),
        (edited(trained, card={"layout": 1}), "card of the model .* is damaged"),
    ):
        with pytest.raises(InputError, match=cause):
            import_classifier(stream)
    assert Classifier.objects.filter(built_in=False).count() == 1


def test_analyze_inspects_a_file_as_an_import_does(quickly, tmp_path):
    make_graded_cores()
    path = tmp_path / "model.onnx"
    path.write_bytes(with_data_elsewhere(quickly("tissue-level").classifier).read())
    with pytest.raises(InputError, match="keeps data in other files"):
        read_models((path,), "tissue")


def test_after_an_upgrade_that_changes_its_features_a_classifier_gives_way(quickly, monkeypatch):
    make_graded_cores(scored="low")
    trained = quickly("tissue-level").classifier
    monkeypatch.setitem(families._CORE_VERSIONS, "colour", 99)
    catch_up()
    assert active_classifiers()["tissue-level"].built_in
    with pytest.raises(InputError, match="Train it again"):
        queue_activation(trained)
