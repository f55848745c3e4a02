import base64
import json
import os
import subprocess
import sys

import lxml.html
import numpy as np
import pandas as pd
import pytest

from screening.report import cards, formats
from tests.support.score_tables import CYTOPLASMIC, NUCLEAR, cores

LOW, HIGH = (1, *CYTOPLASMIC), (3, *CYTOPLASMIC)
STUDY = [
    cores([LOW] * 3, [(level, *CYTOPLASMIC) for level in (2.8, 3, 2.6, 2.9, 2.7)], gene="GAINED"),
    cores([HIGH] * 2, [(3, *NUCLEAR)] * 5, gene="MOVED", reliability="uncertain"),
    cores([LOW] * 3, [(3, *NUCLEAR)] * 5, gene="BOTH", antibody="HPA000001"),
    cores([HIGH] * 3, [(0, *CYTOPLASMIC)] * 3 + [HIGH] * 9, gene="SUBGROUP"),
    cores([LOW] * 3, [LOW] * 5, gene="SAME"),
    cores([LOW], [HIGH] * 5, gene="FEW"),
]


def page_of(folder):
    return lxml.html.fromstring((folder / "report.html").read_text("utf-8"))


def words(node):
    return " ".join(" ".join(node.itertext()).split())


def card_of(page, name):
    return page.xpath("//article[.//h3=$name]", name=name)[0]


@pytest.fixture(scope="module")
def study(write_report):
    return write_report(
        *STUDY, thumbnail=str.encode, fluorescence={"MOVED": "nucleoplasm"}, left_out={"excluded": 4}
    )


def test_csv_and_json_hold_the_same_results(study):
    results = pd.read_csv(study / "results.csv")
    document = json.loads((study / "results.json").read_text("utf-8"))
    assert results["gene"].tolist() == ["BOTH", "MOVED", "GAINED", "SUBGROUP", "SAME", "FEW"]
    assert [row["p_value"] for row in document["results"]] == pytest.approx([*results["p_value"][:5], None])
    assert document["summary"]["found_by"]["candidate"] == {"location": 2, "expression": 2, "either": 3}
    assert document["left_out"] == {"excluded": 4}
    assert len(pd.read_csv(study / "patients.csv")) == sum(map(len, STUDY))
    assert pd.read_csv(study / "antibodies.csv").loc[0, "antibody"] == "HPA000001"


def test_the_page_says_what_was_found_and_what_it_is_not(study):
    page = page_of(study)
    summary = words(page.get_element_by_id("summary"))
    assert "3 of 5 tested proteins are candidate markers" in summary
    assert "Candidates 2 2 3" in summary
    assert "research candidates, not diagnoses" in summary
    assert "over 5 proteins" in words(page.get_element_by_id("methods"))
    assert "Images and annotations: the Human Protein Atlas" in words(page.find(".//footer"))
    same, few = map(words, page.xpath("//table[@id='results']/tbody/tr")[-2:])
    assert "No evidence stays low smallest detectable change:" in same
    assert "Too few patients needs 2 normal and 3 cancer" in few


WITHOUT_DJANGO = """
import sys, pandas
from datetime import datetime
from pathlib import Path
from django.conf import settings
from screening.report.context import ReportContext
from screening.report.outputs import write_outputs
from screening.statistics.parameters import ScreenParameters
from screening.statistics.screen import screen_scores

folder = Path(sys.argv[1])
scores = pandas.read_csv(folder / "scores.csv")
for method in ("default", "paper"):
    parameters = ScreenParameters(method=method)
    context = ReportContext("Colon", "scores.csv", parameters, datetime.now(), left_out={"excluded": 1200})
    write_outputs(screen_scores(scores, parameters), scores, context, folder / method)
assert not settings.configured
"""


def test_writing_needs_no_django_settings_and_no_home(tmp_path):
    pd.concat(STUDY).to_csv(tmp_path / "scores.csv", index=False)
    environment = os.environ | {"MARKERLENS_HOME": str(tmp_path / "home")}
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    subprocess.run([sys.executable, "-c", WITHOUT_DJANGO, tmp_path], env=environment, check=True)
    assert "Excluded 1,200" in words(page_of(tmp_path / "default"))
    assert not (tmp_path / "home").exists()


def test_the_page_needs_no_other_file(study):
    page = page_of(study)
    targets = {f"#{anchor}" for anchor in page.xpath("//@id")}
    assert all(link.startswith("data:") or link in targets for link in page.xpath("//@src | //@href"))


def test_a_card_shows_each_patient_and_the_lowest_middle_and_highest_core(study):
    card = card_of(page_of(study), "GAINED")
    assert len(card.xpath(".//svg")[0].xpath(".//circle")) == 3 + 5
    pictures = [base64.b64decode(source.split(",")[1]) for source in card.xpath(".//img/@src")]
    assert pictures[3:] == [f"GAINED-A-cancer-{number}.jpg".encode() for number in (2, 0, 1)]


def test_cards_carry_cautions_fluorescence_and_subgroups(study):
    page = page_of(study)
    moved = words(card_of(page, "MOVED"))
    assert "In fluorescence nucleoplasm" in moved
    assert "only 2 normal patients; the Atlas grades its staining as uncertain" in moved
    assert "lost in 3 of 12 patients" in words(card_of(page, "SUBGROUP").find("header"))


@pytest.mark.parametrize(("pairs", "circles", "lines"), [(20, 40, 20), (2000, 0, 0)])
def test_pairs_are_joined_until_the_plot_is_crowded(write_report, pairs, circles, lines):
    levels = np.linspace(0, 1, pairs)
    card = card_of(page_of(write_report(cores(levels, levels + 2, matched=True))), "G")
    assert (len(card.xpath(".//circle")), len(card.xpath(".//line[@stroke-width='0.8']"))) == (circles, lines)
    assert f"Cancer ({pairs})" in words(card)


def test_pictures_stop_at_their_budget(write_report, monkeypatch):
    monkeypatch.setattr(cards, "PICTURE_BYTES", 600)
    page = page_of(write_report(*STUDY, thumbnail=lambda image: bytes(100)))
    assert len(page.xpath("//img")) == len(card_of(page, "BOTH").xpath(".//img")) == 6


def test_names_stay_text_in_the_page_and_the_tables(write_report):
    name = '=A1</script><b id="mine">{{ x }}'
    folder = write_report(cores([1] * 3, [3] * 4, gene=name, antibody=name), notes=[name])
    page = page_of(folder)
    assert not page.xpath("//*[@id='mine']")
    assert page.xpath("//h3/text()") == [name]
    assert json.loads(page.get_element_by_id("table-data").text)["rows"][0]["cells"][1][0] == name
    for table in ("results.csv", "antibodies.csv", "patients.csv"):
        assert pd.read_csv(folder / table).loc[0, "gene"] == "'" + name


def test_genes_without_a_named_antibody_have_one_each(write_report):
    folder = write_report(*(cores([1, 1], [2, 2, 2], gene=gene, antibody="") for gene in "AB"))
    assert "(2 proteins, 2 antibodies)" in words(page_of(folder).get_element_by_id("methods"))


def test_the_published_method_warns_of_repeated_images(write_report):
    page = page_of(write_report(STUDY[0], STUDY[0], method="paper"))
    assert "8 rows repeat an image" in words(page.get_element_by_id("summary"))
    assert "Simes" not in words(page.get_element_by_id("methods"))


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize(
    "table",
    [cores([], [1, 2, 3]), cores([1, 1], [3, 3, 3], status="failed"), cores([1], [1])[:0]],
    ids=["one arm", "nothing usable", "no rows"],
)
def test_nothing_to_test_is_not_reported_as_no_change(write_report, table, method):
    assert "No protein had enough patients" in words(page_of(write_report(table, method=method)))


def test_numbers_as_printed():
    assert list(map(formats.probability, [0.05, 1, 0.000123, 0, np.nan])) == [
        "0.050",
        "1.0",
        "1.2×10⁻⁴",
        "< 10⁻³⁰",
        "",
    ]
    assert list(map(formats.signed, [0.5, -1.234, -0.001])) == ["+0.50", "−1.23", "0.00"]
