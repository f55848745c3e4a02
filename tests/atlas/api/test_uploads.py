import hashlib
import io

import openpyxl
import pytest
from django.core.files.storage import default_storage

from atlas.models import Batch, Blob, Field, Job, TissueImage, Upload
from atlas.storage.blobs import store_bytes
from atlas.storage.pruning import prune_blobs
from tests.support.builders import tiny_png
from tests.support.uploading import CORE_COLUMNS, core_sheet, field_files, run_jobs, table, zipped

A, B = tiny_png(1), tiny_png(2)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def stored():
    return {core.name: core.blob.read() for core in TissueImage.objects.current()}


def reasons(batch):
    return [item["reason"] for item in batch["items"]]


def test_an_upload_is_accepted_and_then_loaded_with_an_outcome_for_each_row(api):
    files = {"a.png": A, "empty.png": b"", "cut.png": B[:-30], "spare.png": B}
    response = api.send(files, sheet=core_sheet("a.png", "empty.png", "cut.png", "absent.png"))
    assert (response.status_code, response.json()["state"]) == (202, "loading")
    assert stored() == {}

    run_jobs()
    batch = api.read(response["Location"])
    assert (batch["state"], batch["counts"]) == ("done", {"added": 1, "failed": 3})
    assert batch["analyses"]["pending"] == 1
    assert "Files that no loaded row names: spare.png" in batch["notes"]
    assert [(row["row"], row["reason"]) for row in batch["problems"]] == [
        (3, "empty.png: the file is empty"),
        (4, "cut.png: the PNG file is cut off; copy or download it again"),
        (5, "the file absent.png was not found"),
    ]
    assert [row["core"] for row in api.rows(batch["rows"], outcome="added")] == [TissueImage.objects.get().pk]
    assert stored() == {"a.png": A}


def test_sending_again_in_any_form_adds_nothing(api):
    files, sheet = {"a.png": A, "b.png": B}, core_sheet("a.png", "b.png")
    api.load(files, sheet=sheet)
    for again in (api.load(files, sheet=sheet), api.load({"all.zip": zipped(files | {"s.csv": sheet})})):
        assert again["counts"] == {"unchanged": 2}
        assert len(api.rows("cores/", batch=again["id"])) == 2
    assert TissueImage.objects.count() == 2


def workbook(*rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


XLSX = workbook(
    ["My study"], [], [title.upper() for title in CORE_COLUMNS], ["a.png", "G", 1, "Tumour", "colon", 7]
)
LAYOUTS = {
    "TSV": ({"a.png": A, "s.tsv": core_sheet("a.png", delimiter="\t")}, None),
    "XLSX among the files": ({"a.png": A, "s.xlsx": XLSX}, None),
    "XLSX in a ZIP": ({"x.zip": zipped({"a.png": A, "s.xlsx": XLSX})}, None),
    "a zipped folder, from macOS": (
        {
            "x.zip": zipped(
                {"study/": "", "study/i/a.png": A, "study/s.csv": core_sheet("i\\a.png")}
                | {"__MACOSX/study/._s.csv": "x", "study/README.txt": "Notes"}
            )
        },
        None,
    ),
    "images beside the sheet's folder": (
        {"x.zip": zipped({"i/a.png": A, "s/s.csv": core_sheet("../i/a.png")})},
        None,
    ),
    "a sheet beside a zipped folder": ({"x.zip": zipped({"scans/a.png": A})}, core_sheet("a.png")),
    "a ZIP with no ending": ({"blob": zipped({"a.png": A})}, core_sheet("a.png")),
    "loose files that the sheet has in a folder": ({"a.png": A}, core_sheet("images/a.png")),
    "another letter case and no ending": ({"A.PNG": A}, core_sheet("a")),
    "an array map": (
        {"tma_B-2.png": A},
        table(("position", *CORE_COLUMNS[1:]), ("b2", "G", 1, "normal", "colon", 1)),
    ),
}


@pytest.mark.parametrize(("files", "sheet"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_that_people_send(api, files, sheet):
    assert api.send(files, sheet=sheet, dry_run=True).json()["counts"] == {"valid": 1}
    assert api.load(files, sheet=sheet)["counts"] == {"added": 1}
    assert list(stored().values()) == [A]


def test_a_field_is_found_by_its_stem_and_defaults_fill_the_sheet(api):
    batch = api.load(
        field_files("a1"), sheet=table(["field"], ["plate/a1"]), gene="G", antibody="Ab", cohort="Mine"
    )
    assert batch["counts"] == {"added": 1}
    field = Field.objects.get()
    assert (field.files.count(), field.antibody.cohort.name) == (4, "Mine")


def test_files_of_one_name_in_two_folders_never_pass_for_each_other(api):
    sheet = core_sheet("normal/1.png", "cancer/1.png")
    both = api.send([("1.png", A), ("1.png", B)], sheet=sheet)
    assert "Two different files are named 1.png" in both.json()["error"]["message"]
    assert all("cannot be told from" in reason for reason in reasons(api.load({"1.png": A}, sheet=sheet)))
    half = api.load({"x.zip": zipped({"normal/1.png": A})}, sheet=sheet)
    assert reasons(half) == ["", "the file cancer/1.png was not found"]

    api.load([("1.png", A), ("1.png", B)], sheet=sheet, paths=["normal/1.png", "cancer/1.png"])
    assert stored() == {"normal/1.png": A, "cancer/1.png": B}


def test_a_dry_run_checks_as_much_as_it_was_sent_and_stores_nothing(api):
    sheet = core_sheet("a.png", "b.png") + b"c.png,G,Ab1,sick,colon,P\r\n"

    def outcomes(*args, **form):
        response = api.send(*args, sheet=sheet, **form)
        assert response.status_code == 200
        return [row["outcome"] for row in response.json()["rows"]]

    assert outcomes(dry_run=True) == outcomes(to="uploads/?dry_run=true") == ["valid", "valid", "failed"]
    assert outcomes(dry_run=True, names="b.png\nc.png") == ["failed", "valid", "failed"]
    assert outcomes({"a.png": A, "b.png": b"text", "c.png": B}, dry_run=True) == ["valid", "failed", "failed"]
    assert not any(model.objects.exists() for model in (Batch, Blob, Job, Upload))


@pytest.mark.parametrize(
    ("files", "form", "message"),
    [
        ({"a.png": A}, {}, "has no sample sheet"),
        ({}, {"sheet": core_sheet("a.png")}, "has no images"),
        ({"a.png": A}, {"sheet": b"image,gene\na.png,G\n"}, "lacks the columns antibody, condition"),
        ({"a.png": A, "s.csv": b"a,b\n"}, {}, "s.csv"),
        ({"1.csv": core_sheet("a"), "2.csv": core_sheet("b")}, {}, "several sample sheets (1.csv, 2.csv)"),
        ({"a.png": A}, {"sheet": core_sheet("a.png"), "dryrun": "true"}, "did you mean dry_run?"),
        ({"a.png": A}, {"sheet": core_sheet("a.png"), "paths": ["a", "b"]}, "2 paths for 1 files"),
    ],
)
def test_an_upload_that_cannot_work_is_refused_before_anything_is_stored(api, files, form, message):
    response = api.send(files, **form)
    assert response.status_code == 400
    assert message in response.json()["error"]["message"]
    assert not Blob.objects.exists()


def test_an_upload_in_parts_resumes_by_checksum(api):
    sheet, checksums = core_sheet("i/a.png", "i/b.png"), {"i/a.png": sha256(A), "i/b.png": sha256(B).upper()}

    def start():
        draft = api.send(to="drafts/", sheet=sheet).json()["url"]
        return draft, api.post(f"{draft}checksums/", {"files": checksums}).json()["missing"]

    draft, missing = start()
    assert missing == ["i/a.png", "i/b.png"]
    received = api.send({"a.png": A}, to=f"{draft}files/", paths=["i/a.png"]).json()["files"]
    assert received == [{"path": "i/a.png", "sha256": sha256(A), "problem": ""}]

    draft, missing = start()
    assert missing == ["i/b.png"]
    api.send({"part.zip": zipped({"i/b.png": B})}, to=f"{draft}files/")
    assert api.read(draft)["files"] == 2
    first, second = (api.post(f"{draft}submit/").json() for _ in range(2))
    assert (first["id"], Job.objects.count()) == (second["id"], 1)
    assert api.send({"c.png": A}, to=f"{draft}files/").status_code == api.delete(draft).status_code == 409
    run_jobs()
    assert stored() == {"i/a.png": A, "i/b.png": B}


def test_a_checksum_passes_neither_a_lost_file_nor_another_kind_for_an_image(api):
    api.load({"a.png": A}, sheet=core_sheet("a.png"))
    default_storage.delete(TissueImage.objects.get().blob.storage_name)
    sheet = core_sheet("a.png", "b.png")
    draft = api.send(to="drafts/", sheet=sheet).json()["url"]
    answer = api.post(f"{draft}checksums/", {"files": {"a.png": sha256(A), "b.png": sha256(sheet)}})
    assert answer.json()["missing"] == ["a.png"]
    api.send({"a.png": A}, to=f"{draft}files/")
    batch = api.post(f"{draft}submit/")["Location"]
    run_jobs()
    assert "not a JPEG, PNG or TIFF" in api.read(batch)["problems"][0]["reason"]
    assert stored() == {"a.png": A}


def test_a_discarded_draft_leaves_for_pruning_the_files_that_only_it_has(api):
    own, sheet, report = tiny_png(3), core_sheet("own.png"), store_bytes(b"a run's", extension="html")
    api.load({"a.png": A}, sheet=core_sheet("a.png"))
    api.send({"b.png": B}, to="drafts/", sheet=core_sheet("b.png"))
    draft = api.send({"a.png": A, "b.png": B, "own.png": own}, to="drafts/", sheet=sheet).json()
    api.post(f"{draft['url']}checksums/", {"files": {"report.png": report.pk}})
    assert api.delete(draft["url"]).status_code == 204
    prune_blobs(keep=())
    assert {blob.pk for blob in Blob.objects.exclude(unnamed_since=None)} == {sha256(own), sha256(sheet)}


def test_a_draft_is_its_senders_alone(api, as_role):
    draft = api.send(to="drafts/", sheet=core_sheet("a.png")).json()["url"]
    assert as_role("admin").post(f"{draft}submit/").status_code == 404


def test_a_batch_whose_job_failed_says_so_and_can_be_submitted_again(api):
    draft = api.send({"a.png": A}, to="drafts/", sheet=core_sheet("a.png")).json()["url"]
    batch = api.post(f"{draft}submit/")["Location"]
    Job.objects.update(state="failed", reason="The worker died")
    assert [api.read(batch)[key] for key in ("state", "reason")] == ["failed", "The worker died"]
    api.post(f"{draft}submit/")
    run_jobs()
    assert api.read(batch)["counts"] == {"added": 1}


def test_a_job_that_runs_again_after_a_crash_changes_nothing(api):
    batch = api.load({"a.png": A}, sheet=core_sheet("a.png"))
    Job.objects.update(state="pending")
    run_jobs()
    assert api.rows(batch["rows"]) == batch["items"]


def test_an_admin_withdraws_a_batch_and_sending_it_again_brings_it_back(api, as_role):
    batch = api.load({"a.png": A}, sheet=core_sheet("a.png"))
    assert as_role("admin").post(f"{batch['url']}withdraw/").json()["state"] == "withdrawn"
    assert api.rows("cores/") == []
    api.load({"a.png": A}, sheet=core_sheet("a.png"))
    assert len(api.rows("cores/", gene="mark1")) == 1
