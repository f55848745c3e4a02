"""Loads that are under way together, or follow one that came to nothing, and name the same rows."""

import io
from itertools import permutations

import pytest

from atlas.files.sheets.sheet import read_sheet
from atlas.files.sheets.sources import FolderSource
from atlas.ingest.batches import BatchWriter, withdraw_batch
from atlas.ingest.sheets.loading import load_sheet
from atlas.models import Annotation, Batch, Field, GeneSummary, Target, TissueImage
from tests.support.atlas_files import CANCER_HEADER, load, table
from tests.support.builders import tiny_png

pytestmark = pytest.mark.django_db

CORES = "image,gene,antibody,condition,tissue,patient"


@pytest.fixture
def begin(tmp_path):
    """Stores a sheet's rows, and leaves its batch loading."""
    for seed in (1, 2, 3):
        (tmp_path / f"{seed}.png").write_bytes(tiny_png(seed))

    def begin(*lines):
        writer = BatchWriter.start(Batch.Kind.SHEET, "sheet.csv")
        sheet = read_sheet(io.BytesIO("\n".join(lines).encode()), name="sheet.csv")
        load_sheet(writer, sheet, FolderSource(tmp_path))
        assert "failed" not in writer.counts
        return writer

    return begin


def labelled(*levels):
    """A sheet with a core for each level that is given, numbered by its place."""
    rows = (f"{n}.png,A,Ab1,cancer,colon,P{n},{level}" for n, level in enumerate(levels, 1) if level)
    return f"{CORES},level", *rows


def in_effect():
    """Each core's number and labels, if its antibody has a protein."""
    cores = TissueImage.objects.current().filter(antibody__in=Target.objects.current().values("antibody"))
    labels = Annotation.objects.current()
    return {int(core.name[0]): [row.level for row in labels.filter(core=core)] for core in cores}


@pytest.mark.parametrize(("ends_well", "fails", "third"), list(permutations(range(3))))
@pytest.mark.parametrize("fails_first", [False, True])
def test_a_sheet_takes_effect_whatever_becomes_of_others(begin, ends_well, fails, third, fails_first):
    begin(*labelled("low")).finish()
    writers = [begin(*labelled("high", "medium")) for _ in range(3)]
    if fails_first:
        writers[fails].finish_early()
    assert in_effect() == {1: ["low"]}
    writers[ends_well].finish()
    assert in_effect() == {1: ["high"], 2: ["medium"]}
    if not fails_first:
        writers[fails].finish_early()
    writers[third].finish()
    assert in_effect() == {1: ["high"], 2: ["medium"]}


def test_two_sheets_that_share_only_an_antibody(begin):
    first, second = begin(*labelled("low")), begin(*labelled("", "high"))
    second.finish_early()
    first.finish()
    assert in_effect() == {1: ["low"]}


@pytest.mark.parametrize("second_level", ["low", "medium"])
@pytest.mark.parametrize("is_second_done", [False, True])
def test_of_two_sheets_that_disagree_one_label_stands(begin, second_level, is_second_done):
    begin(*labelled("low")).finish()
    first, second = begin(*labelled("high")), begin(*labelled(second_level))
    first.finish()
    assert in_effect() == {1: ["high"]}
    second.finish() if is_second_done else second.finish_early()
    assert in_effect() == {1: [second_level if is_second_done else "high"]}


def test_a_sheet_keeps_what_it_shares_with_one_withdrawn_meanwhile(begin):
    first = begin(*labelled("low", "low"))
    first.finish()
    second = begin(*labelled("", "low", "high"))
    withdraw_batch(first.batch)
    second.finish()
    assert in_effect() == {2: ["low"], 3: ["high"]}


def test_a_table_takes_effect_though_a_later_load_of_it_fails():
    load(table(CANCER_HEADER, "1,A,glioma,1,0,0,0"))
    first, second = (load(table(CANCER_HEADER, "1,A,glioma,2,0,0,0"), finish=False) for _ in range(2))
    first.finish()
    second.finish_early()
    assert [row.labels for row in GeneSummary.objects.current()] == [{"glioma": [0, 0, 0, 2]}]


@pytest.mark.parametrize("is_withdrawn", [False, True])
@pytest.mark.parametrize(
    ("model", "columns", "row", "more_columns", "more"),
    [
        (TissueImage, CORES, "1.png,A,Ab1,cancer,colon,P1", "pixel_size,histology,region", "9,wrong,2.png"),
        (Field, "field,gene,antibody", "1.png,A,Ab1", "pixel_size,cell_line,mask", "9,wrong,2.png"),
    ],
)
def test_a_mistaken_sheets_settings_do_not_return_with_its_images(
    begin, is_withdrawn, model, columns, row, more_columns, more
):
    def settings():
        given = ("analysis__given_pixel_size", "analysis__given_mask")
        return model.objects.values_list(*given, "cell_line" if model is Field else "histology").get()

    mistaken = begin(f"{columns},{more_columns}", f"{row},{more}")
    assert all(settings())
    if is_withdrawn:
        mistaken.finish()
        withdraw_batch(mistaken.batch)
    else:
        mistaken.finish_early()
    begin(columns, row).finish()
    assert (model.objects.current().count(), settings()) == (1, (None, None, ""))
