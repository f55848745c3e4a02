from atlas.ingest.batches import withdraw_batch
from atlas.models import Protein
from atlas.review import decisions
from tests.support.atlas_files import antibody_xml, gene_id, gene_xml, load
from tests.support.builders import make_antibody, make_core
from tests.support.visiting import make_field, rows, text


def names(visitor, **query):
    return [row[0] for row in rows(visitor.open("/proteins/", **query))]


def test_search_finds_symbols_synonyms_ids_and_antibodies(curator):
    load(gene_xml(1, "ALPHA", antibody_xml(7), synonyms=["P53"]))
    load(gene_xml(2, "AP53B", antibody_xml(8)))
    load(gene_xml(3, "P53X"))
    for query, found in {
        " alpha ": ["ALPHA"],
        "p53": ["ALPHA", "P53X", "AP53B"],
        f"{gene_id(2).lower()}.4": ["AP53B"],
        "hpa000007": ["ALPHA"],
        "%": [],
    }.items():
        assert names(curator, q=query) == found, query


def test_filters_and_sorting_come_from_the_address(study, curator):
    other = make_antibody("OTHER", cohort="Second")
    assert names(curator) == ["FLAT1", "OTHER", "UP1"]
    assert names(curator, sort="-name") == ["UP1", "OTHER", "FLAT1"]
    assert names(curator, sort="-expression") == names(curator, sort="rank") == ["UP1", "FLAT1", "OTHER"]
    assert names(curator, sort="expression") == ["FLAT1", "UP1", "OTHER"]
    assert names(curator, cohort=other.cohort_id) == ["OTHER"]
    assert names(curator, images="cores") == ["FLAT1", "UP1"]
    assert names(curator, call="no_evidence") == ["FLAT1"]
    for only_up in (
        {"call": "candidate"},
        {"call": "shortlisted"},
        {"images": "fields"},
        {"pattern": "nucleus"},
    ):
        assert names(curator, **only_up) == ["UP1"]
    headings = curator.open("/proteins/", q="1", sort="name").xpath("//thead//a/@href")
    assert headings[0] == "?q=1&sort=-name#listing"


def test_the_pattern_filter_follows_a_correction(curator):
    field = make_field(make_antibody("ALPHA"), "nucleus")
    decisions.correct(field, decisions.Labels(locations=["Vesicles"]), author=curator.user, seen=None)
    assert (names(curator, pattern="nucleus"), names(curator, pattern="punctate")) == ([], ["ALPHA"])


def test_pages_hold_each_protein_once(curator):
    Protein.objects.bulk_create(Protein(name=f"G{n:03}", folded_name=f"g{n:03}") for n in range(40))
    assert names(curator) + names(curator, page=2) == [f"G{n:03}" for n in range(40)]


def test_a_protein_shows_its_cores_by_arm_and_its_runs(study, curator):
    page = curator.open(f"/proteins/{study.protein.pk}/")
    normal, cancer = page.find_class("arm")
    assert [text(name) for name in normal.xpath(".//article/p/b")] == ["N0", "N1", "N2"]
    assert {text(one) for one in normal.find_class("image-labels")} == {"Modelnot detected"}
    assert len(cancer.find_class("specimen")) == 7
    assert [row[1] for row in rows(page)] == ["Candidate", "Candidate"]


def test_predictions_stand_beside_the_labels_of_the_atlas(curator):
    load(gene_xml(1, "ALPHA", antibody_xml(liver=[5], fields=[9])))
    protein = Protein.objects.get()
    antibody = protein.targets.get().antibody
    make_core(antibody, "cancer", "3", level=1, url="https://images.example/3.jpg")
    make_field(antibody, "golgi", cell_line="U2OS")
    page = curator.open(f"/proteins/{protein.pk}/")
    assert "Modellow cytoplasmic Atlashigh nuclear" in text(page.find_class("cancer")[0])
    assert "PredictedGolgi Atlascytosol" in text(page.get_element_by_id("fluorescence"))
    liver = page.xpath("//option[starts-with(., 'Liver')]/@value")[0]
    assert "Liver" in [
        text(title) for title in curator.open(f"/proteins/{protein.pk}/", tissue=liver).iter("h2")
    ]


def test_withdrawn_images_leave_the_protein_but_not_the_run(study, curator):
    withdraw_batch(study.batch)
    assert not curator.open(f"/proteins/{study.protein.pk}/").find_class("specimen")
    assert (
        len(curator.open(f"/runs/{study.run.pk}/proteins/{study.protein.pk}/").find_class("specimen")) == 10
    )
    assert curator.open(f"/cores/{study.core.pk}/").find_class("withdrawn")
