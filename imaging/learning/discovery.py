"""Clusters proteins by their features, and lays them out on a plane."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from imaging.learning.discriminant import discriminant_ranking
from imaging.learning.pipeline import TrainingError
from imaging.learning.scaling import Scaling

LEAST_PROTEINS = 5
MOST_CLUSTERS = 12
MOST_FEATURES, PROTEINS_PER_FEATURE, LEAST_TO_SELECT = 40, 5, 30
COMPONENTS = 20
# There are at least as many clusters as sets of patterns that this many proteins, and this share, show.
LEAST_CLUSTER, COMMON_SHARE = 4, 0.02
_SILHOUETTE_SAMPLE = 3000


@dataclass(frozen=True)
class Layout:
    """`places` run from 0 to 1. `clusters` are numbered from 0, largest first."""

    places: np.ndarray
    clusters: np.ndarray


def lay_out(values: np.ndarray, patterns: np.ndarray) -> Layout:
    """`values` has a row per protein. `patterns` (boolean) choose the features that tell locations apart.

    Without that choice, cell line and focus would shape the map. Places come from features alone.
    """
    scaling = Scaling.fit(values)
    if len(np.unique(scaled := scaling.apply(values), axis=0)) < LEAST_PROTEINS:
        raise TrainingError(f"A map needs analysed fields of at least {LEAST_PROTEINS} different proteins")
    if len(scaled) >= LEAST_TO_SELECT and (patterns != patterns[0]).any():
        limit = min(MOST_FEATURES, len(scaled) // PROTEINS_PER_FEATURE)
        if len(ranking := discriminant_ranking(scaled, patterns, limit=limit)) > 1:
            scaled = scaled[:, ranking]
    components = PCA(min(COMPONENTS, *scaled.shape), random_state=0).fit_transform(scaled)
    perplexity = min(30, (len(scaled) - 1) / 3)
    start = "pca" if components.shape[1] > 1 else "random"
    places = TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(components)
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    return Layout(places / np.ptp(places, axis=0).max() + 0.5, _clusters(components, patterns))


def _clusters(points: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """k-means, with the best silhouette. That alone would often stop at nuclear against the rest."""
    sizes = np.unique(patterns, axis=0, return_counts=True)[1]
    common = (sizes >= max(LEAST_CLUSTER, COMMON_SHARE * len(points))).sum()
    most = int(np.clip(len(np.unique(points, axis=0)) // LEAST_CLUSTER, 2, MOST_CLUSTERS))
    counts = range(int(np.clip(common, 2, most)), most + 1)
    clusters = max(
        (KMeans(count, n_init=4, random_state=0).fit_predict(points) for count in counts),
        key=lambda own: silhouette_score(points, own, sample_size=_SILHOUETTE_SAMPLE, random_state=0),
    )
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
