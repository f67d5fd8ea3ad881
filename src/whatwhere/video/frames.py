"""A frame's greys, for following objects in it. This is done for every frame, so it has a fast path."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.decoding import size_of
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, gather, lane_numbers, store

_RED, _GREEN, _BLUE = 19595, 38470, 7471  # Pillow's weights, in 65536ths
_SIZES = range(3 * (LANES + 1), 2**31)  # in bytes, which the kernel can take


def grey_picture(frame: ImageLike) -> Picture:
    """What ``load(frame)`` gives, but sooner for an 8-bit RGB array."""
    is_bytes = isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.size in _SIZES
    if not is_bytes or (colours := np.asarray(frame)).shape[2:] != (3,):
        return load(frame)
    first, last = _RED, _BLUE
    if min(colours.strides[2:]) < 0:  # ``bgr[..., ::-1]``, which would be slow to copy
        colours, first, last = colours[..., ::-1], last, first
    greys = np.empty(colours.shape[:2], np.uint8)
    _weigh_channels(np.ascontiguousarray(colours).reshape(-1), first, last, greys.reshape(-1))
    return Picture(greys, None, size_of(greys), np.eye(3))


@kernel
def _weigh_channels(colours: NDArray, first: int, last: int, greys: NDArray) -> None:
    final = len(greys) - 1  # A lane reads four bytes, one more than the final pixel has.
    for step in range(0, final, LANES):
        at = min(step, final - LANES)
        pixels = gather(colours, (lane_numbers() + at) * 3, np.int32)
        total = (pixels & 255) * first + (pixels >> 8 & 255) * _GREEN + (pixels >> 16 & 255) * last
        store(greys, at, (total + 32768) >> 16)
    greys[final] = (colours[-3] * first + colours[-2] * _GREEN + colours[-1] * last + 32768) >> 16
