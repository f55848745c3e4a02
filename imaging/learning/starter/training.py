"""Fits an ensemble of networks to examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.columns import references_needed
from imaging.learning.starter.examples import Example
from imaging.learning.starter.network import Network, Scaling
from imaging.vocabulary import PATTERNS

# Whether these are missing tells the network which channels and compartments it has to go by.
FLAGGED = (
    "cell_fine_correlation_nucleus",
    "cell_fine_correlation_microtubules",
    "cell_fine_correlation_er",
    "cytoplasm_grain",
    "profile_contact_edge",
)
# Sets of references that are hidden from a bag, and how often.
HIDDEN = {(): 0.7, ("er",): 0.14, ("microtubules",): 0.06, ("er", "microtubules"): 0.07, ("nucleus",): 0.03}


@dataclass(frozen=True)
class Recipe:
    """`real` and `mixed` are the shares of a batch that those kinds of example get; the rest is painted."""

    real: float = 0.18
    mixed: float = 0.17
    hidden_layers: tuple[int, ...] = (128,)
    steps: int = 2000
    bags: int = 64
    cells: int = 4
    rate: float = 0.003
    dropout: float = 0.3
    decay: float = 0.3
    bag_share: float = 0.6
    members: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Ensemble:
    names: tuple[str, ...]
    scaling: Scaling
    networks: list[Network]

    def logits(self, features: FeatureSet) -> np.ndarray:
        values = features.values[:, [features.names.index(name) for name in self.names]]
        inputs = self.scaling.fill(self.scaling.standardise(values))
        return np.mean([network.activations(inputs)[-1] for network in self.networks], axis=0)


def label_row(patterns: frozenset[str]) -> np.ndarray:
    return np.array([pattern in patterns for pattern in PATTERNS], np.float32)


def train(examples: Sequence[Example], recipe: Recipe) -> Ensemble:
    random = np.random.default_rng(recipe.seed)
    names = examples[0].features.names
    values = np.vstack([example.features.values for example in examples])
    scaling = Scaling.fit(
        values[random.choice(len(values), 4000)], np.array([names.index(name) for name in FLAGGED])
    )
    values = scaling.standardise(values)
    sizes = np.array([len(example.features.values) for example in examples])
    starts = sizes.cumsum() - sizes
    labels = np.array([label_row(example.patterns) for example in examples])
    masks = np.array(
        [[np.nan if references_needed(name) & set(roles) else 0 for name in names] for roles in HIDDEN],
        np.float32,
    )

    networks = []
    for _ in range(recipe.members):
        network = Network((len(names) + len(FLAGGED), *recipe.hidden_layers, len(PATTERNS)), random)
        batches = random.choice(len(examples), (recipe.steps, recipe.bags), p=_chances(examples, recipe))
        hidden = random.choice(len(HIDDEN), batches.shape, p=list(HIDDEN.values()))
        for step, batch in enumerate(batches):
            rows = starts[batch, None] + random.integers(sizes[batch, None], size=(recipe.bags, recipe.cells))
            inputs = scaling.fill((values[rows] + masks[hidden[step], None]).reshape(rows.size, -1))
            rate = recipe.rate * min((step + 1) / 100, 1 - step / recipe.steps)
            network.learn(
                inputs.reshape(*rows.shape, -1),
                labels[batch],
                rate=rate,
                dropout=recipe.dropout,
                decay=recipe.decay,
                bag_share=recipe.bag_share,
            )
        networks.append(network)
    return Ensemble(names, scaling, networks)


def _chances(examples: Sequence[Example], recipe: Recipe) -> np.ndarray:
    """Each kind gets its share, and within the real kinds each antibody counts once."""
    kinds = np.array([example.kind for example in examples])
    chances = np.array(
        [1 if example.kind == "painted" else example.sample.share for example in examples], float
    )
    for kind, share in (
        ("real", recipe.real),
        ("mixed", recipe.mixed),
        ("painted", 1 - recipe.real - recipe.mixed),
    ):
        chances[kinds == kind] *= share / chances[kinds == kind].sum()
    return chances / chances.sum()
