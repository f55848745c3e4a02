"""Against a loopback mirror that serves simulated images."""

import io
from collections import Counter

import pytest
from PIL import Image

from atlas.errors import InputError
from atlas.models import Analysis, Field, State, TissueImage
from atlas.training.presets import fetch_preset
from atlas.training.request import TrainingRequest
from atlas.training.service import train
from atlas.work.progress import no_progress
from imaging.simulation.cores import simulate_core
from tests.support.atlas_files import NORMAL_HEADER, SUBCELLULAR_HEADER, antibody_xml, gene_xml, table, zipped

pytestmark = pytest.mark.django_db(transaction=True)
# By gene: its level in the table, and its antibody's intensity and quantity in colon.
COLON = [
    *[("Low", "moderate", "75%-25%")] * 3,
    *[("Medium", "moderate", "&gt;75%")] * 3,
    *[("High", "strong", "&gt;75%")] * 5,
    ("Low", "weak", "&gt;75%"),
    ("Medium", "strong", "&lt;25%"),
    ("Not detected", "negative", "none"),
]


def publish_table(atlas, stem, header, rows):
    atlas.files[f"/download/tsv/{stem}.tsv.zip"] = zipped({f"{stem}.tsv": table(header, *rows)})


def core_picture(path):
    gene, name = path.split("/")
    level = {"Low": 1, "Medium": 2, "High": 3}[COLON[int(gene) - 1][0]]
    rgb = simulate_core(
        condition="normal", level=level, nuclear_share=0, seed=int(gene + name[0]), size=288, pixel_size=1.5
    )
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=90)
    return stream.getvalue()


def test_the_second_papers_selection_is_fetched_analysed_and_learnt_from(atlas):
    atlas.images = core_picture
    rows = [f"{gene},G{gene},colon,glandular cells,{own[0]},Approved" for gene, own in enumerate(COLON, 1)]
    publish_table(atlas, "normal_ihc_data", NORMAL_HEADER, rows)
    for gene, (_, intensity, quantity) in enumerate(COLON, 1):
        grades = f'<level type="intensity">{intensity}</level><quantity>{quantity}</quantity></tissueCell>'
        antibody = antibody_xml(gene, normal=(1, 2), liver=[5]).replace("</tissueCell>", grades)
        atlas.publish(gene_xml(gene, f"G{gene}", antibody))

    request = TrainingRequest("tissue-level", preset="paper", size=21, learner="linear", folds=3)
    trained = train(request)
    fetched = TissueImage.objects.filter(analysis__state=State.OK)
    assert {(core.tissue.name, int(core.antibody.name[3:]) <= 11) for core in fetched} == {("colon", True)}
    counts = {row["name"]: row["count"] for row in trained.classifier.card["scores"]["per_class"]}
    assert counts == {"low": 6, "medium": 6, "high": 7}
    assert "fewer than the 7 images wanted of: low (6), medium (6)." in trained.notes[0]
    credit = dict(trained.classifier.card["facts"])["Credit"]
    assert credit.startswith("Trained on images and annotations of the Human Protein Atlas")
    asked = len(atlas.requests)
    assert train(request).classifier == trained.classifier
    assert len(atlas.requests) == asked


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("paper", {"nucleoplasm": 10, "mitochondria": 10}),
        ("balanced", {"nucleoplasm": 7, "mitochondria": 7, "cytosol": 7}),
    ],
)
def test_a_common_pattern_gets_no_more_fields_than_a_rare_one(atlas, preset, expected):
    locations = ["Nucleoplasm"] * 30 + ["Mitochondria"] * 4 + ["Cytosol"] * 4
    rows = [f"{gene},G{gene},Approved,{own},,{own}," for gene, own in enumerate(locations, 1)]
    publish_table(
        atlas, "subcellular_location", SUBCELLULAR_HEADER, [*rows, "99,G99,Uncertain,Centrosome,,,Centrosome"]
    )
    for gene, location in enumerate(locations, 1):
        atlas.publish(gene_xml(gene, f"G{gene}", antibody_xml(gene, fields=range(1, 7), location=location)))
    request = TrainingRequest("field-pattern", preset=preset, size=20).resolved()
    assert fetch_preset(request, user=None, progress=no_progress) == []
    fetched = Field.objects.filter(analysis__isnull=False)
    assert Counter(field.antibody.annotations.get(tissue=None).locations[0] for field in fetched) == expected
    assert max(Counter(field.antibody for field in fetched).values()) == 4
    assert not Analysis.objects.filter(state=State.PENDING).exists()
    assert not TissueImage.objects.filter(analysis__isnull=False).exists()


def test_a_mirror_without_tables_is_named(atlas):
    with pytest.raises(InputError, match=r"from the Atlas's tables, and found none. The normal tissue table"):
        train(TrainingRequest("tissue-location", preset="balanced"))
