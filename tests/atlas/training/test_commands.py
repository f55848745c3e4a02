"""From simulated pixels to an exported file, and back through `analyze --model`."""

import csv
import io
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from atlas.analysis.classifiers import active_classifiers
from atlas.analysis.run import run_analysis
from atlas.models import Analysis, Prediction, StoredFeatures
from atlas.work.attempts import work_off
from imaging.simulation.cores import simulate_core
from imaging.simulation.fields import simulate_field

pytestmark = pytest.mark.django_db(transaction=True)
COLOURS = {"protein": "green", "nucleus": "blue", "microtubules": "red", "er": "yellow"}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    printed = io.StringIO()
    call_command(*map(str, arguments), stdout=printed, stderr=printed)
    return printed.getvalue()


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def ingest(header, rows):
    Path("sheet.csv").write_text("\n".join([header, *rows]))
    run("ingest", "sheet.csv")
    work_off(Analysis.objects.all(), run_analysis)


def ingest_fields(patterns, locations, seeds):
    rows = []
    for pattern, location, seed in zip(patterns, locations, seeds, strict=True):
        for role, plane in simulate_field(
            patterns=[pattern], seed=seed, size=160, pixel_size=0.5, cells=3
        ).planes.items():
            Image.fromarray(plane).save(f"f{seed}_{COLOURS[role]}.png")
        rows.append(f"f{seed},G{seed},Ab,{location},0.5")
    ingest("field,gene,antibody,locations,pixel_size", rows)


def ingest_cores(levels, seeds):
    for level, seed in zip(levels, seeds, strict=True):
        core = simulate_core(
            condition="normal", level=level, nuclear_share=0, seed=seed, size=288, pixel_size=1.5
        )
        Image.fromarray(core).save(f"c{seed}.png")
    rows = [
        f"c{seed}.png,G{seed},Ab,normal,colon,P1,{level},1.5"
        for level, seed in zip(levels, seeds, strict=True)
    ]
    ingest("image,gene,antibody,condition,tissue,patient,level,pixel_size", rows)


def train_and_export(task, *options):
    printed = run("train", task, "--learner", "linear", "--activate", "always", *options)
    run("classifier", "export", active_classifiers()[task].pk, "--out", f"{task}.onnx")
    return printed


def stored_prediction(task):
    return Prediction.objects.filter(classifier=active_classifiers()[task]).latest("analysis")


@pytest.mark.parametrize("features", ["measured", "resnet18"])
def test_a_field_classifier_gives_the_same_in_the_database_and_from_its_file(features):
    if features != "measured":
        pytest.importorskip("torch", reason="the deep extra is not installed")
    ingest_fields(["nucleus", "cytosol"] * 4, ["Nucleoplasm", "Lysosomes"] * 4, range(8))
    assert "8 fields" in train_and_export("field-pattern", "--classes", "locations", "--features", features)
    ingest_fields(["cytosol"], [""], [9])
    run("analyze", "fields", "sheet.csv", "--model", "field-pattern.onnx", "--out", "out")

    stored, (field,), (locations,) = (
        stored_prediction("field-pattern"),
        rows_of("out/fields.csv"),
        rows_of("out/locations.csv"),
    )
    assert (stored.label, locations["locations"], field["patterns"]) == ("lysosomes", "lysosomes", "punctate")
    assert float(field["p_punctate"]) == pytest.approx(stored.probabilities["lysosomes"], abs=1e-4)
    assert (locations["p_lysosomes"], field["p_golgi"]) == (field["p_punctate"], "")
    assert {cell["patterns"] for cell in rows_of("out/cells.csv")} == {"punctate"}
    with pytest.raises(CommandError, match="field-pattern classifier, so it cannot analyse tissue"):
        run("analyze", "tissue", "f9_green.png", "--model", "field-pattern.onnx", "--out", "out")


def test_a_core_classifier_gives_the_same_in_the_database_and_from_its_file():
    ingest_cores([1, 3] * 4, range(8))
    train_and_export("tissue-level", "--unit", "patches")
    ingest_cores([3], [9])
    assert StoredFeatures.objects.filter(names__family="patch_colour").count() == 9
    run("analyze", "tissue", "sheet.csv", "--model", "tissue-level.onnx", "--out", "out")

    stored, (core,) = stored_prediction("tissue-level"), rows_of("out/tissue.csv")
    assert (stored.label, core["level"], core["p_medium"]) == ("high", "high", "0")
    assert float(core["level_score"]) == pytest.approx(1 + 2 * stored.probabilities["high"], abs=1e-4)
    assert not Path("out/features.csv").exists()

    number = stored.classifier_id
    assert "Already here" in run("classifier", "import", "tissue-level.onnx")
    assert "Macro F1" in run("classifier", "show", number, "--out", "card")
    assert len([*Path("card").glob("*.svg")]) == 3
    assert "Built-in scorer" in run("classifier", "rollback", "tissue-level")
    assert "0 new predictions" in run("classifier", "activate", number)
    assert [line for line in run("classifier").splitlines() if "8 cores" in line and "| active" in line]
    run("classifier", "export", number, "--out", "models/")
    assert Path("models/linear-on-8-cores.onnx").read_bytes() == Path("tissue-level.onnx").read_bytes()
    with pytest.raises(CommandError, match="already holds something else"):
        run("classifier", "export", number, "--out", "sheet.csv")


def test_a_later_field_of_a_training_protein_is_scored_by_the_fold_that_left_it_out():
    ingest_fields(["nucleus", "cytosol"] * 3, ["Nucleoplasm", "Cytosol"] * 3, range(6))
    train_and_export("field-pattern")
    first = active_classifiers()["field-pattern"].predictions.get(analysis__field__name="f0")
    for colour in COLOURS.values():
        Image.open(f"f0_{colour}.png").save(f"again_{colour}.tif")
    ingest("field,gene,antibody,pixel_size", ["again,G0,Ab,0.5"])
    later = stored_prediction("field-pattern")
    assert (later.analysis.field.name, later.out_of_fold) == ("again", True)
    assert later.probabilities == pytest.approx(first.probabilities, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("classifier show 99999999999999999999999", "There is no classifier"),
        ("classifier activate", "Usage: markerlens classifier activate ID"),
        ("classifier rollback tissue", "must be one of field-pattern"),
        ("classifier import absent.onnx", "absent.onnx: No such file"),
        ("classifier import a.png", "Not a readable ONNX"),
        ("analyze tissue a.png --model a.png --out out", "a.png: Not a readable ONNX"),
        ("train tissue-level --unit cell", "must be one of image, patches"),
        ("methods field-pattern", "Training needs two classes"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    Image.new("RGB", (8, 8)).save("a.png")
    with pytest.raises(CommandError, match=message):
        run(*arguments.split())
