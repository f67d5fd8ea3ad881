"""Seeking a template at scales and angles, and finding the scale of the display.

A control that is drawn at another display scale is no resized copy: its lines and letters snap to other
pixels. So at those scales candidates come from smoothed copies, and are scored with `elastic_score`. A screen
has one scale, so only the best is kept.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.templates.colour import reduced
from whatwhere.appearance.templates.correlation import MAX_SIDE, CorrelationTemplate
from whatwhere.appearance.templates.elastic import elastic_score
from whatwhere.appearance.templates.search import CoarseToFineSearch
from whatwhere.appearance.templates.template import Template
from whatwhere.image import Picture, load
from whatwhere.image.filters.gaussian import blurred, to_pixels, to_plane
from whatwhere.image.resample.resize import cut, resized, rotated
from whatwhere.simd import in_parallel, kernel

# The ratios between displays at 100, 125, 150, 200 and 300%, and then those that 175 and 250% add.
_COMMON_RATIOS, _RARE_RATIOS = (1.2, 1.25, 4 / 3, 1.5, 1.6, 2, 3), (7 / 6, 1.4, 1.75, 2.5)
_DISPLAY_SCALES = {  # Each has a handicap, as neighbouring scales fit alike once columns may move.
    ratio**power: handicap
    for ratios, handicap in (((1, *_COMMON_RATIOS), 0), (_RARE_RATIOS, 0.04))
    for ratio in ratios
    for power in (1, -1)
}

_MIN_SCALED_SIDE = 5  # A template shrunk to fewer pixels would match anywhere.
_MIN_DISPLAY_SIDE = 12  # The same where the scale is a guess.
_CLEAR_SCORE = 0.9
_SMOOTHING = 0.7  # pixels
_SMOOTH_ENLARGEMENT = 1.45  # A template that is enlarged so much is smooth already.
_CANDIDATE_SHARE = 0.75  # of the least score, which a rigid match needs to be scored elastically
_FIRST_CANDIDATES, _MAX_FAILURES = 3, 4
_MAX_RISE = 2  # pixels
_MAX_DRIFT = 0.08  # of the width
_RIGID_WEIGHT = 0.1  # of the rigid score, which breaks ties between scales
_DOUBT = 3.0  # At a guessed scale, what a match falls short of 1 counts so many times.
_BATCH = 256  # matches whose colours are compared at a time
_ROUNDING = 1e-5  # A copy's score is 1 only up to this.

#: A scale and an angle.
Pose: TypeAlias = tuple[float, float]
#: Rows of a score, four corners and a (3, 3) transform.
Matches: TypeAlias = NDArray[np.float64]


class PoseSearch:
    """One template in one picture, which is RGB if colour counts. `upright` is the template's own plane."""

    def __init__(
        self,
        picture: Picture,
        template: Template,
        upright: CorrelationTemplate,
        normalised: bool,
        min_score: float,
    ) -> None:
        self._picture, self._template, self._upright = picture, template, upright
        self._normalised, self._min_score = normalised, min_score - _ROUNDING
        self._is_glyph = template.glyph is not None
        self._planes = [
            load(picture).pixels if channel is None else picture.pixels[..., channel].copy()
            for channel in template.channels
        ]

    def matches(self, poses: list[Pose]) -> Matches:
        """At each ``(scale, angle)``."""
        searches = self._searches(self._planes, self._min_score)

        def matches(pose: Pose) -> Matches:
            posed = _posed(self._template.plane, pose)
            is_upright = posed is self._template.plane
            template = self._upright if is_upright else CorrelationTemplate(posed.pixels, posed.mask)
            peaks = np.concatenate([search.peaks(template) for search in searches])
            return self._placed(self._in_colour(peaks, pose), posed)

        return np.concatenate(
            [np.empty((0, 18)), *in_parallel(matches, self._possible(poses, _MIN_SCALED_SIDE))]
        )

    def at_best_display_scale(self, own: Matches, angles: list[float]) -> Matches:
        """The matches at the template's `own` size if one is clear, or else those at the best scale."""
        if len(own) and own[:, 0].max() >= _CLEAR_SCORE:
            return own
        searches = self._searches(list(map(_smoothed, self._planes)), _CANDIDATE_SHARE * self._min_score)

        def candidates(pose: Pose) -> tuple[float, Pose, NDArray[np.float64]]:
            posed = _posed(self._template.plane, pose)
            pixels = _smoothed(posed.pixels) if pose[0] < _SMOOTH_ENLARGEMENT else posed.pixels
            peaks = [search.peaks(CorrelationTemplate(pixels, posed.mask)) for search in searches]
            ranked = np.vstack([np.c_[each, np.full(len(each), at)] for at, each in enumerate(peaks)])
            ranked = ranked[np.argsort(-ranked[:, 2], kind="stable")]
            best = self._verified(ranked[:_FIRST_CANDIDATES], pose)
            rigid = ranked[0, 2] if len(best) else 0
            return best[:, 2].max(initial=0) + _RIGID_WEIGHT * rigid - _DISPLAY_SCALES[pose[0]], pose, ranked

        poses = self._possible(product(_DISPLAY_SCALES, angles), _MIN_DISPLAY_SIDE)
        tried = in_parallel(candidates, poses)
        fit, (scale, _), _ = max(tried, key=lambda each: each[0])
        if fit <= 0 or (scale == 1 and len(own)):
            return own
        return np.concatenate(
            [
                self._placed(self._verified(peaks, pose), _posed(self._template.plane, pose))
                for _, pose, peaks in tried
                if pose[0] == scale
            ]
        )

    def _possible(self, poses: Iterable[Pose], min_side: int) -> list[Pose]:
        sides, room = self._upright.pixels.shape, min(math.hypot(*self._planes[0].shape), MAX_SIDE / 2)
        smallest, largest = min(1, min_side / math.sqrt(sides[0] * sides[1])), max(1, room / max(sides))
        return [pose for pose in poses if smallest <= pose[0] <= largest]

    def _searches(self, planes: list[NDArray[np.uint8]], min_score: float) -> list[CoarseToFineSearch]:
        return [
            CoarseToFineSearch(plane, self._normalised or self._is_glyph, min_score, self._is_glyph)
            for plane in planes
        ]

    def _verified(self, peaks: NDArray[np.float64], pose: Pose) -> NDArray[np.float64]:
        """Score rows of ``x, y, score, plane``, the best first, until several in a row have failed.

        They are compared at the larger of the two sizes, as a shrunk template fits many things.
        """
        if not len(peaks):
            return np.empty((0, 3))
        posed, large = (_posed(self._template.plane, each) for each in (pose, (max(pose[0], 1), pose[1])))
        sigma = _SMOOTHING * math.sqrt(max(pose[0], 1 / pose[0]))
        template = CorrelationTemplate(_smoothed(large.pixels, sigma), large.mask)
        size = np.array(large.pixels.shape[::-1])
        step, margin = posed.pixels.shape[::-1] / size, np.array([1 + round(_MAX_DRIFT * size[0]), _MAX_RISE])
        last = np.subtract(self._planes[0].shape, posed.pixels.shape)[::-1]
        scored, failures = [], 0
        for x, y, _, plane in [] if template.is_flat else peaks.tolist():
            start = np.array([x, y]) - 0.5 - margin * step
            box, outer = np.r_[start, start + (size + 2 * margin) * step], tuple((size + 2 * margin).tolist())
            window = _smoothed(cut(self._planes[int(plane)], box, outer), sigma)
            score, moved = elastic_score(template, window, self._normalised or self._is_glyph, self._is_glyph)
            scored.append((*(np.array([x, y]) + moved * step).clip(0, last), 1 - _DOUBT * (1 - score)))
            failures = 0 if scored[-1][2] >= self._min_score else failures + 1
            if failures > _MAX_FAILURES:
                break
        found = np.array(scored).reshape(-1, 3)
        return self._in_colour(found[found[:, 2] >= self._min_score], pose)

    def _placed(self, peaks: NDArray[np.float64], posed: Picture) -> Matches:
        placed = np.empty((len(peaks), 18))
        _place(peaks, posed.to_original, self._picture.to_original, *posed.size, placed)
        return placed

    def _in_colour(self, peaks: NDArray[np.float64], pose: Pose) -> NDArray[np.float64]:
        """Those `peaks` whose colours fit too, with the lower of the two scores."""
        if self._picture.pixels.ndim == 2 or not len(peaks):
            return peaks
        posed = _posed(self._template.colours or self._template.plane, pose)
        (height, width), pixels = posed.pixels.shape[:2], self._picture.pixels
        for start in range(0, len(peaks), _BATCH):
            batch = peaks[start : start + _BATCH]
            corners = np.rint(batch[:, :2]).astype(int).tolist()
            found = np.array([reduced(pixels[y : y + height, x : x + width]) for x, y in corners])
            batch[:, 2] = np.minimum(
                batch[:, 2], self._template.colour_scores(found, posed, self._normalised)
            )
        return peaks[peaks[:, 2] >= self._min_score]


def _posed(picture: Picture, pose: Pose) -> Picture:
    return rotated(resized(picture, pose[0]), pose[1])


def _smoothed(pixels: NDArray[np.uint8], sigma: float = _SMOOTHING) -> NDArray[np.uint8]:
    return to_pixels(blurred(to_plane(pixels), sigma))


@kernel
def _place(
    peaks: NDArray, pose: NDArray, to_picture: NDArray, width: int, height: int, rows: NDArray
) -> None:
    """Write each peak's score, corners and transform. The affine `pose` leads back to the template."""
    determinant = pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]
    for peak in range(len(peaks)):
        row = rows[peak]
        row[0], row[15], row[16], row[17] = peaks[peak, 2], 0, 0, 1
        for axis in range(2):
            of_x, of_y = to_picture[axis, 0], to_picture[axis, 1]
            across = (of_x * pose[1, 1] - of_y * pose[1, 0]) / determinant
            down = (of_y * pose[0, 0] - of_x * pose[0, 1]) / determinant
            shift = of_x * peaks[peak, 0] + of_y * peaks[peak, 1] + to_picture[axis, 2]
            shift -= across * pose[0, 2] + down * pose[1, 2]
            row[9 + 3 * axis], row[10 + 3 * axis], row[11 + 3 * axis] = across, down, shift
            for corner in range(4):
                x, y = width * (1 <= corner <= 2) - 0.5, height * (corner >= 2) - 0.5
                row[1 + 2 * corner + axis] = across * x + down * y + shift
