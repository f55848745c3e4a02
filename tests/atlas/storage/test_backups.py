import json

import pytest

from tests.support.installation import Installation

REVIEW = """
from atlas.review import decisions
from atlas.models import TissueImage, User
decisions.exclude(TissueImage.objects.last(), author=User.objects.get(), seen=None, reason="Fold, 5 µm")
"""
PRUNED_MEANWHILE = """
from pathlib import Path
from django.utils import timezone
from atlas.storage import backups, pruning
from atlas.storage.blobs import store_bytes
from atlas.models import Blob
store_bytes(b"unnamed", extension="png")
Blob.objects.update(unnamed_since=timezone.now() - 2 * pruning.GRACE)
def prune(share, activity):
    print("freed", pruning.prune_blobs(keep=()))
print({call})
"""


@pytest.fixture(scope="module")
def original(small_sheet, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("original"))
    installation.run("user", "add", "curator", "--role", "curator")
    installation.run("ingest", small_sheet)
    installation.run("process")
    installation.run("shell", "-c", REVIEW)
    installation.run("screen", "--out", tmp_path_factory.mktemp("report"))
    return installation


def contents(installation):
    return json.loads(installation.run("dumpdata", "atlas", "screening").stdout)


def test_from_sqlite_to_postgresql_and_back_through_a_backup(original, on_servers, tmp_path):
    stored = contents(original)
    assert {"atlas.review", "atlas.storedfeatures", "screening.result"} <= {row["model"] for row in stored}
    on_servers.run("restore", original.home)
    assert contents(on_servers) == stored
    on_servers.run("backup", tmp_path / "backup")

    restored = Installation(tmp_path / "restored")
    restored.run("restore", tmp_path / "backup")
    assert contents(restored) == stored
    assert "match their hashes" in restored.run("verify").stdout

    # New rows get new ids, and the stored files are there to be used.
    on_servers.run("screen", "--out", tmp_path / "out")
    assert "run 1 to run 2: 0" in on_servers.run("compare").stdout


def test_verify_finds_and_repairs_bad_files(original, tmp_path):
    original.run("backup", tmp_path / "backup")
    damaged, missing, *_ = sorted(original.home.glob("files/*/*.jpg"))
    damaged.write_bytes(damaged.read_bytes()[:-1])
    missing.unlink()
    done = original.run("verify", check=False)
    assert done.returncode == 1
    assert f"{damaged.name} is damaged" in done.stderr
    assert f"{missing.name} is missing" in done.stderr
    original.run("backup", tmp_path / "backup")  # It keeps the whole copies.
    assert "Repaired: 2" in original.run("verify", "--repair-from", tmp_path / "backup").stdout


def test_nothing_is_overwritten(original, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for folder in (tmp_path, original.home):
        assert "in use for something else" in original.run("backup", folder, check=False).stderr
    assert "already holds data" in original.run("restore", original.home, check=False).stderr
    assert "not a finished backup" in original.run("restore", tmp_path, check=False).stderr


def test_a_file_pruned_during_a_backup_or_a_check_is_no_problem(embedded, tmp_path):
    backup = str(tmp_path / "backup")
    for call in (
        f"backups.back_up(Path({backup!r}), progress=prune)",
        "backups.verify_files(progress=prune)[0]",
    ):
        assert embedded.run("shell", "-c", PRUNED_MEANWHILE.format(call=call)).stdout.endswith(
            "freed 7\n[]\n"
        )
    Installation(tmp_path / "restored").run("restore", backup)
