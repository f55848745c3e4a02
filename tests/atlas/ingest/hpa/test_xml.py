import gzip
import io

import pytest

from atlas.catalog.genes import find_protein
from atlas.errors import LimitError
from atlas.ingest.files import ingest_paths
from atlas.ingest.hpa.xml import read_entries
from atlas.models import Annotation, Antibody, Field, GeneSummary, Target, TissueImage
from tests.support.atlas_files import antibody_xml, gene_id, gene_xml, load

pytestmark = pytest.mark.django_db


def patients():
    return sorted(TissueImage.objects.current().values_list("patient__name", flat=True))


def outcomes(writer):
    return [(item.outcome, item.reason) for item in writer.items]


def document(*genes):
    entries = (gene.removeprefix(b"<proteinAtlas>").removesuffix(b"</proteinAtlas>") for gene in genes)
    return b"<proteinAtlas>" + b"".join(entries) + b"</proteinAtlas>"


def test_labels_stay_at_the_level_where_they_were_given():
    load(gene_xml(1, "A", antibody_xml(fields=[9])))
    columns = ("tissue__name", "cell_type", "patient__name", "cell_line", "level", "locations")
    assert sorted(Annotation.objects.current().values_list(*columns), key=str) == [
        ("colon", "glandular cells", None, "", "low", []),
        ("colorectal cancer", "", "3", "", "high", []),
        ("colorectal cancer", "", "4", "", "high", []),
        (None, "", None, "U-2 OS", "", ["cytosol"]),
    ]


@pytest.mark.parametrize("assay", [b"pathology", b"cancer"])
def test_both_names_of_the_cancer_assay(assay):
    load(gene_xml(1, "A", antibody_xml()).replace(b"pathology", assay))
    assert TissueImage.objects.current().filter(tissue__is_cancer=True).count() == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'type="human"', b'type="sirna"'),
        (b'type="human"', b'type="gfp"'),
        (b'type="human"', b'type="human" subtype="ciliated cell lines"'),
        (b"sampleImage", b"selected"),
    ],
)
def test_other_assays_and_showcase_pictures_are_no_fields(old, new):
    load(gene_xml(1, "A", antibody_xml(fields=[9])).replace(old, new))
    assert not Field.objects.exists()


def test_an_antibody_inside_the_protein_structure_is_none():
    load(gene_xml(1, "A", antibody_xml(), '<proteinstructure><antibody id="HPA000099"/></proteinstructure>'))
    assert Antibody.objects.get().name == "HPA000007"


def test_an_image_is_the_same_on_another_host():
    load(gene_xml(1, "A", antibody_xml(), release=18, host="http://v18.proteinatlas.org/images"))
    before = set(TissueImage.objects.values_list("pk", flat=True))
    load(gene_xml(1, "A", antibody_xml()))
    assert set(TissueImage.objects.current().values_list("pk", flat=True)) == before
    assert TissueImage.objects.get(key="1_A_1_1").url == "http://images.proteinatlas.org/7/1_A_1_1.jpg"


def test_a_withdrawn_image_comes_back_as_the_same_row():
    for release, cancer in ((18, [3, 4]), (19, [4]), (20, [3, 4])):
        load(gene_xml(1, "A", antibody_xml(cancer=cancer), release=release))
        assert patients() == ["1", "2", *map(str, cancer)]
    assert TissueImage.objects.count() == 4


def test_an_antibody_keeps_its_images_while_any_gene_lists_it():
    load(document(gene_xml(1, "A", antibody_xml()), gene_xml(2, "B", antibody_xml())))
    load(gene_xml(1, "A", release=21))
    assert (Target.objects.current().get().protein.name, len(patients())) == ("B", 4)
    load(gene_xml(2, "B", release=21))
    assert patients() == []


def test_an_older_file_of_one_gene_leaves_an_antibody_that_another_has_updated():
    load(gene_xml(1, "A", antibody_xml(cancer=[4]), release=21))
    load(gene_xml(2, "B", antibody_xml(), release=18))
    assert (patients(), Target.objects.current().count()) == (["1", "2", "4"], 2)


@pytest.mark.parametrize("order", [(18, 20), (20, 18)])
def test_the_newest_symbol_wins_and_the_old_one_still_finds_it(order):
    for release in order:
        load(gene_xml(1, {18: "OLD", 20: "NEW"}[release], release=release))
    assert find_protein("old").name == "NEW"


def test_an_interrupted_load_changes_nothing_until_it_is_repeated():
    load(gene_xml(1, "A", antibody_xml(), release=18))
    newer = gene_xml(1, "A", antibody_xml(cancer=[4, 5]))
    load(newer, finish=False)
    assert patients() == ["1", "2", "3", "4"]
    load(newer)
    assert patients() == ["1", "2", "4", "5"]


def test_an_interrupted_load_is_named_when_an_older_release_meets_it():
    load(gene_xml(1, "A", antibody_xml(cancer=[4, 5])), finish=False)
    ((outcome, reason),) = outcomes(load(gene_xml(1, "A", antibody_xml(), release=18)))
    assert (outcome, reason[:36]) == ("failed", "a load of release 20 is under way or")


@pytest.mark.parametrize(
    ("given", "version", "release"), [("21", 20, "21"), ("", "16.1", "16.1"), ("", "", "19")]
)
def test_the_release_is_the_option_or_the_version_or_the_name(given, version, release):
    load(gene_xml(1, "A", antibody_xml(), release=version), name="v19_A.xml", release=given)
    assert set(GeneSummary.objects.values_list("release", flat=True)) == {release}


def test_unknown_terms_are_kept_and_reported():
    xml = gene_xml(1, "A", antibody_xml(level="Faint", location="New organelle", fields=[9]))
    writer = load(xml.replace(b">Colon<", b">Gill<").replace(b"&gt;75%", b"most"))
    assert writer.batch.notes[0].endswith(": faint, gill, most, new organelle")
    assert TissueImage.objects.current().filter(tissue__name="gill").count() == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_breaks_off_leaves_whole_genes(pack):
    genes = [gene_xml(number, f"G{number}", antibody_xml(number, cancer=range(300))) for number in (1, 2, 3)]
    whole = pack(document(*genes))
    writer = load(whole[: len(whole) * 9 // 10])
    assert writer.items[-1].outcome == "failed"
    assert "cut off" in writer.items[-1].reason
    assert [antibody.cores.current().count() for antibody in Antibody.objects.all()] in ([300], [300, 300])


@pytest.mark.parametrize(
    ("xml", "outcome", "reason"),
    [
        (b"<proteinAtlas/>", "failed", "holds no entry"),
        (b"<html><body>Not found</body></html>", "skipped", "its root is <html>"),
        (b'<!DOCTYPE entry [<!ENTITY a "b">]><entry>&a;</entry>', "failed", "DOCTYPE"),
        (b"<entry><name>A</name></entry>", "skipped", "no Ensembl identifier"),
        (gene_xml(1, "A", release="next"), "failed", "not an Atlas release"),
    ],
)
def test_other_xml_is_refused_with_its_reason(xml, outcome, reason):
    ((found, why),) = outcomes(load(xml))
    assert found == outcome
    assert reason in why


def test_an_entry_is_handed_over_before_the_rest_is_read():
    stream = io.BytesIO(document(*(gene_xml(number, "G", antibody_xml()) for number in range(2000))))
    assert next(read_entries(stream)).ensembl_id == gene_id(0)
    assert stream.tell() < len(stream.getvalue()) / 20


def test_progress_moves_within_one_file(tmp_path):
    (tmp_path / "bulk.xml").write_bytes(document(*(gene_xml(n, "G", antibody_xml()) for n in range(500))))
    shares = []
    list(ingest_paths([tmp_path / "bulk.xml"], dry_run=True, progress=lambda share, _: shares.append(share)))
    assert {int(4 * share) for share in shares} == {0, 1, 2, 3, 4}


def test_the_size_limit_is_per_entry(monkeypatch):
    monkeypatch.setattr("atlas.ingest.hpa.xml.MAX_ENTRY_BYTES", 100_000)
    small = [gene_xml(number, "G", antibody_xml()) for number in range(300)]
    assert len(list(read_entries(io.BytesIO(document(*small))))) == 300
    with pytest.raises(LimitError):
        list(read_entries(io.BytesIO(gene_xml(1, "G", antibody_xml(cancer=range(1000))))))
