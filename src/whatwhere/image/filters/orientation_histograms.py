"""Histograms of gradient orientation on a grid of cells.

Each pixel gives its gradient's length to the four cells whose centres surround it, bilinearly, and to the
two nearest orientations, linearly (Lowe 2004; Dalal and Triggs 2005), or to the nearest alone.

The pixels between four centres form a *tile*. A pixel's four shares are 16-bit fields of one 64-bit
number, so one addition to its tile and orientation deposits them all, however many orientations there
are. Tiles are emptied into the cells before a field can overflow. Only a few rows are held at a time.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.image.filters.gradients import (
    DIRECTIONS,
    MAX_MAGNITUDE,
    RING_ROWS,
    TURN,
    differences,
    row_pitch,
    snap_to_directions,
    split_by_orientation,
    take_row,
)
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    Vector,
    convert,
    even_lanes,
    high_half,
    interleaved,
    load,
    low_half,
    odd_lanes,
    reinterpret,
    splat,
    store,
    times_fraction,
)

#: In larger cells, the shares of faint gradients would be rounded away.
MAX_CELL = 128

_TILE_PIXELS = 64  # deposited before a tile is emptied, or one row if that has more
_FIELD_LIMIT = 65_000  # leaves room for rounding
_MIN_THREAD_PIXELS = 100_000
_ONE = 2**15 - 1
_SNAPPED = DIRECTIONS, 1, round(TURN / DIRECTIONS / 2), False  # the binning of `snap_to_directions`


class Orientations(NamedTuple):
    """So many `bins` over a whole turn if `signed`, or else half. Bin k is centred on ``k + offset`` bins.

    A gradient is `shared` between the two nearest, or else goes to the nearest.
    """

    bins: int
    signed: bool = False
    shared: bool = True
    offset: float = 0.0


def pool_gradients(
    pixels: NDArray,
    cell: int,
    orientations: Orientations,
    shape: tuple[int, int] | None = None,
    first_centre: tuple[float, float] | None = None,
) -> NDArray[np.float32]:
    """The mean slope, in grey levels a pixel, by orientation and cell. Their sum is the mean magnitude.

    Parameters
    ----------
    pixels : (H, W) or (H, W, 3) uint8 ndarray, or a plane
    cell : int
        Pixels from one centre to the next, 1 to `MAX_CELL`.
    shape : (rows, columns), optional
        By default, as many whole cells as fit.
    first_centre : (x, y), optional
        By default, the first cell starts at the corner. x is at most `cell`.

    Returns
    -------
    (orientations, rows, columns) float32 ndarray
        A view. Its ``base`` is contiguous, and has `LANES` more columns, for kernels to read over.
    """
    height, width = pixels.shape[:2]
    rows, columns = shape or (height // cell, width // cell)
    grid, weights, scale = _plan(cell, orientations, first_centre)
    reached, pitch, count = (
        min(width, int(grid[0]) + (columns + 1) * cell),
        row_pitch(width),
        orientations.bins,
    )
    planes = np.zeros((count, rows, columns + LANES), np.float32)
    source = np.ascontiguousarray(pixels).reshape(height, width, -1)

    def pool(share: tuple[int, int]) -> None:
        work, packed = np.zeros((RING_ROWS + 3, pitch), np.int16), np.empty((2, pitch), np.uint64)
        tiles = np.zeros((count + 1, (columns // LANES + 2) * LANES), np.uint64)
        _pool(source, reached, grid, weights, scale, work, packed, tiles, *share, planes)

    if rows and columns:
        in_parallel(pool, shares(rows, _MIN_THREAD_PIXELS // (width * cell) + 4))
    return planes[..., :columns]


@lru_cache(128)
def _plan(
    cell: int, orientations: Orientations, first_centre: tuple[float, float] | None
) -> tuple[NDArray[np.int64], NDArray[np.int16], float]:
    """The `grid`, `weights` and `scale` of `_pool`."""
    (x, y), (count, signed, shared, offset) = first_centre or ((cell - 1) / 2,) * 2, orientations
    periods, turned = 1 if signed else 2, round(((0 if shared else 0.5) - offset) * TURN / count) % TURN
    grid = np.array([math.ceil(x - cell), math.ceil(y - cell), periods, turned, shared], np.int64)
    return grid, *_weights(cell, x % cell, y % 1)


def _weights(cell: int, x: float, y: float) -> tuple[NDArray[np.int16], float]:
    """The four shares by row of a tile and column of the picture, and what turns their sums into slopes.

    ``(x, y)`` is a centre. The order is upper left, lower left, upper right and lower right.
    """
    right, below = (np.arange(cell + SHORT_LANES) - x) % cell / cell, (np.arange(cell) + -y % 1) / cell
    across, down = np.column_stack([1 - right, right]), np.column_stack([1 - below, below])
    rows_at_once = max(_TILE_PIXELS // cell, 1)
    heaviest = across[:cell].sum(axis=0).max() * min(down.sum(axis=0).max(), rows_at_once)
    gain = min(1, _FIELD_LIMIT / (MAX_MAGNITUDE * heaviest))
    weights = np.rint(across[:, :, None] * down[:, None, None] * gain * _ONE).astype(np.int16)
    return weights.reshape(cell, -1), 1 / (gain * GREY_STEP * cell**2)


@inline
def _share_out(lengths: NDArray, width: int, cell: int, weights: NDArray, packed: NDArray) -> None:
    """Pack the four shares of each length. The weights repeat after `cell` columns."""
    column, advance = 0, SHORT_LANES % cell
    for x in range(0, width, SHORT_LANES):
        twice = interleaved(load(lengths, x), load(lengths, x))
        fourfold = interleaved(twice, twice)
        first, second = low_half(fourfold), high_half(fourfold)
        for quarter, part in enumerate(
            (low_half(first), high_half(first), low_half(second), high_half(second))
        ):
            fields = times_fraction(part, load(weights, 4 * column + quarter * SHORT_LANES))
            store(packed, x + quarter * (SHORT_LANES // 4), reinterpret(fields, np.uint64))
        column += advance - (cell if column + advance >= cell else 0)


@inline
def _deposit(
    packed: NDArray, parts: int, bins: NDArray, width: int, left: int, cell: int, tiles: NDArray
) -> None:
    """Visit one pixel of each tile in turn, as neighbours would wait for each other's additions."""
    (first_tile, phase), (whole, rest) = divmod(-left, cell), divmod(width, cell)
    for start in range(min(cell, width)):
        first, count = first_tile + (phase + start >= cell), whole + (start < rest)
        for step in range(0, count - 3, 4):  # Unrolled, as the loop's overhead would be a third.
            for more in range(4):
                _add(packed, parts, bins, start + (step + more) * cell, first + step + more, tiles)
        for step in range(count & -4, count):
            _add(packed, parts, bins, start + step * cell, first + step, tiles)


@inline
def _add(packed: NDArray, parts: int, bins: NDArray, x: int, tile: int, tiles: NDArray) -> None:
    which = np.uint16(bins[np.uint64(x)])
    for part in range(parts):
        tiles[which + part, np.uint64(tile)] += packed[part, np.uint64(x)]


@inline
def _sides(tiles: NDArray, x: int) -> tuple[Vector, Vector]:
    """The left and the right pairs of fields of `LANES` tiles."""
    first, second = (
        reinterpret(load(tiles, x), np.uint32),
        reinterpret(load(tiles, x + LANES // 2), np.uint32),
    )
    return even_lanes(first, second), odd_lanes(first, second)


@inline
def _empty(tiles: NDArray, scale: float, row: int, start: int, stop: int, planes: NDArray) -> None:
    """Move the tiles between the centres of ``row - 1`` and `row` into this thread's cells."""
    count, rows, pitch = planes.shape
    for orientation in range(count + 1):  # The last has wrapped around.
        at = ((orientation if orientation < count else 0) * rows + row) * pitch
        for x in range(0, pitch - LANES, LANES):
            before, after = _sides(tiles[orientation], x)[1], _sides(tiles[orientation], x + 1)[0]
            if row > start:
                upper = convert(reinterpret((before & 0xFFFF) + (after & 0xFFFF), np.int32), np.float32)
                store(planes, at - pitch + x, load(planes, at - pitch + x) + upper * scale)
            if row < stop:
                lower = convert(reinterpret((before >> 16) + (after >> 16), np.int32), np.float32)
                store(planes, at + x, load(planes, at + x) + lower * scale)
    for at in range(0, tiles.size, LANES // 2):
        store(tiles, at, splat(np.uint64(0)))


@kernel
def _pool(
    pixels: NDArray,
    width: int,
    grid: NDArray,
    weights: NDArray,
    scale: float,
    work: NDArray,
    packed: NDArray,
    tiles: NDArray,
    start: int,
    stop: int,
    planes: NDArray,
) -> None:
    """Fill the cell rows `start` to `stop` of the (orientations, rows, columns) `planes`.

    `pixels` is (H, W, 1 or 3), of which `width` columns are read. `grid` holds the first tile's corner and
    the binning of `split_by_orientation`. `work`, `packed` and `tiles` are zeroed or free scratch memory.
    """
    left, top, periods, turned, shared = grid[0], grid[1], grid[2], grid[3], grid[4] != 0
    cell, gain = len(weights), GREY_STEP if pixels.itemsize == 1 else 1
    first, end = max(top + start * cell, 0), min(top + (stop + 1) * cell, len(pixels))
    row, phase = divmod(first - top, cell)
    ring, gradient, waiting = work[:RING_ROWS], work[RING_ROWS:], 0
    for y in range(first - 2, end):
        take_row(pixels, y + 1, ring)
        if y < first:
            continue
        differences(ring, pixels.shape[2], y, width, gain, gradient)
        if (len(planes), periods, turned, shared) == _SNAPPED:
            snap_to_directions(gradient, width)
        else:
            split_by_orientation(gradient, width, len(planes), periods, turned, shared)
        for part in range(1 + shared):
            _share_out(gradient[part], width, cell, weights[phase], packed[part])
        if shared:  # Each call is compiled for its own number of parts.
            _deposit(packed, 2, gradient[2], width, left, cell, tiles)
        else:
            _deposit(packed, 1, gradient[2], width, left, cell, tiles)
        phase, waiting = phase + 1, waiting + cell
        if phase == cell or y == end - 1 or waiting + cell > _TILE_PIXELS:
            _empty(tiles, scale, row, start, stop, planes)
            waiting = 0
        if phase == cell:
            row, phase = row + 1, 0
