"""Harris corners (Harris and Stephens 1988).

The products of the gradient, averaged under a Gaussian window, form ``M = [[xx, xy], [xy, yy]]``. Both
its eigenvalues are large only at a corner, and so is the response ``det M - k (trace M)^2``. Along an
edge it is negative. Gradients are Sobel's, and the border continues outwards.

Rows stream through rings that stay in the cache, so only the response is ever written out.

C. Harris and M. Stephens, "A combined corner and edge detector", Alvey Vision Conference, 1988.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image import load as load_picture
from whatwhere.keypoints.budget import best_keypoints, within
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.maxima import empty_maps, local_maxima, row_bands
from whatwhere.keypoints.subject import PLAIN_SCALE, Subject, check_budget
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import LANES, Vector, load, scratch, store

K = 0.04
QUALITY = 1e-4
#: About the response to a corner of four grey levels. Below it lies the noise of rounding to bytes.
LEAST_RESPONSE = 0.3

_MAX_SIGMA = 6
_USUAL_RADIUS = 2
_MARGIN = 16  # beside each working row: a whole vector, and more than the widest window's radius
_MAX_TAPS = 2 * _MARGIN
_GREY_ROWS = 4
_POOLED, _PRODUCTS = _GREY_ROWS, _GREY_ROWS + 3  # where these begin among the working rows


def harris(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    sigma: float = 1.0,
    k: float = K,
    quality: float = QUALITY,
) -> Features:
    """Find corners at one scale: the local maxima of `harris_response`.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    sigma, k : float
        As for `harris_response`. Every keypoint's scale is ``2 * sigma``.
    quality : float
        The weakest response kept, as a share of the strongest. It grows as contrast to the fourth power.

    Returns
    -------
    Features
        Best first, with angles of 0 and no descriptors.
    """
    check_budget(max_features)
    check_settings(sigma, k, quality)
    subject = Subject(image, mask)
    response = corner_response(subject.pixels, sigma, k)
    strongest = (response if subject.allowed is None else response[subject.allowed]).max(initial=0)
    found = within(local_maxima(response, max(quality * strongest, LEAST_RESPONSE)), subject.allowed)
    found[:, 2], found[:, 3] = PLAIN_SCALE * sigma, np.sqrt(np.sqrt(found[:, 3]))
    return subject.outward(best_keypoints(found, subject.pixels.shape, max_features))


def harris_response(image: ImageLike, *, sigma: float = 1.0, k: float = K) -> NDArray[np.float32]:
    """How much each pixel looks like a corner: positive at corners, negative along edges.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    sigma : float
        The window's deviation in pixels, from 0.5 to 6.
    k : float
        From 0 to below 0.25. A larger one rejects more of what resembles an edge.

    Returns
    -------
    (H, W) float32 ndarray
        For gradients in grey levels (0..255) a pixel.
    """
    check_settings(sigma, k)
    return corner_response(load_picture(image).pixels, sigma, k)


def check_settings(sigma: float = 1.0, k: float = K, quality: float = QUALITY) -> None:
    if not 0.5 <= sigma <= _MAX_SIGMA:
        raise ArgumentError(f"sigma must be in 0.5..{_MAX_SIGMA}, got {sigma}")
    if not (0 <= k < 0.25 and 0 <= quality <= 1):
        raise ArgumentError(f"k must be from 0 to below 0.25 and quality in 0..1, got {k}, {quality}")


def corner_response(greys: NDArray, sigma: float, k: float, gain: float = 1.0) -> NDArray[np.float32]:
    """The response of pixels or of a plane, whose gradients are multiplied by `gain`."""
    height, width = greys.shape
    taps, response = _window(float(sigma), gain), empty_maps(height, width)
    pitch = (width // _MARGIN + 3 | 1) * _MARGIN  # an odd number of lines spreads rows over the cache

    def fill_band(band: tuple[int, int]) -> None:
        rows = np.zeros((_PRODUCTS + 3 * (2 * len(taps) - 1) + 1) * pitch, np.float32)
        aligned = rows[-rows.__array_interface__["data"][0] // 4 % _MARGIN :]
        _respond(greys, *band, taps, k, aligned, pitch, response)

    in_parallel(fill_band, row_bands(height, width))
    return response


@lru_cache(32)
def _window(sigma: float, gain: float) -> NDArray[np.float32]:
    """Weights from the centre outwards. Applied along both axes, they also scale Sobel's products."""
    weights = np.exp(-0.5 * (np.arange(round(2.5 * sigma) + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - 1) * gain / 8).astype(np.float32)


@inline
def _continue_ends(rows: NDArray, at: int, width: int, radius: int) -> None:
    for step in range(1, radius + 1):
        rows[at - step], rows[at + width - 1 + step] = rows[at], rows[at + width - 1]


@inline
def _grey_row(y: int, height: int, pitch: int) -> int:
    return (min(max(y, 0), height - 1) & (_GREY_ROWS - 1)) * pitch + _MARGIN


@inline
def _multiply_gradients(rows: NDArray, pitch: int, y: int, shape: tuple, target: int) -> None:
    height, width = shape
    above, here, below = (
        _grey_row(y - 1, height, pitch),
        _grey_row(y, height, pitch),
        _grey_row(y + 1, height, pitch),
    )
    for x in range(0, width, LANES):
        falling = load(rows, below + x + 1) - load(rows, above + x - 1)
        rising = load(rows, above + x + 1) - load(rows, below + x - 1)
        dx = (load(rows, here + x + 1) - load(rows, here + x - 1)) * 2 + (falling + rising)
        dy = (load(rows, below + x) - load(rows, above + x)) * 2 + (falling - rising)
        store(rows, target + x, dx * dx)
        store(rows, target + pitch + x, dx * dy)
        store(rows, target + 2 * pitch + x, dy * dy)


@inline
def _pool(rows: NDArray, sources: NDArray, taps: NDArray, radius: int, x: int) -> Vector:
    """Weigh the runs that start at `sources`, whose middle one is number `_MARGIN`."""
    total = load(rows, sources[_MARGIN] + x) * taps[0]
    for tap in range(1, radius + 1):
        before, after = sources[np.uint64(_MARGIN - tap)], sources[_MARGIN + tap]
        total += (load(rows, before + x) + load(rows, after + x)) * taps[tap]
    return total


@inline
def _respond_in_row(
    rows: NDArray, pitch: int, down: NDArray, taps: NDArray, radius: int, k: float, result: NDArray
) -> None:
    width, pooled = len(result), _POOLED * pitch + _MARGIN
    across, tail = scratch(_MAX_TAPS, np.int64), scratch(LANES, np.float32)
    for tap in range(-radius, radius + 1):
        across[_MARGIN + tap] = pooled + tap
    for product in range(3):
        for x in range(0, width, LANES):
            store(rows, pooled + product * pitch + x, _pool(rows, down, taps, radius, product * pitch + x))
        _continue_ends(rows, pooled + product * pitch, width, radius)
    for x in range(0, width, LANES):
        xx, xy = _pool(rows, across, taps, radius, x), _pool(rows, across, taps, radius, pitch + x)
        yy = _pool(rows, across, taps, radius, 2 * pitch + x)
        measure = xx * yy - xy * xy - (xx + yy) * (xx + yy) * k
        if x + LANES <= width:
            store(result, x, measure)
        else:
            store(tail, 0, measure)
            for lane in range(width - x):
                result[x + lane] = tail[lane]


@kernel
def _respond(
    greys: NDArray,
    first: int,
    stop: int,
    taps: NDArray,
    k: float,
    rows: NDArray,
    pitch: int,
    response: NDArray,
) -> None:
    """Fill rows `first` to `stop`. Products trail the greys by a row, and responses by the radius more."""
    height, width = greys.shape
    radius, ring = len(taps) - 1, 2 * len(taps) - 1
    down, weights = scratch(_MAX_TAPS, np.int64), scratch(_MARGIN, np.float32)
    for tap in range(len(taps)):  # No store can change a copy on the stack, so it may stay in registers.
        weights[tap] = taps[tap]
    for y in range(first - 2 * radius - 2, stop):
        newest = y + radius + 1
        if 0 <= newest < height:
            at = _grey_row(newest, height, pitch)
            source, target = greys[newest], rows[at:]
            for x in range(width):
                target[x] = source[x]
            _continue_ends(rows, at, width, 1)
        for tap in range(-radius, radius + 1):
            slot = min(max(y + tap, 0), height - 1) % ring
            down[_MARGIN + tap] = (_PRODUCTS + 3 * slot) * pitch
        if 0 <= y + radius < height:
            _multiply_gradients(rows, pitch, y + radius, greys.shape, down[_MARGIN + radius])
        if y < first:
            continue

        if radius == _USUAL_RADIUS:  # As a constant it unrolls the loops over the taps.
            _respond_in_row(rows, pitch, down, weights, _USUAL_RADIUS, k, response[y])
        else:
            _respond_in_row(rows, pitch, down, weights, radius, k, response[y])
