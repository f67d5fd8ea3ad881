"""Where references may lie: their templates of network features, correlated with a photo's feature pyramid.

Each cell of a template takes the best of the 3 x 3 cells around its place, as the parts of a deformable model
do. A. Osokin, D. Sumin and V. Lomakin, "OS2D: one-stage one-shot object detection by matching anchor
features", ECCV 2020.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image import Picture
from whatwhere.learning.matmul import Affine
from whatwhere.neural.cells import LIGHT_STRIDE, light_cells, unit_length
from whatwhere.recognition.cell_grids import LightTemplate
from whatwhere.simd import in_parallel, kernel

_MIN_LEVEL_SIDE = 64  # pixels
_PADDING = 2  # cells: one to shift into, and one for objects that leave the photo
_SHIFT_COST = 0.1  # for each step of a cell, in similarity
_MAX_PEAKS = 24  # of one template on one level
_WINDOW, _WINDOW_STEP = 5, 3  # cells


class FeatureLevel(NamedTuple):
    """One size of a photo."""

    cells: NDArray[np.float32]  # (rows, columns, D)
    to_photo: NDArray[np.float64]  # from its pixels


class TemplatePeaks(NamedTuple):
    """Places where templates fit, in parallel arrays."""

    scores: NDArray[np.float32]  # about 0.5 by chance
    references: NDArray[np.intp]
    boxes: NDArray[np.float64]  # (N, 4), in the photo


def feature_pyramid(picture: Picture, scale: float) -> list[FeatureLevel]:
    """The light network's cells of an RGB picture at `scale`, and at each halving of that."""
    image, sizes = Image.fromarray(picture.pixels), list[tuple[int, int]]()
    while not sizes or min(image.size) * scale >= _MIN_LEVEL_SIDE:
        sizes.append((max(round(image.width * scale), 1), max(round(image.height * scale), 1)))
        scale /= 2

    def level(size: tuple[int, int]) -> FeatureLevel:
        x, y = np.divide(image.size, size)
        to_picture = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        resized = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        return FeatureLevel(light_cells(np.asarray(resized)), picture.to_original @ to_picture)

    return list(in_parallel(level, sizes))


def window_vectors(levels: Sequence[FeatureLevel]) -> NDArray[np.float32]:
    """(N, D): the direction of the mean cell in each of some overlapping windows."""
    means = []
    for cells, _ in levels:
        rows, columns = (
            range(0, max(side - _WINDOW + _WINDOW_STEP, 1), _WINDOW_STEP) for side in cells.shape[:2]
        )
        bands = np.array([cells[row : row + _WINDOW].sum(axis=0) for row in rows])
        means += [bands[:, column : column + _WINDOW].sum(axis=1) for column in columns]
    return unit_length(np.concatenate(means))


def correlate(levels: Sequence[FeatureLevel], references: Sequence[Sequence[LightTemplate]]) -> TemplatePeaks:
    """The local maxima of every reference's templates, which come from the smallest to the largest."""
    padded = [np.pad(level.cells, [(_PADDING,) * 2, (_PADDING,) * 2, (0, 0)]) for level in levels]
    products = [Affine(cells.reshape(-1, cells.shape[2]).T) for cells in padded]

    def peaks_of(reference: int) -> list[NDArray[np.float64]]:
        # The largest template on the finest level is nearly the smallest on the next.
        return [
            _peaks(template, reference, products[at], padded[at].shape, level.to_photo)
            for at, level in enumerate(levels)
            for template in references[reference][: -1 if at == 0 and len(levels) > 1 else None]
        ]

    rows = np.concatenate([part for parts in in_parallel(peaks_of, range(len(references))) for part in parts])
    return TemplatePeaks(rows[:, 0].astype(np.float32), rows[:, 1].astype(np.intp), rows[:, 2:])


def _peaks(
    template: LightTemplate, reference: int, product: Affine, shape: tuple[int, ...], to_photo: NDArray
) -> NDArray[np.float64]:
    """Rows of score, reference and box."""
    (rows, columns), total = template.weights.shape, float(template.weights.sum())
    if shape[0] < rows + 2 or shape[1] < columns + 2:
        return np.empty((0, 6))
    scores = np.zeros((shape[0] - rows - 1, shape[1] - columns - 1), np.float32)
    products = product(template.cells.reshape(rows * columns, -1))
    _sum_best_shifts(products, template.weights / total, shape[1], scores)
    peaks = np.empty((_MAX_PEAKS + 1, 6))
    # More cells rule chance out better.
    return peaks[: _best_peaks(scores, total**0.25, reference, rows, columns, to_photo, peaks)]


@kernel
def _sum_best_shifts(products: NDArray, weights: NDArray, width: int, scores: NDArray) -> None:
    """Fill the `scores` of each place.

    `products` has a row for each cell of the template: its dot products with a map that is `width` cells
    wide.
    """
    rows, columns = weights.shape
    cost = np.float32(_SHIFT_COST)
    for cell in range(rows * columns):
        weight = weights[cell // columns, cell % columns]
        for y in range(len(scores)):
            start, sums = (y + cell // columns) * width + cell % columns, scores[y]
            above, level, below = (
                products[cell, start:],
                products[cell, start + width :],
                products[cell, start + 2 * width :],
            )
            for x in range(len(sums)):
                beside = max(max(above[x + 1], below[x + 1]), max(level[x], level[x + 2]))
                diagonal = max(max(above[x], above[x + 2]), max(below[x], below[x + 2]))
                sums[x] += weight * max(level[x + 1], max(beside, diagonal - cost) - cost)


@kernel
def _best_peaks(
    scores: NDArray, gain: float, reference: int, rows: int, columns: int, to_photo: NDArray, peaks: NDArray
) -> int:
    """Fill all but the last row of `peaks` with the highest local maxima, and return their number."""
    height, width = scores.shape
    count, total = 0, 0.0
    for y in range(height):
        for x in range(width):
            score = highest = scores[y, x]
            total += score
            if count == len(peaks) - 1 and score <= peaks[count - 1, 0]:
                continue
            for other_y in range(max(y - 1, 0), min(y + 2, height)):
                for other_x in range(max(x - 1, 0), min(x + 2, width)):
                    highest = max(highest, scores[other_y, other_x])
            if score == highest:
                at, count = count, min(count + 1, len(peaks) - 1)
                while at and peaks[at - 1, 0] < score:
                    peaks[at, 0], peaks[at, 2], peaks[at, 3] = (
                        peaks[at - 1, 0],
                        peaks[at - 1, 2],
                        peaks[at - 1, 3],
                    )
                    at -= 1
                peaks[at, 0], peaks[at, 2], peaks[at, 3] = score, x, y
    across, down = LIGHT_STRIDE * to_photo[0, 0], LIGHT_STRIDE * to_photo[1, 1]
    for at in range(count):
        peak = peaks[at]
        peak[0], peak[1] = (
            (peak[0] - 0.5 * total / scores.size) * gain,
            reference,
        )  # What fits everywhere means less.
        peak[2] = (peak[2] + 0.5 - _PADDING) * across + to_photo[0, 2]
        peak[3] = (peak[3] + 0.5 - _PADDING) * down + to_photo[1, 2]
        peak[4], peak[5] = peak[2] + columns * across, peak[3] + rows * down
    return count
