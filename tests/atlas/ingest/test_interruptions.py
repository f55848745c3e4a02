import signal
import time

import pytest
from django.core.management import call_command
from django.db import transaction
from django.db.models.functions import Now

from atlas.ingest.batches import settle_batches
from atlas.ingest.files import ingest_paths
from atlas.ingest.hpa import genes as gene_loading
from atlas.ingest.hpa import tables
from atlas.ingest.sheets import loading
from atlas.models import Annotation, AtlasEntry, Batch, BatchItem, Field, GeneSummary, Target, TissueImage
from tests.support.atlas_files import CANCER_HEADER, antibody_xml, gene_id, gene_xml, load, table
from tests.support.builders import tiny_png
from tests.support.servers import wait_until
from tests.support.uploading import core_sheet
from workers.tasks import sweep

pytestmark = pytest.mark.django_db

KILLED_AT_SECOND_CALL = """
import os
from django.core.management import call_command
from atlas.ingest import batches
from atlas.ingest.hpa import tables
import atlas.ingest.{module} as module
tables.GENES_PER_TRANSACTION = batches.CORRECTIONS_PER_TRANSACTION = 1
function, calls = module.{name}, []
def killed(*arguments, **options):
    calls.append(function(*arguments, **options))
    return os.kill(os.getpid(), 9) if len(calls) == 2 else calls[-1]
module.{name} = killed
call_command("ingest", {path!r})
"""
CORRECTED = [("1.png", "P7", 0.3), ("2.png", "P8", 0.3), ("3.png", "P9", 0.3)]


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Loads a file with Ctrl-C pressed at a function's second call. Returns its batch and its path."""

    def interrupt(content, module, name):
        path, function, calls = tmp_path / "file", getattr(module, name), []
        path.write_bytes(content)

        def interrupted(*arguments, **options):
            calls.append(function(*arguments, **options))
            if len(calls) == 2:
                raise KeyboardInterrupt
            return calls[-1]

        monkeypatch.setattr(module, name, interrupted)
        with pytest.raises(KeyboardInterrupt):
            list(ingest_paths([path]))
        return Batch.objects.get(), path

    return interrupt


def genes(model):
    return sorted(model.objects.current().values_list("protein__name", flat=True))


def test_interrupted_xml_keeps_its_whole_genes(interrupt):
    both = gene_xml(1, "A", antibody_xml(1)) + gene_xml(2, "B", antibody_xml(2))
    batch, path = interrupt(
        both.replace(b"</proteinAtlas><proteinAtlas>", b""), gene_loading, "store_antibody"
    )
    assert (batch.state, batch.counts, genes(Target)) == ("done", {"added": 1, "failed": 1}, ["A"])
    list(ingest_paths([path]))
    assert genes(Target) == ["A", "B"]


def test_an_interrupted_table_fails_and_changes_nothing(interrupt, monkeypatch):
    monkeypatch.setattr(tables, "GENES_PER_TRANSACTION", 1)
    content = table(CANCER_HEADER, "1,A,glioma,1,0,0,0", "2,B,glioma,1,0,0,0")
    batch, path = interrupt(content, tables, "store_summaries")
    assert (batch.state, batch.counts, genes(GeneSummary)) == ("failed", {"failed": 1}, [])
    list(ingest_paths([path]))
    assert genes(GeneSummary) == ["A", "B"]


def test_an_interrupted_sheet_fails_and_changes_nothing(interrupt, tmp_path):
    for seed in (1, 2):
        (tmp_path / f"{seed}.png").write_bytes(tiny_png(seed))
    batch, path = interrupt(core_sheet("1.png", "2.png"), loading, "store_row")
    assert (batch.state, batch.counts, TissueImage.objects.current().count()) == ("failed", {"failed": 1}, 0)
    list(ingest_paths([path]))
    assert TissueImage.objects.current().count() == 2


@pytest.fixture
def kill(alongside, tmp_path):
    """Runs `ingest` in a process that gets SIGKILL after a function's second call. Returns the path."""

    def kill(content, module, name, *, lease_seconds=0.5):
        path = tmp_path / "killed"
        path.write_bytes(content)
        alongside.environment["MARKERLENS_LEASE_SECONDS"] = str(lease_seconds)
        program = KILLED_AT_SECOND_CALL.format(module=module, name=name, path=str(path))
        done = alongside.run("shell", "-c", program, check=False)
        assert done.returncode == -signal.SIGKILL, done.stderr
        return path

    return kill


@pytest.fixture
def correcting_sheet(transactional_db, tmp_path):
    """With two cores stored, a sheet that corrects both and adds a third."""
    for seed in (1, 2, 3):
        (tmp_path / f"{seed}.png").write_bytes(tiny_png(seed))
    (tmp_path / "first.csv").write_bytes(core_sheet("1.png", "2.png"))
    list(ingest_paths([tmp_path / "first.csv"]))
    rows = (f"{name},MARK1,Ab1,cancer,colon,{patient},{size}" for name, patient, size in CORRECTED)
    return "\n".join(["image,gene,antibody,condition,tissue,patient,pixel_size", *rows]).encode()


def cores():
    current = TissueImage.objects.current().order_by("name")
    return list(current.values_list("name", "patient__name", "analysis__given_pixel_size"))


def swept():
    """The killed batch's state and outcomes, once the workers' sweep has ended it."""
    wait_until(lambda: sweep() or not Batch.objects.filter(state="loading"), seconds=20)
    batch = Batch.objects.get(name="killed")
    return batch.state, list(batch.items.values_list("outcome", "reason"))


INTERRUPTED = [("failed", "the load was interrupted: run it again")]
PARTLY_KEPT = [("failed", "the load was interrupted, and only what came before is in effect: run it again")]


def test_a_killed_sheet_fails_and_corrects_nothing(kill, correcting_sheet):
    before = cores()
    path = kill(correcting_sheet, "sheets.loading", "store_row")
    assert cores() == before
    assert swept() == ("failed", INTERRUPTED)
    assert cores() == before
    assert [writer.counts for writer in ingest_paths([path])] == [{"updated": 2, "added": 1}]
    assert cores() == CORRECTED


def test_a_killed_sheet_can_be_loaded_again_before_its_lease_ends(kill, correcting_sheet):
    list(ingest_paths([kill(correcting_sheet, "sheets.loading", "store_row", lease_seconds=3600)]))
    assert cores() == CORRECTED
    Batch.objects.filter(state="loading").update(lease_expires_at=Now())
    settle_batches()
    assert list(Batch.objects.order_by("pk").values_list("state", flat=True)) == ["done", "failed", "done"]
    assert cores() == CORRECTED


def test_the_sweep_completes_the_corrections_of_a_sheet_killed_once_done(kill, correcting_sheet):
    kill(correcting_sheet, "batches", "queue_analysis")
    assert cores() == [CORRECTED[0], ("2.png", "P1", None), CORRECTED[2]]
    assert swept()[0] == "done"
    assert cores() == CORRECTED


def test_a_killed_table_fails_and_changes_nothing(kill):
    path = kill(
        table(CANCER_HEADER, "1,A,glioma,1,0,0,0", "2,B,glioma,1,0,0,0"), "hpa.tables", "store_summaries"
    )
    assert (swept(), genes(GeneSummary)) == (("failed", INTERRUPTED), [])
    list(ingest_paths([path]))
    assert genes(GeneSummary) == ["A", "B"]


def test_killed_xml_keeps_its_whole_genes(kill):
    both = gene_xml(1, "A", antibody_xml(1)) + gene_xml(2, "B", antibody_xml(2))
    path = kill(both.replace(b"</proteinAtlas><proteinAtlas>", b""), "hpa.genes", "store_antibody")
    assert (swept(), genes(Target), AtlasEntry.objects.count()) == (("done", PARTLY_KEPT), ["A"], 1)
    list(ingest_paths([path]))
    assert genes(Target) == ["A", "B"]


def test_xml_killed_in_its_first_gene_fails(kill):
    kill(gene_xml(1, "A", antibody_xml(1), antibody_xml(2)), "hpa.genes", "store_antibody")
    assert (swept(), genes(Target)) == (("failed", INTERRUPTED), [])


def release(number, **stained):
    entries = (gene_xml(n, f"G{n}", antibody_xml(n, **stained), release=number) for n in (1, 2, 3))
    return b"".join(entries).replace(b"</proteinAtlas><proteinAtlas>", b"")


def atlas_in_effect():
    columns = {
        TissueImage: ("antibody__name", "antibody__release", "key", "patient__name"),
        Field: ("antibody__name", "key"),
        Annotation: ("antibody__name", "tissue__name", "patient__name", "cell_line", "level", "locations"),
        GeneSummary: ("protein__name", "protein__atlas_entry__release", "release", "kind", "digest"),
        Target: ("protein__name", "antibody__name"),
    }
    return [sorted(model.objects.current().values_list(*names), key=str) for model, names in columns.items()]


@pytest.mark.parametrize("lease_seconds", [0.5, 3600])
def test_a_killed_release_loaded_again_equals_an_undisturbed_one(kill, lease_seconds):
    newer = release(21, cancer=(4, 5), fields=(9,), level="Low")
    load(release(20, fields=(8,)))
    with transaction.atomic():
        load(newer)
        undisturbed = atlas_in_effect()
        transaction.set_rollback(True)
    path = kill(newer, "hpa.genes", "store_antibody", lease_seconds=lease_seconds)
    if lease_seconds < 1:
        swept()
    assert atlas_in_effect() != undisturbed
    list(ingest_paths([path]))
    assert atlas_in_effect() == undisturbed
    Batch.objects.filter(state="loading").update(lease_expires_at=Now())
    settle_batches()
    assert atlas_in_effect() == undisturbed


def test_a_killed_sync_says_so(atlas, alongside):
    atlas.publish(gene_xml(1, "A", antibody_xml(1)))
    program = (
        "import os; from atlas.sync import request, service;"
        "service._sync_images = lambda *_: os.kill(os.getpid(), 9);"
        f"service.run_sync(request.SyncRequest([{gene_id(1)!r}]))"
    )
    assert alongside.run("shell", "-c", program, check=False).returncode == -signal.SIGKILL
    Batch.objects.exclude(lease_expires_at=None).update(lease_expires_at=Now())
    settle_batches()
    assert (list(BatchItem.objects.values_list("outcome", "reason")), genes(Target)) == (PARTLY_KEPT, ["A"])


@pytest.mark.parametrize(("has_lapsed", "state"), [(False, "loading"), (True, "failed")])
def test_a_slow_load_finishes(correcting_sheet, tmp_path, settings, has_lapsed, state):
    settings.LEASE_SECONDS, states = 3600 if has_lapsed else 2, []

    def stall(share, activity):
        if activity == "Loading slow.csv" and share == 1 / 3:
            if has_lapsed:  # As on a laptop that slept.
                Batch.objects.filter(state="loading").update(lease_expires_at=Now())
            time.sleep(0.01 if has_lapsed else 3)
            settle_batches()
            states.append(Batch.objects.get(name="slow.csv").state)

    (tmp_path / "slow.csv").write_bytes(correcting_sheet)
    list(ingest_paths([tmp_path / "slow.csv"], progress=stall))
    assert (states, cores()) == ([state], CORRECTED)
    assert Batch.objects.get(name="slow.csv").counts == {"updated": 2, "added": 1}


def test_an_upgrade_ends_the_loads_that_were_killed_before_it(transactional_db):
    for kind in ("sheet", "upload"):
        Batch.objects.create(kind=kind, name=kind)
    for target in (["atlas", "0003"], []):
        call_command("migrate", *target, verbosity=0)
    settle_batches()
    assert dict(Batch.objects.values_list("kind", "state")) == {"sheet": "failed", "upload": "loading"}
