import pytest

from atlas.errors import InputError
from atlas.models import Analysis, Annotation, Cohort, FeatureNames, StoredFeatures, Target
from atlas.review import decisions
from atlas.training.dataset import families_for, gather_training_set
from atlas.training.labels import field_label, labelled
from atlas.training.request import TrainingRequest
from tests.support.builders import make_antibody, make_user
from tests.support.training_rows import make_field, make_fields, make_graded_core, make_graded_cores

pytestmark = pytest.mark.django_db


def request(task="field-pattern", **choices):
    return TrainingRequest(task, **choices).resolved()


def label_of(image, asked):
    return dict(labelled(asked.kind.objects.current(), asked))[image]


@pytest.mark.parametrize(
    ("classes", "locations", "expected", "unmapped"),
    [
        ("patterns", ["nucleoplasm", "vesicles", "midbody"], {"nucleus", "punctate"}, ["midbody"]),
        ("nine", ["nucleoplasm", "nuclear bodies"], {"nucleus"}, []),
        ("nine", ["nucleoplasm", "cytosol"], set(), []),
        ("nine", ["nucleoplasm", "midbody"], set(), ["midbody"]),
        ("nine", ["cytosol"], set(), ["cytosol"]),
        ("locations", ["midbody", "golgi", "cytosol"], {"midbody", "golgi apparatus", "cytosol"}, []),
        ("locations", ["punctate", "cytosol"], set(), []),
    ],
)
def test_locations_become_classes(classes, locations, expected, unmapped):
    label = field_label(locations, request(classes=classes))
    assert (label.classes, list(label.unmapped)) == (expected, unmapped)
    assert bool(label.reason) == (not expected)


def test_a_review_outranks_a_sheet_and_a_sheet_the_atlas():
    antibody, curator = make_antibody("A"), make_user()
    by_atlas = make_field(antibody, [], cell_line="U2OS", url="http://127.0.0.1/1.jpg")
    by_sheet, by_review, excluded = (make_field(antibody, ["cytosol"], cell_line="U2OS") for _ in range(3))
    Annotation.objects.create(
        antibody=antibody, cell_line="U-2 OS", locations=["nucleoli"], batch=by_atlas.batch
    )
    decisions.correct(by_review, decisions.Labels(locations=["Vesicles"]), author=curator, seen=None)
    decisions.exclude(excluded, author=curator, seen=None, reason="Out of focus")
    labels = [label_of(field, request()) for field in (by_atlas, by_sheet, by_review, excluded)]
    assert [(*label.classes, label.source or label.reason) for label in labels] == [
        ("nucleoli", "the Atlas"),
        ("cytosol", "sheets"),
        ("punctate", "reviews"),
        ("excluded by a curator",),
    ]


def test_a_normal_core_takes_the_level_of_the_cell_types_that_are_compared():
    core = make_graded_core(make_antibody("A"), "high", labelled=False)
    shared = {"antibody": core.antibody, "tissue": core.tissue, "batch": core.batch}
    Annotation.objects.create(**shared, cell_type="endothelial cells", level="low")
    Annotation.objects.create(**shared, cell_type="enterocytes", level="high")
    assert label_of(core, request("tissue-level")).classes == {"high"}
    Annotation.objects.create(**shared, cell_type="goblet cells", level="not_detected")
    assert label_of(core, request("tissue-level")).reason == "its cell types have different labels"


def test_a_core_with_nothing_detected_teaches_no_location():
    core = make_graded_core(make_antibody("A"), "high", location="nuclear")
    assert label_of(core, request("tissue-location")).classes == {"nuclear"}
    decisions.correct(core, decisions.Labels(level="not detected"), author=make_user(), seen=None)
    assert not label_of(core, request("tissue-location")).classes


def test_a_core_that_no_classifier_would_place_does_not_count_for_location():
    unplaceable, *others = make_graded_cores(levels=["low", "medium", "high"])
    Analysis.objects.filter(core=unplaceable).update(measurements={"location": ""})
    training_set = gather_training_set(request("tissue-location"))
    assert training_set.images == others
    assert training_set.notes == ["Cores left out: with no stain or no nuclei to place it by (1)."]
    assert unplaceable in gather_training_set(request("tissue-level")).images


def test_what_is_left_out_is_reported():
    make_fields("nucleoplasm", "cytosol;midbody")
    make_fields("centrosome", "aggresome", proteins=2)
    training_set = gather_training_set(request())
    assert training_set.examples.classes == ("nucleus", "cytosol")
    assert len(training_set.images) == 8
    scarce, unmapped, left_out = training_set.notes
    assert "too few examples" in scarce
    assert "centrosome (2)" in scarce
    assert unmapped.endswith("midbody (4), aggresome (2).")
    assert "no location that has a class (2)" in left_out


def test_too_few_examples_name_the_class_and_the_number_needed():
    make_graded_cores(levels=["high"])
    make_graded_cores(levels=["low"], proteins=2)
    with pytest.raises(InputError, match=r"of the 3 needed\): not_detected \(0\), low \(2\), medium \(0\)\."):
        gather_training_set(request("tissue-level"))


def test_an_empty_installation_says_how_to_get_examples():
    with pytest.raises(InputError, match="Load a sheet with labels, or use a preset"):
        gather_training_set(request())


def test_a_shared_protein_or_the_same_image_puts_antibodies_in_one_group():
    first, second, third, fourth, *_ = make_fields("nucleoplasm", "cytosol", proteins=6)
    other_cohort = make_field(make_antibody("nucleoplasm-0", name="Ab2", cohort="Other"), ["nucleoplasm"])
    Target.objects.create(
        antibody=other_cohort.antibody, protein=second.antibody.targets.get().protein, batch=first.batch
    )
    cells = StoredFeatures.objects.filter(names__family="cell")
    cells.filter(analysis=fourth.analysis).update(data=cells.get(analysis=third.analysis).data)
    training_set = gather_training_set(request())
    group = dict(zip(training_set.images, training_set.examples.groups, strict=True))
    assert group[first] == group[other_cohort] == group[second] != group[third] == group[fourth]
    assert len(set(group.values())) == 10
    assert training_set.notes[-1].endswith("an identical image count as one: 12 count as 10.")


def test_simulated_images_never_mix_with_real_ones():
    make_graded_cores(levels=["low", "high"], cohort="Demo", prefix="demo")
    Cohort.objects.update(simulated=True)
    assert gather_training_set(request("tissue-level")).simulated
    real = make_graded_cores(levels=["low", "high"])
    assert gather_training_set(request("tissue-level")).images == real
    assert gather_training_set(request("tissue-level", cohort="demo")).simulated


def test_features_of_an_earlier_version_are_not_learnt_from():
    make_fields("nucleoplasm", "cytosol")
    FeatureNames.objects.update(version=0)
    with pytest.raises(InputError, match=r"earlier version; run `markerlens process` \(8\)"):
        gather_training_set(request())


@pytest.mark.parametrize(
    ("task", "choices", "expected"),
    [
        ("field-pattern", {}, ("blend", "none", "patterns", ["cell"])),
        ("field-pattern", {"method": "paper", "unit": "field"}, ("svm", "sda", "nine", ["field"])),
        ("field-pattern", {"method": "paper", "learner": "forest"}, ("forest", "none", "nine", ["cell"])),
        ("field-pattern", {"features": "dinov2"}, ("blend", "none", "patterns", ["dinov2"])),
        ("tissue-level", {}, ("blend", "auto", "four", ["scorer", "colour"])),
        ("tissue-level", {"method": "paper", "unit": "patches"}, ("svm", "sda", "three", ["patch_colour"])),
        (
            "tissue-level",
            {"method": "paper", "features": "resnet101"},
            ("svm", "sda", "three", ["resnet101_outputs"]),
        ),
        ("tissue-location", {"method": "paper"}, ("svm", "sda", "three", ["location"])),
    ],
)
def test_defaults_follow_the_task_and_the_method(task, choices, expected):
    asked = request(task, **choices)
    assert (asked.learner, asked.selection, asked.classes, families_for(asked)) == expected
    assert asked.resolved() == asked


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"unit": "patches"}, "one of voting, cell, field, not 'patches'"),
        ({"classes": "four"}, "one of patterns, nine, locations"),
        ({"folds": 1}, "folds must be from 2 to 20"),
        ({"name": "n" * 101}, "limit of 100"),
        ({"preset": "paper", "cohort": "Study"}, "cannot be limited to a cohort"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(choices, message):
    with pytest.raises(InputError, match=message):
        request(**choices)
