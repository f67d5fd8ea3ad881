"""Coarse-to-fine template search.

Template and picture are first compared at a reduced size, and exact scores are computed only around
positions that pass a threshold there. The reduction and the threshold are derived from the template: from
how much of its contrast survives, and how well it matches itself when shifted by half a coarse pixel. So a
thin or finely textured template is sought at full size throughout.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.connected_components import regions_of
from whatwhere.appearance.templates.correlation import CorrelationTemplate
from whatwhere.image.resample.resize import resize
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_bits, load

_FACTORS = 8, 4, 2
_MIN_COARSE_SIDE = 12
_MIN_POSITIONS = 50_000  # With fewer, scoring them all is faster than planning a coarse search.
_MIN_CONTRAST_KEPT = 0.6  # the fraction of the template's variance that survives the reduction
_MIN_COARSE_SCORE = 0.45
_SCORE_MARGIN = 0.05
_WINDOW_OVERHEAD = 12_000  # in pixels, beside its own
_MARGIN = 2  # coarse pixels around a promising position
_MIN_COARSE_DEVIATION = 6.0  # A fainter coarse template could be lost in the rounding to whole grey levels.


class CoarseToFineSearch:
    """A grey picture in which templates are sought. With `either_sign`, so are their negatives."""

    def __init__(
        self, pixels: NDArray[np.uint8], normalised: bool, min_score: float, either_sign: bool = False
    ) -> None:
        self._either_sign = either_sign
        self._pixels, self._normalised, self._min_score = pixels, normalised, min_score
        self._coarse: dict[int, NDArray[np.uint8]] = {}

    def peaks(self, template: CorrelationTemplate) -> NDArray[np.float64]:
        """Rows of ``x, y, score`` for the template's top-left pixel. A peak may come more than once."""
        found = []
        for left, top, right, bottom in [] if template.is_flat else self._windows(template):
            scores = self._scores(template, self._pixels[top:bottom, left:right])
            peaks = np.empty(((len(scores) + 1) // 2 * ((scores.shape[1] + 1) // 2), 3))
            found.append(peaks[: _find_peaks(scores, self._min_score, left, top, peaks)])
        return np.concatenate(found) if found else np.empty((0, 3))

    def _scores(self, template: CorrelationTemplate, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        scores = template.scores(pixels, self._normalised)
        return np.abs(scores, out=scores) if self._either_sign else scores

    def _windows(self, template: CorrelationTemplate) -> list[list[int]]:
        """The parts of the picture that may hold the template."""
        height, width = self._pixels.shape
        whole = [[0, 0, width, height]]
        if (height - template.height + 1) * (width - template.width + 1) < _MIN_POSITIONS:
            return whole
        for factor in _FACTORS:
            if plan := self._plan(template, factor):
                coarse, threshold = plan
                if factor not in self._coarse:
                    self._coarse[factor] = _reduced(self._pixels, factor)
                boxes, _ = regions_of(self._scores(coarse, self._coarse[factor]) >= threshold)
                windows = np.maximum(boxes + _MARGIN * np.array([-1, -1, 1, 1]), 0) * factor
                windows[:, 2:] += template.width, template.height
                costs = (windows[:, 2:] - windows[:, :2]).prod(axis=1) + _WINDOW_OVERHEAD
                if costs.sum() < height * width:
                    return windows.tolist()
        return whole

    def _plan(self, template: CorrelationTemplate, factor: int) -> tuple[CorrelationTemplate, float] | None:
        """The reduced template and the lowest score of a true match, or None if that would reject too
        little.
        """
        greys, mask = template.pixels, template.mask
        if min(greys.shape) < factor * _MIN_COARSE_SIDE:
            return None
        # Coarse pixels at the template's edge take in whatever lies beside it, so they are left out.
        half, inner = factor // 2, np.s_[1:-1, 1:-1]
        pixels = _reduced(greys[:-half, :-half], factor)[inner]
        coarse_mask = (
            None if mask is None else _reduced(mask[:-half, :-half] * np.uint8(255), factor)[inner] == 255
        )
        coarse = CorrelationTemplate(pixels, coarse_mask)
        kept = min(coarse.energy * factor**2 / template.energy, 1)
        if coarse.energy < coarse.count * _MIN_COARSE_DEVIATION**2 or kept < _MIN_CONTRAST_KEPT:
            return None
        shifted = greys[half:, half:], greys[:-half, half:], greys[half:, :-half]
        off_grid = min(
            coarse.scores(_reduced(each, factor)[inner], self._normalised).item() for each in shifted
        )
        # At worst, all that sets a match apart from the template survives the reduction.
        if self._normalised:
            threshold = math.sqrt(max(1 - (1 - self._min_score**2) / kept, 0)) * off_grid - _SCORE_MARGIN
        else:
            threshold = off_grid - (1 - self._min_score) / kept - _SCORE_MARGIN
        return (coarse, threshold) if threshold >= _MIN_COARSE_SCORE else None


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
