"""Edge points of a colour picture, each with its normal, placed to a fraction of a pixel.

The gradient is the direction in which the colour changes fastest [1]_, so an edge shows between any two
colours, and its normal has no sign. By default, hue counts as in `colour_distance`. An edge point
is a maximum of the gradient along the nearer axis, and a parabola places it between the pixels [2]_.

References
----------
.. [1] S. Di Zenzo, "A note on the gradient of a multi-image", CVGIP 33(1), 1986.
.. [2] F. Devernay, "A non-maxima suppression method for edge detection with sub-pixel accuracy", INRIA
   report 2724, 1995.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.filters.foreground import HUE_GAIN
from whatwhere.image.filters.gaussian import GREY_STEP, blurred, to_plane
from whatwhere.simd import inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector

#: No edge point lies closer to the border than this.
BORDER = 3
X, Y, NORMAL_X, NORMAL_Y, SLOPE = range(5)

_BLUR = 1.0
_MIN_SIDE = 16  # A row holds the widest vector.
_NORMAL_STEP, _OFFSET_STEP = 127, 64
_TO_SLOPE = 1 / (2 * GREY_STEP * math.sqrt(3))


class Edgels:
    """The edge points of an RGB picture that are steeper than `min_slope` grey levels a pixel.

    Attributes
    ----------
    table : (N, 5) float32 ndarray
        A row for each, with the columns `X` to `SLOPE`.
    numbers : (H, W) int32 ndarray
        The row of the edge point in each pixel, or -1.
    marks : (H, W) int32 ndarray
        Each pixel's edge normal and offset, packed for `read_mark`.
        Edges are two pixels thick here, so that no search can step over one.
    planes : (3, H, W) int16 ndarray
        The smoothed channels.
    """

    def __init__(
        self,
        picture: Image.Image,
        min_slope: float,
        mask: NDArray[np.bool_] | None = None,
        hue_gain: float = HUE_GAIN,
    ) -> None:
        self.planes = np.stack([blurred(to_plane(np.asarray(band)), _BLUR) for band in picture.split()])
        shape = self.planes.shape[1:]
        self.numbers, self.marks = np.full(shape, -1, np.int32), np.zeros(shape, np.int32)
        table, count = np.empty((self.marks.size, 5), np.float32), 0
        if min(shape) >= _MIN_SIDE:
            gradients = np.empty((3, self.marks.size), np.float32)
            _gradients(self.planes, hue_gain**2, gradients)
            if mask is not None:
                np.copyto(gradients[1:], 0, where=~mask.ravel())
            count = _maxima(gradients, min_slope, table, self.numbers, self.marks)
        self.table = table[:count].copy()

    @property
    def points(self) -> NDArray[np.complex64]:
        """As ``x + iy``."""
        return self.table[:, X] + 1j * self.table[:, Y]

    @property
    def normals(self) -> NDArray[np.complex64]:
        return self.table[:, NORMAL_X] + 1j * self.table[:, NORMAL_Y]

    def colours_at(self, points: NDArray[np.complexfloating]) -> NDArray[np.float32]:
        """The (N, 3) smoothed colours of the pixels nearest to points, in grey levels about the middle."""
        _, height, width = self.planes.shape
        rows = (points.imag + 0.5).clip(0, height - 1).astype(np.intp)
        columns = (points.real + 0.5).clip(0, width - 1).astype(np.intp)
        return self.planes[:, rows, columns].T * np.float32(1 / GREY_STEP)


@inline
def read_mark(marks: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """The normal of the edge at a pixel, or zero, and the offset from the pixel's centre to it."""
    return (
        v.convert((marks << 24) >> 24, np.float32) * (1 / _NORMAL_STEP),
        v.convert((marks << 16) >> 24, np.float32) * (1 / _NORMAL_STEP),
        v.convert((marks << 8) >> 24, np.float32) * (1 / _OFFSET_STEP),
        v.convert(marks >> 24, np.float32) * (1 / _OFFSET_STEP),
    )


@inline
def _mark(normal_x: float, normal_y: float, dx: float, dy: float) -> int:
    normal = (int(normal_x * _NORMAL_STEP) & 255) | (int(normal_y * _NORMAL_STEP) & 255) << 8
    return normal | (int(dx * _OFFSET_STEP) & 255) << 16 | int(dy * _OFFSET_STEP) << 24


@kernel
def _gradients(planes: NDArray, hue: float, gradients: NDArray) -> None:
    """Fill the (3, H * W) `gradients` with Di Zenzo's slope, and the x and y of its unnormalised normal."""
    _, height, width = planes.shape
    size = height * width
    for step in range(width, size - width, LANES):
        at = min(step, size - width - LANES)
        xx = xy = yy = grey_x = grey_y = v.splat(np.float32(0))
        for here in range(at, 3 * size, size):
            dx = v.load(planes, here + 1, np.float32) - v.load(planes, here - 1, np.float32)
            dy = v.load(planes, here + width, np.float32) - v.load(planes, here - width, np.float32)
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            grey_x, grey_y = grey_x + dx, grey_y + dy
        xx = xx * hue - grey_x * grey_x * ((hue - 1) / 3)
        xy = xy * hue - grey_x * grey_y * ((hue - 1) / 3)
        yy = yy * hue - grey_y * grey_y * ((hue - 1) / 3)
        excess, twist = xx - yy, xy + xy
        spread = v.sqrt(excess * excess + twist * twist)
        v.store(gradients, at, v.sqrt((xx + yy + spread) * 0.5) * _TO_SLOPE)
        v.store(gradients, size + at, v.where(excess > 0, spread + excess, twist))
        v.store(gradients, 2 * size + at, v.where(excess > 0, twist, spread - excess))


@kernel
def _maxima(gradients: NDArray, min_slope: float, table: NDArray, numbers: NDArray, marks: NDArray) -> int:
    """Non-maximum suppression of `gradients`. It fills the arrays of `Edgels`, and returns the count."""
    height, width = marks.shape
    slopes, across, down = gradients[0], gradients[1], gradients[2]
    count = 0
    for y in range(BORDER, height - BORDER):
        for first in range(BORDER, width - BORDER, LANES):  # The rows below take what is read beyond the end.
            at = y * width + first
            slope, along_x, along_y = v.load(slopes, at), abs(v.load(across, at)), abs(v.load(down, at))
            before = v.where(along_x > along_y, v.load(slopes, at - 1), v.load(slopes, at - width))
            after = v.where(along_x > along_y, v.load(slopes, at + 1), v.load(slopes, at + width))
            is_peak = (slope > before) & (slope >= after) & (slope > min_slope) & (along_x + along_y > 0)
            bits = v.lane_bits(is_peak & (v.lane_numbers() < width - BORDER - first))
            while bits:
                x = first + np.int64(v.lowest_bit(bits))
                bits &= bits - 1
                here = y * width + x
                step_x = int(abs(across[here]) > abs(down[here]))
                step_y = 1 - step_x
                low, high = slopes[here - step_x - step_y * width], slopes[here + step_x + step_y * width]
                offset = 0.5 * (high - low) / (2 * slopes[here] - low - high + 1e-6)
                length = math.sqrt(across[here] * across[here] + down[here] * down[here])
                normal_x, normal_y = across[here] / length, down[here] / length
                row = table[count]
                row[X], row[Y], row[SLOPE] = x + offset * step_x, y + offset * step_y, slopes[here]
                row[NORMAL_X], row[NORMAL_Y] = normal_x, normal_y
                numbers[y, x], marks[y, x] = (
                    count,
                    _mark(normal_x, normal_y, offset * step_x, offset * step_y),
                )
                side = 1 if offset > 0 else -1
                if marks[y + side * step_y, x + side * step_x] == 0:
                    beside = _mark(normal_x, normal_y, (offset - side) * step_x, (offset - side) * step_y)
                    marks[y + side * step_y, x + side * step_x] = beside
                count += 1
    return count
