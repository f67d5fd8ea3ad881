"""Multi-band blending in 16-bit fixed point: fine detail changes over at the seam, and coarse far around it.

Each photo is split into a Laplacian pyramid, and mixed into that of the panorama with the Gaussian pyramid
of its weights. P. Burt and E. Adelson, "A multiresolution spline with application to image mosaics", ACM
Transactions on Graphics 2(4), 1983. The panorama's bands are running means, so they need no last division.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    Vector,
    convert,
    even_lanes,
    interleaved,
    lane_bits,
    load,
    maximum,
    minimum,
    odd_lanes,
    reinterpret,
    splat,
    store,
    times_fraction,
    where,
)

STEP = 32  # of one grey level
FULL_WEIGHT = 4096
WEIGHT = 3  # its plane, after red, green and blue

ROW_GROUP = 4  # A thread's share starts at a multiple of this.

_SPILL = 4 * SHORT_LANES  # room after each row for whole vectors
_BORDER = 2
_SIXTEENTH = 2**11
_PIXELS_A_THREAD = 2**16


class Planes(NamedTuple):
    """(4, height, pitch) values, of which the first `width` in each row count."""

    values: NDArray[np.int16]
    width: int


class PyramidBuffer:
    """Memory for one pyramid at a time. Using it again is much faster than getting new pages."""

    def __init__(self, shape: tuple[int, int], levels: int) -> None:
        self._levels = levels
        self._memory = [
            np.empty(4 * rows * (columns + _SPILL), np.int16) for rows, columns in self._shapes(shape)
        ]

    def pyramid(self, shape: tuple[int, int]) -> list[Planes]:
        """Of a `shape` no larger than the first, which can be halved at every level."""
        return [
            Planes(memory[: 4 * rows * (columns + _SPILL)].reshape(4, rows, -1), columns)
            for memory, (rows, columns) in zip(self._memory, self._shapes(shape), strict=True)
        ]

    def _shapes(self, shape: tuple[int, int]) -> list[tuple[int, int]]:
        return [(shape[0] >> level, shape[1] >> level) for level in range(self._levels + 1)]


def on_rows(work: Callable[[int, int], object], planes: Planes) -> None:
    """Share out the rows as ``work(start, stop)``."""
    in_parallel(
        lambda share: work(*share),
        shares(planes.values.shape[1], _PIXELS_A_THREAD // planes.width + 1, ROW_GROUP),
    )


def enlarge_weights(pyramid: list[Planes], level: int) -> None:
    """Carry the weights smoothly from `level` down to level 0."""
    for finer in reversed(range(level)):
        pyramid[finer].values[WEIGHT] = 0
        _add_enlarged(pyramid[finer + 1], pyramid[finer], slice(WEIGHT, None), 1)


def mix_in(photo: list[Planes], panorama: list[Planes], left: int, top: int) -> None:
    """Split level 0 of `photo` into bands, and mix them into those of the panorama from that pixel on."""
    for level, (band, total) in enumerate(zip(photo, panorama, strict=True)):
        if level + 1 < len(photo):
            _halve_planes(band, photo[level + 1])
            _add_enlarged(photo[level + 1], band, slice(WEIGHT), -1)
        _mix_planes(band, total, left >> level, top >> level)


def collapse(panorama: list[Planes], left: int, top: int, result: NDArray[np.uint32], place: tuple) -> None:
    """Sum the bands, and write them from that pixel on as RGBA at ``(x, y, width, height)`` in `result`."""
    for finer in reversed(range(len(panorama) - 1)):
        _add_enlarged(panorama[finer + 1], panorama[finer], slice(WEIGHT), 1)
    x, y, width, height = place

    def pack(share: tuple[int, int]) -> None:
        line, rows = np.empty(width + LANES, np.uint32), result[y + share[0] : y + share[1]]
        _pack(panorama[0].values, left, top + share[0], width, line, rows, x)

    in_parallel(pack, shares(height, _PIXELS_A_THREAD // width + 1))


def _line(planes: Planes) -> NDArray[np.int16]:
    return np.zeros(planes.values.shape[2] + 2 * _BORDER, np.int16)


def _halve_planes(fine: Planes, coarse: Planes) -> None:
    on_rows(lambda start, stop: _halve(*fine, _line(fine), coarse.values, start, stop), coarse)


def _add_enlarged(coarse: Planes, fine: Planes, which: slice, sign: int) -> None:
    source, target = coarse.values[which], fine.values[which]
    on_rows(
        lambda start, stop: _enlarge(source, coarse.width, _line(coarse), sign, target, start, stop), fine
    )


def _mix_planes(band: Planes, total: Planes, left: int, top: int) -> None:
    on_rows(lambda start, stop: _mix(*band, total.values, left, top, start, stop), band)


@inline
def _binomial(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> Vector:
    """``(a + 4b + 6c + 4d + e) / 16`` of values below 2**13, and exact if they are all alike."""
    return c + times_fraction(((b + d - c - c) << 1) + ((a + e - c - c) >> 1), 2 * _SIXTEENTH)


@inline
def _continue_border(line: NDArray, width: int) -> None:
    line[0] = line[1] = line[_BORDER]
    line[_BORDER + width] = line[_BORDER + width + 1] = line[_BORDER + width - 1]


@kernel
def _halve(fine: NDArray, width: int, line: NDArray, coarse: NDArray, start: int, stop: int) -> None:
    """Blur and halve the four `fine` planes into those rows of `coarse`. `line` is room for one row."""
    last = fine.shape[1] - 1
    for channel in range(4):
        plane = fine[channel]
        for y in range(start, stop):
            a, b, c = plane[max(2 * y - 2, 0)], plane[max(2 * y - 1, 0)], plane[2 * y]
            d, e, target = plane[2 * y + 1], plane[min(2 * y + 2, last)], coarse[channel, y]
            for x in range(0, width, SHORT_LANES):
                store(
                    line, _BORDER + x, _binomial(load(a, x), load(b, x), load(c, x), load(d, x), load(e, x))
                )
            _continue_border(line, width)
            for x in range(0, width, 2 * SHORT_LANES):
                before = load(line, x), load(line, x + SHORT_LANES)
                here = load(line, x + 2), load(line, x + 2 + SHORT_LANES)
                after = even_lanes(load(line, x + 4), load(line, x + 4 + SHORT_LANES))
                mean = _binomial(
                    even_lanes(*before), odd_lanes(*before), even_lanes(*here), odd_lanes(*here), after
                )
                store(target, x >> 1, maximum(mean, 1))  # No weight is rounded away.


@inline
def _on_pixel(before: Vector, here: Vector, after: Vector) -> Vector:
    return here + times_fraction(before + after - here - here, 2 * _SIXTEENTH)


@kernel
def _enlarge(
    coarse: NDArray, width: int, line: NDArray, sign: int, fine: NDArray, start: int, stop: int
) -> None:
    """Add `sign` times the doubled `coarse` planes to those rows of `fine`. `line` is room for one row."""
    last = coarse.shape[1] - 1
    for channel in range(len(coarse)):
        plane = coarse[channel]
        for y in range(start, stop):
            above, row, below = plane[max(y // 2 - 1, 0)], plane[y // 2], plane[min(y // 2 + 1, last)]
            for x in range(0, width, SHORT_LANES):
                here, after = load(row, x), load(below, x)
                store(
                    line,
                    _BORDER + x,
                    (here + after) >> 1 if y & 1 else _on_pixel(load(above, x), here, after),
                )
            _continue_border(line, width)
            target = fine[channel, y]
            for x in range(0, width, SHORT_LANES):
                here, after = load(line, x + _BORDER), load(line, x + _BORDER + 1)
                even, odd = _on_pixel(load(line, x + _BORDER - 1), here, after), (here + after) >> 1
                first, second = load(target, 2 * x), load(target, 2 * x + SHORT_LANES)
                even, odd = even_lanes(first, second) + even * sign, odd_lanes(first, second) + odd * sign
                store(target, 2 * x, interleaved(even, odd))


@kernel
def _mix(band: NDArray, width: int, total: NDArray, left: int, top: int, start: int, stop: int) -> None:
    """Add those rows of a photo's `band` to the weighted means in `total`, at ``(left, top)``."""
    for y in range(start, stop):
        weights, sums = band[WEIGHT, y], total[WEIGHT, top + y]
        store(weights, width, splat(np.int16(0)))
        for x in range(0, width, SHORT_LANES):
            weight = load(weights, x)
            if lane_bits(weight > 0):
                summed = minimum(load(sums, left + x) + weight, 4 * FULL_WEIGHT)
                store(sums, left + x, summed)
                share = convert(weight, np.float32) * 32767 / convert(maximum(summed, 1), np.float32)
                fraction = convert(convert(share, np.int32), np.int16)
                for channel in range(3):
                    target = total[channel, top + y]
                    mean = load(target, left + x)
                    store(target, left + x, mean + times_fraction(load(band[channel, y], x) - mean, fraction))


@inline
def _byte(row: NDArray, x: int) -> Vector:
    return minimum(maximum(load(row, x, np.int32) + STEP // 2, 0) >> 5, 255)


@kernel
def _pack(
    planes: NDArray, left: int, top: int, width: int, line: NDArray, result: NDArray, first: int
) -> None:
    """Write `planes` from ``(left, top)`` on as RGBA words, to `result` from its column `first` on."""
    for y in range(len(result)):
        red, green, blue, weights = (
            planes[0, top + y],
            planes[1, top + y],
            planes[2, top + y],
            planes[3, top + y],
        )
        for x in range(left, left + width, LANES):
            colour = _byte(red, x) | (_byte(green, x) << 8) | (_byte(blue, x) << 16) | (-1 << 24)
            store(line, x - left, reinterpret(where(load(weights, x, np.int32) > 0, colour, 0), np.uint32))
        target = result[y, first:]
        for x in range(width):
            target[x] = line[x]
