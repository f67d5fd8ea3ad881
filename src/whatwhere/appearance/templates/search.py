"""The peaks of one template's scores, found from coarse to fine where that is safe.

Template and picture are first compared at a reduced size, and exact scores are computed only around the
positions that do well there. How small, and how well, is measured on the template itself: by how much of
its contrast survives the reduction, and by how well it matches itself half a coarse pixel off. So a thin
or finely textured template is sought at full size throughout.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.connected_components import regions_of
from whatwhere.appearance.templates.correlation import Pattern
from whatwhere.image.resample.resize import resize
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_bits, load

_FACTORS = 8, 4, 2
_SMALLEST_COARSE_SIDE = 12
_FEWEST_POSITIONS = 50_000  # Fewer are scored sooner than a coarse search is planned.
_LEAST_CONTRAST_KEPT, _LEAST_COARSE_SCORE, _SLACK = 0.6, 0.45, 0.05
_COST_OF_A_WINDOW = 12_000  # in pixels, beside its own
_MARGIN = 2  # coarse pixels around a promising position
_FAINTEST = 6.0  # A fainter coarse template could be lost in the rounding to whole grey levels.


class Search:
    """A grey picture in which templates are sought."""

    def __init__(self, pixels: NDArray[np.uint8], normalised: bool, min_score: float) -> None:
        self._pixels, self._normalised, self._min_score = pixels, normalised, min_score
        self._coarse: dict[int, NDArray[np.uint8]] = {}

    def peaks(self, pattern: Pattern) -> NDArray[np.float64]:
        """Rows of ``x, y, score`` for the template's top-left pixel. A peak may come more than once."""
        found = []
        for left, top, right, bottom in [] if pattern.is_flat else self._windows(pattern):
            scores = pattern.scores(self._pixels[top:bottom, left:right], self._normalised)
            peaks = np.empty(((len(scores) + 1) // 2 * ((scores.shape[1] + 1) // 2), 3))
            found.append(peaks[: _find_peaks(scores, self._min_score, left, top, peaks)])
        return np.concatenate(found) if found else np.empty((0, 3))

    def _windows(self, pattern: Pattern) -> list[list[int]]:
        """The parts of the picture that may hold the template."""
        height, width = self._pixels.shape
        whole = [[0, 0, width, height]]
        if (height - pattern.height + 1) * (width - pattern.width + 1) < _FEWEST_POSITIONS:
            return whole
        for factor in _FACTORS:
            if plan := self._plan(pattern, factor):
                coarse, least = plan
                if factor not in self._coarse:
                    self._coarse[factor] = _reduced(self._pixels, factor)
                boxes, _ = regions_of(coarse.scores(self._coarse[factor], self._normalised) >= least)
                windows = np.maximum(boxes + _MARGIN * np.array([-1, -1, 1, 1]), 0) * factor
                windows[:, 2:] += pattern.width, pattern.height
                costs = (windows[:, 2:] - windows[:, :2]).prod(axis=1) + _COST_OF_A_WINDOW
                if costs.sum() < height * width:
                    return windows.tolist()
        return whole

    def _plan(self, pattern: Pattern, factor: int) -> tuple[Pattern, float] | None:
        """The reduced template, and the least that it scores on a match. None if that tells too little."""
        template, mask = pattern.pixels, pattern.mask
        if min(template.shape) < factor * _SMALLEST_COARSE_SIDE:
            return None
        # Coarse pixels at the template's edge take in whatever lies beside it, so they are left out.
        half, inner = factor // 2, np.s_[1:-1, 1:-1]
        pixels = _reduced(template[:-half, :-half], factor)[inner]
        solid = None if mask is None else _reduced(mask[:-half, :-half] * np.uint8(255), factor)[inner] == 255
        coarse = Pattern(pixels, solid)
        kept = min(coarse.energy * factor**2 / pattern.energy, 1)
        if coarse.energy < coarse.count * _FAINTEST**2 or kept < _LEAST_CONTRAST_KEPT:
            return None
        shifted = template[half:, half:], template[:-half, half:], template[half:, :-half]
        off_grid = min(
            coarse.scores(_reduced(each, factor)[inner], self._normalised).item() for each in shifted
        )
        # At worst, all that sets a match apart from the template survives the reduction.
        if self._normalised:
            least = math.sqrt(max(1 - (1 - self._min_score**2) / kept, 0)) * off_grid - _SLACK
        else:
            least = off_grid - (1 - self._min_score) / kept - _SLACK
        return (coarse, least) if least >= _LEAST_COARSE_SCORE else None


def _reduced(pixels: NDArray[np.uint8], factor: int) -> NDArray[np.uint8]:
    height, width = len(pixels) // factor, pixels.shape[1] // factor
    return resize(pixels[: height * factor, : width * factor], (width, height))


@inline
def _vertex(before: float, peak: float, after: float) -> float:
    return (after - before) / (2 * ((peak - before) + (peak - after)))


@inline
def _is_peak(scores: NDArray, x: int, y: int) -> bool:
    """Of equal neighbours only the first can be one, so no two peaks touch."""
    for row in range(max(y - 1, 0), min(y + 2, len(scores))):
        for column in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
            is_earlier = row < y or (row == y and column < x)
            if scores[row, column] > scores[y, x] or (is_earlier and scores[row, column] == scores[y, x]):
                return False
    return True


@kernel
def _find_peaks(scores: NDArray, min_score: float, left: int, top: int, peaks: NDArray) -> int:
    """List the local maxima, placed between pixels by a parabola along each axis."""
    (height, width), count = scores.shape, 0
    for y in range(height):
        for first in range(0, width, LANES):
            if first + LANES <= width and not lane_bits(load(scores[y], first) >= min_score):
                continue
            for x in range(first, min(first + LANES, width)):
                score = scores[y, x]
                if score >= min_score and _is_peak(scores, x, y):
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = left + x, top + y, score
                    if 0 < x < width - 1:
                        peaks[count, 0] += _vertex(scores[y, x - 1], score, scores[y, x + 1])
                    if 0 < y < height - 1:
                        peaks[count, 1] += _vertex(scores[y - 1, x], score, scores[y + 1, x])
                    count += 1
    return count
