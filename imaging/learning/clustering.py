"""Clusters proteins by their features, and lays them out on a plane."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from imaging.learning.pipeline import Scaling, TrainingError
from imaging.learning.selection import discriminant_ranking

MIN_PROTEINS = 5
MAX_CLUSTERS = 12
MAX_FEATURES, PROTEINS_PER_FEATURE, MIN_PROTEINS_TO_SELECT = 40, 5, 30
COMPONENTS = 20
# Each combination of patterns that has this many proteins, and this share of them, raises the least k by one.
MIN_CLUSTER_SIZE, COMMON_SHARE = 4, 0.02
_SILHOUETTE_SAMPLE = 3000


def map_proteins(values: np.ndarray, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PCA, then t-SNE and k-means, of `values` (proteins x features, NaN where missing).

    Returns coordinates (proteins x 2) from 0 to 1, and clusters numbered from 0, largest first.
    `patterns` (proteins x patterns, boolean) select the features that tell locations apart. Without that
    selection, cell line and focus would shape the map. They do not otherwise affect the coordinates.
    """
    scaling = Scaling.fit(values)
    if len(np.unique(scaled := scaling.apply(values), axis=0)) < MIN_PROTEINS:
        raise TrainingError(f"A map needs analysed fields of at least {MIN_PROTEINS} different proteins")
    if len(scaled) >= MIN_PROTEINS_TO_SELECT and (patterns != patterns[0]).any():
        limit = min(MAX_FEATURES, len(scaled) // PROTEINS_PER_FEATURE)
        if len(ranking := discriminant_ranking(scaled, patterns, limit=limit)) > 1:
            scaled = scaled[:, ranking]
    components = PCA(min(COMPONENTS, *scaled.shape), random_state=0).fit_transform(scaled)
    perplexity = min(30, (len(scaled) - 1) / 3)
    start = "pca" if components.shape[1] > 1 else "random"
    coordinates = TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(components)
    coordinates -= (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    return coordinates / np.ptp(coordinates, axis=0).max() + 0.5, _clusters(components, patterns)


def _clusters(points: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """k-means, with k by silhouette above a lower bound. Without it, k would often be 2: nuclear or not."""
    sizes = np.unique(patterns, axis=0, return_counts=True)[1]
    common = (sizes >= max(MIN_CLUSTER_SIZE, COMMON_SHARE * len(points))).sum()
    most = int(np.clip(len(np.unique(points, axis=0)) // MIN_CLUSTER_SIZE, 2, MAX_CLUSTERS))
    counts = range(int(np.clip(common, 2, most)), most + 1)
    clusters = max(
        (KMeans(count, n_init=4, random_state=0).fit_predict(points) for count in counts),
        key=lambda own: silhouette_score(points, own, sample_size=_SILHOUETTE_SAMPLE, random_state=0),
    )
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
