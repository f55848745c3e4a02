"""Teaching through its functions, and through the command."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from atlas.analysis.scoring import undo_version
from atlas.errors import ConflictError, InputError
from atlas.models import Cohort, ScorerVersion
from atlas.review import teaching
from imaging.vocabulary import INTENSITIES
from tests.support.builders import make_antibody, make_core, make_user
from tests.support.teaching import faint_lab, flood, grey_core, measured, stroke
from tests.support.uploading import run_analyses

NOBODY = {"author": None, "seen": None}


@pytest.fixture
def lab(db):
    return faint_lab()


def teach(*arguments):
    call_command("teach", *map(str, arguments), stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_controls_bring_a_faint_labs_cores_to_their_intensities_and_undo_brings_the_old_back(lab):
    cores = [getattr(lab, name) for name in INTENSITIES]
    before = [measured(core) for core in cores]
    assert [one["intensity"] for one in before] != list(INTENSITIES)
    controls = {name: [core.pk] for name, core in zip(INTENSITIES, cores, strict=True)}
    version, trial = teaching.apply_thresholds(lab.cohort, controls, **NOBODY)
    assert teaching.reanalysis(lab.cohort).waiting == 4
    # A control can be tried again while it waits for its new analysis.
    assert teaching.try_thresholds(lab.cohort, controls).proposed == trial.proposed
    run_analyses()
    assert [measured(core)["intensity"] for core in cores] == list(INTENSITIES)
    for effect, old, core in zip(trial.effects, before, cores, strict=True):
        assert effect.before.h_score == pytest.approx(old["h_score"], abs=0.01)
        assert effect.after.h_score == pytest.approx(measured(core)["h_score"], abs=0.01)

    undo_version(lab.cohort, author=None, seen=version.pk)
    assert teaching.reanalysis(lab.cohort).done == 4
    assert [measured(core) for core in cores] == before


def test_the_cohort_is_scored_as_the_strokes_were_previewed(lab):
    before = measured(lab.strong)["epithelium_share"]
    (previewed,) = teaching.try_strokes(
        lab.cohort, [stroke(lab.moderate, "immune")], shown=lab.strong
    ).effects
    assert not ScorerVersion.objects.exists()
    teaching.apply_strokes(lab.cohort, [stroke(lab.moderate, "immune")], **NOBODY)
    run_analyses()
    old, new = previewed.shares["epithelium"]
    assert new < old - 0.03
    assert (before, measured(lab.strong)["epithelium_share"]) == pytest.approx((old, new), abs=0.005)


def test_later_teaching_keeps_the_earlier_strokes_and_thresholds_but_not_those_undone(lab):
    first, second, third = stroke(lab.weak), stroke(lab.strong, "immune"), stroke(lab.strong, "stroma", y=120)
    one, _ = teaching.apply_strokes(lab.cohort, [first], **NOBODY)
    two, _ = teaching.apply_thresholds(lab.cohort, {}, [0.1, 0.2, 0.4], author=None, seen=one.pk)
    three, _ = teaching.apply_strokes(lab.cohort, [second], author=None, seen=two.pk)
    assert (three.strokes, list(three.thresholds)) == ([first, second], [0.1, 0.2, 0.4])
    with pytest.raises(InputError, match="no new stroke"):
        teaching.apply_strokes(lab.cohort, [second], author=None, seen=three.pk)
    undo_version(lab.cohort, author=None, seen=three.pk)
    four, _ = teaching.apply_strokes(lab.cohort, [third], author=None, seen=two.pk)
    assert four.strokes == [first, third]
    assert four.type_correction == teaching.try_strokes(Cohort(pk=lab.cohort.pk), [first, third]).correction
    listed = teaching.versions_of(Cohort.objects.get())
    assert list(map(teaching.version_state, listed)) == ["in effect", "undone", "replaced", "replaced"]
    assert teaching.describe_changes(listed[0]) == "Tissue types taught from 1 stroke on 1 core: stroma"
    assert teaching.describe_changes(listed[2]).startswith("Thresholds 0.1, 0.2 and 0.4 in place of")


def test_a_second_curator_gets_a_conflict_and_then_adds_to_the_firsts_strokes(lab):
    theirs = Cohort.objects.get()
    first, _ = teaching.apply_strokes(lab.cohort, [stroke(lab.weak)], **NOBODY)
    with pytest.raises(ConflictError, match="is now version 1"):
        teaching.apply_strokes(theirs, [stroke(lab.strong)], **NOBODY)
    second, _ = teaching.apply_strokes(theirs, [stroke(lab.strong)], author=None, seen=first.pk)
    assert second.strokes == [stroke(lab.weak), stroke(lab.strong)]


def test_bad_strokes_are_named_and_store_nothing(lab):
    good, foreign = stroke(lab.weak), make_core(make_antibody("MARK1", cohort="Other"), "cancer", "X")
    refusals = [
        ({}, "are a list"),
        ([], "no new stroke"),
        ([good, {"core": 1}], "Stroke 2 needs a core, type"),
        ([good | {"type": "tumour"}], "not one of epithelium, stroma"),
        *(([good | {"radius": radius}], "a radius above 0") for radius in (0, "wide", 1e9, float("nan"))),
        *(
            ([good | {"points": points}], "needs points")
            for points in ([], [1, 2], [[1]], [[1, None]], [[1e12, 0]])
        ),
        ([good, stroke(lab.strong, y=-40)], "strokes on strong.png miss its tissue"),
        ([stroke(foreign)], "Study has no core"),
        ([stroke(grey_core(lab.weak.antibody))], "grey.png cannot be used: the image is greyscale"),
        ([good | {"points": [[160, 160]] * 100_001}], "at most 100,000 points"),
    ]
    for strokes, message in refusals:
        with pytest.raises(InputError, match=message):
            teaching.apply_strokes(lab.cohort, strokes, **NOBODY)
    assert not ScorerVersion.objects.exists()
    teaching.apply_strokes(lab.cohort, [good], **NOBODY)  # The grey core is no obstacle to the others.


def test_bad_controls_and_numbers_are_named_and_store_nothing(lab):
    make_core(lab.weak.antibody, "cancer", "Twin", name="moderate.png")
    refusals = [
        ({}, None, "Give control cores"),
        (
            {"weak": ["strong.png"], "strong": ["weak.png"]},
            None,
            "contradict each other: weak.png is marked strong",
        ),
        ({"weak": [lab.weak.pk], "strong": ["weak.png"]}, None, "both a weak and a strong"),
        ({"weak": ["moderate.png"]}, None, "Several cores of Study are named"),
        ({"weak": ["9" * 30]}, None, "has no core"),
        ({"weak": [grey_core(lab.weak.antibody).pk]}, None, "greyscale"),
        *(
            ({}, numbers, "three rising")
            for numbers in ([0.3, 0.2, 0.5], [0.1, 0.2], [0.1, 0.2, float("nan")])
        ),
    ]
    for controls, numbers, message in refusals:
        with pytest.raises(InputError, match=message):
            teaching.apply_thresholds(lab.cohort, controls, numbers, **NOBODY)
    assert not ScorerVersion.objects.exists()


def test_a_core_with_no_target_cells_is_no_control_and_strokes_bring_it_back(lab):
    cores = [getattr(lab, name) for name in INTENSITIES]
    lost, _ = teaching.apply_strokes(lab.cohort, [flood(core, "stroma") for core in cores], **NOBODY)
    run_analyses()
    lab.strong.refresh_from_db()
    assert "no_target" in lab.strong.analysis.flags
    with pytest.raises(InputError, match=r"strong\.png cannot be used: too few cells"):
        teaching.try_thresholds(lab.cohort, {"strong": [lab.strong.pk]})
    teaching.apply_strokes(
        lab.cohort, [flood(core, "epithelium") for core in cores], author=None, seen=lost.pk
    )
    run_analyses()
    assert measured(lab.strong)["epithelium_share"] > 0.95


def test_the_command_tries_applies_lists_and_undoes(lab, tmp_path):
    make_user("curator", "cleo")
    controls = ("--negative", "negative.png", "--strong", lab.strong.pk)
    assert "nothing was stored" in teach("thresholds", "study", *controls, "--dry-run")
    assert not ScorerVersion.objects.exists()
    printed = teach("thresholds", "study", *controls, "--set", 2, 3, 4, "--user", "cleo", "--note", "New kit")
    assert "It does not read as strong" in printed
    (tmp_path / "strokes.json").write_text(json.dumps([stroke(lab.weak) | {"core": "weak.png"}]))
    assert "now scored with version 2" in teach("strokes", "study", tmp_path / "strokes.json")
    assert "now scored with version 1" in teach("undo", "study")
    listed = teach("list", "study")
    for words in (
        "Version 2 (undone)",
        "cleo",
        "New kit",
        "strong.png (strong)",
        "thresholds 2, 3 and 4",
        "0 of 4",
    ):
        assert words in listed

    make_user("viewer", "vic")
    (tmp_path / "cut.json").write_text("[{")
    for arguments, message in (
        (("undo", "study", "--user", "vic"), "needs the curator role"),
        (("strokes", "study", tmp_path / "cut.json"), "is not JSON"),
        (("strokes", "study", tmp_path / "absent.json"), "absent.json"),
        (("list", "stdy"), "Unknown cohort"),
    ):
        with pytest.raises(CommandError, match=message):
            teach(*arguments)
