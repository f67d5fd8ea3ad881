"""FAST corners: pixels with nine neighbours in a row, on a ring of 16, all brighter or all darker.

A pixel's score is the largest margin by which that holds. Where the paper walks a decision tree, this
takes minima and maxima over the arcs, which gives a whole register of scores without a branch.

E. Rosten and T. Drummond, "Machine learning for high-speed corner detection", ECCV 2006.
"""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.maxima import most_of_three
from whatwhere.keypoints.subject import Subject, check_budget, undescribed
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    BYTE_LANES,
    Vector,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    scratch,
    splat,
    store,
)

RADIUS = 3
#: How many bytes kernels may touch beyond a `Layer`.
SLACK = 2 * BYTE_LANES

_RING = np.rint(3.2 * np.sin(np.arange(16) * np.pi / 8)).astype(np.int64)  # x; y is a quarter turn on
_RANGE_IN_THRESHOLDS, _LEAST_THRESHOLD = 32, 2
_PIXELS_A_THREAD = 200_000
_EVERYWHERE = np.ones((1, 1), bool)


class Layer(NamedTuple):
    """Where a picture lies in a flat array, and how many of the subject's pixels make one of its own."""

    start: int
    width: int
    height: int
    zoom: float


def fast(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    threshold: int | None = None,
    mask: ImageLike | None = None,
) -> Features:
    """Detect FAST-9 corners at the picture's own scale, each stronger than its eight neighbours.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        None keeps every corner.
    threshold : int, optional
        The arc must differ from the centre by more grey levels than this, as in OpenCV. The default is a
        32nd of the picture's own range of greys.
    mask : picture of the same size, optional
        Corners lie only where it is not zero.

    Returns
    -------
    Features
        Best first, at whole pixels, with (N, 0) descriptors.
    """
    check_budget(max_features)
    if threshold is not None and not (isinstance(threshold, Integral) and 1 <= int(threshold) <= 255):
        raise ArgumentError(f"threshold must be a whole number in 1..255, got {threshold}")
    subject = Subject(image, mask)
    height, width = subject.pixels.shape
    values = np.empty(height * width + SLACK, np.uint8)
    values[:-SLACK] = subject.pixels.ravel()
    threshold = threshold or default_threshold(subject.pixels)
    places = corners(values, Layer(0, width, height, 1), threshold, max_features, RADIUS, subject.allowed)
    points = np.empty((len(places), 2), np.float32)
    points[:, 1], points[:, 0] = np.divmod(places, width)
    return subject.outward(undescribed(points))


def default_threshold(pixels: NDArray[np.uint8]) -> int:
    """It follows the range of greys, without the extremes, so that a dim photo keeps its corners."""
    greys = np.sort(pixels[:: len(pixels) // 24 + 1, :: pixels.shape[1] // 24 + 1], axis=None, kind="stable")
    extremes = len(greys) // 50
    return max(int(greys[-1 - extremes] - greys[extremes]) // _RANGE_IN_THRESHOLDS, _LEAST_THRESHOLD)


def corners(
    values: NDArray[np.uint8],
    layer: Layer,
    threshold: int,
    count: int | None,
    margin: int,
    allowed: NDArray[np.bool_] | None,
) -> NDArray[np.int32]:
    """The offsets in `values` of a layer's best corners, best first, `margin` pixels or more inside it."""
    count = len(values) if count is None else min(count, len(values))
    mask = _EVERYWHERE if allowed is None else np.ascontiguousarray(allowed)

    def scan(band: tuple[int, int]) -> NDArray:
        top, bottom = band[0] + margin, band[1] + margin
        found = np.empty((bottom - top + 1) * (layer.width + 1) // 4, np.int64)
        scores = np.zeros((3, layer.width + SLACK), np.uint8)
        return found[: _scan(values, *layer, top, bottom, margin, threshold, count, mask, scores, found)]

    bands = shares(max(layer.height - 2 * margin, 0), _PIXELS_A_THREAD // layer.width)
    keys = np.concatenate(in_parallel(scan, bands))
    keys.sort()
    return keys[:count].astype(np.int32)


@inline
def _on_ring(ring: tuple, place: int) -> Vector:
    values, centre, across, down = ring
    return load(values, centre + _RING[place & 15] * across + _RING[(place + 4) & 15] * down)


def _arc_finder(along: Callable, among: Callable) -> Callable[[tuple], Vector]:
    """Reduce `along` each arc of nine, then `among` the 16 arcs. The compiler shares the repeated parts."""

    @inline
    def four(ring: tuple, first: int) -> Vector:
        pair = along(_on_ring(ring, first), _on_ring(ring, first + 1))
        return along(pair, along(_on_ring(ring, first + 2), _on_ring(ring, first + 3)))

    @inline
    def two_arcs(ring: tuple, first: int) -> Vector:
        ends = among(_on_ring(ring, first), _on_ring(ring, first + 9))
        return along(along(four(ring, first + 1), four(ring, first + 5)), ends)

    @inline
    def four_arcs(ring: tuple, first: int) -> Vector:
        return among(two_arcs(ring, first), two_arcs(ring, first + 8))

    @inline
    def all_arcs(ring: tuple) -> Vector:
        half = among(four_arcs(ring, 0), four_arcs(ring, 4))
        return among(half, among(four_arcs(ring, 2), four_arcs(ring, 6)))

    return all_arcs


_brightest_arc, _darkest_arc = _arc_finder(minimum, maximum), _arc_finder(maximum, minimum)


@inline
def _contrast(ring: tuple, bright: Vector, dark: Vector) -> Vector:
    centre = load(ring[0], ring[1])
    return maximum(maximum(bright, centre) - centre, maximum(centre, dark) - dark)


@inline
def corner_scores(ring: tuple) -> Vector:
    """`ring` is an array, the centres' offset in it, and the steps to the next column and the next row."""
    return _contrast(ring, _brightest_arc(ring), _darkest_arc(ring))


@inline
def _score_bounds(ring: tuple) -> Vector:
    """Any arc holds one end of the upright diameter, and one of the level one."""
    south, east, north, west = _on_ring(ring, 0), _on_ring(ring, 4), _on_ring(ring, 8), _on_ring(ring, 12)
    bright = minimum(maximum(north, south), maximum(east, west))
    return _contrast(ring, bright, maximum(minimum(north, south), minimum(east, west)))


@kernel
def _scan(
    values: NDArray,
    start: int,
    width: int,
    height: int,
    zoom: float,
    top: int,
    bottom: int,
    margin: int,
    threshold: int,
    wanted: int,
    allowed: NDArray,
    scores: NDArray,
    found: NDArray,
) -> int:
    """List corners as keys that sort best first. The threshold rises whenever `wanted` lie above it."""
    tally, count, above, nothing = scratch(256, np.int32), 0, 0, splat(np.uint8(0))
    for score in range(256):
        tally[score] = 0
    for newest in range(top - 1, bottom + 1):
        y = newest - 1
        upper, middle, lower = scores[(y + 2) % 3], scores[y % 3], scores[newest % 3]
        for x in range(RADIUS, width - RADIUS, BYTE_LANES):
            ring = values, start + newest * width + x, 1, width
            has_hope = RADIUS <= newest < height - RADIUS and lane_bits(_score_bounds(ring) > threshold) != 0
            store(lower, x, corner_scores(ring) if has_hope else nothing)
        store(lower, max(width - RADIUS, 0), nothing)
        if y < top:
            continue

        for first in range(margin, width - margin, BYTE_LANES):
            if not lane_bits(load(middle, first) > threshold):
                continue
            beside = maximum(maximum(load(middle, first - 1), load(middle, first + 1)), threshold)
            around = maximum(most_of_three(upper, first), most_of_three(lower, first))
            peaks = lane_bits(load(middle, first) > maximum(beside, around))
            while peaks:
                x = first + lowest_bit(peaks)
                peaks &= peaks - 1
                if x < width - margin and (
                    allowed.size == 1 or allowed[int((y + 0.5) * zoom), int((x + 0.5) * zoom)]
                ):
                    found[count] = (255 - np.int64(middle[x])) << 32 | (start + y * width + x)
                    tally[middle[x]] += 1
                    count, above = count + 1, above + 1
        while threshold < 255 and above >= wanted:  # Later corners lose ties.
            threshold += 1
            above -= tally[threshold]
    return count
