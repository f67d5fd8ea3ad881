"""FAST-9 corners: nine contiguous pixels on a ring of 16 are all brighter, or all darker, than the centre.

A pixel's score is the largest margin by which that holds, and non-maximum suppression keeps the pixels
that score above their neighbours. Where the paper walks a decision tree, this takes minima and maxima over
the arcs, which gives a whole vector of scores without a branch.

E. Rosten and T. Drummond, "Machine learning for high-speed corner detection", ECCV 2006.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.detect.local_maxima import max_of_three
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import WorkingImage, check_max_features, make_keypoints
from whatwhere.simd import in_parallel, inline, kernel, thread_count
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
from whatwhere.validation import check_whole

RADIUS = 3

_RING = np.rint(3.2 * np.sin(np.arange(16) * np.pi / 8)).astype(np.int64)  # x; y is a quarter turn on


#: The columns of a table of layers: where each lies in a flat array, and how many corners it should give.
START, WIDTH, HEIGHT, _QUOTA = range(4)
#: From one layer to the next, the side of a pixel grows by this.
SCALE_FACTOR = 5 / 4
#: A corner is an integer key of four 16-bit fields. It holds 255 - score, so that the best sort first.
X, Y, _INVERTED_SCORE, LAYER = range(4)
PIXELS_PER_THREAD = 200_000

_RANGE_IN_THRESHOLDS = 32  # The default threshold is the range of greys over this.
_MIN_THRESHOLD = 2  # grey levels
_NO_MASK = np.ones((1, 1), bool)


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
    check_max_features(max_features)
    if threshold is not None:
        check_whole("threshold", threshold, 1, 255)
    working = WorkingImage(image, mask)
    values, (height, width) = working.pixels.ravel(), working.pixels.shape
    if width < BYTE_LANES + 2 * RADIUS:  # Rows too short for a vector are read beyond their ends.
        values = np.append(values, np.zeros(BYTE_LANES, np.uint8))
    quota = len(values) if max_features is None else min(max_features, len(values))
    keys = corners(values, np.array([[0, width, height, quota]], np.int64), threshold, RADIUS, working)
    return working.to_original(make_keypoints(keys[:, :_INVERTED_SCORE]))


def corners(
    values: NDArray[np.uint8],
    layers: NDArray[np.int64],
    threshold: int | None,
    margin: int,
    working: WorkingImage,
) -> NDArray[np.uint16]:
    """The (N, 4) keys of each layer's best corners, `margin` pixels or more inside it."""
    mask, table = kernel_mask(working), layers.tolist()

    def scan(first: int, stop: int, band: int = 0, bands: int = 1) -> NDArray[np.int64]:
        start, width, height, _ = table[stop - 1]
        capacity = (start + width * height - table[first][START]) // (
            4 * bands
        ) + width  # Corners never touch.
        scores = np.empty((3, table[first][WIDTH] + 2 * BYTE_LANES), np.uint8)
        keys = np.empty(2 * capacity, np.int64)
        job = first, stop, band, bands, margin, threshold or 0
        return keys[: _scan(values, layers, *job, mask, scores, keys)]

    if len(values) < 2 * PIXELS_PER_THREAD or thread_count() == 1:
        keys = scan(0, len(table))
    elif len(table) > 1:
        keys = np.concatenate(in_parallel(lambda layer: scan(layer, layer + 1).copy(), range(len(table))))
    else:
        bands = min(thread_count(), len(values) // PIXELS_PER_THREAD)
        keys = np.concatenate(in_parallel(lambda band: scan(0, 1, band, bands), range(bands)))
        keys = np.sort(keys)[: table[0][_QUOTA]]
    return keys.view(np.uint16).reshape(-1, 4)


def kernel_mask(working: WorkingImage) -> NDArray[np.bool_]:
    """The mask as kernels take it. A single pixel means that there is none."""
    return _NO_MASK if working.mask is None else np.ascontiguousarray(working.mask)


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
    """An upper bound on the score: any arc holds one end of the vertical diameter, and of the horizontal."""
    south, east, north, west = _on_ring(ring, 0), _on_ring(ring, 4), _on_ring(ring, 8), _on_ring(ring, 12)
    bright = minimum(maximum(north, south), maximum(east, west))
    return _contrast(ring, bright, maximum(minimum(north, south), minimum(east, west)))


@inline
def _default_threshold(values: NDArray, width: int, height: int, histogram: NDArray) -> int:
    """A fraction of the range of greys, without the extremes, so that a dim photo keeps its corners."""
    histogram[:], count = 0, 0
    for y in range(0, height, height // 24 + 1):
        for x in range(0, width, width // 24 + 1):
            histogram[values[y * width + x]] += 1
            count += 1
    darkest, lightest, so_far = 0, 0, 0
    for grey in range(256):
        so_far += histogram[grey]
        darkest, lightest = darkest + (so_far <= count // 50), lightest + (so_far < count - count // 50)
    return max((lightest - darkest) // _RANGE_IN_THRESHOLDS, _MIN_THRESHOLD)


@inline
def _score_row(values: NDArray, start: int, width: int, threshold: int, scores: NDArray) -> None:
    """Scores up to the `threshold` may be given as zero."""
    for step in range(RADIUS, width - RADIUS, BYTE_LANES):
        x = max(min(step, width - RADIUS - BYTE_LANES), RADIUS)
        ring = values, start + x, 1, width
        may_pass = lane_bits(_score_bounds(ring) > threshold)
        store(scores, x, corner_scores(ring) if may_pass else splat(np.uint8(0)))
    store(scores, max(width - RADIUS, 0), splat(np.uint8(0)))


@inline
def _peak_lanes(upper: NDArray, middle: NDArray, lower: NDArray, x: int, threshold: int) -> int:
    if not lane_bits(load(middle, x) > threshold):
        return 0
    beside = maximum(maximum(load(middle, x - 1), load(middle, x + 1)), threshold)
    around = maximum(max_of_three(upper, x), max_of_three(lower, x))
    return lane_bits(load(middle, x) > maximum(beside, around))


@inline
def _sort_best(found: NDArray, histogram: NDArray, quota: int, best: NDArray) -> int:
    """Counting sort of the keys `found`, given the `histogram` of their inverted scores."""
    place = 0
    for inverted in range(256):
        histogram[inverted], place = place, place + histogram[inverted]
    for key in found:
        inverted = key >> 16 * _INVERTED_SCORE & 255
        if histogram[inverted] < quota:
            best[histogram[inverted]] = key
            histogram[inverted] += 1
    return min(len(found), quota)


@kernel
def _scan(
    values: NDArray,
    layers: NDArray,
    first_layer: int,
    stop_layer: int,
    band: int,
    bands: int,
    margin: int,
    given_threshold: int,
    mask: NDArray,
    scores: NDArray,
    keys: NDArray,
) -> int:
    """Write the `keys` of the best corners in one band of rows of some `layers`, and return their number.

    `values` holds the layers' pixels, and `scores` is a ring buffer of three rows. The threshold rises
    whenever a layer's quota of corners lies above it.
    """
    histogram, kept, found = scratch(256, np.uint32), 0, keys[len(keys) // 2 :]
    lowest = given_threshold or _default_threshold(values, layers[0, WIDTH], layers[0, HEIGHT], histogram)
    for layer in range(first_layer, stop_layer):
        start, width, height = layers[layer, START], layers[layer, WIDTH], layers[layer, HEIGHT]
        rows, scale, quota = max(height - 2 * margin, 0), SCALE_FACTOR**layer, layers[layer, _QUOTA]
        top, bottom = margin + rows * band // bands, margin + rows * (band + 1) // bands
        threshold, count, above, histogram[:], scores[:] = lowest, 0, 0, 0, 0
        for y in range(top - 2, bottom):
            upper, middle, lower = scores[(y + 2) % 3], scores[y % 3], scores[(y + 1) % 3]
            if RADIUS <= y + 1 < height - RADIUS:
                _score_row(values, start + (y + 1) * width, width, threshold, lower)
            else:
                lower[:] = 0
            for first in range(margin, width - margin if y >= top else 0, BYTE_LANES):
                peaks = _peak_lanes(upper, middle, lower, first, threshold)
                while peaks:
                    x, peaks = first + lowest_bit(peaks), peaks & (peaks - 1)
                    if x < width - margin and (
                        mask.size == 1 or mask[int((y + 0.5) * scale), int((x + 0.5) * scale)]
                    ):
                        inverted = 255 - np.int64(middle[x])
                        found[count] = (
                            layer << 16 * LAYER | inverted << 16 * _INVERTED_SCORE | y << 16 * Y | x
                        )
                        histogram[inverted] += 1
                        count, above = count + 1, above + 1
            while threshold < 255 and above >= quota:  # Later corners lose ties.
                threshold += 1
                above -= histogram[255 - threshold]
        kept += _sort_best(found[:count], histogram, quota, keys[kept:])
    return kept
