"""Convolution with many large kernels at once, in tiles that stay in the cache (overlap-save).

Each tile is transformed once. Two real kernels are packed into a complex one, and `spectral` applies a
vector of those at a time. Where real kernels fill only one vector, two tiles are packed so instead. The
picture is mirrored at its borders.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.fft import spectral
from whatwhere.appearance.texture.greys import Used, grey_pixels
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, shares
from whatwhere.simd.vector import LANES

Result = TypeVar("Result")

_MAX_KERNEL_SIDE = 301
_MAX_KERNELS = 256
#: What a point of a tile costs, by the tile's side. The larger ones overflow the cache.
_COST_BY_SIDE = {64: 1.0, 128: 1.1, 256: 1.4, 512: 2.2}
_NEGLIGIBLE_GAIN = 1e-4


class Tile(NamedTuple):
    """A tile's `place` in the picture, its `box` in the responses, and those by group, in one reused
    buffer.
    """

    place: tuple[slice, slice]
    box: tuple[int, int, int, int]
    groups: Iterator[NDArray[np.float32]]


class FilterBank:
    """Kernels that are applied together.

    Parameters
    ----------
    kernels : (N, side, side) array_like
        Real or complex, with an odd side of at most 301.

    Attributes
    ----------
    kernels : (N, side, side) float32 or complex64 ndarray
    """

    def __init__(self, kernels: ArrayLike) -> None:
        given = np.asarray(kernels)
        count, rows, side = given.shape if given.ndim == 3 and given.dtype.kind in "biufc" else (0, 0, 0)
        is_square = rows == side <= _MAX_KERNEL_SIDE and side % 2
        if not (1 <= count <= _MAX_KERNELS and is_square and np.isfinite(given).all()):
            raise ArgumentError(
                f"kernels must be 1 to {_MAX_KERNELS} finite squares with an odd side of at most "
                f"{_MAX_KERNEL_SIDE}, got shape {given.shape}"
            )
        self._is_complex = given.dtype.kind == "c"
        self.kernels = given.astype(np.complex64 if self._is_complex else np.float32)
        self.kernels.flags.writeable = False
        self._groups: dict[tuple[int, int], list[spectral.FilterGroup]] = {}

    def responses(self, image: ImageLike, *, mask: ImageLike | None = None) -> NDArray:
        """The (H, W, N) convolutions of a grey picture with the kernels, of the kernels' type.

        Pixels outside the mask are taken for the mean of those inside.
        """
        pixels, _ = grey_pixels(image, mask)
        if pixels.size * self.kernels[:, 0, 0].nbytes > 2**33:
            raise ArgumentError(
                "these responses would take over 8 GB: reduce the picture, or use fewer kernels"
            )
        result = np.empty((*pixels.shape, len(self.kernels)), self.kernels.dtype)
        in_pairs = not self._is_complex and len(self.kernels) <= LANES
        self.for_tiles(pixels, lambda tile: self._collect(tile, result[tile.place]), in_pairs=in_pairs)
        return result

    def _collect(self, tile: Tile, result: NDArray) -> None:
        """Copy a tile's responses into an (h, w, N) array."""
        top, bottom, left, right = tile.box
        for number, group in enumerate(tile.groups):
            found = group[top:bottom, left:right]
            if self._is_complex:
                part = result[..., number * LANES : (number + 1) * LANES]
                part.real, part.imag = found[..., 0, : part.shape[2]], found[..., 1, : part.shape[2]]
            else:
                part = result[..., 2 * number * LANES : 2 * (number + 1) * LANES]
                pixel = f"V{part[0, 0].nbytes}"  # As one item each, or NumPy would start a loop a pixel.
                part.view(pixel)[...] = found.reshape(*part.shape[:2], -1)[..., : part.shape[2]].view(pixel)

    def statistics(self, pixels: NDArray[np.uint8], used: Used, step: int = 1) -> NDArray[np.float32]:
        """The mean and deviation of each kernel's magnitude, over every `step`-th used pixel, interleaved."""
        sampled = (np.ones(pixels.shape, bool) if used is None else used)[::step, ::step]

        def add_up(tile: Tile) -> NDArray:
            top, bottom, left, right = tile.box
            counted = np.zeros((bottom, right), bool)
            counted[top:, left:] = sampled[tile.place]
            return np.concatenate(
                [spectral.moments(each, counted, np.array([tile.box])) for each in tile.groups]
            )

        moments = np.sum(self.for_tiles(pixels, add_up, step), axis=0, dtype=float)
        moments /= max(np.count_nonzero(sampled), 1)
        means, squares = moments[:, spectral.ABSOLUTES], moments[:, spectral.SQUARES]
        if self._is_complex:
            means, squares = moments[:, spectral.MAGNITUDE], squares.sum(axis=1)
        pairs = np.stack([means, np.sqrt(np.maximum(squares - means**2, 0))], axis=-1)
        return pairs.astype(np.float32).ravel()[: 2 * len(self.kernels)]

    def for_tiles(
        self, pixels: NDArray[np.uint8], use: Callable[[Tile], Result], step: int = 1, in_pairs: bool = False
    ) -> list[Result]:
        """The results of calling `use` on each tile. With a `step` of 2, responses are at every second
        pixel.

        Up to `LANES` real kernels can take the tiles `in_pairs`. Their one group then has only real parts.
        """
        margin = math.ceil(self.kernels.shape[1] // 2 / step) * step
        side = min(
            (side for side in _COST_BY_SIDE if side > 2 * margin),
            key=lambda side: _cost(pixels.shape, side, margin),
        )
        if (side, step) not in self._groups:
            self._groups[side, step] = [self._group(each, side, step) for each in self._in_lanes()]
        groups, inner, first = self._groups[side, step], side - 2 * margin, margin // step
        corners = list(product(*(range(0, extent, inner) for extent in pixels.shape)))
        rows, columns = (np.pad(np.arange(extent), (margin, side), "symmetric") for extent in pixels.shape)

        together = 1 + in_pairs

        def extents(y: int, x: int) -> list[int]:
            return [math.ceil(min(inner, rest) / step) for rest in (len(pixels) - y, pixels.shape[1] - x)]

        def tile(y: int, x: int, found: Iterator[NDArray[np.float32]]) -> Tile:
            height, width = extents(y, x)
            place = slice(y // step, y // step + height), slice(x // step, x // step + width)
            return Tile(place, (first, first + height, first, first + width), found)

        def work(share: tuple[int, int]) -> list[Result]:
            memory, results = spectral.response_buffer(side // step), []
            for at in range(*share, together):
                batch = corners[at : at + together]
                spectrum = spectral.spectrum_of(
                    *(_square(pixels, rows[y : y + side], columns[x : x + side]) for y, x in batch)
                )
                wanted = range(first, first + max(extents(*corner)[1] for corner in batch))
                found = (group.respond(spectrum, wanted, memory) for group in groups)
                if in_pairs:
                    parts = np.split(next(found), 2, axis=2)
                    results += [
                        use(tile(y, x, iter([part]))) for (y, x), part in zip(batch, parts, strict=False)
                    ]
                else:
                    results += [use(tile(y, x, found)) for y, x in batch]
            return results

        return [result for each in in_parallel(work, shares(len(corners), 1, together)) for result in each]

    def _in_lanes(self) -> NDArray:
        """Groups of `LANES` complex kernels, filled up with zeros."""
        size = LANES if self._is_complex else 2 * LANES
        kernels = np.pad(self.kernels, ((0, -len(self.kernels) % size), (0, 0), (0, 0)))
        kernels = kernels.reshape(-1, size, *kernels.shape[1:])
        return kernels if self._is_complex else kernels[:, :LANES] + 1j * kernels[:, LANES:]

    @staticmethod
    def _group(kernels: NDArray, side: int, step: int) -> spectral.FilterGroup:
        radius = kernels.shape[1] // 2
        centred, around = np.zeros((len(kernels), side, side), np.complex64), np.arange(-radius, radius + 1)
        centred[:, around[:, None], around] = kernels
        return spectral.FilterGroup(np.fft.fft2(centred), step, _NEGLIGIBLE_GAIN)


def _square(pixels: NDArray[np.uint8], rows: NDArray, columns: NDArray) -> NDArray[np.float32]:
    left = columns.min()
    return pixels[rows, left : columns.max() + 1].take(columns - left, axis=1).astype(np.float32)


def _cost(shape: tuple[int, ...], side: int, margin: int) -> float:
    return (
        math.prod(math.ceil(extent / (side - 2 * margin)) for extent in shape) * side**2 * _COST_BY_SIDE[side]
    )
