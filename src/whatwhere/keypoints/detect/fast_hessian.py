"""SURF's detector: blobs as maxima of the Hessian's determinant, by box filters (Bay et al. 2008, section 3).

Filters of 9, 15, 21 and 27 pixels stand in for a Gaussian's second derivatives, at a few reads of the
integral image each. The response is ``Dxx Dyy - (0.9 Dxy)^2``, and a keypoint exceeds its 26 neighbours.

Each further octave doubles those four filters, where the paper doubles the step between them. Scales
are then evenly spaced, and every other row and column of the integral image is all that the octave
reads, so whole vectors can be loaded.

H. Bay, A. Ess, T. Tuytelaars and L. Van Gool, "Speeded-up robust features (SURF)", CVIU 110(3), 2008.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.integral import box_sums
from whatwhere.keypoints.detect.local_maxima import empty_maps, local_maxima, row_bands
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, store

#: The deviation of the blob to which a filter responds most, per pixel of a lobe (a third of its side).
SCALE_PER_LOBE = 0.55

_LOBES = 3, 5, 7, 9
_OCTAVES = 5
_MIN_SIDE = 3 * _LOBES[-1] + 16  # pixels: the widest filter then has a whole vector of positions
_PEAK_PER_GREY = 0.2  # the root of the response to a blob of one grey level


def hessian_blobs(sums: NDArray[np.int32], min_contrast: float) -> NDArray[np.float32]:
    """Rows of ``x, y, scale, contrast`` for the blobs in an integral image. Contrasts are in grey levels."""
    found = [np.empty((0, 4), np.float32)]
    for octave in range(_OCTAVES):
        if min(sums.shape) <= _MIN_SIDE:
            break
        step = 2**octave
        maps = _determinants(sums, step)
        for layer in 1, 2:
            blobs = local_maxima(maps, min_contrast**2, layer)
            margin = 3 * _LOBES[layer + 1] // 2 + 0.5  # Nearer the border, the next filter does not fit.
            x, y, last_x, last_y = blobs[:, 0], blobs[:, 1], maps.shape[2] - 1, maps.shape[1] - 1
            blobs = blobs[np.minimum(np.minimum(x, last_x - x), np.minimum(y, last_y - y)) > margin]
            blobs[:, :2] = blobs[:, :2] * step + (step - 1) / 2
            blobs[:, 2] = (_LOBES[layer] + 2 * blobs[:, 2]) * (SCALE_PER_LOBE * step)
            blobs[:, 3] = np.sqrt(blobs[:, 3])
            found.append(blobs)
        sums = sums[::2, ::2].copy()
    return np.concatenate(found)


def _determinants(sums: NDArray[np.int32], step: int) -> NDArray[np.float32]:
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    maps = empty_maps(len(_LOBES), height, width)

    def fill_band(band: tuple[int, int]) -> None:
        for lobe, responses in zip(_LOBES, maps, strict=True):
            _respond(sums, lobe, (_PEAK_PER_GREY * (3 * lobe * step) ** 2) ** -2, *band, responses)

    in_parallel(fill_band, row_bands(height, width))
    return maps


@inline
def _determinant(sums: NDArray, pitch: int, centre: int, lobe: int) -> Vector:
    side, breadth = 3 * lobe, 2 * lobe - 1
    row, column = centre - (lobe - 1) * pitch - side // 2, centre - side // 2 * pitch - (lobe - 1)
    xx = box_sums(sums, pitch, row, side, breadth) - 3 * box_sums(sums, pitch, row + lobe, lobe, breadth)
    yy = box_sums(sums, pitch, column, breadth, side)
    yy -= 3 * box_sums(sums, pitch, column + lobe * pitch, breadth, lobe)
    above, below = centre - lobe * pitch, centre + pitch
    xy = box_sums(sums, pitch, above - lobe, lobe, lobe) - box_sums(sums, pitch, above + 1, lobe, lobe)
    xy += box_sums(sums, pitch, below + 1, lobe, lobe) - box_sums(sums, pitch, below - lobe, lobe, lobe)
    mixed = convert(xy, np.float32) * 0.9
    return convert(xx, np.float32) * convert(yy, np.float32) - mixed * mixed


@kernel
def _respond(sums: NDArray, lobe: int, gain: float, first: int, stop: int, responses: NDArray) -> None:
    """Fill rows `first` to `stop`, with zeros where the filter does not fit."""
    height, width = responses.shape
    margin = 3 * lobe // 2
    for y in range(first, stop):
        row = responses[y]
        for x in range(width):
            row[x] = 0
        if margin <= y < height - margin:
            for run in range(margin, width - margin, LANES):
                x = min(run, width - margin - LANES)
                store(row, x, _determinant(sums, width + 1, y * (width + 1) + x, lobe) * gain)
