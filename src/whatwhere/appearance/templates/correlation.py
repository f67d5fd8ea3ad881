"""How well a template fits at every position (Lewis, "Fast normalized cross-correlation", 1995).

Both scores follow from three sums over the template's n pixels t and the pixels x under them: of x, of x
squared, and of x times t. Integral images give the first two exactly, over the rectangles that make up
the template's mask. The third is summed directly for a small template, and through the FFT for a large one.

With X and T for the sums of squared deviations of x and t from their means, and C for that of their
products, ``ncc`` is ``C / sqrt(X T)`` and ``ssd`` is ``1 - sum((x - t)**2) / (2 T)``. So the two are equal
where brightness and contrast are the template's.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.templates.tile_spectra import SMALLEST_SIDE, TileSpectrum
from whatwhere.image.integral import box_sums, integral, padded
from whatwhere.simd import in_parallel, kernel
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    convert,
    interleaved,
    load,
    minimum,
    pair_dot,
    reinterpret,
    splat,
    sqrt,
    store,
    where,
)

#: Pixels whose standard deviation is below this many grey levels are flat.
FLAT = 1.0
#: The squares of twice as many pixels still add up within 32 bits.
LONGEST_SIDE = 2**14

_MOST_DIRECT_PIXELS = 170
_TILE_OVERHEAD, _CACHE_PENALTY = 32, 0.25
_DIRECT_STEP = 2 * SHORT_LANES


class Pattern:
    """Grey `pixels`, or those of them in `mask`, made ready to be scored."""

    def __init__(self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None) -> None:
        self.pixels, self.mask, (self.height, self.width) = pixels, mask, pixels.shape
        values = (pixels.ravel() if mask is None else pixels[mask]).astype(np.float64)
        self.count = max(len(values), 1)
        self.mean = float(values.sum()) / self.count
        self.energy = float(values @ values) - self.count * self.mean**2
        self.is_flat = self.energy < self.count * FLAT**2
        # A whole number is taken off, so that direct sums are exact. A row holds whole pairs.
        self._weights = np.zeros((self.height, self.width + self.width % 2), np.int16)
        self._weights[:, : self.width] = pixels
        self._weights[:, : self.width] -= round(self.mean)
        if mask is not None:
            self._weights[:, : self.width] *= mask
        self._rectangles = _rectangles(mask, self.width, self.height)

    def scores(self, pixels: NDArray[np.uint8], normalised: bool) -> NDArray[np.float32]:
        """Element ``[y, x]`` is the score with the template's top-left pixel on ``(x, y)``."""
        rows, columns = max(len(pixels) - self.height + 1, 0), max(pixels.shape[1] - self.width + 1, 0)
        scores = np.empty((rows, columns), np.float32)
        if not scores.size:
            return scores
        tile_rows, tile_columns = _tile_side(rows, self.height), _tile_side(columns, self.width)
        down, across = tile_rows - self.height + 1, tile_columns - self.width + 1
        is_large = self._weights.size > _MOST_DIRECT_PIXELS
        spectrum = TileSpectrum(self._weights, tile_rows, tile_columns) if is_large else None

        def fill(corners: list[tuple[int, int]]) -> None:
            tiles = [pixels[y : y + tile_rows, x : x + tile_columns].copy() for y, x in corners]
            all_products = spectrum.products(tiles) if spectrum else map(self._products, tiles)
            for (y, x), tile, products in zip(corners, tiles, all_products, strict=False):
                self._fill(tile, products, normalised, scores[y : y + down, x : x + across])

        corners = list(product(range(0, rows, down), range(0, columns, across)))
        in_parallel(fill, [corners[first : first + 2] for first in range(0, len(corners), 2)])
        return scores

    def _fill(self, tile: NDArray[np.uint8], products: NDArray, normalised: bool, scores: NDArray) -> None:
        rows, columns = scores.shape
        sums = padded(integral(tile)), padded(integral(tile, squared=True)), tile.shape[1] + 1
        statistics = self.count, self.mean, self.mean - round(self.mean), self.energy
        result = np.empty((rows, columns + -columns % LANES), np.float32)
        _score(products, *sums, self._rectangles, *statistics, normalised, result)
        scores[:] = result[:, :columns]

    def _products(self, tile: NDArray[np.uint8]) -> NDArray[np.float32]:
        rows, columns = len(tile) - self.height + 1, tile.shape[1] - self.width + 1
        products = np.empty((rows, columns + -columns % _DIRECT_STEP), np.float32)
        wide = np.zeros((len(tile), products.shape[1] + self._weights.shape[1]), np.int16)
        wide[:, : tile.shape[1]] = tile
        _multiply(wide, self._weights.view(np.int32), products)
        return products


@lru_cache(256)
def _tile_side(positions: int, template_side: int) -> int:
    """The power of two with which covering so many `positions` costs least."""

    def cost(side: int) -> float:
        return -(-positions // (side - template_side + 1)) * (side + _TILE_OVERHEAD) * side**_CACHE_PENALTY

    least = max(SMALLEST_SIDE, 1 << template_side.bit_length())
    return min((least << doublings for doublings in range(6)), key=cost)


def _rectangles(mask: NDArray[np.bool_] | None, width: int, height: int) -> NDArray[np.int64]:
    """Rows of ``x, y, width, height, ends_batch``. The sums over one batch fit 32 bits."""
    if mask is None:
        step = LONGEST_SIDE // width
        return np.array([(0, y, width, min(step, height - y), 1) for y in range(0, height, step)], np.int64)
    rows, edges = np.nonzero(np.diff(mask, prepend=False, append=False))
    widths = edges[1::2] - edges[::2]
    ends_batch = np.diff(widths.cumsum() // LONGEST_SIDE, append=-1) != 0
    return np.column_stack([edges[::2], rows[::2], widths, np.ones_like(widths), ends_batch])


@kernel
def _multiply(pixels: NDArray, weight_pairs: NDArray, products: NDArray) -> None:
    """One register serves the even positions of a run, and another, loaded a pixel later, the odd ones."""
    for y in range(len(products)):
        for x in range(0, products.shape[1], _DIRECT_STEP):
            even = odd = next_even = next_odd = splat(np.int32(0))
            for row in range(len(weight_pairs)):
                start = (y + row) * pixels.shape[1] + x
                for pair in range(weight_pairs.shape[1]):
                    weights, at = reinterpret(splat(weight_pairs[row, pair]), np.int16), start + 2 * pair
                    even += pair_dot(load(pixels, at), weights)
                    odd += pair_dot(load(pixels, at + 1), weights)
                    next_even += pair_dot(load(pixels, at + SHORT_LANES), weights)
                    next_odd += pair_dot(load(pixels, at + SHORT_LANES + 1), weights)
            store(products[y], x, interleaved(even, odd))
            store(products[y], x + SHORT_LANES, interleaved(next_even, next_odd))


@kernel
def _score(
    products: NDArray,
    sums: NDArray,
    squares: NDArray,
    pitch: int,
    rectangles: NDArray,
    count: float,
    mean: float,
    mean_of_weights: float,
    energy: float,
    normalised: bool,
    scores: NDArray,
) -> None:
    zero = splat(np.int32(0))
    for y in range(len(scores)):
        for x in range(0, scores.shape[1], LANES):
            total = total_square = convert(zero, np.float64)
            batch = batch_square = zero
            for each in range(len(rectangles)):
                at = (y + rectangles[each, 1]) * pitch + x + rectangles[each, 0]
                batch += box_sums(sums, pitch, at, rectangles[each, 2], rectangles[each, 3])
                batch_square += box_sums(squares, pitch, at, rectangles[each, 2], rectangles[each, 3])
                if rectangles[each, 4]:
                    total += convert(batch, np.float64)
                    total_square += convert(batch_square, np.float64)
                    batch = batch_square = zero
            spread = convert(total_square - total * total * (1 / count), np.float32)
            shared = load(products[y], x) - convert(total, np.float32) * mean_of_weights
            if normalised:
                score = where(spread >= count * FLAT**2, shared / sqrt(spread * energy), 0)
            else:
                brighter = convert(total, np.float32) * (1 / count) - mean
                score = 0.5 + (shared * 2 - spread - brighter * brighter * count) * (0.5 / energy)
            store(scores[y], x, minimum(score, 1))
