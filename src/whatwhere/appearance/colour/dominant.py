"""MPEG-7's dominant colours: a few colours with their shares, from Lloyd's algorithm in Luv.

Y. Deng, B. Manjunath, C. Kenney, M. Moore and H. Shin, "An efficient color representation for image
retrieval", IEEE TIP 10(1), 2001. A fixed sample of the pixels is clustered, and close clusters are merged.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike, NDArray

from whatwhere.appearance.colour.visible import visible_colours
from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import colour_planes
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_sum, load, minimum, scratch, splat, store, where
from whatwhere.validation import check_whole

_SAMPLES = 2048
_SAMPLE_POSITIONS = (np.arange(_SAMPLES) + np.random.default_rng(0).random(_SAMPLES)) / _SAMPLES
_MAX_COLOURS = 32
_ITERATIONS = 8
_MERGE_DISTANCE = 16.0  # in Luv: closer colours are merged
_MAX_SIMILAR_DISTANCE = 1.5 * _MERGE_DISTANCE
_LUV, _RGB, _COUNT, _COLUMNS = 0, 3, 6, 7  # a cluster's row
_SUMS = _MAX_COLOURS * _COLUMNS


@dataclass(frozen=True, eq=False)
class DominantColours:
    """A picture's main colours, the commonest first.

    ``np.asarray`` gives R, G, B (in 0..1) and the share of each, then zeros up to `max_colours` of them.

    Attributes
    ----------
    colours : (N, 3) uint8 ndarray
        As RGB.
    shares : (N,) float32 ndarray
        They sum to 1.
    luv : (N, 3) float32 ndarray
    max_colours : int
    """

    colours: NDArray[np.uint8]
    shares: NDArray[np.float32]
    luv: NDArray[np.float32] = field(repr=False)
    max_colours: int = field(repr=False)

    def distance(self, other: "DominantColours") -> float:
        """The standard's quadratic distance: 0 for equal palettes, and at most the root of 2."""
        luv, signed = (
            np.concatenate([self.luv, other.luv]),
            np.concatenate([self.shares, -other.shares], dtype=float),
        )
        similarity = np.maximum(1 - np.linalg.norm(luv[:, None] - luv, axis=2) / _MAX_SIMILAR_DISTANCE, 0)
        return float(np.sqrt(max(signed @ similarity @ signed, 0)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        rows = np.zeros((self.max_colours, 4), dtype or np.float32)
        rows[: len(self.shares)] = np.column_stack([self.colours / 255, self.shares])
        return rows.ravel()


def dominant_colours(
    image: ImageLike, max_colours: int = 8, *, mask: ImageLike | None = None
) -> DominantColours:
    """Up to `max_colours` clearly different colours, and how much of the picture or `mask` each covers."""
    check_whole("max_colours", max_colours, 1, _MAX_COLOURS)
    rgb, clusters = visible_colours(image, mask).reshape(-1, 3), np.zeros((max_colours, _COLUMNS), np.float32)
    if len(rgb):
        sample = rgb.take((_SAMPLE_POSITIONS * len(rgb)).astype(np.intp), axis=0)
        _cluster(colour_planes(sample[None], "luv").reshape(3, -1), sample, clusters)
    counts = clusters[:, _COUNT]
    clusters = clusters[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
    colours = np.rint(clusters[:, _RGB:_COUNT]).astype(np.uint8)
    shares = np.divide(clusters[:, _COUNT], _SAMPLES, dtype=np.float32)
    return DominantColours(colours, shares, clusters[:, _LUV:_RGB], max_colours)


@inline
def _squared_distances(luv: NDArray, at: int, centre: NDArray) -> Vector:
    lightness = load(luv, at) - centre[0]
    u, v = load(luv, _SAMPLES + at) - centre[1], load(luv, 2 * _SAMPLES + at) - centre[2]
    return lightness * lightness + u * u + v * v


@inline
def _seed(luv: NDArray, clusters: NDArray) -> None:
    """As k-means++, with the middle of the summed errors in place of a random draw."""
    errors, chosen = scratch(_SAMPLES, np.float32), _SAMPLES // 2
    errors[:] = 1e9
    for cluster in range(len(clusters)):
        for plane in range(3):
            clusters[cluster, plane] = luv[plane, chosen]
        total = splat(np.float32(0))
        for at in range(0, _SAMPLES, LANES):
            error = minimum(load(errors, at), _squared_distances(luv, at, clusters[cluster]))
            store(errors, at, error)
            total += error
        chosen, left = 0, lane_sum(total) / 2
        while chosen < _SAMPLES - 1 and errors[chosen] < left:
            chosen, left = chosen + 1, left - errors[chosen]


@inline
def _assign(luv: NDArray, clusters: NDArray, nearest: NDArray) -> None:
    for at in range(0, _SAMPLES, LANES):
        least, best = splat(np.float32(1e9)), splat(np.int32(0))
        for cluster in range(len(clusters)):
            error = _squared_distances(luv, at, clusters[cluster])
            least, best = minimum(error, least), where(error < least, cluster, best)
        store(nearest, at, best)


@inline
def _merge_closest(clusters: NDArray) -> bool:
    least, kept, merged = _MERGE_DISTANCE**2, 0, 0
    for a in range(len(clusters)):
        for b in range(a):
            error = 0.0
            for plane in range(3):
                error += (clusters[a, plane] - clusters[b, plane]) ** 2
            if error < least and clusters[a, _COUNT] > 0 and clusters[b, _COUNT] > 0:
                least, kept, merged = error, b, a
    if merged:
        count = clusters[kept, _COUNT] + clusters[merged, _COUNT]
        for column in range(_COUNT):
            clusters[kept, column] += (
                (clusters[merged, column] - clusters[kept, column]) * clusters[merged, _COUNT] / count
            )
        clusters[kept, _COUNT], clusters[merged, _COUNT] = count, 0
    return merged > 0


@kernel
def _cluster(luv: NDArray, rgb: NDArray, clusters: NDArray) -> None:
    """k-means on the (3, N) `luv` samples. Each row of `clusters` gets a mean Luv, a mean RGB and a count."""
    nearest, sums = scratch(_SAMPLES, np.uint32), scratch(_SUMS, np.float32)
    _seed(luv, clusters)
    for iteration in range(_ITERATIONS):
        _assign(luv, clusters, nearest)
        sums[:] = 0
        for at in range(_SAMPLES):
            row = nearest[at] * np.uint64(_COLUMNS)
            sums[row + np.uint64(_COUNT)] += np.float32(1)
            for plane in range(3):
                sums[row + np.uint64(_LUV + plane)] += luv[plane, at]
                if iteration == _ITERATIONS - 1:
                    sums[row + np.uint64(_RGB + plane)] += rgb[at, plane]
        for cluster in range(len(clusters)):
            count = clusters[cluster, _COUNT] = sums[cluster * _COLUMNS + _COUNT]
            for column in range(_COUNT if count else 0):
                clusters[cluster, column] = sums[cluster * _COLUMNS + column] / count
    while _merge_closest(clusters):
        pass
