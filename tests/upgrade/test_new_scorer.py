"""The cores that release 0.1.0 scored with the first scorer are scored again, and nothing else changes."""

import io

import httpx
import pandas as pd

from tests.support.installation import Installation
from tests.support.servers import wait_until
from tests.upgrade.test_format_1 import answers_of, release, stored, upgraded, within  # noqa: F401

CORES = 42
SCREEN = ("screen", "--cohort", "Simulated", "--cancer", "colorectal cancer", "--out")
ANALYSE_ONE = """
from atlas.analysis.run import run_analysis
from atlas.models import Analysis
from atlas.work.attempts import work_off
work_off(Analysis.objects.all(), run_analysis, seconds=0)
"""
QUEUE_FIELDS = """
from atlas.analysis.queue import queue_analysis
from atlas.models import Field
for field in Field.objects.exclude(analysis=None):
    queue_analysis(field)
"""
CHANGE_SCORING = """
from atlas.analysis.scoring import apply_version, undo_version
from atlas.models import Cohort, User
cohort = Cohort.objects.get(name="Simulated")
{change}(cohort, author=User.objects.get(), seen=cohort.scorer_version_id, {options})
"""


def analysed_cores(answers):
    return {key: core for key, core in answers["cores"].items() if core["analysis"]}


def test_process_scores_the_cores_again_and_keeps_what_people_made(upgraded, release, tmp_path):  # noqa: F811
    before = release["answers"]
    assert f"{CORES} of these cores are still" in upgraded.run(*SCREEN, tmp_path, check=False).stderr
    upgraded.run("shell", "-c", ANALYSE_ONE + QUEUE_FIELDS)
    assert f"{CORES - 1} of these cores are still" in upgraded.run(*SCREEN, tmp_path, check=False).stderr

    upgraded.run("process", "--jobs", 2)
    upgraded.run(*SCREEN, tmp_path / "out")
    now = answers_of(upgraded, release["token"])
    for name in ("runs", "results", "reviews", "files", "fields", "cells"):
        assert within(now[name], before[name]) == before[name], name
    (trained,) = (
        row["id"] for row in before["classifiers"].values() if row["active"] and row["task"] == "tissue-level"
    )
    compartments = {}
    for key, core in analysed_cores(now).items():
        analysis = core["analysis"]
        assert (analysis["status"], analysis["version"], analysis["target"]) == ("ok", 2, "epithelium")
        assert core["review"] == before["cores"][key]["review"]
        level, location = analysis["predictions"]
        # The classifier was trained on every protein but this one, and has a fold without each.
        assert (level["classifier"], level["out_of_fold"]) == (trained, not core["name"].startswith("WEAK"))
        assert now["classifiers"][str(location["classifier"])]["name"] == "Built-in scorer 2"
        compartments.setdefault(core["name"].partition("_")[0], set()).add(analysis["compartment"])
    assert {len(found) for found in compartments.values()} == {1}
    assert compartments["MOVED"] == {"whole_cell"}
    assert upgraded.query(
        "SELECT c.name FROM atlas_tissueimage c JOIN atlas_analysis a ON a.id = c.analysis_id "
        "WHERE a.given_mask_id = c.region_id"
    ) == [("DOWN_N1.jpg",)]

    run = now["runs"]["2"]
    assert (run["provenance"]["scorer"], run["changes"]["cores"]) == (2, {"a new scorer": CORES})
    assert "from the built-in scorer 1 to the built-in scorer 2" in upgraded.run("compare").stdout
    inputs = pd.read_csv(tmp_path / "out" / "inputs.csv.gz").set_index("image")
    assert set(inputs["scorer"]) == {2}
    assert inputs.loc["UP_C2.jpg", "level_score"] == 2
    assert inputs.loc["FLAT_C1.jpg", "status"] == "excluded by a curator"

    assert "Built-in scorer 2" in upgraded.run("classifier", "rollback", "tissue-level").stdout
    upgraded.run(*SCREEN, tmp_path / "built-in")
    inputs = pd.read_csv(tmp_path / "built-in" / "inputs.csv.gz").set_index("image")
    assert inputs.loc["ABSENT_C1.jpg", "level_score"] < 0.5 < 2 < inputs.loc["UP_C3.jpg", "level_score"]

    # A backup holds the cohort's versions, and the analyses that an undo returns to.
    upgraded.run("shell", "-c", CHANGE_SCORING.format(change="apply_version", options="thresholds=(1, 2, 3)"))
    upgraded.run("backup", tmp_path / "backup")
    restored = Installation(tmp_path / "restored")
    restored.run("restore", tmp_path / "backup")
    restored.run("shell", "-c", CHANGE_SCORING.format(change="undo_version", options=""))
    restored.run(*SCREEN, tmp_path / "undone")
    assert (tmp_path / "undone/inputs.csv.gz").read_bytes() == (
        tmp_path / "built-in/inputs.csv.gz"
    ).read_bytes()
    assert restored.query("SELECT count(*) FROM atlas_compartmentscores") == [(CORES,)]


def test_a_server_scores_them_in_the_background_while_a_run_waits(stored, release):  # noqa: F811
    installation = Installation(stored / "home")
    try:
        address, login = installation.serve(), {"Authorization": f"Bearer {release['token']}"}
        with httpx.Client(base_url=f"{address}/api/v1/", headers=login, timeout=120) as api:
            job = api.post("screens/1/run/").raise_for_status().json()["url"]
            wait_until(lambda: api.get(job).json()["state"] in ("ok", "failed"), what="the run", seconds=600)
            assert api.get(job).json()["result"] == {"run": 2}
            assert api.get("runs/2/").json()["left_out"] == {"status excluded by a curator": 1}
            cores = pd.read_csv(io.BytesIO(api.get("exports/cores.csv").content))
    finally:
        installation.stop()
    assert cores["scorer"].tolist() == [2] * CORES
