"""Arrays of grey or RGB bytes, whose way through Pillow would take longer than most features do."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.decoding import MAX_PIXELS
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, gather, lane_numbers, store

_RED, _GREEN, _BLUE = 19595, 38470, 7471  # Pillow's weights, in 65536ths
_SIZES = range(3 * (LANES + 1), 2**31)  # in bytes, which the kernel can take


def ready_pixels(array: NDArray, colour: bool, share: bool) -> NDArray[np.uint8] | None:
    """The very pixels that the loader's long way gives, or None if this is no such array."""
    if array.dtype != np.uint8 or array.ndim < 2 or not 0 < array.size <= MAX_PIXELS:
        return None
    if array.shape[2:] == ((3,) if colour else ()):
        return np.array(array, order="C", copy=None if share else True).view()
    if colour or array.shape[2:] != (3,) or array.size not in _SIZES:
        return None
    first, last = _RED, _BLUE
    if array.strides[2] < 0:  # ``bgr[..., ::-1]``, which would be slow to copy
        array, first, last = array[..., ::-1], last, first
    greys = np.empty(array.shape[:2], np.uint8)
    _weigh_channels(np.ascontiguousarray(array).reshape(-1), first, last, greys.reshape(-1))
    return greys


@kernel
def _weigh_channels(colours: NDArray, first: int, last: int, greys: NDArray) -> None:
    final = len(greys) - 1  # A lane reads four bytes, one more than the final pixel has.
    for step in range(0, final, LANES):
        at = min(step, final - LANES)
        pixels = gather(colours, (lane_numbers() + at) * 3, np.int32)
        total = (pixels & 255) * first + (pixels >> 8 & 255) * _GREEN + (pixels >> 16 & 255) * last
        store(greys, at, (total + 32768) >> 16)
    greys[final] = (colours[-3] * first + colours[-2] * _GREEN + colours[-1] * last + 32768) >> 16
