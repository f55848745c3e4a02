"""Trains the starter model's networks with PyTorch, and writes them as ONNX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from imaging.feature_set import FeatureSet
from imaging.fluorescence.features.measure import references_needed
from imaging.learning.learners import Graph, Layers
from imaging.learning.starter.examples import Example
from imaging.vocabulary import PATTERNS

# Whether these features are missing tells the network which channels and compartments the image has.
FLAGGED = (
    "cell_fine_correlation_nucleus",
    "cell_fine_correlation_microtubules",
    "cell_fine_correlation_er",
    "cytoplasm_grain",
    "profile_contact_edge",
)
# Channel dropout: the references that a bag goes without, and how often.
DROPPED = {(): 0.7, ("er",): 0.14, ("microtubules",): 0.06, ("er", "microtubules"): 0.07, ("nucleus",): 0.03}
WARM_UP_STEPS = 100
_SCALING_ROWS = 4000
_MAX_SCALED = 4.0


@dataclass(frozen=True)
class Recipe:
    """Training settings. A batch holds `bags` bags, each of `cells` cells from one example.

    `real` and `mixed` are the shares of a batch for those kinds of example; the rest is painted.
    `members` is the number of networks in the ensemble.
    """

    real: float = 0.18
    mixed: float = 0.17
    hidden_layers: tuple[int, ...] = (128,)
    steps: int = 2000
    bags: int = 64
    cells: int = 4
    learning_rate: float = 0.003
    dropout: float = 0.3
    weight_decay: float = 0.3
    bag_share: float = 0.6
    members: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Scaling:
    """Takes the asinh, which shortens long tails, and then standardises.

    A missing value becomes 0, and each `flagged` column adds an input that says whether it was missing.
    """

    unit: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    flagged: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, flagged: np.ndarray) -> Scaling:
        unit = np.nanmedian(abs(values), axis=0) / 2 + 1e-3
        compressed = np.arcsinh(values / unit)
        return cls(unit, np.nanmean(compressed, axis=0), np.nanstd(compressed, axis=0) + 1e-3, flagged)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        standard = (np.arcsinh(values / self.unit) - self.centre) / self.spread
        return standard.clip(-_MAX_SCALED, _MAX_SCALED)

    def fill(self, standard: np.ndarray) -> np.ndarray:
        missing = np.isnan(standard)
        return np.concatenate([np.where(missing, 0, standard), missing[..., self.flagged]], axis=-1)

    def write(self, graph: Graph) -> str:
        missing = graph.add("IsNaN", graph.INPUT)
        compressed = graph.add("Asinh", graph.add("Div", graph.INPUT, self.unit))
        standard = graph.add("Div", graph.add("Sub", compressed, self.centre), self.spread)
        filled = graph.add("Clip", graph.add("Where", missing, 0.0, standard), -_MAX_SCALED, _MAX_SCALED)
        flags = graph.add("Cast", missing, to=onnx.TensorProto.FLOAT)
        return graph.add("Concat", filled, graph.add("Gather", flags, self.flagged, axis=1), axis=1)


@dataclass(frozen=True)
class Ensemble:
    names: tuple[str, ...]
    scaling: Scaling
    networks: list[Layers]

    def logits(self, features: FeatureSet) -> np.ndarray:
        """The networks' mean, as cells x patterns."""
        values = features.values[:, [features.names.index(name) for name in self.names]]
        inputs = self.scaling.fill(self.scaling.standardise(values))
        return np.mean([network.scores(inputs) for network in self.networks], axis=0)

    def as_graph(self, slope: float, offsets: np.ndarray) -> onnx.ModelProto:
        """From features to the probabilities that this calibration gives the mean logits."""
        graph = Graph()
        inputs = self.scaling.write(graph)
        logits = graph.add("Mean", *(network.write(graph, inputs) for network in self.networks))
        probabilities = graph.add("Sigmoid", graph.add("Add", graph.add("Mul", logits, slope), offsets))
        return graph.finish(probabilities, features=len(self.names), classes=len(offsets))


def label_row(patterns: frozenset[str]) -> np.ndarray:
    return np.array([pattern in patterns for pattern in PATTERNS], np.float32)


def train(examples: Sequence[Example], recipe: Recipe) -> Ensemble:
    """Fits the ensemble by multiple-instance learning, since labels belong to pictures and not to cells."""
    random = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    names = examples[0].features.names
    values = np.vstack([example.features.values for example in examples])
    flagged = np.array([names.index(name) for name in FLAGGED])
    scaling = Scaling.fit(values[random.choice(len(values), _SCALING_ROWS)], flagged)
    values = scaling.standardise(values)
    sizes = np.array([len(example.features.values) for example in examples])
    starts = sizes.cumsum() - sizes
    labels = np.array([label_row(example.patterns) for example in examples])
    masks = np.array(
        [[np.nan if references_needed(name) & set(roles) else 0 for name in names] for roles in DROPPED],
        np.float32,
    )

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        drawn = random.choice(
            len(examples), (recipe.steps, recipe.bags), p=_sampling_weights(examples, recipe)
        )
        for batch in drawn:
            rows = starts[batch, None] + random.integers(sizes[batch, None], size=(recipe.bags, recipe.cells))
            dropped = masks[random.choice(len(masks), (recipe.bags, 1), p=list(DROPPED.values()))]
            yield scaling.fill(values[rows] + dropped), labels[batch]

    widths = (len(names) + len(FLAGGED), *recipe.hidden_layers, len(PATTERNS))
    return Ensemble(names, scaling, [_fit_network(widths, batches(), recipe) for _ in range(recipe.members)])


def _sampling_weights(examples: Sequence[Example], recipe: Recipe) -> np.ndarray:
    """Each kind of example gets its share. Within the real and mixed kinds, each antibody counts once."""
    kinds = np.array([example.kind for example in examples])
    weights = np.where(kinds == "painted", 1.0, [example.sample.share for example in examples])
    shares = {"real": recipe.real, "mixed": recipe.mixed, "painted": 1 - recipe.real - recipe.mixed}
    for kind, share in shares.items():
        weights[kinds == kind] *= share / weights[kinds == kind].sum()
    return weights / weights.sum()


def _fit_network(
    widths: Sequence[int], batches: Iterator[tuple[np.ndarray, np.ndarray]], recipe: Recipe
) -> Layers:
    """AdamW with a linear warm-up and decay. A batch is bags x cells x inputs, with bags x patterns."""
    layers = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        nn.init.zeros_(layer.bias)
    blocks = [part for layer in layers for part in (nn.Dropout(recipe.dropout), layer, nn.ReLU())]
    network = nn.Sequential(*blocks[:-1])
    parameters: list[dict[str, Any]] = [
        {"params": [layer.weight for layer in layers], "weight_decay": recipe.weight_decay},
        {"params": [layer.bias for layer in layers], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(parameters, recipe.learning_rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, 1 - step / recipe.steps)
    )
    for bags, labels in batches:
        optimiser.zero_grad()
        bag_loss(network(torch.from_numpy(bags)), torch.from_numpy(labels), recipe.bag_share).backward()
        optimiser.step()
        schedule.step()
    return Layers(
        [layer.weight.detach().numpy().T for layer in layers],
        [layer.bias.detach().numpy() for layer in layers],
    )


def bag_loss(logits: torch.Tensor, labels: torch.Tensor, bag_share: float) -> torch.Tensor:
    """Cross-entropy of each cell, mixed with that of its bag's mean logit.

    `logits` is bags x cells x patterns. The bag's term allows for cells that lack their field's pattern.
    """
    of_cells = binary_cross_entropy_with_logits(logits, labels[:, None].expand_as(logits))
    of_bags = binary_cross_entropy_with_logits(logits.mean(dim=1), labels)
    return (1 - bag_share) * of_cells + bag_share * of_bags
