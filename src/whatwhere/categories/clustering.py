"""Grouping pictures without labels, by spectral clustering of the graph of their nearest neighbours.

The graph's leading eigenvectors [1]_ give a partition for every number of groups, with no random start [2]_.
The best has the largest sum of modularity, which alone would split too much among few groups, and
silhouette, which alone would prefer two. Of a large collection a sample is grouped, and every other picture
joins its nearest neighbours there, so that the memory does not grow.

References
----------
.. [1] J. Shi and J. Malik, "Normalized cuts and image segmentation", PAMI 2000.
.. [2] A. Damle, V. Minden and L. Ying, "Simple, direct and efficient multi-way spectral clustering", 2019.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories import embedded
from whatwhere.categories.feature_distance import By, FeatureDistance
from whatwhere.categories.sources import ImageCollection, PictureSource
from whatwhere.errors import ArgumentError
from whatwhere.learning.blas import serial_blas
from whatwhere.neural.choice import check_choice, choose_networks
from whatwhere.results import Progress
from whatwhere.validation import check_whole

DEFAULT_FEATURES = ("lbp", "fisher:folded_sift", "fisher:colour")

_SAMPLE = 2000  # pictures in the graph, at most
_BATCH = 256  # pictures beyond those that are described at a time
_MAX_GROUPS = 500
_MAX_CHOSEN_GROUPS = 60
_NEIGHBOURS = 6
# This share of the edge weight joins all pairs, so that separate components still lie near or far.
_DENSE_AFFINITY = 0.01
_MIN_DISTANCE = 0.01  # the distance below which pictures do not differ


def cluster(
    pictures: PictureSource,
    by: By | None = None,
    groups: int | None = None,
    *,
    neural: bool | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[list[str]]:
    """Group pictures by their look. One that cannot be read is left out, with a warning.

    Parameters
    ----------
    pictures : folder, list of images, dict of them by label, or Catalog
        A catalog's object is in the group of its first view.
    by : name, function, or list of them, optional
        As for a `Gallery`. The default is ``"pretrained"`` with the networks, and without them combines
        texture, local shapes and colour.
    groups : int, optional
        How many to make, up to 500. By default that is chosen, up to 60.
    neural : bool, optional
        Whether the default of `by` uses the networks. A catalog does if it was built with them, and other
        pictures do if the weights can be had.
    seed : int
    progress : callable, optional
        Is told ``(done, total)``.

    Returns
    -------
    list of lists of labels
        The largest group first, and in each the most typical picture first.
    """
    if groups is not None:
        check_whole("groups", groups, 1, _MAX_GROUPS)
    collection = ImageCollection(pictures)
    distance_of = FeatureDistance(
        collection, default_features(collection, neural) if by is None else by, seed, progress
    )
    firsts = {label: number for number, label in reversed(list(enumerate(collection.labels)))}
    order = np.random.default_rng(seed).permutation(sorted(firsts.values())).tolist()
    members: dict[int, list[tuple[float, str]]] = defaultdict(list)
    for number, group, distance in _assignments(distance_of, order, groups):
        members[group].append((distance, collection.labels[number]))
    distance_of.steps.finish()
    found = [[label for _, label in sorted(each)] for each in members.values()]
    return sorted(found, key=lambda labels: (-len(labels), min(labels)))


def default_features(collection: ImageCollection, neural: bool | None) -> By:
    if neural is None and collection.catalog is not None:
        neural = collection.catalog.is_neural
    is_neural = choose_networks(check_choice(neural), "texture, shapes and colour only")
    return embedded.FEATURE if is_neural else DEFAULT_FEATURES


def spectral_partition(distances: NDArray[np.float32], groups: int | None) -> NDArray[np.intp]:
    """The group of each row of a square matrix of distances whose mean is about 1. No group is empty."""
    from scipy.linalg import eigh

    count = len(distances)
    most = groups or (min(count // 2, _MAX_CHOSEN_GROUPS) if distances.max() > _MIN_DISTANCE else 1)
    if most < 2:
        return np.zeros(count, np.intp)
    distances = distances.copy()
    np.fill_diagonal(distances, np.inf)
    graph = _knn_affinity(distances, min(max(count // max(groups or 0, 4), 1), _NEIGHBOURS))
    graph += graph.T.copy()
    dense = np.exp(-4 * distances.clip(0, 4))
    graph += dense * (_DENSE_AFFINITY * graph.sum() / dense.sum())
    scales = graph.sum(axis=1, keepdims=True) ** -0.5
    vectors = eigh(graph * scales * scales.T, subset_by_index=(count - most, count - 1))[1][:, ::-1] * scales
    if groups:
        return _cluster_qr(vectors)

    np.fill_diagonal(distances, 0)
    partitions = (_cluster_qr(vectors[:, :tried]) for tried in range(2, most + 1))
    return max(partitions, key=lambda each: _modularity(graph, each) + silhouette(distances, each))


def silhouette(distances: NDArray[np.float32], partition: NDArray[np.intp]) -> float:
    """Rousseeuw's silhouette coefficient: how much nearer pictures are to their own group than to the next,
    from -1 to 1.

    scikit-learn has it too, but importing that would take longer than a small clustering.
    """
    sizes, is_own = np.bincount(partition), partition[:, None] == np.arange(partition.max() + 1)
    sums, others = distances @ is_own.astype(np.float32), sizes[partition] - 1
    within, beyond = sums[is_own] / np.maximum(others, 1), np.where(is_own, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((others > 0) * (beyond - within) / np.maximum(within, beyond).clip(1e-30)))


def _assignments(
    distance_of: FeatureDistance, order: list[int], groups: int | None
) -> Iterator[tuple[int, int, float]]:
    """Each picture's number, its group, and its mean distance to that group's part of the sample."""
    numbers, sample = distance_of.describe_all(sorted(order[:_SAMPLE]))
    if (groups or 1) > len(numbers):
        raise ArgumentError(f"{len(numbers)} pictures are too few for {groups or 1} groups")
    distance_of.calibrate(sample)
    distances = distance_of.distances(sample, sample)
    with serial_blas():
        partition = spectral_partition(distances, groups)
    parts = [partition == group for group in range(partition.max() + 1)]

    def with_spread(
        numbers: list[int], chosen: NDArray, distances: NDArray
    ) -> Iterator[tuple[int, int, float]]:
        for number, group, row in zip(numbers, chosen.tolist(), distances, strict=True):
            yield number, group, float(row[parts[group]].mean())

    yield from with_spread(numbers, partition, distances)
    for start in range(_SAMPLE, len(order), _BATCH):
        numbers, rows = distance_of.describe_all(order[start : start + _BATCH])
        if numbers:
            distances = distance_of.distances(rows, sample)
            affinity = _knn_affinity(distances, _NEIGHBOURS)
            votes = np.array([affinity[:, part].sum(axis=1) for part in parts])
            yield from with_spread(numbers, votes.argmax(axis=0), distances)


def _knn_affinity(distances: NDArray[np.float32], neighbours: int) -> NDArray[np.float64]:
    """In each row, weights for the nearest columns, which fall with their rank."""
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :neighbours]
    affinity = np.zeros(distances.shape)
    np.put_along_axis(affinity, nearest, np.arange(1, nearest.shape[1] + 1) ** -0.5, axis=1)
    return affinity


def _cluster_qr(vectors: NDArray[np.float64]) -> NDArray[np.intp]:
    """Column-pivoted QR picks one picture for each group, and the basis is rotated to point at those [2]."""
    from scipy.linalg import qr, svd

    pivots = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = svd(vectors[pivots].T)
    partition = abs(vectors @ (left @ right)).argmax(axis=1)
    partition[pivots] = np.arange(len(pivots))
    return partition


def _modularity(graph: NDArray[np.float64], partition: NDArray[np.intp]) -> float:
    """Newman's modularity: the share of edge weight within groups, less that in a random graph."""
    within = graph.sum(where=partition[:, None] == partition)
    degrees = np.bincount(partition, graph.sum(axis=1))
    return float(within / degrees.sum() - np.sum((degrees / degrees.sum()) ** 2))
