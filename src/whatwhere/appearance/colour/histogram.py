"""Colour histograms, of each channel or of all three at once (Swain and Ballard 1991)."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.colour.counting import COPIES, count_boxes, count_bytes
from whatwhere.appearance.colour.visible import visible_colours
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import RANGES, Space, recipe
from whatwhere.image.io.arrays import MIN_THREAD_PIXELS, in_parts
from whatwhere.simd import in_parallel, shares

Bins: TypeAlias = int | Sequence[int]

_MAX_BINS = 1 << 18
_EDGE_TOLERANCE = 1e-4  # of a bin: a colour exactly on an edge goes up, however it was rounded
_NO_CELLS, _ONE_BOX = np.empty(0, np.int32), np.zeros(1, np.int64)
_SPACE: Space = "hsv"
_JOINT_BINS = 8


class Binning(NamedTuple):
    """How a colour space is quantised into `size` bins."""

    recipe: NDArray[np.float32]
    bins: NDArray[np.int32]
    joint: bool
    size: int
    is_separate_rgb: bool


def colour_histogram(
    image: ImageLike,
    space: Space = _SPACE,
    bins: Bins | None = None,
    *,
    joint: bool = True,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """The share of the pixels in each cell of a colour space.

    Parameters
    ----------
    space : "rgb", "hsv", "lab", "luv", "ycbcr", "opponent" or "rg"
    bins : int or three of them, optional
        For each channel, up to 256. The default is 8 for a joint histogram, and otherwise 32.
    joint : bool
        One bin for each combination, the last channel running fastest. Otherwise three histograms in a row.
    mask : picture of the same size, optional
        Only pixels where it is not zero count. Transparent ones never do.

    Returns
    -------
    float32 vector
        It sums to 1, or is all zero if no pixel counts.
    """
    quantiser = binning(space, (_JOINT_BINS if joint else 32) if bins is None else bins, joint)
    return cell_shares(visible_colours(image, mask), quantiser)


def binning(space: Space, bins: Bins, joint: bool = True) -> Binning:
    """Check a caller's choice of bins."""
    return _binning(space, joint, *(bins if isinstance(bins, (tuple, list, np.ndarray)) else (bins,) * 3))


def cell_shares(
    rgb: NDArray[np.uint8], quantiser: Binning, cells: NDArray[np.int32] = _NO_CELLS
) -> NDArray[np.float32]:
    """The histogram of flat `rgb` bytes. `cells`, if given, receives each pixel's joint bin."""
    pixels = len(rgb) // 3
    share = 1 / max(1, pixels if quantiser.joint else 3 * pixels)

    def count(part: tuple[int, int]) -> NDArray[np.int32]:
        (start, stop), counts = part, np.zeros(quantiser.size, np.int32)
        if quantiser.is_separate_rgb:
            count_bytes(rgb[3 * start : 3 * stop], quantiser.bins, counts)
        else:
            work = np.zeros(quantiser.size * COPIES, np.int32)
            count_boxes(
                rgb[3 * start :], _ONE_BOX, stop - start, 1, 0, *quantiser[:3], work, counts, cells[start:]
            )
        return counts

    return reduce(np.add, in_parts(count, pixels)).astype(np.float32) * share


def box_histograms(pixels: NDArray[np.uint8], corners: NDArray, size: tuple[int, int]) -> NDArray[np.float32]:
    """The default `colour_histogram` of each box of one `size`, whose top-left pixels are the `corners`."""
    quantiser, rgb, pitch, (width, height) = (
        binning(_SPACE, _JOINT_BINS),
        pixels.ravel(),
        pixels.shape[1],
        size,
    )
    starts, counts = (
        corners @ np.array([1, pitch], np.int64),
        np.zeros((len(corners), quantiser.size), np.int32),
    )

    def count(share: tuple[int, int]) -> None:
        own, work = slice(*share), np.zeros(quantiser.size * COPIES, np.int32)
        count_boxes(
            rgb, starts[own], width, height, pitch, *quantiser[:3], work, counts[own].ravel(), _NO_CELLS
        )

    in_parallel(count, shares(len(starts), MIN_THREAD_PIXELS // (width * height) + 1))
    return np.multiply(counts, 1 / (width * height), out=counts.view(np.float32), dtype=np.float32)


@lru_cache(64, typed=True)
def _binning(space: Space, joint: bool, *bins: int) -> Binning:
    if len(bins) != 3 or not all(isinstance(count, Integral) and 1 <= count <= 256 for count in bins):
        raise ArgumentError(f"bins must be one or three whole numbers from 1 to 256, got {bins}")
    bins = tuple(map(int, bins))
    size = math.prod(bins) if joint else sum(bins)
    if size > _MAX_BINS:
        raise ArgumentError(f"a joint histogram has at most {_MAX_BINS:,} cells, got {size:,}")
    # The 256 values of a byte channel are divided evenly among the bins.
    ranges = RANGES.get(space, RANGES["rgb"])
    spans = [n * (255 / 256 if ends == (0, 255) else 1) for n, ends in zip(bins, ranges, strict=True)]
    return Binning(
        recipe(space, tuple(spans), _EDGE_TOLERANCE),
        np.array(bins, np.int32),
        bool(joint),
        size,
        space == "rgb" and not joint,
    )
