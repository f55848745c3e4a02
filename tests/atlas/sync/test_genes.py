import pytest

from atlas.catalog.genes import find_protein
from atlas.models import Annotation, AtlasEntry, GeneSummary, Protein, TissueImage
from atlas.sync.request import SyncRequest
from atlas.sync.service import plan_sync, run_sync
from tests.support.atlas_files import (
    CANCER_HEADER,
    NORMAL_HEADER,
    SUBCELLULAR_HEADER,
    antibody_xml,
    gene_id,
    gene_xml,
    table,
    zipped,
)
from tests.support.loopback_atlas import cut_off_silently, instead, status, web_page

TABLES = {
    ("normal_tissue", "normal_ihc_data"): table(NORMAL_HEADER, "1,ALPHA,colon,glandular cells,Low,Approved"),
    ("pathology", "cancer_data"): table(CANCER_HEADER, "1,ALPHA,colorectal cancer,9,1,0,0"),
    ("subcellular_location",) * 2: table(SUBCELLULAR_HEADER, "1,ALPHA,Approved,Cytosol,,Cytosol,"),
}


def sync(*genes, **options):
    return run_sync(SyncRequest(genes, **{"images": "none"} | options))


def patients():
    return sorted(TissueImage.objects.current().values_list("patient__name", flat=True))


def publish_tables(mirror, release):
    mirror.publish(gene_xml(3, "PROBED", release=release))
    for (old, new), content in TABLES.items():
        path = f"tsv/{new}" if release >= 24 else old
        mirror.files[f"/download/{path}.tsv.zip"] = zipped({"-": b"", "any name.tsv": content})


@pytest.mark.parametrize("name", ["ALPHA", "alpha", "a1", "ensg00000000001.18"])
def test_a_gene_by_any_of_its_names(mirror, name):
    mirror.publish(gene_xml(2, "ALPHA2", synonyms=["A10"]))
    assert sync(name).problems == []
    assert Protein.objects.get() == find_protein(name) == find_protein(gene_id(1))


def test_one_gene_under_several_names_is_fetched_once(mirror):
    assert sync("ALPHA", "A1", gene_id(1)).genes == len(mirror.asked("xml")) == 1


def test_a_symbol_outranks_a_synonym_that_is_already_stored(mirror):
    sync("ALPHA")
    mirror.publish(gene_xml(2, "A1"))
    sync("A1")
    assert find_protein("A1").ensembl_id == gene_id(2)


def test_a_new_symbol_finds_the_gene_of_an_old_release(mirror):
    mirror.genes[0]["Gene"] = "RENAMED"
    sync("RENAMED")
    assert find_protein("RENAMED").name == "ALPHA"


def test_ambiguous_and_unknown_genes_are_named_and_stop_no_other(mirror):
    mirror.publish(gene_xml(2, "BETA", synonyms=["A1"]))
    outcome = sync("A1", "NOPE", "2-Sep", gene_id(9), "ALPHA")
    ambiguous, unknown, date, absent = outcome.problems
    assert f"'A1' could be ALPHA ({gene_id(1)}), BETA ({gene_id(2)})" in ambiguous
    assert unknown.startswith("NOPE: unknown gene")
    assert "date" in date
    assert f"{gene_id(9)} is not in {mirror.url}" in absent
    assert outcome.genes == 1


@pytest.mark.parametrize("fault", [status(404), web_page, instead(b'{"error": 1}')])
def test_without_a_search_symbols_come_from_a_table(mirror, fault):
    mirror.fail("search", fault, times=100)
    assert "Give its Ensembl id" in sync("ALPHA").problems[0]
    publish_tables(mirror, 23)
    assert sync("ALPHA").genes == 1
    assert not GeneSummary.objects.filter(from_table=True).exists()


def test_a_new_release_adds_relabels_and_withdraws(mirror):
    sync("ALPHA", images="tissue")
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[4, 6], level="Faint"), release=21))
    outcome = sync("ALPHA", images="tissue")
    assert (outcome.cores, patients()) == (1, ["1", "2", "4", "6"])
    assert Annotation.objects.current().get(patient__name="4").level == "faint"
    assert outcome.notes == ["Terms that Markerlens does not know, kept as they are: faint"]
    assert TissueImage.objects.get(patient__name="3").blob.read()


def test_a_point_release_shows_only_in_the_content(mirror):
    sync("ALPHA")
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[4])))
    sync("ALPHA")
    assert patients() == ["1", "2", "4"]


@pytest.mark.parametrize(
    "fault",
    [
        status(404),
        status(500),
        web_page,
        cut_off_silently,
        instead(b""),
        instead(b"<proteinAtlas/>"),
        instead(gene_xml(2, "BETA", release=21)),
        instead(gene_xml(1, "ALPHA", release=21).replace(b"<rnaExpression/>", b"")),
    ],
)
def test_a_failed_or_empty_fetch_withdraws_nothing(mirror, fault):
    sync("ALPHA")
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[4]), release=21))
    mirror.fail("xml", fault, times=100)
    assert [problem[:6] for problem in sync("ALPHA").problems] == ["ALPHA:"]
    assert (patients(), AtlasEntry.objects.get().release) == (["1", "2", "3", "4", "5"], "20")
    mirror.heal()
    sync("ALPHA")
    assert patients() == ["1", "2", "4"]


def test_an_entry_with_no_id_is_not_called_another_gene(mirror):
    mirror.fail("xml", instead(b"<entry/>"), times=100)
    assert sync("ALPHA").problems == ["ALPHA: the XML holds no gene's entry"]


def test_an_older_release_does_not_undo_a_newer_one(mirror):
    sync("ALPHA")
    mirror.publish(gene_xml(1, "ALPHA", antibody_xml(cancer=[8]), release="18.1"), under="/v18")
    assert plan_sync(SyncRequest(["ALPHA"], release="18")).cores == 5
    assert "newer than 18.1: ALPHA" in sync("ALPHA", release="18").notes[0]
    assert patients() == ["1", "2", "3", "4", "5"]


def test_a_mirror_of_another_release_is_not_taken_for_the_one_asked(mirror):
    assert sync("ALPHA", release="18").problems == ["ALPHA: the server has release 20 in place of 18"]
    assert sync("ALPHA", release="20").problems == []


@pytest.mark.parametrize("release", [23, 25])
def test_the_tables_of_either_era_get_the_release_that_the_xml_names(mirror, release):
    publish_tables(mirror, release)
    plan = plan_sync(SyncRequest(tables=True))
    outcome = sync(tables=True)
    assert (plan.tables, plan.bytes) == (outcome.tables, outcome.bytes)
    assert sorted(GeneSummary.objects.current().values_list("kind", "release")) == [
        (kind, str(release)) for kind in ("cancer", "normal", "subcellular")
    ]
    assert 404 not in mirror.statuses
    assert sync(tables=True).tables == plan_sync(SyncRequest(tables=True)).tables == 0
    assert mirror.statuses.count(304) == 3


@pytest.mark.parametrize(
    "fault", [status(403), web_page, cut_off_silently, instead(zipped({"a.tsv": table(CANCER_HEADER)}))]
)
def test_one_bad_table_stops_no_other_and_is_asked_for_again(mirror, fault):
    publish_tables(mirror, 23)
    mirror.fail("pathology", fault, times=100)
    outcome = sync(tables=True)
    assert (outcome.tables, len(outcome.problems)) == (2, 1)
    mirror.heal()
    assert sync(tables=True).tables == 1


def test_tables_of_no_known_release_say_so(mirror):
    publish_tables(mirror, 23)
    del mirror.files[f"/{gene_id(3)}.xml"]
    assert "release is unknown" in sync(tables=True).notes[0]
    sync(tables=True, release="23")
    assert set(GeneSummary.objects.current().values_list("release", flat=True)) == {"", "23"}


def test_a_mirrors_password_is_sent_and_never_logged(mirror, settings, caplog):
    caplog.set_level("DEBUG")
    settings.ATLAS_URL = mirror.url.replace("//", "//lab:hush@")
    assert sync("ALPHA").genes == 1
    assert mirror.requests[0].headers["Authorization"] == "Basic bGFiOmh1c2g="
    assert "hush" not in caplog.text
