from tests.support.teaching import faint_lab, measured, stroke
from tests.support.uploading import run_analyses


def test_strokes_and_controls_are_tried_applied_listed_and_undone(api, as_role):
    lab, colleague = faint_lab(), as_role("admin")
    controls = {"cohort": "study", "negative": [lab.negative.pk], "strong": ["strong.png"]}
    tried = api.post("scorer-versions/thresholds/", controls | {"dry_run": True})
    assert (tried.status_code, tried.json()["version"], api.rows("scorer-versions/")) == (200, None, [])
    applied = api.post("scorer-versions/thresholds/", controls | {"note": "New kit"})
    first = applied.json()["version"]
    assert (applied.status_code, first["thresholds"]) == (201, tried.json()["proposed"])
    assert first["reanalysis"] == {"cores": 4, "done": 0, "failed": 0, "waiting": 4}
    run_analyses()
    assert round(measured(lab.strong)["h_score"]) == round(tried.json()["effects"][1]["after"]["h_score"])

    strokes = {"cohort": "Study", "strokes": [stroke(lab.weak, "immune")]}
    assert colleague.post("scorer-versions/strokes/", strokes).status_code == 409
    taught = colleague.post("scorer-versions/strokes/", strokes | {"seen": first["id"]}).json()
    before, after = taught["effects"][0]["shares"]["immune"]
    assert after > before
    changed = [other["changed"] for other in taught["elsewhere"]]
    assert (len(changed), changed) == (3, sorted(changed, reverse=True))
    assert api.post(f"scorer-versions/{first['id']}/undo/").status_code == 409
    undo = f"scorer-versions/{taught['version']['id']}/undo/"
    assert [api.post(undo).status_code for _ in range(2)] == [200, 409]
    listed = as_role("viewer").rows("scorer-versions/", cohort="Study")
    assert [(row["number"], row["state"], row["author"], row["undone_by"]) for row in listed] == [
        (2, "undone", "admin", "curator"),
        (1, "in effect", "curator", None),
    ]
    assert (listed[0]["strokes"], listed[1]["reanalysis"]["done"]) == (strokes["strokes"], 4)

    swapped = {"cohort": "Study", "seen": first["id"], "weak": ["strong.png"], "strong": ["weak.png"]}
    refused = api.post("scorer-versions/thresholds/", swapped)
    assert (refused.status_code, "contradict" in refused.json()["error"]["message"]) == (400, True)
