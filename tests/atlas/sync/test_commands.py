import io

import pandas as pd
import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from atlas.models import Protein, TissueImage
from imaging.simulation.cores import simulate_core
from tests.support.atlas_files import (
    CANCER_HEADER,
    NORMAL_HEADER,
    SUBCELLULAR_HEADER,
    antibody_xml,
    gene_xml,
    table,
    zipped,
)
from tests.support.loopback_atlas import real_images

GENES = {1: "UP", 2: "OVERRATED", 3: "FLAT"}


@pytest.fixture
def with_tables(atlas):
    """The labels rank UP, OVERRATED and FLAT in that order. The simulated cores show a change in UP alone."""
    tables = {
        "normal_tissue": table(
            NORMAL_HEADER,
            *(f"{number},{name},colon,glandular cells,Low,Approved" for number, name in GENES.items()),
        ),
        "pathology": table(
            CANCER_HEADER,
            "1,UP,colorectal cancer,5,0,0,0",
            "2,OVERRATED,colorectal cancer,0,5,0,0",
            "3,FLAT,colorectal cancer,0,0,5,0",
        ),
        "subcellular_location": table(SUBCELLULAR_HEADER, "1,UP,Approved,Cytosol,,Cytosol,"),
    }
    atlas.files = {
        f"/download/{name}.tsv.zip": zipped({"a.tsv": content}) for name, content in tables.items()
    }
    for number, name in GENES.items():
        cores = antibody_xml(number, normal=[1, 2, 3], cancer=range(4, 9), liver=[9], fields=[1])
        atlas.publish(gene_xml(number, name, cores))
    return atlas


def simulated_core(path):
    antibody, patient = map(int, path.removesuffix("_A_1_1.jpg").split("/"))
    condition, level = "cancer" if patient > 3 else "normal", 3 if antibody == 1 and patient > 3 else 1
    rgb = simulate_core(
        condition=condition, level=level, nuclear_share=0, seed=10 * antibody + patient, size=384
    )
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=90)
    return stream.getvalue()


def test_discover_goes_from_nothing_to_a_report_and_then_repeats_nothing(with_tables, embedded, tmp_path):
    with_tables.images = simulated_core
    command = ("discover", "--cancer", "colon", "--top", 2, "--jobs", 1, "--out", tmp_path / "out")
    assert "Fetched 16 images" in embedded.run(*command).stdout
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    assert results[["name", "call"]].to_numpy().tolist() == [
        ["UP", "candidate"],
        ["OVERRATED", "no_evidence"],
    ]
    assert results["q_value"][0] == pytest.approx(results["p_value"][0] * len(GENES))
    assert len(pd.read_csv(tmp_path / "out" / "triage.csv")) == len(GENES)

    report = (tmp_path / "out" / "report.html").read_bytes()
    embedded.run(*command)
    assert len(with_tables.asked("jpg")) == 16
    assert (tmp_path / "out" / "report.html").read_bytes() == report


def test_discover_says_its_size_in_a_dry_run(with_tables, transactional_db, tmp_path, capsys):
    call_command("discover", "--cancer", "colon", "--dry-run", "--with-fields", "--out", tmp_path)
    assert "Would fetch 27 images (24 cores, 3 fields) of 3 genes, about" in capsys.readouterr().out
    assert not with_tables.asked("jpg")


def test_discover_with_no_images_to_be_had_says_so(with_tables, transactional_db, tmp_path):
    with_tables.images = lambda path: None
    with pytest.raises(CommandError, match="No core of these genes could be fetched"):
        call_command("discover", "--cancer", "colon", "--top", 1, "--out", tmp_path)


def test_sync_takes_the_top_of_a_triage(with_tables, transactional_db):
    call_command("sync", "--tables", "--top", 1, "--cancer", "colon", "--tissue-only")
    assert set(TissueImage.objects.exclude(blob=None).values_list("antibody__name")) == {("HPA000001",)}
    assert len(with_tables.asked("jpg")) == 8


def test_sync_does_the_rest_of_a_file_and_then_fails_for_an_unknown_gene(mirror, tmp_path, capsys):
    (tmp_path / "genes.txt").write_text("NOPE\nALPHA\n")
    with pytest.raises(CommandError, match="1 failed"):
        call_command("sync", tmp_path / "genes.txt", "--fields-only")
    said = capsys.readouterr()
    assert "NOPE: unknown gene" in said.err
    assert "Fetched 1 image (0 cores, 1 field) of 1 gene" in said.out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "Name some genes"),
        (["--top", "5"], "--top needs --cancer"),
        (["--top", "5", "--cancer", "colon"], "sync --tables"),
        (["ALPHA", "--release", "next"], "not an Atlas release"),
        (["ALPHA", "--direction", "gain"], "only with --top"),
        (["absent.txt"], "absent.txt: No such file"),
    ],
)
def test_a_bad_sync_asks_nothing_of_the_atlas(mirror, arguments, reason):
    with pytest.raises(CommandError, match=reason):
        call_command("sync", *arguments)
    assert not mirror.requests
    assert not Protein.objects.exists()


def test_real_fields_are_analysed_from_their_channels_or_their_composite(samples, atlas, embedded):
    channels = real_images(samples)
    planes = [
        Image.open(io.BytesIO(channels(f"1_{colour}.jpg"))).getchannel(colour[0].upper())
        for colour in ("red", "green", "blue")
    ]
    composite = io.BytesIO()
    Image.merge("RGB", planes).save(composite, "JPEG", quality=90)
    atlas.files["/images/7/2_B1_1_blue_red_green.jpg"] = composite.getvalue()
    atlas.images = lambda path: channels(path) if path.startswith("7/1_") else None
    atlas.publish(gene_xml(1, "ALPHA", antibody_xml(fields=[1, 2])))
    embedded.run("sync", "ALPHA", "--fields-only")
    assert "Analysed: 2 ok" in embedded.run("process", "--jobs", 1).stdout
