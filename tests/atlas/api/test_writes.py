import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from atlas.analysis.classifiers import active_classifiers
from atlas.models import Job, TissueImage
from tests.support.builders import make_antibody, make_core, make_protein
from tests.support.loopback_atlas import status
from tests.support.uploading import run_jobs


def finished(api, response):
    assert response.status_code == 202, response.content
    run_jobs()
    job = api.read(response["Location"])
    assert job["state"] == "ok", job["reason"]
    return job["result"]


def test_a_review_stands_until_it_is_undone_and_a_stale_one_is_refused(api):
    core = make_core(make_antibody("G"), "cancer", "P1").pk
    corrected = api.post(
        "reviews/", {"core": core, "decision": "correct", "intensity": "strong", "quantity": ">75%"}
    )
    assert (corrected.status_code, corrected.json()["level"]) == (201, "high")
    stale = api.post("reviews/", {"core": core, "decision": "exclude", "reason": "Folded"})
    assert (stale.status_code, stale.json()["error"]["code"]) == (409, "conflict")
    assert api.post("reviews/", {"core": core, "decision": "second_read", "level": "low"}).status_code == 201
    assert api.read(f"cores/{core}/")["review"] == corrected.json()
    api.post("reviews/", {"core": core, "decision": "undo", "seen": corrected.json()["id"]})
    assert api.read(f"cores/{core}/")["review"] is None
    assert [row["decision"] for row in api.rows("reviews/")] == ["undo", "second_read", "correct"]


def test_a_review_that_would_lose_part_of_what_was_sent_is_refused(api):
    core = make_core(make_antibody("G"), "cancer", "P1").pk
    for body, message in (
        ({"decision": "accept"}, "either a field or a core"),
        ({"core": core, "decision": "accept", "level": "high"}, "takes no level"),
        ({"core": core, "decision": "correct", "level": "low", "locations": ["golgi"]}, "takes no locations"),
        ({"core": core, "decision": "exclude"}, "Give a reason"),
        (
            {"core": core, "decision": "region", "outlines": [[[90, 90], [99, 90], [99, 99]]]},
            "covers no part",
        ),
    ):
        assert message in api.post("reviews/", body).json()["error"]["message"]
    assert api.rows("reviews/") == []


def test_a_region_queues_a_new_analysis(api):
    core = make_core(make_antibody("G"), "cancer", "P1")
    api.post("reviews/", {"core": core.pk, "decision": "region", "outlines": [[[0, 0], [8, 0], [8, 8]]]})
    analysis = TissueImage.objects.get().analysis
    assert analysis.state == "pending"
    assert b"[8.0, 8.0]" in analysis.given_mask.read()


def test_a_watch_list_that_could_never_run_is_refused(api):
    make_protein("UP1")
    response = api.post("screens/", {"genes": ["UP1", "2-Sep"], "every_minutes": 60})
    assert (response.status_code, api.rows("screens/")) == (400, [])
    assert "'2-Sep' looks like a date" in response.json()["error"]["message"]


def test_a_screen_is_saved_run_changed_and_compared(api):
    make_protein("UP1", normal=0.3, cancer=2.8)
    make_protein("FLAT1")
    screen = api.post("screens/", {"genes": ["FLAT1"], "parameters": {"expression_margin": 0.4}}).json()
    assert (screen["cancer"], screen["cohort"], screen["latest_run"]) == ("colorectal cancer", "Study", None)
    address = f"screens/{screen['id']}/"
    first = finished(api, api.post(f"{address}run/"))["run"]
    assert api.read(f"runs/{first}/changes/") == {"since": None, "results": []}

    changed = api.patch(address, {"genes": [], "parameters": {"design": "unpaired"}}).json()
    assert changed["parameters"] == screen["parameters"] | {"design": "unpaired"}
    assert (changed["name"], changed["latest_run"]) == (screen["name"], first)
    second = finished(api, api.post(f"{address}run/"))["run"]
    (change,) = api.read(f"runs/{second}/changes/")["results"]
    assert (change["name"], change["kind"], change["causes"]) == ("UP1", "new", ["the watch list"])
    assert finished(api, api.post(f"{address}tick/"))["run"] is None


def test_a_schedule_is_set_kept_and_ended(api):
    make_core(make_antibody("G"), "cancer", "P1")
    assert api.post("screens/", {"every_minutes": 60, "emails": ["nobody"]}).status_code == 400
    assert api.rows("screens/") == []
    screen = api.post("screens/", {"every_minutes": 60, "emails": ["lab@example.org"]}).json()
    assert screen["next_tick_at"]
    assert api.patch(f"screens/{screen['id']}/", {"name": "Renamed"}).json() == screen | {"name": "Renamed"}
    assert api.patch(f"screens/{screen['id']}/", {"every_minutes": None}).json()["next_tick_at"] is None


def test_a_sync_and_a_training_are_checked_and_queued_once(as_role):
    api = as_role("admin")
    for path, body, wrong in (
        ("syncs/", {"genes": ["TP53"], "release": "23"}, {"genes": []}),
        ("trainings/", {"task": "tissue-level", "folds": 3}, {"task": "tissue-level", "unit": "cell"}),
    ):
        first, again = (api.post(path, body) for _ in range(2))
        assert (first.status_code, first.json()["id"]) == (202, again.json()["id"])
        assert body.items() <= Job.objects.get(pk=first.json()["id"]).arguments.items()
        assert api.post(path, wrong).status_code == 400


def test_a_classifier_is_exported_imported_activated_and_rolled_back(as_role):
    api = as_role("admin")
    starter = active_classifiers()["field-pattern"].pk

    def imported(content):
        return api.post(
            "classifiers/import/", {"file": SimpleUploadedFile("m.onnx", content)}, format="multipart"
        )

    def active():
        return api.rows("classifiers/", task="field-pattern", active="true")[0]["id"]

    file = api.download(f"classifiers/{starter}/file/")
    assert (imported(file).status_code, imported(b"text").status_code) == (200, 400)
    other = imported(file + b"\x32\x01x")  # The same model with a doc_string, so another file.
    assert (other.status_code, active()) == (201, starter)
    finished(api, api.post(f"classifiers/{other.json()['id']}/activate/"))
    assert active() == other.json()["id"]
    finished(api, api.post("classifiers/rollback/", {"task": "field-pattern"}))
    assert active() == starter


def test_a_dry_sync_foretells_what_the_sync_fetches(transactional_db, api, mirror, samples):
    mirror.publish_samples(samples, 20, "TSPAN6")
    asked = {"genes": ["TSPAN6", "NOSUCHGENE"], "cancer": "colorectal cancer", "images": "tissue"}
    plan = api.post("syncs/", asked | {"dry_run": True}).json()
    assert (plan["genes"], plan["fields"], api.rows("cores/")) == (1, 0, [])
    assert "NOSUCHGENE" in plan["problems"][0]
    assert finished(api, api.post("syncs/", asked))["cores"] == plan["cores"] > 0
    assert len(api.rows("cores/", fetched="true", limit=1000)) == plan["cores"]


def test_a_dry_sync_is_unavailable_while_the_atlas_is_down(api, mirror):
    mirror.stop()
    response = api.post("syncs/", {"genes": ["TP53"], "dry_run": True})
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert "cannot be reached" in response.json()["error"]["message"]


def test_a_dry_sync_passes_on_how_long_the_atlas_asks_to_wait(api, mirror):
    mirror.fail("", status(503, Retry_After="3600"))
    response = api.post("syncs/", {"genes": ["TP53"], "dry_run": True})
    assert (response.status_code, int(response["Retry-After"])) == (503, pytest.approx(3600, abs=60))
