"""The Gaussian pyramid, and the extrema of its difference of Gaussians (Lowe 2004, sections 3 and 4).

Level `k`, counted over all octaves, has a blur of ``1.6 * 2**((k + 1) / 3)`` pixels of the picture. Octave
`o` holds levels ``3o`` to ``3o + 2``, and its pixel ``(x, y)`` is the picture's ``2**o * (x, y)``. Octave
-1 is the picture doubled. All levels share one array, so that each lane of a kernel can read its own.

With ``L`` the blurred picture, ``D(x, y, s) = L(x, y, s + 1) - L(x, y, s)``. A keypoint is a sample of
``D`` beyond all 26 neighbours, refined by a quadratic fit, and kept unless it has low contrast or lies on
an edge. The same scan serves the Laplacian of Gaussian. Rows stream through an octave's six blurs in ring
buffers that stay in the cache, and only the three levels that descriptors read are written out.

Unlike in the paper, the doubled octave is optional and comes last, since it is three quarters of the work,
and the contrast threshold follows the picture's range of greys, so that dim photos keep their keypoints.

D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.image.filters import gaussian
from whatwhere.image.filters.gaussian import GREY_STEP, RING_ROWS, blur_row, copy_values, ring_row
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    SHORT_LANES,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    times_fraction,
)

LEVELS = 3
_BASE_BLUR = 1.6
_MIN_SIDE = 12  # pixels, of the last octave


CONTRAST = 0.01
EDGE_RATIO = 10.0
#: In grey levels. In a flatter picture a lower threshold would only find noise.
MIN_GREY_RANGE = 84

_CAMERA_BLUR = 0.5
_BLURS = LEVELS + 3
_MAX_MOVES = 2
_ROWS_AROUND = _MAX_MOVES + 1
_BORDER = _ROWS_AROUND + 1
_DIFFERENCE_ROWS = 8  # a power of two above 2 * _ROWS_AROUND
_BUFFER_ROWS = (_BLURS + 1) * RING_ROWS + (_BLURS - 1) * _DIFFERENCE_ROWS
_PIXELS_PER_THREAD = 40_000


class Pyramid:
    """The levels of an (H, W) picture, which `ScaleSpace` fills.

    Attributes
    ----------
    values : (N,) int16 ndarray
        The planes of all levels, one after another.
    octaves : range
        The octaves that are filled. The last is the last with a side of 12 pixels, or else octave 0.
    """

    def __init__(self, shape: tuple[int, int], may_double: bool) -> None:
        height, width = shape
        shapes = [(2 * height - 1, 2 * width - 1) if may_double else (0, 0), shape]
        while min(height := (height + 1) // 2, width := (width + 1) // 2) >= _MIN_SIDE:
            shapes.append((height, width))
        heights, widths = np.repeat(shapes, LEVELS, axis=0).T
        ends = np.cumsum(heights * widths)
        self._table = np.array([ends - heights * widths, widths, heights], np.int32)
        self.values = np.empty(ends[-1], np.int16)
        self.octaves = range(len(shapes) - 1)

    def octave(self, octave: int) -> NDArray[np.int16]:
        """The three planes of one octave, as a view."""
        start, width, height = self._table[:, LEVELS * (octave + 1)].tolist()
        return self.values[start : start + LEVELS * width * height].reshape(LEVELS, height, width)

    def plane(self, level: int) -> NDArray[np.int16]:
        """One level, as a view."""
        return self.octave(level // LEVELS)[level % LEVELS]

    def nearest_levels(self, blurs: ArrayLike) -> NDArray[np.intp]:
        """For each blur, in pixels of the picture, the filled level that comes closest."""
        levels = np.rint(LEVELS * np.log2(np.divide(blurs, _BASE_BLUR))).astype(np.intp) - 1
        return np.minimum(np.maximum(levels, LEVELS * self.octaves.start), LEVELS * self.octaves.stop - 1)

    def locate(self, levels: NDArray[np.intp]) -> NDArray[np.int32]:
        """Three rows: where each level starts in `values`, its width and its height."""
        return self._table.take(levels + LEVELS, axis=1)


class ScaleSpace:
    """A grey picture's Gaussian pyramid, and the extrema found in it.

    Parameters
    ----------
    pixels : (H, W) uint8 ndarray, or a plane
    contrast : float
        The least ``|D|`` times the number of levels an octave, as a share of the picture's range.
    edge_ratio : float
        The largest ratio of a keypoint's two principal curvatures.
    may_double : bool
        Whether to leave room for `double`.
    laplacian : bool
        Whether to search the scale-normalised Laplacian rather than the differences.

    Attributes
    ----------
    pyramid : Pyramid
    plane : (H, W) int16 ndarray
        The picture without blur.
    extrema : (N, 4) float32 ndarray
        ``x, y, scale, |D|`` in pixels and grey levels of the picture.
    """

    def __init__(
        self,
        pixels: NDArray,
        contrast: float = CONTRAST,
        edge_ratio: float = EDGE_RATIO,
        may_double: bool = True,
        laplacian: bool = False,
    ) -> None:
        self.plane = pixels if pixels.dtype == np.int16 else gaussian.to_plane(pixels)
        self.pyramid = Pyramid(self.plane.shape, may_double)
        self.can_double = may_double
        self._threshold = contrast / LEVELS * max(grey_range(self.plane), MIN_GREY_RANGE * GREY_STEP)
        self._threshold *= _LAPLACIAN_GAIN if laplacian else 1
        self._edge_ratio, self._laplacian = edge_ratio, laplacian
        found = self._scan(0, self.plane, _TAPS_FOR_PICTURE)
        for octave in self.pyramid.octaves[1:]:
            halved = self.pyramid.plane(LEVELS * octave - 1)[::2, ::2].copy()
            found += self._scan(octave, halved, _TAPS_FOR_HALVED)
        self.extrema = np.concatenate(found)

    def double(self) -> None:
        """Add the octave of the doubled picture, with its smaller keypoints, if allowed and not yet done."""
        if self.can_double:
            found = self._scan(-1, gaussian.doubled(self.plane), _TAPS_FOR_DOUBLED)
            self.extrema = np.concatenate([*found, self.extrema])
            self.pyramid.octaves = range(-1, self.pyramid.octaves.stop)
            self.can_double = False

    def _scan(self, octave: int, plane: NDArray[np.int16], taps: NDArray[np.int16]) -> list[NDArray]:
        height, width = plane.shape
        levels = self.pyramid.octave(octave)
        if self._laplacian:  # It needs no sixth blur, but a filter of radius 1 keeps the others a row ahead.
            taps = np.array([*taps[:-1], gaussian.gaussian_taps(1 / 3)])

        def scan_band(band: tuple[int, int]) -> NDArray[np.float32]:
            found = np.empty(((band[1] - band[0]) * width // 8, 4), np.float32)
            rows, pitch = gaussian.row_buffer(width, _BUFFER_ROWS)
            options = self._laplacian, np.array([self._threshold, self._edge_ratio, 2.0**octave], np.float64)
            return found[: _scan_band(plane, band[0], band[1], taps, rows, pitch, *options, levels, found)]

        return in_parallel(scan_band, shares(height, max(64, _PIXELS_PER_THREAD // width)))


def grey_range(plane: NDArray) -> int:
    """The distance from dark to bright, leaving out the extreme half percent at each end."""
    step = max(1, int(plane.size**0.5) // 64)
    greys = np.sort(plane[::step, ::step], axis=None, kind="stable")
    return int(greys[-1 - len(greys) // 200]) - int(greys[len(greys) // 200])


def level_blur(level: ArrayLike) -> NDArray[np.float64]:
    """A level's blur, in pixels of the picture."""
    return _BASE_BLUR * np.exp2(np.add(level, 1) / LEVELS)


def level_step(level: ArrayLike) -> NDArray[np.float64]:
    """How many pixels of the picture lie between two of a level."""
    return np.exp2(np.floor_divide(level, LEVELS))


# ``D`` is about ``ln 2 / LEVELS`` times the normalised Laplacian, and `_laplacian_row` sums three of those.
# Its layers hold half of that, so that their weights are fractions.
_LAPLACIAN_GAIN = 0.5
_LAPLACIAN_WEIGHTS = (
    2**15 * _LAPLACIAN_GAIN * np.log(2) / LEVELS / 3 * level_blur(np.arange(-1, _BLURS - 2)) ** 2
).astype(np.int16)


def _octave_taps(blur_so_far: float) -> NDArray[np.int16]:
    """The filters that lead from a plane through its octave's six blurs."""
    blurs = np.array([blur_so_far, *level_blur(np.arange(-1, _BLURS - 1))])
    return np.array([gaussian.gaussian_taps(sigma) for sigma in np.sqrt(np.maximum(np.diff(blurs**2), 0))])


_TAPS_FOR_DOUBLED, _TAPS_FOR_PICTURE, _TAPS_FOR_HALVED = map(
    _octave_taps, (2 * _CAMERA_BLUR, _CAMERA_BLUR, _BASE_BLUR)
)


@inline
def _difference_row(layer: int, y: int, pitch: int) -> int:
    return ring_row(_BLURS + 1, 0, pitch) + (layer * _DIFFERENCE_ROWS + (y & (_DIFFERENCE_ROWS - 1))) * pitch


@inline
def _laplacian_row(rows: NDArray, pitch: int, layer: int, y: int, width: int) -> None:
    """Eight neighbours less eight times the centre. Sums may wrap around, since the result fits."""
    for x in range(0, width, SHORT_LANES):
        total = load(rows, ring_row(layer + 1, y, pitch) + x) * -9
        for row in range(y - 1, y + 2):
            at = ring_row(layer + 1, row, pitch) + x
            total += load(rows, at - 1) + load(rows, at) + load(rows, at + 1)
        store(rows, _difference_row(layer, y, pitch) + x, times_fraction(total, _LAPLACIAN_WEIGHTS[layer]))


@kernel
def _scan_band(
    plane: NDArray,
    first: int,
    stop: int,
    taps: NDArray,
    rows: NDArray,
    pitch: int,
    laplacian: bool,
    settings: NDArray,
    levels: NDArray,
    found: NDArray,
) -> int:
    """Fill rows `first` to `stop` of an octave's levels, list their extrema, and return the count.

    `taps` has a filter for each blur, radius first, and `found` gets rows of ``x, y, scale, |D|``. `rows`
    holds ring buffers: first of the plane, then of each blur, which trails the last by its radius.
    """
    height, width = plane.shape
    threshold, edge_ratio, step = settings[0], settings[1], settings[2]
    total_radius = 0
    for blur in range(_BLURS):
        total_radius += taps[blur, 0]

    count = 0
    for y in range(first - _ROWS_AROUND - 2 * total_radius, stop + _ROWS_AROUND):
        rows_ahead = total_radius
        if 0 <= y + rows_ahead < height:
            copy_values(plane[y + rows_ahead], 0, rows, ring_row(0, y + rows_ahead, pitch), width)
        for blur in range(_BLURS):
            rows_ahead -= taps[blur, 0]
            row, target = y + rows_ahead, ring_row(blur + 1, y + rows_ahead, pitch)
            if max(first - _ROWS_AROUND - rows_ahead, 0) <= row < height:
                blur_row(rows, pitch, blur, row, plane.shape, taps[blur], target)
                if 1 <= blur <= LEVELS and first <= row < stop:
                    copy_values(rows, target, levels[blur - 1, row], 0, width)

        if y >= max(first - _ROWS_AROUND, 0):
            for layer in range(_BLURS - 1):
                if laplacian:
                    _laplacian_row(rows, pitch, layer, y, width)
                    continue
                sharper, softer = ring_row(layer + 1, y, pitch), ring_row(layer + 2, y, pitch)
                for x in range(0, width, SHORT_LANES):
                    difference = load(rows, softer + x) - load(rows, sharper + x)
                    store(rows, _difference_row(layer, y, pitch) + x, difference)

        row = y - _ROWS_AROUND
        if max(first, _BORDER) <= row < height - _BORDER:
            for layer in range(1, LEVELS + 1):
                for x in range(_BORDER, width - _BORDER, SHORT_LANES):
                    lanes = _extreme_lanes(rows, pitch, layer, row, x, int(0.8 * threshold))
                    while lanes:
                        column = x + lowest_bit(lanes)
                        lanes &= lanes - 1
                        if column < width - _BORDER and count < len(found):
                            fit = _localise(rows, pitch, layer, row, column, edge_ratio)
                            found[count, 0], found[count, 1] = fit[0] * step, fit[1] * step
                            found[count, 2] = _BASE_BLUR * 2 ** (fit[2] / LEVELS) * step
                            found[count, 3] = fit[3] / GREY_STEP
                            count += fit[3] > threshold
    return count


@inline
def _range_of_three(rows: NDArray, at: int) -> tuple:
    left, middle, right = load(rows, at - 1), load(rows, at), load(rows, at + 1)
    return minimum(minimum(left, middle), right), maximum(maximum(left, middle), right)


@inline
def _extreme_lanes(rows: NDArray, pitch: int, layer: int, y: int, x: int, threshold: int) -> int:
    """A bit for each sample from `x` on that is an extremum. Of equal neighbours, the first counts."""
    at = _difference_row(layer, y, pitch) + x
    centre, left, right = load(rows, at), load(rows, at - 1), load(rows, at + 1)
    min_above, max_above = _range_of_three(rows, _difference_row(layer, y - 1, pitch) + x)
    min_below, max_below = _range_of_three(rows, _difference_row(layer, y + 1, pitch) + x)
    highest = maximum(maximum(maximum(max_above, left), threshold) + 1, maximum(max_below, right))
    lowest = minimum(minimum(minimum(min_above, left), -threshold) - 1, minimum(min_below, right))
    for other_layer in (layer - 1, layer + 1):
        if not lane_bits((centre >= highest) | (centre <= lowest)):
            return 0
        for row in range(y - 1, y + 2):
            low, high = _range_of_three(rows, _difference_row(other_layer, row, pitch) + x)
            lowest, highest = minimum(lowest, low), maximum(highest, high)
    return lane_bits((centre >= highest) | (centre <= lowest))


@inline
def _localise(
    rows: NDArray, pitch: int, layer: int, y: int, x: int, edge_ratio: float
) -> tuple[float, float, float, float]:
    """The fitted ``x, y, layer, |D|`` of an extremum. ``|D|`` is 0 for an unstable one, or an edge."""
    next_layer = _DIFFERENCE_ROWS * pitch
    for _ in range(_MAX_MOVES + 1):
        at = _difference_row(layer, y, pitch) + x
        up = _difference_row(layer, y - 1, pitch) + x
        down = _difference_row(layer, y + 1, pitch) + x
        dx, dxx = _derivatives(rows, at - 1, at, at + 1)
        dy, dyy = _derivatives(rows, up, at, down)
        ds, dss = _derivatives(rows, at - next_layer, at, at + next_layer)
        dxy = _mixed_derivative(rows, up, down, 1)
        dxs = _mixed_derivative(rows, at - 1, at + 1, next_layer)
        dys = _mixed_derivative(rows, up, down, next_layer)

        # The offset is minus the inverse Hessian times the gradient, here by cofactors.
        xx, yy, ss = dyy * dss - dys * dys, dxx * dss - dxs * dxs, dxx * dyy - dxy * dxy
        xy, xs, ys = dxs * dys - dxy * dss, dxy * dys - dxs * dyy, dxy * dxs - dxx * dys
        scale = -1 / (dxx * xx + dxy * xy + dxs * xs)
        shift_x = scale * (xx * dx + xy * dy + xs * ds)
        shift_y = scale * (xy * dx + yy * dy + ys * ds)
        shift_s = scale * (xs * dx + ys * dy + ss * ds)

        # Moving only past 0.6 keeps an extremum midway between two samples from swinging between them.
        move_x, move_y = (shift_x > 0.6) - (shift_x < -0.6), (shift_y > 0.6) - (shift_y < -0.6)
        move_s = (shift_s > 0.6 and layer < LEVELS) - (shift_s < -0.6 and layer > 1)
        if not (move_x | move_y | move_s):
            is_corner = (dxx + dyy) ** 2 * edge_ratio < (edge_ratio + 1) ** 2 * ss
            if is_corner and abs(shift_s) < 1:
                peak = rows[at] + 0.5 * (dx * shift_x + dy * shift_y + ds * shift_s)
                return x + shift_x, y + shift_y, layer + shift_s, abs(peak)
            break
        x, y, layer = x + move_x, y + move_y, layer + move_s
    return 0.0, 0.0, 0.0, 0.0


@inline
def _derivatives(rows: NDArray, before: int, at: int, after: int) -> tuple[float, float]:
    return 0.5 * (rows[after] - rows[before]), 1.0 * (rows[after] + rows[before] - 2 * rows[at])


@inline
def _mixed_derivative(rows: NDArray, before: int, after: int, across: int) -> float:
    return 0.25 * (
        rows[after + across] - rows[after - across] - rows[before + across] + rows[before - across]
    )
