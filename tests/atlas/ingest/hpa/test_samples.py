"""Real files of the Atlas. Expected counts come from a plain reading of the XML, or from its own tables."""

import io
from pathlib import PurePath
from xml.etree import ElementTree

import pandas as pd
import pytest
from django.db import transaction

from atlas.catalog.gene_lists import COLON_MARKERS
from atlas.ingest.hpa.xml import read_entries
from atlas.models import Annotation, Antibody, Field, GeneSummary, TissueImage
from tests.support.atlas_files import load
from tests.support.loopback_atlas import sample_xml

pytestmark = pytest.mark.django_db


def cell_lines():
    return set(Field.objects.current().values_list("cell_line", flat=True))


def rows_of(samples, name, genes):
    table = pd.read_csv(samples / "atlas" / "tsv" / name, sep="\t", dtype=str, keep_default_na=False)
    return table[table["Gene name"].isin(genes)]


def load_rows(samples, name, *genes):
    load(rows_of(samples, name, genes).to_csv(sep="\t", index=False).encode(), name=name)


def labels(gene, kind):
    return GeneSummary.objects.current().get(protein__name=gene, kind=kind).labels


@pytest.mark.parametrize(
    ("release", "gene"),
    [
        (16, "TSPAN6"),
        (18, "CCNB1"),
        (19, "KMT2B"),
        (20, "GALNTL5"),
        (20, "GTF2H5"),
        (20, "TRIM37"),
        (25, "IVL"),
    ],
)
def test_every_core_is_listed_once_and_no_term_is_unknown(samples, release, gene):
    xml = sample_xml(samples, release, gene)
    writer = load(xml)
    urls = ElementTree.fromstring(xml).iterfind(".//antibody/tissueExpression/data/patient//imageUrl")
    expected = sorted(PurePath(url).name for url in {url.text for url in urls})
    assert sorted(TissueImage.objects.current().values_list("name", flat=True)) == expected
    assert (writer.counts, writer.batch.notes) == ({"added": 1}, [])
    assert load(xml).counts == {"unchanged": 1}


@pytest.mark.parametrize(("release", "gene"), [(18, "CCNB1"), (20, "GNAS")])
def test_levels_follow_from_intensity_and_quantity(samples, release, gene):
    levels = {
        "weak": ("not_detected", "low", "low"),
        "moderate": ("low", "medium", "medium"),
        "strong": ("medium", "high", "high"),
    }
    (entry,) = read_entries(io.BytesIO(sample_xml(samples, release, gene)))
    assays = [assay for antibody in entry.antibodies for assay in antibody.tissues]
    grades = {donor.grade for assay in assays for donor in assay.donors if donor.grade}
    stained = [grade for grade in grades if grade.intensity != "negative"]
    assert len(stained) > 8
    for grade in stained:
        assert grade.level == levels[grade.intensity][("<25%", "75%-25%", ">75%").index(grade.quantity)]


def test_tspan6_has_two_of_three_cell_lines_replaced_in_release_20(samples):
    load(sample_xml(samples, 18, "TSPAN6"))
    before = cell_lines()
    load(sample_xml(samples, 20, "TSPAN6"))
    after = cell_lines()
    assert (len(before), len(after), len(before & after)) == (3, 3, 1)
    load(sample_xml(samples, 19, "TSPAN6"))
    assert cell_lines() == after


@pytest.mark.parametrize("gene", ["CDH6", "GALNTL5"])
def test_an_upgrade_ends_where_a_fresh_load_does(samples, gene):
    def in_effect():
        return [
            sorted(model.objects.current().values_list("antibody__name", *columns), key=str)
            for model, columns in (
                (TissueImage, ("url", "tissue__name", "patient__name")),
                (Field, ("url", "cell_line")),
                (Annotation, ("tissue__name", "patient__name", "cell_type", "level", "locations")),
            )
        ]

    with transaction.atomic():
        load(sample_xml(samples, 20, gene))
        fresh = in_effect()
        transaction.set_rollback(True)
    load(sample_xml(samples, 18, gene))
    assert in_effect() != fresh
    load(sample_xml(samples, 20, gene))
    assert in_effect() == fresh


def test_one_antibodys_patients_add_up_to_the_cancer_table(samples):
    load(sample_xml(samples, 20, "ARG2"))
    load_rows(samples, "v20_pathology.tsv.zip", "ARG2")
    summaries = GeneSummary.objects.current().filter(kind="cancer")
    counted = [row.labels for row in summaries.filter(from_table=False)]
    assert Antibody.objects.count() > 1
    assert counted.count(summaries.get(from_table=True).labels) == 1


def test_known_values_of_release_23(samples):
    load_rows(samples, "v23_normal_tissue.tsv.zip", "CLDN1", "CA2")
    load_rows(samples, "v23_pathology.tsv.zip", "CLDN1", "CA2")
    assert labels("CLDN1", "normal")["colon"]["glandular cells"] == "not_detected"
    assert labels("CA2", "normal")["colon"]["enterocytes"] == "high"
    assert labels("CLDN1", "cancer")["colorectal cancer"] == [0, 1, 5, 6]
    assert labels("CA2", "cancer")["colorectal cancer"] == [12, 0, 0, 0]


def test_the_colon_markers_have_the_ids_that_the_atlas_gives_them(samples):
    rows = rows_of(samples, "v23_pathology.tsv.zip", COLON_MARKERS)
    assert dict(zip(rows["Gene name"], rows["Gene"], strict=True)) == COLON_MARKERS
    assert len(COLON_MARKERS) == 22


def test_the_oldest_and_newest_subcellular_layouts(samples):
    load_rows(samples, "v17_subcellular_location.tsv.gz", "TSPAN6")
    assert labels("TSPAN6", "subcellular") == {"main": ["cytosol"], "additional": []}
    writer = load((samples / "atlas" / "tsv" / "v24plus_subcellular_location_excerpt.tsv").read_bytes())
    assert labels("BAD", "subcellular") == {
        "main": ["mitochondria"],
        "additional": ["end piece", "mid piece", "principal piece"],
    }
    assert writer.batch.notes == []
