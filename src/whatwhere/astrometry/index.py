"""Blind plate solving: recognising a field of stars by geometric hashing of quads on the sphere.

Each star forms a quad with every three of its nearest *brighter* stars. So bright stars make large quads and
faint ones small quads, evenly over the sky, and a photo of any field and depth has many of the same. A wide
field distorts its quads, so its points are lifted to the sphere under each of a series of focal lengths.

D. Lang and others, "Astrometry.net: blind astrometric calibration of arbitrary astronomical images",
Astronomical Journal 139(5), 2010.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from whatwhere.astrometry.camera import SkyCamera, fit_camera, focal_lengths, rays
from whatwhere.geometry.hashing.hash_table import CodeTable, by_votes
from whatwhere.geometry.hashing.invariants import similarity_codes, subgroups
from whatwhere.geometry.hashing.significance import NO_MATCHES, SignificantMatches, significant_matches
from whatwhere.progress import no_progress
from whatwhere.results import Progress

#: From each rank on, a star is grouped with this many neighbours. Fainter ones only confirm a match.
_NEIGHBOURS_BY_RANK = (0, 8), (10_000, 6), (30_000, 5), (500_000, 0)
_NEIGHBOURS_IN_PHOTO = ((0, 9),)
_SAME_BRIGHTNESS = 1.12  # Stars whose ranks differ by less are not each other's neighbours.
_TOLERANCE = 0.025
#: The angles from the picture's centre to a corner that are tried. Their squares are evenly spaced.
_HALF_FIELDS = np.sqrt(np.linspace(0.01, 1, 15))
_FIELD_TOLERANCE = 0.1  # in those squares
_STAGES = 24, 80  # how many of the brightest points are tried
_TRIALS = 2  # hits that are verified for each field
_TRIALS_IF_NARROW = 12  # Most hits are small quads, which only the narrowest field allows.
_DEPTHS = 12, 30, 80  # Matches are counted among this many points, and twice as many stars.
_MAX_FALSE_ALARMS = 1e-4  # per photo
_POSES_PER_STAR = 2000  # It may be any bright point, and a neighbour any other, mirrored or not.
_MIN_SIGNIFICANCE_TO_REFINE = 5.0
_MAX_ROUNDS = 6
_OUTLIER_MEDIANS = 3.5  # A star is dropped beyond this many times the median residual.


class _PlateSolution(NamedTuple):
    """A camera, whether x must be negated for it, and (M, 2) indices of points and of their stars."""

    camera: SkyCamera
    mirrored: bool
    pairs: NDArray[np.intp]


class StarIndex:
    """The quads of stars that are given as (N, 3) unit vectors, the brightest first."""

    def __init__(self, directions: NDArray[np.float64], progress: Progress | None) -> None:
        self.directions, report = directions, progress or no_progress
        report(0, 2)
        quads = _quads_of(directions, _NEIGHBOURS_BY_RANK)
        report(1, 2)
        self._table = CodeTable(similarity_codes, directions.T.astype(np.float32, "C"), quads, _TOLERANCE)
        self._min_significance = math.log10(len(directions) * _POSES_PER_STAR / _MAX_FALSE_ALARMS)
        report(2, 2)

    def solve(self, points: NDArray, corner: NDArray) -> _PlateSolution | None:
        """Identify `points`, the brightest first, in a picture that spans from ``-corner`` to `corner`."""
        tried = set()
        for mirrored, pairs, focal in self._hypotheses(points):
            if pairs.tobytes() in tried:
                continue
            tried.add(pairs.tobytes())
            seen = points * (-1, 1) if mirrored else points
            camera, found = self._verified(seen, corner, pairs, focal)
            if found.significance > self._min_significance:
                camera, pairs = self._refined(seen, corner, found.pairs, camera)
                return _PlateSolution(camera, mirrored, pairs)
        return None

    def _hypotheses(self, points: NDArray) -> Iterator[tuple[bool, NDArray, float]]:
        """Whether the photo is mirrored, four pairs of a point and a star, and the focal length."""
        for count in _STAGES:
            quads = _quads_of(points[:count], _NEIGHBOURS_IN_PHOTO)
            for half_field in _HALF_FIELDS.tolist():
                guess = 1 / math.tan(half_field)
                ordered, codes = similarity_codes(rays(points[:count], guess).T.copy(), quads)
                for mirrored in False, True:
                    flip = np.array([[1], [-1], [1], [-1]], np.float32) if mirrored else 1
                    seen, stars = self._table.hits(ordered, codes * flip)
                    focals = focal_lengths(points[seen], self.directions[stars], guess)
                    fits = np.flatnonzero(abs(np.arctan2(1, focals) ** 2 - half_field**2) < _FIELD_TOLERANCE)
                    budget = _TRIALS_IF_NARROW if half_field == _HALF_FIELDS[0] else _TRIALS
                    for hit in fits[by_votes(seen[fits], stars[fits])[:budget]]:
                        yield mirrored, np.column_stack([seen[hit], stars[hit]]), focals[hit]
            if len(points) <= count:
                break

    def _verified(
        self, points: NDArray, corner: NDArray, pairs: NDArray, focal: float
    ) -> tuple[SkyCamera, SignificantMatches]:
        """Alternate fitting and matching, for as long as the significance rises."""
        best = NO_MATCHES
        for _ in range(_MAX_ROUNDS):
            camera = fit_camera(points[pairs[:, 0]], self.directions[pairs[:, 1]], focal)
            stars, shown = self._in_view(camera, corner)
            depths = [depth for depth in _DEPTHS if depth < 3 * len(points)] or _DEPTHS[:1]
            trials = (significant_matches(points[:depth], shown[: 2 * depth], 2) for depth in depths)
            trial = max(trials, key=lambda each: each.significance)
            if trial.significance <= max(best.significance, _MIN_SIGNIFICANCE_TO_REFINE):
                break
            pairs, focal = np.column_stack([trial.pairs[:, 0], stars[trial.pairs[:, 1]]]), camera.focal
            best = SignificantMatches(trial.significance, pairs)
        return camera, best

    def _refined(
        self, points: NDArray, corner: NDArray, pairs: NDArray, camera: SkyCamera
    ) -> tuple[SkyCamera, NDArray]:
        """Add the faint stars, and drop those that a companion or a defect has moved."""
        for _ in range(3):
            stars, shown = self._in_view(camera, corner)
            if len(found := significant_matches(points, shown[: 2 * len(points)], 2).pairs) >= len(pairs):
                pairs = np.column_stack([found[:, 0], stars[found[:, 1]]])
            camera = fit_camera(points[pairs[:, 0]], self.directions[pairs[:, 1]], camera.focal)
        for _ in range(2):
            residuals = np.hypot(*(camera.project(self.directions[pairs[:, 1]]) - points[pairs[:, 0]]).T)
            pairs = pairs[
                residuals <= max(_OUTLIER_MEDIANS * np.median(residuals), np.sort(residuals)[:5].max(), 1e-5)
            ]
            camera = fit_camera(points[pairs[:, 0]], self.directions[pairs[:, 1]], camera.focal)
        return camera, pairs[np.argsort(pairs[:, 0])]

    def _in_view(self, camera: SkyCamera, corner: NDArray) -> tuple[NDArray, NDArray]:
        """The stars in the picture, the brightest first, and where they show."""
        half_field = math.atan2(1 + max(camera.distortion, 0), camera.focal)
        enough = 4 * 800 / max(1 - math.cos(half_field), 1e-12)  # of the whole sky, for 800 in the picture
        candidates = self.directions[: int(min(enough, len(self.directions)))]
        stars = np.flatnonzero(candidates @ camera.rotation[2] > math.cos(half_field))
        shown = camera.project(self.directions[stars])
        is_inside = (abs(shown) <= corner).all(axis=1)
        return stars[is_inside], shown[is_inside]


def _quads_of(points: NDArray, neighbours_by_rank: tuple[tuple[int, int], ...]) -> NDArray[np.int32]:
    """(4, M) indices: each point with every three of its nearest earlier ones."""
    quads, start = [np.empty((4, 0), np.int32)], 3
    while start < len(points):
        stop = min(int(start * _SAME_BRIGHTNESS) + 1, len(points))
        count = min(start, *(count for rank, count in neighbours_by_rank if rank <= start))
        if count == 0:
            break
        nearest = KDTree(points[:start], balanced_tree=False).query(points[start:stop], count)[1]
        quads.append(subgroups(np.arange(start, stop), nearest, 4))
        start = stop
    return np.hstack(quads)
