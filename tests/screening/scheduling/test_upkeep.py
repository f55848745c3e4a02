import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage, storages
from django.db import connection
from django.db.models import F

from atlas.ingest.uploads.service import add_known_files
from atlas.models import Batch, Blob, Job, Upload
from atlas.storage import pruning
from atlas.storage.blobs import store_bytes
from atlas.storage.picture_cache import derived_file, derived_key
from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from screening.scheduling.schedule import queue_due_upkeep
from tests.support.builders import make_antibody, make_core, make_protein, make_user, tiny_png
from tests.support.servers import ObjectStore
from tests.support.uploading import run_jobs
from workers.tasks import sweep

pytestmark = pytest.mark.django_db(transaction=True)

PICTURE = tiny_png(41)


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    own = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
    settings.STORAGES = settings.STORAGES | {"default": own}


@pytest.fixture
def bucket(folder, settings, tmp_path, monkeypatch):
    store = ObjectStore(tmp_path)
    for name, value in store.variables.items():
        monkeypatch.setenv(name, value)
    options = {"bucket_name": "images", "endpoint_url": store.variables["MARKERLENS_S3_URL"]}
    backend = {"BACKEND": "atlas.storage.bucket.BucketStorage", "OPTIONS": options}
    settings.STORAGES = settings.STORAGES | {"default": backend}
    yield
    store.stop()


def let_pass(days):
    for model, column in ((Blob, "unnamed_since"), (Job, "created_at"), (Upload, "created_at")):
        model.objects.update(**{column: F(column) - timedelta(days=days)})


def upkeep(*, after_days=2):
    let_pass(after_days)
    queue_due_upkeep()
    run_jobs()
    job = Job.objects.latest("pk")
    assert job.state == "ok", job.reason
    return job.result


def make_draft():
    sheet = store_bytes(b"image\na.png", extension="sheet")
    return Upload.objects.create(sheet=sheet, sheet_path="sheet.csv", rows=1, created_by=make_user())


def is_stored(blob):
    has_row = Blob.objects.filter(pk=blob.pk).exists()
    assert default_storage.exists(blob.storage_name) == has_row
    return has_row


@pytest.fixture
def overdue():
    """A file that the next upkeep deletes."""
    blob = store_bytes(PICTURE, extension="png")
    upkeep()
    let_pass(8)
    return blob


def test_the_sweep_queues_it_once_a_day():
    for days, jobs in ((0, 1), (0.9, 1), (0.2, 2)):
        let_pass(days)
        sweep()
        run_jobs()
        assert Job.objects.filter(kind="upkeep", state="ok").count() == jobs


@pytest.mark.parametrize("storage", ["folder", "bucket"])
def test_both_kinds_of_file_are_bounded(storage, request, settings):
    request.getfixturevalue(storage)
    settings.CACHE_BYTES, drawn = 250, []

    def picture(number):
        return derived_file(
            derived_key(number), "a.jpg", lambda: drawn.append(number) or {"a.jpg": bytes(100)}
        )

    unnamed, named = store_bytes(PICTURE, extension="png"), make_core(make_antibody("A"), "cancer", "P1").blob
    picture(1)
    time.sleep(1.1)  # A bucket dates its files to the second.
    picture(2), picture(3)
    assert upkeep() == {"unnamed_bytes": 0, "cached_bytes": 100}
    assert upkeep(after_days=6) == {"unnamed_bytes": 0, "cached_bytes": 0}
    assert upkeep() == {"unnamed_bytes": len(PICTURE), "cached_bytes": 0}
    assert (is_stored(unnamed), is_stored(named)) == (False, True)
    assert [picture(number) for number in (1, 2, 3)] == [bytes(100)] * 3
    assert drawn == [1, 2, 3, 1]


def test_a_runs_files_stay_even_if_they_first_came_as_an_upload():
    make_protein("A")
    run = run_screen(save_once(build_screen(cancer="colorectal cancer")))
    Blob.objects.filter(pk__in=run.files.values()).update(extension="sheet")
    upkeep()
    assert upkeep(after_days=8)["unnamed_bytes"] == 0
    assert Blob.objects.filter(pk__in=run.files.values()).count() == len(set(run.files.values()))


def test_a_file_with_no_row_stays():
    blob = store_bytes(PICTURE, extension="png")
    Blob.objects.all().delete()
    upkeep(), upkeep(after_days=8)
    assert blob.read() == PICTURE


def test_a_draft_keeps_its_files_until_a_week_after_it_is_abandoned(overdue):
    draft = make_draft()
    assert add_known_files(draft, {"a.png": overdue.pk}) == []
    upkeep(after_days=20), upkeep(after_days=11)
    assert (Upload.objects.count(), is_stored(overdue), is_stored(draft.sheet)) == (0, True, True)
    upkeep(after_days=8)
    assert not is_stored(overdue)
    assert not is_stored(draft.sheet)


def test_a_file_stored_again_just_before_its_deletion_stays(overdue, monkeypatch):
    delete = pruning._delete_if_overdue

    def store_then_delete(sha256):
        store_bytes(PICTURE, extension="png")
        return delete(sha256)

    monkeypatch.setattr(pruning, "_delete_if_overdue", store_then_delete)
    upkeep()
    assert is_stored(overdue)


@pytest.mark.parametrize("column", ["region_id", "cell_mask_id"])
def test_a_mask_that_only_a_pending_correction_refers_to_stays(overdue, column):
    unused = store_bytes(tiny_png(42), extension="png")
    batch = Batch.objects.create(kind="sheet", name="corrections.csv", state="done")
    for corrections in ({column: overdue.pk}, {column: None}, {"pixel_size": 0.3}):
        batch.items.create(name="a.png", outcome="updated", pending_corrections=corrections)
    upkeep(), upkeep(after_days=8)
    assert (is_stored(overdue), is_stored(unused)) == (True, False)


@pytest.mark.parametrize("by_checksum", [False, True])
def test_a_file_that_comes_again_during_its_deletion_is_not_lost(overdue, monkeypatch, by_checksum):
    draft, delete, sent = make_draft(), default_storage.delete, []

    def send():
        with closing(connection):
            if not by_checksum or add_known_files(draft, {"a.png": overdue.pk}):
                store_bytes(PICTURE, extension="png")

    def delete_meanwhile(name):
        sent.append(pool.submit(send))
        wait(sent, timeout=0.5)
        delete(name)

    monkeypatch.setattr(storages["default"], "delete", delete_meanwhile)
    with ThreadPoolExecutor(1) as pool:
        assert upkeep()["unnamed_bytes"] == len(PICTURE)
    sent[0].result()
    assert Blob.objects.get(pk=overdue.pk, unnamed_since=None).read() == PICTURE


def test_a_run_that_was_cut_off_goes_after_a_day():
    make_protein("A")
    screen = save_once(build_screen())
    finished, cut_off, under_way = (run_screen(screen).pk for _ in range(3))
    screen.runs.exclude(pk=finished).update(complete=False)
    screen.runs.filter(pk__in=[finished, cut_off]).update(created_at=F("created_at") - timedelta(days=2))
    upkeep()
    assert sorted(screen.runs.values_list("pk", flat=True)) == [finished, under_way]
