"""The peaks of the Harris response, found in a strip that slides down the picture.

The strip stays in the cache, and the whole map never exists. The threshold follows the strongest response so
far, so its final value is applied again at the end.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.detect.local_maxima import empty_maps, room_for_maxima, row_bands, scan_rows
from whatwhere.keypoints.detect.structure_tensor import respond_in_rows, workspace
from whatwhere.simd import in_parallel, inline, kernel

_STRIP_ROWS = 18
_NO_MASK = np.empty((0, 0), bool)


def corner_peaks(
    greys: NDArray[np.uint8],
    mask: NDArray[np.bool_] | None,
    sigma: float,
    k: float,
    *,
    least: float,
    quality: float,
    scale: float,
) -> NDArray[np.float32]:
    """Rows of ``x, y, scale, contrast``, where the contrast is the fourth root of the response.

    A response must exceed `least`, and the share `quality` of the strongest one under the `mask`.
    """
    height, width = greys.shape
    counted = _NO_MASK if mask is None else np.ascontiguousarray(mask)

    def in_band(band: tuple[int, int]) -> tuple[NDArray[np.float32], float]:
        strip, found = empty_maps(_STRIP_ROWS, width), room_for_maxima(band[1] - band[0], width)
        threshold, work, flat = np.array([least]), workspace(greys, sigma, k), strip.base
        assert flat is not None
        count = _slide(greys, counted, *band, quality, threshold, strip, flat, found, *work)
        return found[:count], threshold.item()

    parts, thresholds = zip(*in_parallel(in_band, row_bands(height, width)), strict=True)
    found = np.concatenate(parts) if parts[1:] else parts[0]
    return found[: _keep_above(found, max(thresholds), scale)]


@inline
def _largest_under(mask: NDArray, response: NDArray) -> float:
    largest = np.float32(0)
    for y in range(len(response)):
        for x in range(response.shape[1]):
            largest = max(largest, response[y, x] * np.float32(mask[y, x]))
    return float(largest)


@kernel
def _slide(
    greys: NDArray,
    mask: NDArray,
    first: int,
    stop: int,
    quality: float,
    threshold: NDArray,
    strip: NDArray,
    flat_strip: NDArray,
    found: NDArray,
    taps: NDArray,
    k: float,
    scale: float,
    ring: NDArray,
    lines: NDArray,
    pitch: int,
) -> int:
    """List the maxima of rows `first` to `stop`, and raise the one value of `threshold` on the way."""
    (height, width), work = greys.shape, (taps, k, scale, ring, lines, pitch)
    top, end, kept, count = max(first - 1, 0), min(stop + 1, height), 0, 0
    while top + kept < end:
        rows = min(_STRIP_ROWS, end - top)
        strongest = respond_in_rows(greys, top + kept, kept > 0, strip[kept:rows], work)
        if len(mask):
            strongest = _largest_under(mask[top + kept :], strip[kept:rows])
        threshold[0] = max(threshold[0], quality * strongest)
        start, rest = -top * width, found[count:]
        count += scan_rows(flat_strip, start, 0, width, top + 1, top + rows - 1, threshold[0], rest)
        last_two = flat_strip[(_STRIP_ROWS - 2) * width :]  # The next strip's first maxima lie beside them.
        for at in range(2 * width):
            flat_strip[at] = last_two[at]
        top, kept = top + _STRIP_ROWS - 2, 2
    return count


@kernel
def _keep_above(found: NDArray, threshold: float, scale: float) -> int:
    count = 0
    for peak in range(len(found)):
        response, kept = found[peak, 3], found[np.uint64(count)]
        kept[0], kept[1], kept[2], kept[3] = found[peak, 0], found[peak, 1], scale, np.sqrt(np.sqrt(response))
        count += response > np.float32(threshold)
    return count
