"""What release 0.1.0 stored opens whole. write_format_1.py says what the archive holds."""

import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.support.installation import Installation

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(HERE / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "stored")
    return tmp_path / "stored"


@pytest.fixture
def release(stored):
    """The account's password and token, and what the release's API answered."""
    return json.loads((stored / "release.json").read_text())


@pytest.fixture(params=["home on SQLite", "backup on PostgreSQL"])
def upgraded(request, stored):
    if request.param == "home on SQLite":
        installation = Installation(stored / "home")
    else:
        installation = request.getfixturevalue("on_servers")
        installation.run("restore", stored / "backup")
    yield installation
    installation.stop()


def answers_of(installation, token):
    command = [sys.executable, HERE / "answers.py", token]
    return json.loads(subprocess.check_output(command, env=installation.environment))


def within(now, before):
    """`now` without the keys that a later release has added, at any depth."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: within(now[key], before[key]) for key in before if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return [within(*pair) for pair in zip(now, before, strict=True)]
    return now


def calls(results, run):
    return {row["name"]: row["call"] for row in results.values() if row["run"] == run}


def test_everything_is_as_the_release_left_it_and_screens_again(upgraded, release, tmp_path):
    before = release["answers"]
    assert "match their hashes" in upgraded.run("verify").stdout
    now = answers_of(upgraded, release["token"])
    for name, rows in before.items():
        assert now[name].keys() == rows.keys(), name
        assert within(now[name], rows) == rows, name

    upgraded.run("process")
    upgraded.run(
        "screen", "--cohort", "Simulated", "--cancer", "colorectal cancer", "--out", tmp_path / "out"
    )
    now = answers_of(upgraded, release["token"])
    assert calls(now["results"], 2) == calls(before["results"], 1)
    assert {gene for gene, call in calls(now["results"], 2).items() if call == "candidate"} == {
        "UP",
        "DOWN",
        "MOVED",
    }
    assert now["runs"]["2"]["left_out"] == {"status excluded by a curator": 1}
    for name in ("runs", "results", "reviews", "files"):
        assert within(now[name], before[name]) == before[name], name


def test_the_dashboard_shows_it(upgraded, release):
    before = release["answers"]
    up = next(row["id"] for row in before["proteins"].values() if row["name"] == "UP")
    excluded = next(row["core"] for row in before["reviews"].values() if row["decision"] == "exclude")
    shown = {
        "/runs/1/": "MOVED",
        f"/runs/1/proteins/{up}/": "Order a second antibody",
        f"/cores/{excluded}/": "Fold, 5 µm",
        f"/proteins/{up}/": "Simulated line",
        "/fields/1/": "UP",
        "/screens/1/": before["screens"]["1"]["name"],
        **{f"/classifiers/{key}/": row["name"] for key, row in before["classifiers"].items()},
        **{f"/data/batches/{key}/": row["name"] for key, row in before["batches"].items()},
    }
    with httpx.Client(base_url=upgraded.serve(), timeout=120) as browser:
        form = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login/").text)
        login = {"username": "curator", "password": release["password"], "csrfmiddlewaretoken": form[1]}
        assert browser.post("/login/", data=login).status_code == 302
        for page, text in shown.items():
            assert text in browser.get(page).raise_for_status().text, page


@pytest.mark.parametrize(
    ("kind", "task", "files", "pixel_size"),
    [("tissue", "tissue-level", "core*", 0.8), ("fields", "field-pattern", "field*", 0.5)],
)
def test_an_exported_classifier_imports_and_answers_as_it_did(
    stored, embedded, tmp_path, kind, task, files, pixel_size
):
    exported = stored / "exported" / f"{task}.onnx"
    number = re.search(r"classifier activate (\d+)", embedded.run("classifier", "import", exported).stdout)[1]
    assert f"is active for {task}" in embedded.run("classifier", "activate", number).stdout

    options = ("--model", exported, "--pixel-size", pixel_size, "--out", tmp_path / "out")
    embedded.run("analyze", kind, *(stored / "new").glob(files), *options)
    before, now = (
        pd.read_csv(folder / f"{kind}.csv").filter(regex="^(level|patterns|p_.*)$")
        for folder in (stored / "analysed" / kind, tmp_path / "out")
    )
    pd.testing.assert_frame_equal(now[before.columns], before, atol=1e-3)
