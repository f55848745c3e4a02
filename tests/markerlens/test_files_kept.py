"""Commands neither lose the user's files nor mistake their own output for input."""

import os
from pathlib import Path

import pandas as pd
import pytest
from django.core.management import CommandError, call_command

from atlas.files.analyze.inputs import find_items
from atlas.storage.backups import DATABASE_FILE
from tests.support.builders import tiny_png
from tests.support.drawn_fields import drawn_planes, files_of
from tests.support.installation import Installation


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text=None):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode() if text else tiny_png())
        return Path(name)

    return write


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("analyze tissue tissue.csv", "tissue.csv", "image\na.png"),
        ("analyze fields fields.csv", "fields.csv", "field\na"),
        ("analyze fields a.png --masks masks", "masks/a_cells.png", None),
        ("analyze fields masked.csv", "masks/a_cells.png", None),
        ("screen --scores patients.csv", "patients.csv", "gene,condition,patient,level_score\nA,normal,1,2"),
        ("triage --cancer melanoma --genes genes.txt", "genes.txt", "TP53"),
    ],
)
def test_an_input_is_never_overwritten(write, tmp_path, command, name, text):
    write("a.png"), write("masked.csv", "field,mask\na,masks/a_cells.png")
    before = write(name, text).read_bytes()
    with pytest.raises(CommandError, match="would overwrite"):
        call_command(*command.split(), "--out", str(tmp_path))
    assert Path(name).read_bytes() == before


def test_masks_and_earlier_results_inside_a_folder_are_not_images(write):
    for name in ("a.png", "more/b.png", "cellpose/a.png", "first/masks/a_cells.png", "first/overlays/a.jpg"):
        write(name)
    write("first/fields.csv", "field\na")
    items = find_items([Path()], kind="fields", out=Path("second"), defaults={}, masks=Path("cellpose"))
    assert [item.name for item in items] == ["a", "b"]


def test_analyze_finds_a_region_as_ingest_does(write, tmp_path):
    write("a.png"), write("regions/A.png")
    sheet = write("sheet.csv", "image,region\na,regions\\a")
    (item,) = find_items([sheet], kind="tissue", out=Path("out"), defaults={})
    assert item.mask == tmp_path / "regions" / "A.png"


def test_a_file_name_that_is_not_unicode_gets_its_row(write):
    write(os.fsdecode(b"cores/caf\xe9.png")), write("cores/d.png")
    call_command("analyze", "tissue", "cores", "--out", "out", "--jobs", "1")
    assert Path("out/tissue.csv").read_text().count("unusable") == 2


def test_a_backup_is_private_and_not_replaced_by_another_installations(embedded, tmp_path):
    backup = tmp_path / "backup"
    embedded.run("user", "add", "first", "--role", "admin")
    embedded.run("backup", backup)
    kept = (backup / DATABASE_FILE).read_bytes()
    assert (backup / DATABASE_FILE).stat().st_mode & 0o077 == 0
    other = Installation(tmp_path / "other")
    assert "another installation" in other.run("backup", backup, check=False).stderr
    assert (backup / DATABASE_FILE).read_bytes() == kept
    other.run("restore", backup)
    other.run("backup", backup)


def test_a_linked_folder_is_read_once(write):
    write("study/a.png"), write("elsewhere/b.png")
    for name, target in {"link": "../elsewhere", "twice": "../elsewhere", "loop": ".", "up": ".."}.items():
        Path("study", name).symlink_to(target)
    items = find_items([Path("study")], kind="tissue", out=Path("out"), defaults={})
    assert [item.name for item in items] == ["a.png", "b.png"]


def test_rows_that_share_a_field_keep_their_own_masks_and_cells(write):
    Path("a").mkdir()
    for name, stream in files_of(drawn_planes()).items():
        Path("a", name.removeprefix("a_")).write_bytes(stream.getvalue())
    write("sheet.csv", 'field,gene,channels\na,G,\na,H,\na,TUBB,"red=protein,green=skip"')
    call_command("analyze", "fields", "sheet.csv", "--out", "out", "--jobs", "1")
    assert pd.read_csv("out/fields.csv")["field"].tolist() == ["a", "a", "a #2"]
    assert pd.read_csv("out/cells.csv")["field"].value_counts().to_dict() == {"a": 4, "a #2": 4}
    assert {path.name for path in Path("out/masks").glob("*_cells.png")} == {"a_cells.png", "a #2_cells.png"}
