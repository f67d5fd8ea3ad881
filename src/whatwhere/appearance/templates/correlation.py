"""How well a template fits at every position (Lewis, "Fast normalized cross-correlation", 1995).

Both scores follow from three sums over the template's n pixels t and the pixels x under them: of x, of x
squared, and of x times t. Integral images give the first two exactly, over the rectangles that make up
the template's mask. The third comes through the FFT.

With X and T for the sums of squared deviations of x and t from their means, and C for that of their
products, ``ncc`` is ``C / sqrt(X T)`` and ``ssd`` is ``1 - sum((x - t)**2) / (2 T)``. So the two are equal
where brightness and contrast are the template's.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.fft.tiles import MIN_TILE_SIDE, TileSpectrum
from whatwhere.image.filters.integral import box_sums, integral, padded
from whatwhere.simd import in_parallel, kernel, shares
from whatwhere.simd.buffers import store_in_row
from whatwhere.simd.vector import LANES, convert, load, minimum, splat, sqrt, where

#: Pixels whose standard deviation is below this many grey levels are flat.
MIN_DEVIATION = 1.0
#: In pixels. The sum of squares of twice as many still fits 32 bits.
MAX_SIDE = 2**14

_TILE_OVERHEAD, _CACHE_PENALTY = 32, 0.25
_BLOCK_PIXELS = 2**16  # So many are scored at a time, as a row of tiles.


class CorrelationTemplate:
    """Grey `pixels`, or those of them in `mask`, prepared for correlation."""

    def __init__(self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None) -> None:
        self.pixels, self.mask, (self.height, self.width) = pixels, mask, pixels.shape
        values = (pixels.ravel() if mask is None else pixels[mask]).astype(np.float64)
        self.count = max(len(values), 1)
        self.mean = float(np.add.reduce(values)) / self.count
        self.energy = float(values.dot(values)) - self.count * self.mean**2
        self.is_flat = self.energy < self.count * MIN_DEVIATION**2
        self._offset = round(self.mean)  # It is subtracted, so masked pixels filled with it have no weight.
        self._filled = np.ascontiguousarray(pixels if mask is None else np.where(mask, pixels, self._offset))
        self._rectangles = _whole_rectangles(self.width, self.height) if mask is None else _rectangles(mask)

    def scores(self, pixels: NDArray[np.uint8], normalised: bool) -> NDArray[np.float32]:
        """Element ``[y, x]`` is the score with the template's top-left pixel on ``(x, y)``."""
        rows, columns = max(len(pixels) - self.height + 1, 0), max(pixels.shape[1] - self.width + 1, 0)
        scores = np.empty((rows, columns), np.float32)
        if not scores.size:
            return scores
        tile_rows, tile_columns = _tile_side(rows, self.height), _tile_side(columns, self.width)
        down = tile_rows - self.height + 1
        across = (tile_columns - self.width + 1) * max(_BLOCK_PIXELS // (tile_rows * tile_columns), 1)
        statistics = np.array([self.count, self.mean, self._offset, self.energy])
        template: tuple = self._rectangles, statistics, normalised
        corners = list(product(range(0, rows, down), range(0, columns, across)))

        def fill(share: tuple[int, int]) -> None:
            spectrum = TileSpectrum(self._filled, self._offset, tile_rows, tile_columns)
            for y, x in corners[share[0] : share[1]]:
                block = np.ascontiguousarray(pixels[y : y + tile_rows, x : x + across + self.width - 1])
                products = spectrum.products(block)
                sums, squares = padded(integral(block)), padded(integral(block, squared=True))
                _score(products, sums, squares, block.shape[1] + 1, y, x, scores, *template)

        in_parallel(fill, shares(len(corners), 1 if scores.size > _BLOCK_PIXELS else len(corners)))
        return scores


@lru_cache(256)
def _tile_side(positions: int, template_side: int) -> int:
    """The power of two with which covering so many `positions` costs least."""

    def cost(side: int) -> float:
        return -(-positions // (side - template_side + 1)) * (side + _TILE_OVERHEAD) * side**_CACHE_PENALTY

    smallest = max(MIN_TILE_SIDE, 1 << template_side.bit_length())
    return min((smallest << doublings for doublings in range(6)), key=cost)


@lru_cache(64)
def _whole_rectangles(width: int, height: int) -> NDArray[np.int64]:
    """The `_rectangles` of a template without a mask."""
    step = 2 * MAX_SIDE // width
    return np.array([(0, y, width, min(step, height - y), 1) for y in range(0, height, step)], np.int64)


def _rectangles(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Rows of ``x, y, width, height, ends_batch``. The sums over one batch fit 32 bits."""
    rows, edges = np.nonzero(np.diff(mask, prepend=False, append=False))
    widths = edges[1::2] - edges[::2]
    ends_batch = np.diff(widths.cumsum() // MAX_SIDE, append=-1) != 0
    return np.column_stack([edges[::2], rows[::2], widths, np.ones_like(widths), ends_batch])


@kernel
def _score(
    products: NDArray,
    sums: NDArray,
    squares: NDArray,
    pitch: int,
    top: int,
    left: int,
    scores: NDArray,
    rectangles: NDArray,
    statistics: NDArray,
    normalised: bool,
) -> None:
    """Fill `scores` from `top`, `left` on, given a block's `products` and integral `sums` and `squares`."""
    count, mean, offset, energy = statistics[0], statistics[1], statistics[2], statistics[3]
    zeros = splat(np.int32(0))
    for y in range(len(products)):
        row = scores[top + y, left : left + products.shape[1] - LANES]
        for x in range(0, len(row), LANES):
            total = total_square = convert(zeros, np.float64)
            batch = batch_square = zeros
            for each in range(len(rectangles)):
                at = (y + rectangles[each, 1]) * pitch + x + rectangles[each, 0]
                batch += box_sums(sums, pitch, at, rectangles[each, 2], rectangles[each, 3])
                batch_square += box_sums(squares, pitch, at, rectangles[each, 2], rectangles[each, 3])
                if rectangles[each, 4]:
                    total += convert(batch, np.float64)
                    total_square += convert(batch_square, np.float64)
                    batch = batch_square = zeros
            spread = convert(total_square - total * total * (1 / count), np.float32)
            covariance = load(products[y], x) - (convert(total, np.float32) - count * offset) * (
                mean - offset
            )
            if normalised:
                score = where(spread >= count * MIN_DEVIATION**2, covariance / sqrt(spread * energy), 0)
            else:
                mean_difference = convert(total, np.float32) * (1 / count) - mean
                score = 0.5 + (covariance * 2 - spread - mean_difference * mean_difference * count) * (
                    0.5 / energy
                )
            store_in_row(row, x, minimum(score, 1), LANES)
