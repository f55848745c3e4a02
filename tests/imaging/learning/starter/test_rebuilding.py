from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.metrics import roc_auc_score

pytest.importorskip("torch", reason="the deep extra is not installed")

import torch

from imaging.learning.model_file import package_model
from imaging.learning.starter import building
from imaging.learning.starter.building import Calibration, HeldOut, build_model, weighted_aucs
from imaging.learning.starter.examples import FOLDERS, load_samples, make_examples
from imaging.learning.starter.training import Recipe, bag_loss, train
from imaging.simulation.fields import simulate_field
from imaging.vocabulary import PATTERNS

QUICK = Recipe(steps=60, bags=16, hidden_layers=(16,), learning_rate=0.02)
COLOURS = {"protein": "green", "nucleus": "blue", "microtubules": "red", "er": "yellow"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Ten simulated fields of five antibodies, laid out as the samples are."""
    root = tmp_path_factory.mktemp("fields")
    rows = ["field,patterns,antibody"]
    for folder in FOLDERS:
        (root / folder).mkdir()
        (root / folder / "labels.csv").write_text(rows[0])
    for number in range(10):
        pattern = ("nucleus", "mitochondria")[number % 2]
        rows.append(f"g{number},{pattern},a{number // 2}")
        for role, plane in simulate_field(patterns=[pattern], seed=number, size=220, cells=4).planes.items():
            Image.fromarray(plane).save(root / "small" / f"g{number}_{COLOURS[role]}.png")
    (root / "small" / "labels.csv").write_text("\n".join(rows))
    return list(load_samples(root))


@pytest.fixture(scope="module")
def examples(corpus):
    return make_examples(corpus, seeds=[0])


def test_a_model_is_rebuilt_and_no_fold_trains_on_its_own_antibodies(corpus, examples, monkeypatch):
    trained_on, scored = {}, []
    held_out = building._held_out

    def recording_train(chosen, recipe):
        model = train(chosen, recipe)
        trained_on[id(model)] = {example.sample.group for example in chosen}
        return model

    def recording_held_out(sample, colours, fold, model):
        scored.append(sample.group in trained_on[id(model)])
        return held_out(sample, colours, fold, model)

    monkeypatch.setattr(building, "train", recording_train)
    monkeypatch.setattr(building, "_held_out", recording_held_out)
    card = build_model(corpus, examples, QUICK).card
    scores = card["scores"]["all_fields"]
    assert scored == [False] * 3 * len(corpus)
    assert scores["fields"] == 10
    assert card["seen"]["names"] == [f"g{number}" for number in range(10)]
    assert len(card["seen"]["files"]) == 40
    assert scores["per_class"]["nucleus"]["auc"] > 0.9


def test_the_exported_graph_predicts_as_the_ensemble_does(examples):
    ensemble = train(examples, Recipe(steps=5, members=2))
    calibration = Calibration(1.3, np.linspace(-1, 1, len(PATTERNS)))
    features = examples[0].features
    model = package_model(
        ensemble.as_graph(calibration.slope, calibration.offsets),
        task="field-pattern",
        name="trial",
        classes=PATTERNS,
        multi_label=True,
        feature_family=features.family,
        feature_version=features.version,
        feature_names=features.names,
        card={},
    )
    incomplete = [example.features for example in examples if np.isnan(example.features.values).mean() > 0.1]
    for found in (features, incomplete[0]):
        expected = expit(1.3 * ensemble.logits(found) + calibration.offsets)
        assert model.predict(found) == pytest.approx(expected, abs=1e-5)


def test_the_loss_mixes_each_cells_cross_entropy_with_its_bags():
    """One positive bag, whose two cells give it odds of 9 and of 1, and so mean odds of 3."""
    logits = torch.tensor([[[np.log(9)], [0]]], dtype=torch.float32)
    of_cells, of_bag = -np.log([0.9, 0.5]).mean(), -np.log(0.75)
    loss = bag_loss(logits, torch.ones(1, 1), bag_share=0.6)
    assert loss.item() == pytest.approx(0.4 * of_cells + 0.6 * of_bag)


def test_the_same_seed_gives_the_same_networks(examples):
    first, again, other = (
        train(examples, Recipe(steps=5, seed=seed)).logits(examples[0].features) for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert not np.allclose(first, other)


def test_calibration_undoes_overconfidence(corpus):
    random = np.random.default_rng(0)
    fields = []
    for labels in random.random((150, len(PATTERNS))) < 0.5:
        guesses = labels ^ (random.random(len(PATTERNS)) < 0.2)
        sample = replace(corpus[0], patterns=frozenset(compress(PATTERNS, labels)))
        fields.append(HeldOut(sample, 0, np.where(guesses, 5.0, -5.0)[None], np.ones(1)))
    calibration = Calibration.fit(fields)
    assert expit(5 * calibration.slope) == pytest.approx(0.8, abs=0.03)
    assert calibration.offsets == pytest.approx(0, abs=0.5)


def test_auc_matches_scikit_learn():
    random = np.random.default_rng(0)
    probabilities, labels, weights = (
        random.random((40, 3)).round(1),
        random.random((40, 3)) < 0.3,
        random.random(40),
    )
    expected = roc_auc_score(labels, probabilities, average=None, sample_weight=weights)
    assert weighted_aucs(probabilities, labels, weights) == pytest.approx(expected)
