import zipfile

import openpyxl
import pytest

from atlas.catalog.genes import add_synonyms, register_atlas_proteins
from atlas.ingest.batches import withdraw_batch
from atlas.ingest.files import ingest_paths
from atlas.models import Analysis, Annotation, Batch, Blob, Field, Patient, Protein, Target, TissueImage
from tests.support.builders import tiny_png

pytestmark = pytest.mark.django_db

HEADER = "image,gene,antibody,condition,tissue,patient"
ROWS = ["a.png,TP53,Ab1,normal,colon,P1", "b.png,TP53,Ab1,cancer,colorectal cancer,P2"]


@pytest.fixture
def load(tmp_path):
    for seed, name in enumerate("abc"):
        (tmp_path / f"{name}.png").write_bytes(tiny_png(seed))

    def load(*lines, encoding="utf-8", **options):
        (tmp_path / "sheet.csv").write_text("\n".join(lines), encoding)
        (writer,) = ingest_paths([tmp_path / "sheet.csv"], **options)
        return writer

    return load


def stored():
    cores = TissueImage.objects.current().order_by("name")
    return list(cores.values_list("name", "tissue__name", "tissue__is_cancer", "patient__name"))


CLEAN = [("a.png", "colon", False, "P1"), ("b.png", "colorectal cancer", True, "P2")]


def test_a_sheet_stores_its_cores_and_queues_them(load):
    assert load(HEADER, *ROWS).counts == {"added": 2}
    assert stored() == CLEAN
    assert Analysis.objects.filter(state="pending").count() == 2
    assert TissueImage.objects.get(name="a.png").blob.read() == tiny_png(0)


def test_loading_twice_adds_nothing(load):
    load(HEADER, *ROWS)
    models = (Analysis, Batch, Blob, Patient, Protein, Target, TissueImage)
    before = [model.objects.count() for model in models]
    assert load(HEADER, *ROWS).counts == {"unchanged": 2}
    assert [model.objects.count() for model in models] == before


def test_a_dry_run_stores_nothing(load):
    assert load(HEADER, *ROWS, "x.png,TP53,Ab1,normal,colon,P3", dry_run=True).counts == {
        "valid": 2,
        "failed": 1,
    }
    assert not any(model.objects.exists() for model in (Batch, Blob, Protein, Patient))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_sheet_as_people_save_it(load, encoding):
    lines = ["Colon study – batch 1", "", "Image; GENE ;Antibody;Condition;Tissue;Patient", ";;;;;"]
    load(*lines, "A.PNG;TP53;Ab1;Normal;Colon;P1", "b;tp53;AB1;Tumour; colon ;P2 ", encoding=encoding)
    assert stored() == CLEAN
    assert Target.objects.count() == 1


def test_a_workbook(load, tmp_path):
    workbook = openpyxl.Workbook()
    for line in (HEADER, *ROWS):
        workbook.active.append(line.split(","))
    workbook.save(tmp_path / "sheet.xlsx")
    list(ingest_paths([tmp_path / "sheet.xlsx"]))
    assert stored() == CLEAN


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("missing.png,TP53,Ab1,normal,colon,P9", "missing.png was not found"),
        ("c.png,,Ab1,normal,colon,", "the gene and the patient are empty"),
        ("c.png,TP53,Ab1,benign,colon,P9", "'benign' is neither normal nor cancer"),
        ("c.png,2-Sep,Ab1,normal,colon,P9", "looks like a date"),
        (f"c.png,TP53,{'x' * 101},normal,colon,P9", "the antibody is longer than the limit"),
        ("sheet.csv,TP53,Ab1,normal,colon,P9", "sheet.csv: "),
        ("a.png,TP53,Ab1,normal,colon,P9", "line 2 gives the same image as patient P1"),
        ("a.png,TP53,Ab1,normal,colon,P1,,0.5", "line 2 gives the same image another mask, pixel size"),
        ("c.png,TP53,Ab1,normal,colon,P9,very high", "the level 'very high' is not one of"),
        ("c.png,TP53,Ab1,normal,colon,P9,,400", "the pixel size '400'"),
        ("c.png,TP53,Ab1,normal,colon,P9,,,human protein atlas", "name your study"),
        ("c.png,TP53,Ab1,normal,colon,P9,,,,one too many", "10 cells, but the header has 9"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_go_on(load, row, cause):
    writer = load(HEADER + ",level,pixel_size,cohort", ROWS[0], row, ROWS[1])
    (failed,) = (item for item in writer.items if item.outcome == "failed")
    assert cause in failed.reason
    assert failed.row == 3
    assert stored() == CLEAN
    assert Blob.objects.count() == Patient.objects.count() == 2


def test_two_rows_cannot_give_one_core_two_histologies(load):
    writer = load(HEADER + ",histology", ROWS[1] + ",mucinous", ROWS[1] + ",serrated")
    assert writer.items[1].reason.endswith("colorectal cancer, mucinous")


def test_missing_columns_are_named(load):
    (item,) = load("image,gene", "a.png,TP53").items
    assert "lacks the columns antibody, condition, tissue, patient" in item.reason


def test_the_format_is_told_by_content(load, tmp_path):
    (tmp_path / "d.jpg").write_bytes(tiny_png(7))
    load(HEADER, "d.jpg,TP53,Ab1,normal,colon,P1")
    assert TissueImage.objects.get().blob.extension == "png"


def test_genes_and_tissues_are_matched_and_the_others_listed(load):
    add_synonyms(
        register_atlas_proteins({"ENSG00000141510": "TP53"}, release="23")["ENSG00000141510"], ["p53"]
    )
    writer = load(HEADER, "a.png,P53,Ab1,normal,colon,P1", "b.png,MYGENE,Ab1,normal,colno,P1")
    assert Target.objects.filter(protein__ensembl_id="ENSG00000141510").count() == 1
    assert [note.partition(": ")[2] for note in writer.batch.notes] == [
        "MYGENE",
        "colno (did you mean colon?)",
    ]


def test_a_later_sheet_corrects_a_patient_and_a_label(load):
    load(HEADER + ",level", ROWS[0] + ",low", ROWS[1] + ",low")
    writer = load(HEADER + ",level", "a.png,TP53,Ab1,normal,colon,P7,low", ROWS[1] + ",High")
    assert writer.counts == {"updated": 2}
    assert stored() == [("a.png", "colon", False, "P7"), CLEAN[1]]
    load(HEADER, ROWS[1])
    assert sorted(Annotation.objects.current().values_list("level", flat=True)) == ["high", "low"]


def test_a_renamed_file_is_the_same_core(load, tmp_path):
    load(HEADER, *ROWS)
    (tmp_path / "a.png").rename(tmp_path / "renamed.png")
    assert load(HEADER, "renamed.png,TP53,Ab1,normal,colon,P1").counts == {"unchanged": 1}


def test_a_new_pixel_size_queues_a_new_analysis(load):
    load(HEADER, ROWS[0])
    load(HEADER + ",pixel_size", ROWS[0] + ',"0,25"')
    assert TissueImage.objects.get().analysis.given_pixel_size == 0.25


def test_patients_belong_to_their_cohort(load):
    load(HEADER + ",cohort", ROWS[0] + ",One", ROWS[0] + ",Two")
    assert sorted(Patient.objects.values_list("cohort__name", "name")) == [("One", "P1"), ("Two", "P1")]


def test_withdrawing_a_batch_keeps_later_ones_and_can_be_reversed(load):
    first = load(HEADER, ROWS[0]).batch
    load(HEADER, ROWS[1])
    withdraw_batch(first)
    assert stored() == CLEAN[1:]
    assert Target.objects.current().count() == 1
    assert load(HEADER, *ROWS).counts == {"added": 1, "unchanged": 1}
    assert stored() == CLEAN


def test_withdrawing_a_batch_undoes_its_corrections_but_not_later_ones(load):
    load(HEADER + ",level", *(row + ",low" for row in ROWS))
    analysis = TissueImage.objects.get(name="a.png").analysis
    swapped = ["a.png,TP53,Ab1,cancer,colon,P2,high,0.3", "b.png,TP53,Ab1,normal,colon,P1,high,"]
    mistaken = load(HEADER + ",level,pixel_size", *swapped).batch
    load(HEADER, "b.png,TP53,Ab1,normal,colon,P9")
    withdraw_batch(mistaken)
    assert stored() == [CLEAN[0], (*CLEAN[1][:3], "P9")]
    assert TissueImage.objects.get(name="a.png").analysis == analysis
    assert list(Annotation.objects.current().values_list("level", flat=True)) == ["low", "low"]


def test_an_interrupted_load_shows_nothing_and_the_next_completes_it(load):
    def interrupt(share, activity):
        if 0 < share < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(HEADER, *ROWS, progress=interrupt)
    assert (TissueImage.objects.count(), stored()) == (1, [])
    assert load(HEADER, *ROWS).counts == {"added": 2}
    assert stored() == CLEAN


def test_fields_are_found_by_their_stem(load, tmp_path):
    for seed, colour in enumerate(["Blue", "green"]):
        (tmp_path / f"well1_{colour}.png").write_bytes(tiny_png(seed))
    lines = ("field,gene,antibody,cell_line,locations", "well1,TP53,Ab1,U2OS,Nucleoplasm; cytosol")
    load(*lines)
    field = Field.objects.get()
    assert (field.name, field.cell_line, field.files.count()) == ("well1", "U2OS", 2)
    assert field.annotations.get().locations == ["cytosol", "nucleoplasm"]
    assert load(*lines).counts == {"unchanged": 1}


@pytest.mark.parametrize(
    "lines",
    [
        ("position,patient,condition", "A1,P1,normal", "b-02,P2,tumour"),
        (",1,2", "A,P1 normal,-", "B,,P2 tumour"),
    ],
)
def test_an_array_map_loads_as_a_sheet_does(load, tmp_path, lines):
    (tmp_path / "a.png").rename(tmp_path / "A-1.png")
    (tmp_path / "b.png").rename(tmp_path / "B-2.png")
    load(*lines, defaults={"gene": "TP53", "antibody": "Ab1", "tissue": "colon"})
    assert stored() == [("A-1.png", *CLEAN[0][1:]), ("B-2.png", *CLEAN[1][1:])]


def test_in_a_folder_other_tables_are_skipped_but_a_named_one_fails(load, tmp_path):
    (tmp_path / "notes.csv").write_text("sample,weight\n1,2")
    assert [writer.counts for writer in ingest_paths([tmp_path])] == [{"skipped": 1}]
    assert [writer.counts for writer in ingest_paths([tmp_path / "notes.csv"])] == [{"failed": 1}]


def test_the_results_of_analyze_are_not_stored_as_labels(load, tmp_path):
    load(HEADER + ",level", ROWS[0] + ",low")
    (tmp_path / "tissue.csv").write_text(f"{HEADER},status,level,pixel_size_source\n{ROWS[0]},ok,high,nuclei")
    (tmp_path / "features.csv").write_text("image,histogram_1\na.png,0.5")
    counts = {writer.batch.name: writer.counts for writer in ingest_paths([tmp_path])}
    assert counts == {
        "features.csv": {"skipped": 1},
        "sheet.csv": {"unchanged": 1},
        "tissue.csv": {"skipped": 1},
    }
    assert [label.level for label in Annotation.objects.current()] == ["low"]


def test_a_region_that_cannot_be_looked_up_fails_only_its_row(load):
    writer = load(HEADER + ",region", f"c.png,TP53,Ab1,normal,colon,P9,{'r' * 300}/c.png", *ROWS)
    assert writer.counts == {"failed": 1, "added": 2}


def test_an_archive_in_an_unknown_compression_gets_a_reason(tmp_path):
    with zipfile.ZipFile(tmp_path / "tables.zip", "w") as archive:
        archive.writestr("pathology.tsv", "Gene")
        archive.infolist()[0].compress_type = 9  # Deflate64
    (writer,) = ingest_paths([tmp_path / "tables.zip"])
    assert "unpack it first" in writer.items[0].reason
