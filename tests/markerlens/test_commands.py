"""Whole jobs, through the commands that users type."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from imaging.simulation.restain import restain
from tests.support.cohorts import HEADER, TISSUES, write_cohort
from workers import demo


def calls(folder):
    return pd.read_csv(folder / "results.csv").set_index("gene")["call"].to_dict()


def test_restained_real_cores_from_sheet_to_report(samples, embedded, tmp_path):
    planted = {
        "GAINED": [(0.7, 0), (2.8, 0)],
        "LOST": [(2.8, 1), (0, 1)],
        "MOVED": [(2.5, 0), (2.5, 1)],
        "STRONG": [(2.7, 0), (2.7, 0)],
        "NUCLEAR": [(2, 1), (2, 1)],
    }
    lines = [HEADER]
    for person, path in enumerate(sorted((samples / "tissue" / "atlas-cores").glob("*.jpg"))[:12]):
        if person % 3 == 2:
            continue
        rgb, arm = np.asarray(Image.open(path).convert("RGB").reduce(2)), person % 3
        condition = list(TISSUES)[arm]
        for gene, arms in planted.items():
            level, share = arms[arm]
            name = f"{gene}_{person}.jpg"
            Image.fromarray(restain(rgb, level=level, nuclear_share=share, seed=person)).save(
                tmp_path / name, quality=90
            )
            lines.append(f"{name},{gene},Ab1,{condition},{TISSUES[condition]},P{person},")
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    embedded.run("ingest", tmp_path / "sheet.csv")
    embedded.run("process")
    embedded.run("screen", "--cancer", "colorectal cancer", "--out", tmp_path / "out")
    expected = {
        gene: "no_evidence" if normal == cancer else "candidate" for gene, (normal, cancer) in planted.items()
    }
    assert calls(tmp_path / "out") == expected


def test_the_demo_calls_what_it_plants_and_keeps_apart(embedded):
    assert "simulated" in embedded.run("demo", "--no-serve").stdout
    found = calls(embedded.home / "demo" / "report")
    for protein in demo.PROTEINS:
        is_planted = protein.change in ("overexpression", "loss", "translocation")
        assert (found[protein.gene] == "candidate") == is_planted, protein.gene
    assert "imulated" in (embedded.home / "demo" / "report" / "report.html").read_text()
    assert "lost in 3 of 7 patients" in (embedded.home / "demo" / "report" / "results.csv").read_text()
    assert [path.name for path in embedded.home.iterdir()] == ["demo"]


def test_bad_images_get_a_reason_and_the_rest_go_on(embedded, tmp_path):
    sheet = write_cohort(tmp_path, {"UP": (0, 3)})
    Image.new("RGB", (400, 400), (240, 238, 241)).save(tmp_path / "blank.png")
    with sheet.open("a") as stream:
        stream.write("blank.png,UP,Ab1,cancer,colon,P8,\nabsent.png,UP,Ab1,cancer,colon,P9,\n")
    loaded = embedded.run("ingest", sheet, check=False)
    assert loaded.returncode == 1
    assert "sheet.csv, line 10, absent.png: the file absent.png was not found" in loaded.stderr
    assert "7 ok, 1 unusable" in embedded.run("process").stdout
    assert "Cores left out: 1" in embedded.run("screen", "--out", tmp_path / "out").stdout
    assert calls(tmp_path / "out") == {"UP": "candidate"}


def test_analyze_feeds_screen_and_neither_stores_anything_or_forks(embedded, tmp_path):
    sheet = write_cohort(tmp_path, {"UP": (0, 3), "SAME": (2, 2)})
    (tmp_path / "sitecustomize.py").write_text("import os\ndel os.fork")  # As on Windows.
    embedded.environment["PYTHONPATH"] += f":{tmp_path}"
    embedded.run("analyze", "tissue", sheet, "--jobs", 2, "--out", tmp_path / "scores")
    embedded.run(
        "screen",
        "--scores",
        tmp_path / "scores" / "tissue.csv",
        "--cancer",
        "Colon",
        "--out",
        tmp_path / "out",
    )
    assert calls(tmp_path / "out") == {"UP": "candidate", "SAME": "no_evidence"}
    assert not embedded.home.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scren"], "Did you mean screen?"),
        (["ingest", "nowhere.xml"], "No such file"),
        (["triage", "--cancer", "colorectl cancer", "--out", "out"], "did you mean colorectal cancer?"),
        (["screen", "--scores", "nowhere.csv", "--out", "out"], "nowhere.csv: No such file"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(embedded, arguments, message):
    done = embedded.run(*arguments, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("variable", ["DATABASE_URL", "MARKERLENS_TIME_ZONE", "MARKERLENS_LOG_LEVEL"])
def test_a_wrong_setting_gets_a_message_and_no_traceback(embedded, variable):
    embedded.environment[variable] = "nonsense"
    assert embedded.run("verify", check=False).stderr.startswith("A setting in the environment is wrong")


def test_a_damaged_database_gets_a_message_and_no_traceback(embedded):
    embedded.home.mkdir()
    (embedded.home / "markerlens.sqlite3").write_text("not a database " * 100)
    assert embedded.run("verify", check=False).stderr.startswith("CommandError: The database cannot be used")
