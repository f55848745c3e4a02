from django.core.files.uploadedfile import SimpleUploadedFile
from lxml import html

from atlas.models import Batch, Blob, Classifier, Job, TissueImage
from tests.support.builders import tiny_png
from tests.support.uploading import CORE_COLUMNS, core_sheet, run_jobs, table, zipped
from tests.support.visiting import rows, said, text

FILES = {"a.png": tiny_png(1), "b.png": b"not a picture"}
SHEET = {"sheet.csv": core_sheet("a.png", "b.png", "c.png")}


def send(visitor, address, files, **values):
    sent = [SimpleUploadedFile("file", content) for content in files.values()]
    return visitor.post(address, {"files": sent, "paths": list(files), **values}).json()


def problems(answer):
    return [row[:2] for row in rows(html.fromstring(answer["report"]))]


def test_the_dry_run_lists_errors_by_row_and_stores_nothing(curator):
    for files in (SHEET | FILES, {"all.zip": zipped(SHEET | FILES)}):
        answer = send(curator, "/data/check/", files)
        assert problems(answer) == [["3", "b.png"], ["4", "c.png"]]
        assert "Store 1 row" in answer["report"]
    assert problems(send(curator, "/data/check/", SHEET, names="a.png\r\nb.png")) == [["4", "c.png"]]
    assert "no sample sheet" in send(curator, "/data/check/", FILES)["refusal"]
    assert not any(model.objects.exists() for model in (Batch, Blob, TissueImage))


def test_an_upload_in_parts_becomes_a_batch_that_an_admin_can_withdraw(curator, admin):
    steps = send(curator, "/data/uploads/", SHEET, cohort="Pilot")
    send(curator, steps["files"], FILES)
    batch = curator.post(steps["submit"]).json()["batch"]
    run_jobs()
    assert [row[2].split()[0] for row in rows(curator.open(batch))] == ["Added", "Failed", "Failed"]
    assert len(rows(curator.open(batch, outcome="failed"))) == 2
    assert TissueImage.objects.current().get().antibody.cohort.name == "Pilot"
    admin.submit(batch, "/withdraw/")
    assert not TissueImage.objects.current().exists()


def upload(visitor, sheet):
    steps = send(visitor, "/data/uploads/", {"sheet.csv": sheet, "a.png": FILES["a.png"]})
    return visitor.post(steps["submit"]).json()["batch"]


def test_a_batch_follows_the_analysis_of_an_earlier_image_that_it_corrects(curator):
    row = ("a.png", "MARK1", "Ab1", "cancer", "colorectal cancer", "P1")
    for pixel_size in (0.5, 0.25):
        batch = upload(curator, table((*CORE_COLUMNS, "pixel_size"), (*row, pixel_size)))
        run_jobs()
    shown = curator.open(batch).get_element_by_id("batch")
    assert [text(tile) for tile in shown.find_class("tile")] == ["1Rows", "1Updated", "1Still to analyse"]
    assert shown.get("hx-trigger") == "every 2s"


def test_an_upload_whose_job_failed_is_shown_as_failed(curator):
    batch = upload(curator, core_sheet("a.png"))
    Job.objects.update(state="failed", reason="It ran out of time")
    for address in (batch, "/data/"):
        assert text(curator.open(address).find_class("badge")[0]) == "Failed"
    assert curator.open(batch).get_element_by_id("batch").get("hx-trigger") is None


def test_genes_are_queued_for_a_sync(curator):
    assert b"Name at least one gene" in curator.submit("/data/", "/sync/").content
    curator.submit("/data/?genes=TP53&cancer=glioma", "/sync/", images="tissue")
    asked = Job.objects.get(kind="sync").arguments
    assert (asked["genes"], asked["cancer"], asked["images"]) == (["TP53"], "glioma", "tissue")


def test_training_is_queued_and_its_progress_shown(admin):
    address = "/classifiers/tissue-level/train/"
    values = dict(admin.open(address).forms[-1].form_values())
    assert b"folds must be from 2" in admin.post(address, values | {"folds": 1}).content
    admin.post(address, values | {"learner": "forest"})
    assert Job.objects.get().arguments["learner"] == "forest"
    Job.objects.update(progress=0.4)
    assert admin.open("/classifiers/").xpath("//progress/@value") == ["0.400"]


def test_a_classifier_goes_out_as_a_file_and_only_such_a_file_comes_in(study, admin):
    exported = admin.get(f"/classifiers/{study.classifier.pk}/file/").getvalue()
    response = admin.post("/classifiers/import/", {"file": SimpleUploadedFile("a.onnx", exported)})
    assert "is already here" in text(admin.open(response["Location"]))
    assert said(admin.post("/classifiers/import/", {"file": SimpleUploadedFile("a.onnx", b"junk")}))
    assert Classifier.objects.count() == 3


def test_a_classifier_is_activated_and_rolled_back(study, admin):
    starter = study.classifier
    other = Classifier.objects.create(
        task=starter.task, name="Other", file=starter.file, classes=starter.classes
    )

    def active_after(action):
        job = admin.submit("/classifiers/", action)["Location"]
        run_jobs()
        page = admin.open(job)
        assert text(page.find_class("candidate")[0]) == "Active"
        return text(page.find(".//h1"))

    assert active_after(f"/{other.pk}/activate/") == "Other"
    assert active_after("/field-pattern/roll-back/") == starter.name


def test_the_map_leads_to_its_proteins(study, curator):
    (address,) = curator.open("/classifiers/map/").xpath("//*[@class='plot map']/@hx-get")
    assert curator.open(address).xpath("//a/@href") == [f"/proteins/{study.protein.pk}/"]
