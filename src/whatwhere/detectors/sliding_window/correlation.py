"""The kernels that correlate weights with feature planes.

The planes have `rows` x `pitch` floats, and come in two flat arrays: the channels before `split` are in
`first`, and any others in `last`. Windows are counted through the flat plane, and those that wrap around a
row's end are dropped. A kernel writes the rows and columns of the windows that pass to the (2, N) `places`
and their margins to `margins`, and returns how many there are.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_bits, lane_sum, load, lowest_bit, scratch, splat, store

#: So many vectors of sums keep the multipliers busy.
SUMS = 8
#: With fewer windows than this, the planes need so many more values at their end.
BLOCK = SUMS * LANES
_BATCH = 64  # listed windows that go through a channel together, so that what they share stays in the cache
_BATCH_SUMS = _BATCH * LANES


@inline
def _loaded(values: NDArray, at: int) -> tuple:
    """The values of a block of windows."""
    a, b = load(values, at), load(values, at + LANES)
    c, d = load(values, at + 2 * LANES), load(values, at + 3 * LANES)
    e, f = load(values, at + 4 * LANES), load(values, at + 5 * LANES)
    return a, b, c, d, e, f, load(values, at + 6 * LANES), load(values, at + 7 * LANES)


@inline
def _added(sums: tuple, values: tuple, weight: float) -> tuple:
    a, b = sums[0] + values[0] * weight, sums[1] + values[1] * weight
    c, d = sums[2] + values[2] * weight, sums[3] + values[3] * weight
    e, f = sums[4] + values[4] * weight, sums[5] + values[5] * weight
    return a, b, c, d, e, f, sums[6] + values[6] * weight, sums[7] + values[7] * weight


@inline
def _add_products(
    values: NDArray, start: int, rows: int, pitch: int, weights: NDArray, sums: NDArray
) -> None:
    """Add the products of `weights` and `values` to the `sums` of a block of windows.

    Loads limit the speed. Two weights a vector apart meet nearly the same values, so they share those.
    """
    totals, width = _loaded(sums, 0), weights.shape[2]
    for channel in range(len(weights)):
        for y in range(weights.shape[1]):
            row, first = weights[channel, y], start + (channel * rows + y) * pitch
            for strip in range(0, width, 2 * LANES):
                end = min(strip + LANES, width)
                paired = max(min(end, width - LANES), strip)
                for x in range(strip, paired):
                    near = _loaded(values, first + x)
                    far = near[1:] + (load(values, first + x + BLOCK),)  # noqa: RUF005
                    totals = _added(_added(totals, near, row[x]), far, row[x + LANES])
                for x in range(paired, end):
                    totals = _added(totals, _loaded(values, first + x), row[x])
    for number, total in enumerate(totals):
        store(sums, number * LANES, total)


@kernel
def correlate(
    first: NDArray,
    last: NDArray,
    split: int,
    rows: int,
    pitch: int,
    weights: NDArray,
    bias: float,
    min_margin: float,
    places: NDArray,
    margins: NDArray,
) -> int:
    """List those of the first ``len(margins)`` windows that exceed `min_margin`."""
    count, found, sums = len(margins), 0, scratch(BLOCK, np.float32)
    for block in range(0, count, BLOCK):
        start = max(min(block, count - BLOCK), 0)
        sums[:] = bias
        _add_products(first, start, rows, pitch, weights[:split], sums)
        _add_products(last, start, rows, pitch, weights[split:], sums)
        for part in range(0, BLOCK, LANES):
            passed = lane_bits(load(sums, part) > min_margin)
            while passed:
                at = start + part + lowest_bit(passed)
                passed &= passed - 1
                if block <= at < count and at % pitch <= pitch - weights.shape[2]:
                    places[0, found], places[1, found] = at // pitch, at % pitch
                    margins[found] = sums[at - start]
                    found += 1
    return found


def padded(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """For `correlate_listed`: with zeros that make up whole vectors, on either side of each row."""
    return np.pad(weights, [(0, 0), (0, 0), (-weights.shape[2] % LANES,) * 2])


@inline
def _products(values: NDArray, at: int, pitch: int, weights: NDArray, x: int, width: int) -> Vector:
    """The products for one channel of one window, summed into a vector."""
    total = splat(np.float32(0))
    for strip in range(0, width, LANES):
        own, value, weight = splat(np.float32(0)), at + strip, x + strip
        for _ in range(len(weights)):
            own += load(values, value) * load(weights, weight)
            value, weight = value + pitch, weight + weights.shape[1]
        total += own
    return total


@kernel
def correlate_listed(
    first: NDArray,
    last: NDArray,
    split: int,
    rows: int,
    pitch: int,
    weights: NDArray,
    width: int,
    bias: float,
    min_margin: float,
    places: NDArray,
    margins: NDArray,
) -> int:
    """As `correlate`, for the ``len(margins)`` windows already in `places`, and with `padded` weights."""
    listed = len(margins)
    found, zeros, sums = 0, -width % LANES, scratch(_BATCH_SUMS, np.float32)
    for start in range(0, listed, _BATCH):
        tops, lefts = places[0, start : min(start + _BATCH, listed)], places[1, start:]
        sums[:] = 0
        for channel in range(len(weights)):
            values, own = (first, channel) if channel < split else (last, channel - split)
            for number in range(len(tops)):
                at = tops[number] * pitch + lefts[number]
                before = min(at, zeros)  # The zeros come first where there is room: no read passes the end.
                at += own * rows * pitch - before
                total = _products(values, at, pitch, weights[channel], zeros - before, width)
                store(sums, number * LANES, load(sums, number * LANES) + total)
        for number in range(len(tops)):
            margin = lane_sum(load(sums, number * LANES)) + np.float32(bias)
            if margin > min_margin:
                places[0, found], places[1, found], margins[found] = tops[number], lefts[number], margin
                found += 1
    return found


@kernel
def blend(first: NDArray, last: NDArray, split: int, shares: NDArray, blends: NDArray) -> None:
    """Project the planes to `SUMS` flat `blends`, by (channels, `SUMS`) `shares`. A plane fills a vector."""
    size = len(blends) // SUMS
    for step in range(0, size, LANES):
        at = min(step, size - LANES)
        a = b = c = d = e = f = g = h = splat(np.float32(0))
        for channel in range(len(shares)):
            if channel < split:
                value = load(first, channel * size + at)
            else:
                value = load(last, (channel - split) * size + at)
            share = shares[channel]
            a, b, c, d = (
                a + value * share[0],
                b + value * share[1],
                c + value * share[2],
                d + value * share[3],
            )
            e, f, g, h = (
                e + value * share[4],
                f + value * share[5],
                g + value * share[6],
                h + value * share[7],
            )
        for number, total in enumerate((a, b, c, d, e, f, g, h)):
            store(blends, number * size + at, total)
