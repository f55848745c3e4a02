"""Simulated feature tables with a known structure, for testing and timing the learners."""

import numpy as np

from imaging.learning.examples import Examples

HIDDEN_FACTORS = 12


def simulate_examples(
    *,
    proteins: int,
    images: int = 2,
    cells: int = 1,
    features: int = 20,
    informative: int = 5,
    frequencies: tuple[float, ...] = (1, 1, 1),
    separation: float = 2.0,
    protein_effect: float = 0.5,
    multi_label: bool = False,
    seed: int = 0,
) -> Examples:
    """`images` of each protein and `cells` of each image. The first `informative` columns show the class.

    Every protein also shifts all its features alike, which a learner can exploit only if folds leak.
    """
    random, classes = np.random.default_rng(seed), len(frequencies)
    bounds = np.cumsum(frequencies) / sum(frequencies)
    labels = np.eye(classes, dtype=bool)[np.searchsorted(bounds, (np.arange(proteins) + 0.5) / proteins)]
    if multi_label:
        labels |= random.random(labels.shape) < 0.5 / classes
    centres = np.zeros((classes, features))
    centres[:, :informative] = separation * random.standard_normal((classes, informative))
    means = labels @ centres + protein_effect * random.standard_normal((proteins, features))
    values = means.astype(np.float32).repeat(images * cells, axis=0)
    values += random.standard_normal(values.shape, dtype=np.float32)
    # Real features are strongly correlated.
    loadings = random.standard_normal((HIDDEN_FACTORS, features), dtype=np.float32) / HIDDEN_FACTORS**0.5
    values += random.standard_normal((len(values), HIDDEN_FACTORS), dtype=np.float32) @ loadings
    return Examples(
        values=values,
        weights=np.ones(len(values)),
        sizes=np.full(proteins * images, cells),
        labels=labels.repeat(images, axis=0),
        groups=np.arange(proteins).repeat(images),
        classes=tuple(f"class_{index}" for index in range(classes)),
        multi_label=multi_label,
    )
