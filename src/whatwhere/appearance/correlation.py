"""How well a template fits at every position (Lewis, "Fast normalized cross-correlation", 1995).

Both scores follow from three sums over the template's n pixels t and the pixels x under them: of x, of x
squared, and of x times t. Integral images give the first two exactly, over the rectangles that make up
the template's mask. The third is summed directly for a small template, and through the FFT for a large one.

With X and T for the sums of squared deviations of x and t from their means, and C for that of their
products, ``ncc`` is ``C / sqrt(X T)`` and ``ssd`` is ``1 - sum((x - t)**2) / (2 T)``. So the two are equal
where brightness and contrast are the template's.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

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

_MOST_DIRECT_PIXELS = 290
_TILE_SIDE = 256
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
        down, across = _tile_step(rows, self.height), _tile_step(columns, self.width)
        spectrum = None
        if self._weights.size > _MOST_DIRECT_PIXELS:
            spectrum = _Spectrum(self._weights[:, : self.width], down, across)

        def fill(corner: tuple[int, int]) -> None:
            top, left = corner
            tile = pixels[top : top + down + self.height - 1, left : left + across + self.width - 1]
            tile = np.ascontiguousarray(tile)
            products = spectrum.products(tile) if spectrum else self._products(tile)
            sums = padded(integral(tile)), padded(integral(tile, squared=True)), tile.shape[1] + 1
            target = scores[top : top + down, left : left + across]
            result = np.empty((len(target), target.shape[1] + -target.shape[1] % LANES), np.float32)
            statistics = self.count, self.mean, self.mean - round(self.mean), self.energy
            _score(products, *sums, self._rectangles, *statistics, normalised, result)
            target[:] = result[:, : target.shape[1]]

        in_parallel(fill, list(product(range(0, rows, down), range(0, columns, across))))
        return scores

    def _products(self, tile: NDArray[np.uint8]) -> NDArray[np.float32]:
        rows, columns = len(tile) - self.height + 1, tile.shape[1] - self.width + 1
        products = np.empty((rows, columns + -columns % _DIRECT_STEP), np.float32)
        wide = np.zeros((len(tile), products.shape[1] + self._weights.shape[1]), np.int16)
        wide[:, : tile.shape[1]] = tile
        _multiply(wide, self._weights.view(np.int32), products)
        return products


class _Spectrum:
    """A template's transform, for tiles that give `down` x `across` positions."""

    def __init__(self, weights: NDArray[np.int16], down: int, across: int) -> None:
        from scipy import fft

        self._down = down
        self._rows = fft.next_fast_len(down + len(weights) - 1, real=True)
        self._columns = fft.next_fast_len(across + max(weights.shape[1] - 1, LANES), real=True)
        self._values = self._transform(weights).conj()

    def products(self, tile: NDArray[np.uint8]) -> NDArray[np.float32]:
        from scipy import fft

        spectrum = self._transform(tile)
        spectrum *= self._values
        return fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[: self._down], self._columns)

    def _transform(self, values: NDArray) -> NDArray[np.complex64]:
        from scipy import fft

        rows = fft.rfft(values.astype(np.float32), self._columns)
        return fft.fft(rows, self._rows, axis=0, overwrite_x=True)


def _tile_step(positions: int, side: int) -> int:
    """How many positions a tile gives: few enough for the cache, and enough to outweigh its margin."""
    tiles = -(-positions // max(_TILE_SIDE - side + 1, 4 * side))
    return -(-positions // tiles)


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
