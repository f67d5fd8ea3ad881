"""The shifts at which two frames correlate: all at once on the coarse level, and one by one on the fine.

A shift is where the second frame's top-left pixel lies in the first. Only pixels that are valid in both
count. D. Padfield, "Masked object registration in the Fourier domain", IEEE Transactions on Image Processing
21(5), 2012.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from whatwhere.stitching.shifts.frames import UNIT, Level

_MIN_SHARE = 0.02  # of a frame's valid pixels, in an overlap
_MIN_DEVIATION = 0.3 * UNIT  # A plainer overlap has no correlation.
_MIN_CORRELATION = 0.5
_MAX_CORRELATION = 0.9995  # Beyond this, a higher one says no more.
_PEAK_SIDE = 5
_BLOCK = 48  # pixels, within which shading is taken to be even
_MAX_NOISE_SHARE = 0.4
_MAX_CLIMB = 12  # steps
_SIDES = (1, 0), (-1, 0), (0, 1), (0, -1)


class Peak(NamedTuple):
    """A shift in whole original pixels, the `fraction` of a pixel that remains, and the correlation there."""

    shift: NDArray[np.int64]
    fraction: NDArray[np.float64]
    correlation: float


def information(correlation: NDArray | float) -> NDArray[np.float64]:
    """The mutual information of two Gaussian variables that are so correlated."""
    return -0.5 * np.log1p(-np.square(np.clip(correlation, 0, _MAX_CORRELATION)))


def likely_shifts(a: Level, b: Level, count: int) -> NDArray[np.int64]:
    """Up to `count` (x, y) at which the correlation peaks, by its height and the detail it rests on."""
    shape = [
        fft.next_fast_len(p + q - 1, real=True) for p, q in zip(a.values.shape, b.values.shape, strict=True)
    ]
    (ones_a, of_a, squares_a), (ones_b, of_b, squares_b) = (
        fft.rfft2(np.array([each.valid, each.values, np.square(each.values, dtype="f4")], "f4"), shape)
        for each in (a, b)
    )
    pairs = (
        (ones_a, ones_b),
        (of_a, ones_b),
        (ones_a, of_b),
        (squares_a, ones_b),
        (ones_a, squares_b),
        (of_a, of_b),
    )
    pixels, sum_a, sum_b, energy_a, energy_b, products = (
        np.roll(fft.irfft2(one * other.conj(), shape), np.subtract(b.values.shape, 1), (0, 1))
        for one, other in pairs
    )
    pixels = np.maximum(pixels, 1)
    floor = pixels * _MIN_DEVIATION**2
    energy_a, energy_b = (
        np.maximum(energy - total**2 / pixels, floor)
        for energy, total in ((energy_a, sum_a), (energy_b, sum_b))
    )
    correlations = (products - sum_a * sum_b / pixels) / np.sqrt(energy_a * energy_b)
    is_peak = (correlations > _MIN_CORRELATION) & (
        pixels > _MIN_SHARE * min(a.valid.sum(), b.valid.sum()) + 1
    )
    rows, columns = np.nonzero(is_peak & (correlations == ndimage.maximum_filter(correlations, _PEAK_SIDE)))
    energies = np.minimum(energy_a[rows, columns], energy_b[rows, columns])
    heights = information(correlations[rows, columns])
    best = np.argsort(-heights * np.sqrt(energies), kind="stable")[: (count + 2) // 2]
    heights[best] = -1  # In a list of like items, large overlaps fit nearly as well as the true one.
    best = np.r_[best, np.argsort(-heights, kind="stable")[: min(count, len(rows)) - len(best)]]
    return (np.c_[columns[best], rows[best]] + 1 - b.values.shape[::-1]) * a.step


def signal_correlation(a: Level, b: Level, shift: NDArray) -> float:
    """The correlation at a shift, without what noise and shading take from it."""
    one, other, both = _shared(a, b, *np.rint(shift / a.step).astype(int).tolist())
    if not both.any():
        return 0.0

    def block_sums(values: NDArray) -> NDArray:
        rows, columns = (np.arange(0, side, _BLOCK) for side in values.shape)
        return np.add.reduceat(np.add.reduceat(values, columns, axis=1, dtype=np.float64), rows)

    counts = block_sums(both)
    sums_a, sums_b = (block_sums(each) / np.sqrt(np.maximum(counts, 1)) for each in (one, other))
    energies = [
        max(
            energy - min(level.noise * counts.sum(), _MAX_NOISE_SHARE * energy),
            counts.sum() * _MIN_DEVIATION**2,
        )
        for level, values, sums in ((a, one, sums_a), (b, other, sums_b))
        for energy in [float(np.vdot(values, values) - np.vdot(sums, sums))]
    ]
    return min(float(np.vdot(one, other) - np.vdot(sums_a, sums_b)) / math.sqrt(math.prod(energies)), 1)


def _shared(
    a: Level, b: Level, x: int, y: int
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_]]:
    """What each shows in their overlap at a shift in pixels of the level, and where both are valid."""
    (height, width), (other_height, other_width) = a.values.shape, b.values.shape
    top, left = max(y, 0), max(x, 0)
    bottom, right = max(min(height, y + other_height), top), max(min(width, x + other_width), left)
    in_a, in_b = np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]
    both = a.valid[in_a] & b.valid[in_b]
    return (
        np.multiply(a.values[in_a], both, dtype=np.float32),
        np.multiply(b.values[in_b], both, dtype=np.float32),
        both,
    )


def nearest_peak(a: Level, b: Level, shift: NDArray) -> Peak:
    """Climb from `shift` to where the correlation is highest."""

    @cache
    def correlation(x: int, y: int) -> float:
        one, other, both = _shared(a, b, x, y)
        count = max(int(np.count_nonzero(both)), 1)
        sum_a, sum_b = float(one.sum()), float(other.sum())
        energy_a, energy_b = (
            max(float(np.vdot(each, each)) - total**2 / count, count * _MIN_DEVIATION**2)
            for each, total in ((one, sum_a), (other, sum_b))
        )
        return (float(np.vdot(one, other)) - sum_a * sum_b / count) / math.sqrt(energy_a * energy_b)

    x, y = np.rint(shift / a.step).astype(int).tolist()
    for _ in range(_MAX_CLIMB):
        best = max(((x + across, y + down) for across, down in _SIDES), key=lambda at: correlation(*at))
        if correlation(*best) <= correlation(x, y):
            break
        x, y = best
    peak = correlation(x, y)
    after, before = np.reshape([correlation(x + across, y + down) for across, down in _SIDES], (2, 2)).T
    fraction = ((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9)).clip(-0.5, 0.5)
    exact = (np.array([x, y]) + fraction) * a.step
    whole = np.rint(exact).astype(np.int64)
    return Peak(whole, exact - whole, peak)
