import pandas as pd
import pytest
from django.core.management import CommandError, call_command

from atlas.catalog.gene_lists import read_gene_list
from atlas.catalog.pairs import find_pair, save_pair
from atlas.errors import InputError
from atlas.ingest.files import ingest_paths
from screening.models import TriageRecord
from screening.triage.ranking import triage, write_triage

pytestmark = pytest.mark.django_db

NORMAL = """Gene,Gene name,Tissue,Cell type,Level,Reliability
ENSG00000000001,GAIN,colon,glandular cells,Not detected,Enhanced
ENSG00000000001,GAIN,colon,endothelial cells,High,Enhanced
ENSG00000000001,GAIN,rectum,glandular cells,Low,Enhanced
ENSG00000000002,LOSS,colon,enterocytes,High,Uncertain
ENSG00000000002,LOSS,colon,goblet cells,High,Uncertain
ENSG00000000003,UNSTAINED,colon,glandular cells,High,Approved
"""
CANCER = """Gene,Gene name,Cancer,High,Medium,Low,Not detected
ENSG00000000001,GAIN,colorectal cancer,5,5,0,0
ENSG00000000002,LOSS,colorectal cancer,0,0,0,12
ENSG00000000003,UNSTAINED,colorectal cancer,,,,
"""


@pytest.fixture
def load(tmp_path):
    def load(name, text):
        (tmp_path / name).write_text(text.replace(",", "\t"))
        list(ingest_paths([tmp_path / name]))

    load("v20_normal_tissue.tsv", NORMAL)
    load("v20_pathology.tsv", CANCER)
    return load


def effects(**options):
    return [(row.name, row.effect, row.rank) for row in triage(find_pair("colorectal cancer"), **options)]


def test_effects_use_the_paired_cell_types_and_missing_is_not_zero(load):
    assert effects() == [("GAIN", 2.0, 2), ("LOSS", -3.0, 1)]
    assert TriageRecord.objects.get().genes == 2


def test_direction_and_reliability(load):
    assert effects(direction="gain") == effects(min_reliability="approved") == [("GAIN", 2.0, 1)]
    assert effects(direction="loss") == [("LOSS", -3.0, 1)]


def test_each_listed_gene_gets_a_row_or_a_reason(load):
    rows = triage(
        find_pair("colorectal cancer"), genes=["gain", "LOSS", "UNSTAINED", "NOSUCH"], direction="gain"
    )
    reasons = {row.name or row.gene: row.reason for row in rows}
    assert (reasons["GAIN"], reasons["LOSS"]) == ("", "not a gain")
    assert "no release has labels for both" in reasons["UNSTAINED"]
    assert "not a gene" in reasons["NOSUCH"]


def test_the_newest_release_with_both_arms_counts(load):
    load("v23_pathology.tsv", CANCER.replace("5,5,0,0", "0,0,10,0"))
    assert effects()[0] == ("GAIN", 2.0, 2)
    load("v23_normal_tissue.tsv", NORMAL)
    assert effects()[0] == ("GAIN", 0.5, 2)


def test_a_gene_that_a_newer_release_no_longer_stains_names_the_release_it_comes_from(load):
    load("v23_normal_tissue.tsv", NORMAL)
    load("v23_pathology.tsv", CANCER.replace("5,5,0,0", ",,,"))
    rows = triage(find_pair("colorectal cancer"))
    assert [(row.name, row.release) for row in rows] == [("GAIN", "20"), ("LOSS", "23")]


def test_a_file_of_the_same_release_withdraws_only_from_the_genes_that_it_lists(load):
    load("v20_pathology.tsv", CANCER.splitlines()[0] + "\nENSG00000000001,GAIN,colorectal cancer,,,,")
    assert effects() == [("LOSS", -3.0, 1)]


def test_a_users_own_pair(load):
    save_pair("colorectal cancer", normals=["colon"], cell_types=["Endothelial cells"])
    assert effects() == [("GAIN", -0.5, 1)]


def test_the_list_of_leading_genes_reads_back(load, tmp_path):
    write_triage(triage(find_pair("colorectal cancer")), tmp_path / "out", top=1)
    assert read_gene_list(tmp_path / "out" / "genes.txt") == ["ENSG00000000002"]


def test_release_23_ranks_the_known_markers(samples, tmp_path):
    list(
        ingest_paths(
            [samples / "atlas" / "tsv" / f"v23_{name}.tsv.zip" for name in ("normal_tissue", "pathology")]
        )
    )
    write_triage(triage(find_pair("colorectal cancer")), tmp_path, top=10)
    names = pd.read_csv(tmp_path / "triage.csv")["name"].tolist()
    assert len(names) > 13_000
    assert {"CLDN1", "S100P"} <= set(names[: len(names) // 20])
    assert {"CA2", "SLC26A3"} <= set(names[-len(names) // 20 :])


def test_triage_from_xml_alone(samples):
    list(ingest_paths([samples / "atlas" / "xml" / "v18_ENSG00000134057_CCNB1.xml"]))
    (row,) = triage(find_pair("colorectal cancer"))
    assert (row.name, row.release) == ("CCNB1", "18")
    assert 9 <= row.cancer_patients <= 12


def test_a_cell_type_that_no_gene_is_labelled_in_is_named(load):
    with pytest.raises(InputError, match=r"colon \(endocrine cells\)"):
        triage(find_pair("colorectal cancer", cell_types=["endocrine cells"]))


def test_pair_takes_a_cell_type_in_any_letter_case(load):
    call_command("pair", "colon", "--cell-type", " ENDOTHELIAL  Cells")
    assert find_pair("colon").normals == {"colon": ["endothelial cells"], "rectum": ["endothelial cells"]}


@pytest.mark.parametrize("wrong", ["glandlar cells", "hepatocytes"])
def test_pair_refuses_a_cell_type_that_the_tissue_lacks(load, wrong):
    known = "endocrine cells, endothelial cells, enterocytes, glandular cells, goblet cells"
    with pytest.raises(CommandError, match=f"'{wrong}' in colon and rectum.*Known: {known}$"):
        call_command("pair", "colon", "--cell-type", "enterocytes", "--cell-type", wrong)
    assert find_pair("colon").is_default


def test_before_any_labels_are_loaded_the_default_cell_types_are_known():
    assert save_pair("liver", normals=[], cell_types=["Bile duct cells"]).normals == {
        "liver": ["cholangiocytes"]
    }
    with pytest.raises(InputError, match=r"Known: cholangiocytes, hepatocytes\. .*sync --tables"):
        save_pair("liver", normals=[], cell_types=["glial cells"])
