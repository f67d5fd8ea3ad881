"""A fast path for arrays of grey or RGB bytes, which Pillow would take longer to convert than to describe."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.io.decoding import MAX_PIXELS
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    BLOCKS,
    LANES,
    Vector,
    load,
    load_blocks,
    look_up,
    pair_dot,
    reinterpret,
    splat,
    store,
)

Result = TypeVar("Result")

#: Fewer pixels than these are not worth a thread.
MIN_THREAD_PIXELS = 1 << 17
#: `rgb_lanes` reads beyond its own pixels, into so many more.
PIXELS_READ_AHEAD = 2

_RED, _GREEN, _BLUE = 19595, 38470, 7471  # Pillow's weights, in 65536ths
_BAND_PIXELS = 1 << 18
# A block holds four pixels. The 128s widen a channel's bytes to 32 bits.
_BLOCK_STARTS = 12 * np.arange(BLOCKS)
_CHANNELS = np.full((3, LANES, 4), 128, np.uint8)
_CHANNELS[..., 0] = np.arange(3)[:, None] + 3 * (np.arange(LANES) % 4)


def is_8_bit(array: NDArray, colour: bool) -> bool:
    """Whether the fast path can take grey or `colour` pixels from this array."""
    channels = array.shape[2:]
    fits = array.dtype.char == "B" and array.ndim >= 2 and 0 < array.size <= MAX_PIXELS
    return fits and (channels == (3,) or not (colour or channels))


def eight_bit_pixels(array: NDArray[np.uint8], colour: bool, share: bool) -> NDArray[np.uint8]:
    """Grey or RGB pixels, identical to those that Pillow's conversion gives."""
    if colour or array.ndim == 2:
        return (np.ascontiguousarray(array) if share else np.array(array, order="C")).view(np.uint8)
    first, last = _RED, _BLUE
    if array.strides[2] < 0:  # ``bgr[..., ::-1]``, which would be slow to copy
        array, first, last = array[..., ::-1], last, first
    colours, greys = np.ascontiguousarray(array).ravel(), np.empty(array.size // 3, np.uint8)
    in_parts(
        lambda part: _weigh_channels(colours, first, last, *part, greys), len(greys), 2 * MIN_THREAD_PIXELS
    )
    return greys.reshape(array.shape[:2])


def reduced_pixels(array: NDArray[np.uint8], colour: bool, factor: int) -> NDArray[np.uint8]:
    """The means of `eight_bit_pixels` in squares of side `factor`, rounded in fixed point."""
    (height, width), channels = array.shape[:2], 3 if colour else 1
    means = np.empty((-(-height // factor), -(-width // factor), channels), np.uint8)
    rows = _BAND_PIXELS // (width * factor) + 1

    def reduce_band(top: int) -> None:
        band = eight_bit_pixels(array[top * factor : (top + rows) * factor], colour, share=True)
        columns = np.empty((width + factor) * channels + LANES, np.uint32)
        _average(band.reshape(len(band), -1), factor, columns, means[top : top + rows])

    in_parallel(reduce_band, range(0, len(means), rows))
    return means if colour else means[..., 0]


def in_parts(
    function: Callable[[tuple[int, int]], Result], pixels: int, smallest: int = MIN_THREAD_PIXELS
) -> list[Result]:
    """Call `function` with the ``(start, stop)`` of each thread's share of so many pixels."""
    if pixels < 2 * smallest:
        return [function((0, pixels))]
    return in_parallel(function, shares(pixels, smallest, LANES))


@inline
def rgb_lanes(colours: NDArray, pixel: int) -> tuple[Vector, Vector, Vector]:
    """Red, green and blue, as int32, of the `LANES` pixels from number `pixel` in a flat array."""
    blocks = load_blocks(colours, _BLOCK_STARTS, 0, 3 * pixel)
    return _channel(blocks, 0), _channel(blocks, 1), _channel(blocks, 2)


@inline
def _channel(blocks: Vector, channel: int) -> Vector:
    return reinterpret(look_up(blocks, load(_CHANNELS, channel * 4 * LANES)), np.int32)


@kernel
def _weigh_channels(colours: NDArray, first: int, last: int, start: int, stop: int, greys: NDArray) -> None:
    in_vectors = min(stop, max(len(greys) - PIXELS_READ_AHEAD, 0) // LANES * LANES)
    for at in range(start, in_vectors, LANES):
        one, two, three = rgb_lanes(colours, at)
        weighed = _times(one, first) + _times(two, _GREEN // 2) * 2 + _times(three, last)
        store(greys, at, (weighed + 32768) >> 16)
    for at in range(in_vectors, stop):
        total = colours[3 * at] * first + colours[3 * at + 1] * _GREEN + colours[3 * at + 2] * last
        greys[at] = (total + 32768) >> 16


@inline
def _times(channel: Vector, weight: int) -> Vector:
    """In 16 bits, which is the quicker multiplication."""
    return pair_dot(reinterpret(channel, np.int16), splat(np.int16(weight)))


@inline
def _mean(total: Vector, count: int) -> Vector:
    return (total + count // 2) * np.int64(2**24 // count) >> 24


@kernel
def _average(rows: NDArray, factor: int, columns: NDArray, means: NDArray) -> None:
    """Box-filter the (H, W * channels) bytes of `rows` into `means`. `columns` is scratch for column sums.

    A vector takes the means of squares that start a pixel apart, and each `factor`-th is kept.
    """
    (_, width, channels), length = means.shape, rows.shape[1]
    last = (width - 1) * factor * channels
    for y in range(len(means)):
        band, target = rows[y * factor : (y + 1) * factor], means[y].flat
        for at in range(0, length - LANES + 1, LANES):
            total = splat(np.uint32(0))
            for row in range(len(band)):
                total += load(band, row * length + at, np.uint32)
            store(columns, at, total)
        for at in range(length & -LANES, length):
            columns[at] = 0
            for row in range(len(band)):
                columns[at] += band[row, at]

        for channel in range(channels):  # The last square may be cut short.
            amount = 0
            for at in range(last + channel, length, channels):
                amount += columns[at]
            target[(width - 1) * channels + channel] = _mean(amount, len(band) * (length - last) // channels)
        stride, count = factor * channels, len(band) * factor
        for at in range(0, last, LANES if stride <= LANES else stride):
            total = splat(np.uint32(0))
            for step in range(factor):
                total += load(columns, at + step * channels)
            store(columns, at, _mean(total, count))
        for channel in range(channels):
            for x in range(width - 1):
                target[np.uint64(x * channels + channel)] = columns[np.uint64(x * stride + channel)]
