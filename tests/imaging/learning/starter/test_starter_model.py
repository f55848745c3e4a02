"""The shipped model. Simulated fields show that it is wired correctly; they say nothing of its accuracy."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from imaging.fluorescence.features import measure_field
from imaging.fluorescence.field_image import FieldImage
from imaging.fluorescence.patterns import classify_field, starter_model
from imaging.learning.model_file import ModelError
from imaging.learning.starter.card import score_tables
from imaging.learning.starter.examples import FOLDERS
from imaging.simulation.fields import simulate_field
from imaging.vocabulary import PATTERNS
from tests.support.installation import CHECKOUT

INSIDE = np.zeros(4, bool)
NUCLEUS, GOLGI = PATTERNS.index("nucleus"), PATTERNS.index("golgi")


def cells_showing(*patterns, without=()):
    field = simulate_field(patterns=patterns, seed=5, size=300, pixel_size=0.36, cells=4)
    planes = {role: plane for role, plane in field.planes.items() if role not in without}
    return measure_field(FieldImage(planes, 0.36), field.cell_labels, field.nucleus_labels)[0]


@pytest.fixture(scope="module")
def half_and_half():
    """Two cells with a nuclear protein, then two with a Golgi protein, all equally bright."""
    nuclear, golgi = cells_showing("nucleus"), cells_showing("golgi")
    values = np.vstack([nuclear.values[:2], golgi.values[:2]])
    values[:, nuclear.names.index("intensity_total")] = 1000
    return replace(nuclear, values=values)


def test_the_file_is_small_and_the_manual_gives_its_scores():
    model = starter_model()
    assert len(model.data) < 10e6
    assert model.classes == PATTERNS
    assert score_tables(model.card["scores"]) in (CHECKOUT / "docs/starter-model.md").read_text()


def test_the_card_names_the_samples_that_the_model_saw(samples):
    seen = starter_model().card["seen"]
    files = [path for path in samples.glob("fields/*/*") if path.parent.name in FOLDERS]
    assert set(seen["files"]) <= {hashlib.sha256(path.read_bytes()).hexdigest()[:12] for path in files}
    assert all(any(path.name.startswith(name) for path in files) for name in seen["names"])
    assert f"from {len(seen['names'])} real ones" in starter_model().card["training"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_textbook_pattern_is_called_first(pattern):
    assert classify_field(cells_showing(pattern), on_border=INSIDE)[1].patterns[0] == pattern


@pytest.mark.parametrize("without", [(), ("er",), ("er", "microtubules")])
def test_two_patterns_are_both_called_with_or_without_references(without):
    _, call = classify_field(cells_showing("nucleus", "mitochondria", without=without), on_border=INSIDE)
    assert set(call.patterns) == {"nucleus", "mitochondria"}


def test_cells_that_differ_show_as_variation(half_and_half):
    cells, call = classify_field(half_and_half, on_border=INSIDE)
    assert cells.argmax(axis=1).tolist() == [NUCLEUS, NUCLEUS, GOLGI, GOLGI]
    assert call.variation == pytest.approx(cells.std(axis=0))
    assert call.probabilities == pytest.approx(np.sqrt((cells**2).mean(axis=0)))


def test_border_cells_have_less_say(half_and_half):
    even, cut = (
        classify_field(half_and_half, on_border=border)[1].probabilities
        for border in (INSIDE, np.array([True, True, False, False]))
    )
    assert cut[NUCLEUS] < even[NUCLEUS]
    assert cut[GOLGI] > even[GOLGI]


def test_cells_without_protein_have_no_say(half_and_half):
    values = half_and_half.values.copy()
    values[:2, half_and_half.names.index("intensity_total")] = (0, np.nan)
    assert classify_field(replace(half_and_half, values=values), on_border=INSIDE)[1].patterns == ("golgi",)


def test_a_model_for_another_task_is_refused(half_and_half):
    with pytest.raises(ModelError, match="does not predict the patterns"):
        classify_field(half_and_half, on_border=INSIDE, model=replace(starter_model(), task="tissue-level"))
