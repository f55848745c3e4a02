import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from django.db import connection

from atlas.catalog.genes import find_protein
from atlas.errors import InputError
from atlas.ingest.batches import BatchWriter
from atlas.models import GeneSummary
from tests.support.atlas_files import CANCER_HEADER, NORMAL_HEADER, gene_id, load, table, zipped

pytestmark = pytest.mark.django_db

CANCER = table(CANCER_HEADER, "1,A,colorectal cancer,6,5,1,0", "1,A,glioma,,,,", "2,B,glioma,0,0,0,12")
CANCER_LABELS = {"A": {"colorectal cancer": [0, 1, 5, 6]}, "B": {"glioma": [12, 0, 0, 0]}}


def labels(**lookup):
    return dict(GeneSummary.objects.current().filter(**lookup).values_list("protein__name", "labels"))


@pytest.mark.parametrize(
    "content",
    [
        CANCER,
        gzip.compress(CANCER),
        zipped({"-": b"", "__MACOSX/._other.tsv": b"\0\5", "other.tsv": CANCER}),
        CANCER.replace(b"\t", b";").replace(b"\n", b"\r\n"),
        CANCER.upper(),
        b"\xef\xbb\xbfMy export\n\n" + CANCER,
        CANCER.decode().encode("utf-16"),
    ],
    ids=["plain", "gzip", "zip", "semicolons", "upper case", "title", "UTF-16"],
)
def test_counts_are_read_however_saved_and_missing_is_not_zero(content):
    load(content)
    assert labels() == CANCER_LABELS


def test_the_numbered_tissue_of_release_24_is_part_of_the_key():
    header = NORMAL_HEADER.replace("Tissue", "Tissue,IHC tissue name")
    rows = [
        "1,A,Stomach,Stomach 1,glandular cells,Low,Approved",
        "1,A,Stomach,Stomach 2,glandular cells,High,Approved",
    ]
    load(table(header, *rows, "2,B,N/A,N/A,N/A,N/A,Uncertain"))
    assert labels() == {
        "A": {"stomach 1": {"glandular cells": "low"}, "stomach 2": {"glandular cells": "high"}}
    }


def test_a_bad_row_is_named_by_its_line_and_the_rest_loads():
    writer = load(
        CANCER
        + table(CANCER_HEADER, "3,C,glioma,-1,0,0,0").partition(b"\n")[2]
        + b"TP53\tD\tglioma\t1\t0\t0\t0\n"
    )
    assert sorted((item.row, item.reason) for item in writer.items if item.outcome == "failed") == [
        (5, "'-1' under high is not a count of patients"),
        (6, "'TP53' is not an Ensembl gene id"),
    ]
    assert labels() == CANCER_LABELS


def test_an_empty_table_fails_and_withdraws_nothing():
    load(CANCER, release="23")
    assert load(table(CANCER_HEADER), release="23").counts == {"failed": 1}
    assert labels() == CANCER_LABELS


def test_a_table_supersedes_only_the_genes_that_it_lists():
    load(CANCER, release="23")
    load(table(CANCER_HEADER, "2,B,glioma,1,0,0,11"), release="23")
    assert labels() == CANCER_LABELS | {"B": {"glioma": [11, 0, 0, 1]}}


def test_releases_lie_side_by_side_and_a_repeat_changes_nothing():
    load(CANCER, name="v23_pathology.tsv")
    load(table(CANCER_HEADER, "2,B,glioma,1,0,0,11"), name="v20_pathology.tsv")
    assert load(CANCER, name="v23_pathology.tsv").counts == {"unchanged": 1}
    assert labels(release="23") == CANCER_LABELS


@pytest.mark.django_db(transaction=True)
def test_two_loads_at_once_store_each_gene_once(monkeypatch):
    load(CANCER.replace(b"12", b"11"), release="23")
    reconcile, both_have_written = BatchWriter.reconcile, threading.Barrier(2, timeout=1)

    def linger(*arguments, **options):
        changes = reconcile(*arguments, **options)
        with suppress(threading.BrokenBarrierError):
            both_have_written.wait()
        return changes

    def load_beside(_):
        with closing(connection):
            load(CANCER, release="23")

    monkeypatch.setattr(BatchWriter, "reconcile", linger)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(load_beside, range(2)))
    assert (GeneSummary.objects.current().count(), labels()) == (2, CANCER_LABELS)


def test_a_symbol_of_two_genes_is_ambiguous():
    load(table(CANCER_HEADER, "1,TWIN,glioma,1,0,0,0", "2,TWIN,glioma,1,0,0,0"))
    with pytest.raises(InputError, match=f"{gene_id(1)}.*{gene_id(2)}"):
        find_protein("twin")


def test_a_cut_off_archive_loads_nothing():
    with pytest.raises(InputError, match="cut off"):
        load(zipped({"a.tsv": CANCER})[:-30])
    assert labels() == {}
