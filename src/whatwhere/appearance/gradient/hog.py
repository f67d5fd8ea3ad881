"""Histograms of oriented gradients, in two variants.

Both pool gradients into cells, and then divide by the L2 norm of blocks of neighbouring cells, capping
the quotients at 0.2. Dalal and Triggs list each block's cells. Felzenszwalb et al. normalise a cell by
each of its four blocks, and keep only the sums over the blocks and the sums over the orientations.

Cells are pooled once and shared by their blocks, so there is no Gaussian window over a block.

N. Dalal and B. Triggs, "Histograms of oriented gradients for human detection", CVPR 2005.
P. Felzenszwalb, R. Girshick, D. McAllester and D. Ramanan, "Object detection with discriminatively
trained part-based models", PAMI 32(9), 2010, section 6.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load
from whatwhere.image.filters.orientation_histograms import MAX_CELL, Orientations, pool_gradients
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector
from whatwhere.validation import check_whole

#: Of Felzenszwalb's values, 18 are signed orientations, 9 are unsigned ones, and 4 are energies.
SIGNED, UNSIGNED, FELZENSZWALB_VALUES = 18, 9, 31

_DIRECTIONS = Orientations(SIGNED, signed=True, shared=False)
_CAP = 0.2
_EPSILON = 0.02  # grey levels per pixel, added to each block's norm so that flat blocks stay zero
_MAX_VALUES = 2**29  # 2 GB
_CELLS_PER_THREAD = 5000


def hog(
    image: ImageLike,
    cell: int = 8,
    orientations: int = 9,
    block: int = 2,
    *,
    signed: bool = False,
    colour: bool = True,
) -> NDArray[np.float32]:
    """Dalal and Triggs's histograms of oriented gradients, with L2-Hys normalisation.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    cell : int
        A cell's side in pixels.
    orientations : int
        Bin k is centred on the gradient direction ``(k + 0.5) * pi / orientations``.
    block : int
        A block's side in cells. Blocks lie one cell apart.
    signed : bool
        Spread the bins over a whole turn, which tells dark on light from light on dark.
    colour : bool
        Take each gradient from the strongest of red, green and blue, or else from grey.

    Returns
    -------
    (block rows, block columns, block * block * orientations) float32 ndarray
        Each block by cell row, cell column and orientation. Empty if no block fits.
    """
    check_whole("cell", cell, 1, MAX_CELL)
    check_whole("orientations", orientations, 2, 180)
    check_whole("block", block, 1, 16)
    pixels = _pixels(image, colour)
    rows, columns = max(len(pixels) // cell - block + 1, 0), max(pixels.shape[1] // cell - block + 1, 0)
    blocks = np.empty(_checked_shape(rows, columns, block * block * orientations), np.float32)
    if blocks.size:
        planes = _padded(pool_gradients(pixels, cell, Orientations(orientations, signed, offset=0.5)))
        in_parallel(
            lambda share: _l2_hys(planes, block, np.empty((blocks.shape[2], LANES), "f4"), *share, blocks),
            shares(rows, _CELLS_PER_THREAD // columns + 1),
        )
    return blocks


def felzenszwalb_hog(image: ImageLike, cell: int = 8, *, colour: bool = True) -> NDArray[np.float32]:
    """The 31 values per cell that part-based models use. The arguments are those of `hog`.

    Returns
    -------
    (H // cell, W // cell, 31) float32 ndarray
        18 gradient directions, 20 degrees apart from 0; 9 with opposite directions joined; and the cell's
        share of the contrast in its blocks to the upper left, upper right, lower left and lower right.
    """
    check_whole("cell", cell, 1, MAX_CELL)
    return np.moveaxis(felzenszwalb_planes(_pixels(image, colour), cell), 0, 2)


def felzenszwalb_planes(pixels: NDArray[np.uint8], cell: int, margin: int = 0) -> NDArray[np.float32]:
    """`felzenszwalb_hog` of grey or RGB pixels, as contiguous (31, rows, columns) planes.

    `margin` more cells of zeros lie on every side, for windows that overhang the picture.
    """
    rows, columns, count = _checked_shape(len(pixels) // cell, pixels.shape[1] // cell, FELZENSZWALB_VALUES)
    shape = count, rows + 2 * margin, max(columns, LANES) + 2 * margin
    values = np.zeros(shape, np.float32) if margin else np.empty(shape, np.float32)
    if rows and columns:
        planes = _padded(pool_gradients(pixels, cell, _DIRECTIONS))
        in_parallel(
            lambda share: _project(planes, np.zeros((4, columns + LANES + 2), "f4"), margin, *share, values),
            shares(rows, _CELLS_PER_THREAD // columns + 1),
        )
    if columns < LANES:
        values[..., margin + columns :] = 0
    return np.ascontiguousarray(values[..., : columns + 2 * margin])


def _pixels(image: ImageLike, colour: bool) -> NDArray[np.uint8]:
    """A grey image stays grey, which gives the same gradients faster."""
    is_grey = image.mode == "L" if isinstance(image, Image.Image) else getattr(image, "ndim", 3) == 2
    return load(image, colour=colour and not is_grey, share=True).pixels


def _padded(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    assert planes.base is not None
    return planes.base


def _checked_shape(rows: int, columns: int, count: int) -> tuple[int, int, int]:
    if rows * columns * count > _MAX_VALUES:
        raise ArgumentError(
            f"{rows} x {columns} x {count} values are too many for 2 GB: choose a larger cell"
        )
    return rows, columns, count


@kernel
def _l2_hys(planes: NDArray, block: int, values: NDArray, start: int, stop: int, blocks: NDArray) -> None:
    """Normalise rows of `blocks`, one block in each lane, from `planes` of cell sums. `values` is a
    buffer.
    """
    count, rows, pitch = planes.shape
    columns, scales = blocks.shape[1], v.scratch(LANES, np.float32)
    for y in range(start, stop):
        for x in range(0, columns, LANES):
            energy, at = v.splat(np.float32(0)), 0
            for row in range(y, y + block):
                for column in range(x, x + block):
                    for orientation in range(count):
                        value = v.load(planes, (orientation * rows + row) * pitch + column)
                        v.store(values, at, value)
                        energy, at = energy + value * value, at + LANES
            norm, energy = v.sqrt(energy) + _EPSILON, v.splat(np.float32(0))
            for at in range(0, values.size, LANES):
                capped = v.minimum(v.load(values, at), norm * _CAP)
                v.store(values, at, capped)
                energy += capped * capped
            v.store(scales, 0, 1 / (v.sqrt(energy) + norm * 1e-3))
            for lane in range(min(LANES, columns - x)):
                _copy_lane(values, lane, scales[lane], blocks[y, x + lane])


@inline
def _copy_lane(values: NDArray, lane: int, scale: float, target: NDArray) -> None:
    for entry in range(len(target)):
        target[entry] = values.flat[np.uint64(entry * LANES + lane)] * scale


@inline
def _cell_energies(planes: NDArray, y: int, energies: NDArray) -> None:
    """The squared lengths of the unsigned histograms in the row nearest `y`, continued a cell outwards."""
    _, rows, pitch = planes.shape
    start, plane = min(max(y, 0), rows - 1) * pitch, rows * pitch
    for x in range(0, pitch - LANES, LANES):
        energy = v.splat(np.float32(0))
        for orientation in range(UNSIGNED):
            at = start + orientation * plane + x
            both = v.load(planes, at) + v.load(planes, at + UNSIGNED * plane)
            energy += both * both
        v.store(energies, x + 1, energy)
    energies[0], energies[pitch - LANES + 1] = energies[1], energies[pitch - LANES]


@inline
def _block_scale(upper: NDArray, lower: NDArray, x: int) -> Vector:
    """Half the reciprocal of a block's norm: the paper weighs the sum of four blocks by a half."""
    energy = v.load(upper, x) + v.load(upper, x + 1) + v.load(lower, x) + v.load(lower, x + 1)
    return 0.5 / v.sqrt(energy + _EPSILON**2)


@inline
def _capped(value: Vector, scales: tuple) -> tuple[Vector, Vector, Vector, Vector]:
    return (
        v.minimum(value * scales[0], _CAP / 2),
        v.minimum(value * scales[1], _CAP / 2),
        v.minimum(value * scales[2], _CAP / 2),
        v.minimum(value * scales[3], _CAP / 2),
    )


@kernel
def _project(planes: NDArray, energies: NDArray, margin: int, start: int, stop: int, values: NDArray) -> None:
    """Write the 31 planes of `values` from 18 `planes` of cell sums. `energies` is a ring buffer of rows."""
    _, rows, pitch = planes.shape
    columns, plane, stride = pitch - LANES, rows * pitch, values.shape[1] * values.shape[2]
    for y in range(start - 2, stop):
        above, level, below = energies[(y - 1) & 3], energies[y & 3], energies[(y + 1) & 3]
        _cell_energies(planes, y + 1, below)
        for step in range(0, columns if y >= start else 0, LANES):
            x = max(min(step, columns - LANES), 0)
            scales = (
                _block_scale(above, level, x),
                _block_scale(above, level, x + 1),
                _block_scale(level, below, x),
                _block_scale(level, below, x + 1),
            )
            source, target = y * pitch + x, (y + margin) * values.shape[2] + margin + x
            first = second = third = fourth = v.splat(np.float32(0))
            for orientation in range(UNSIGNED):
                both = v.splat(np.float32(0))
                for direction in (orientation, orientation + UNSIGNED):
                    value = v.load(planes, source + direction * plane)
                    a, b, c, d = _capped(value, scales)
                    v.store(values, target + direction * stride, (a + b) + (c + d))
                    first, second, third, fourth = first + a, second + b, third + c, fourth + d
                    both += value
                a, b, c, d = _capped(both, scales)
                v.store(values, target + (SIGNED + orientation) * stride, (a + b) + (c + d))
            for block, total in enumerate((first, second, third, fourth)):
                v.store(values, target + (SIGNED + UNSIGNED + block) * stride, total * (2 / SIGNED**0.5))
