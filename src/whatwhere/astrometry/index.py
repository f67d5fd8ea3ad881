"""Recognising a field of stars with no first guess, by geometric hashing on the sphere.

Each star is grouped with every three of its nearest *brighter* stars. So bright stars make large groups and
faint ones small groups, evenly over the sky, and a photo of any field and depth makes many of the same. A
wide field bends its groups, so its points are lifted to the sphere under each of a series of focal lengths.

D. Lang and others, "Astrometry.net: blind astrometric calibration of arbitrary astronomical images",
Astronomical Journal 139(5), 2010.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from whatwhere.astrometry.camera import Lens, fit_lens, focal_lengths, rays
from whatwhere.geometry.hashing.hash_table import CodeTable, by_votes
from whatwhere.geometry.hashing.invariants import similarity_codes, subgroups
from whatwhere.geometry.hashing.significance import NO_COINCIDENCE, Coincidence, coincidence
from whatwhere.progress import no_progress
from whatwhere.results import Progress

#: From each rank on, a star is grouped with so many neighbours. Fainter ones only confirm a match.
_NEIGHBOURS_BY_RANK = (0, 8), (10_000, 6), (30_000, 5), (500_000, 0)
_NEIGHBOURS_IN_PHOTO = ((0, 9),)
_SAME_BRIGHTNESS = 1.12  # Stars whose ranks differ by less are not each other's neighbours.
_TOLERANCE = 0.025
#: The angles from the picture's middle to a corner that are guessed. Their squares are evenly spaced.
_REACHES = np.sqrt(np.linspace(0.01, 1, 15))
_REACH_SLACK = 0.1  # in those squares
_STAGES = 24, 80  # so many of the brightest points are tried
_TRIALS, _TRIALS_IF_NARROW = 2, 12  # hits a guess. Most are of small groups, which only the narrowest allows.
_DEPTHS = 12, 30, 80  # Matches are counted among so many points, and twice as many stars.
_FALSE_ALARMS = 1e-4  # a photo
_POSES_A_STAR = 2000  # It may be any bright point, and a neighbour any other, mirrored or not.
_PROMISING = 5.0  # A lesser surprise is not worth growing.
_MAX_GROWTH = 6
_STRAY = 3.5  # median errors


class Solution(NamedTuple):
    """A camera, whether x must be negated for it, and (M, 2) indices of points and of their stars."""

    lens: Lens
    mirrored: bool
    pairs: NDArray[np.intp]


class StarIndex:
    """(N, 3) unit vectors, the brightest first."""

    def __init__(self, directions: NDArray[np.float64], progress: Progress | None) -> None:
        self.directions, report = directions, progress or no_progress
        report(0, 2)
        groups = _groups_of(directions, _NEIGHBOURS_BY_RANK)
        report(1, 2)
        self._table = CodeTable(similarity_codes, directions.T.astype(np.float32, "C"), groups, _TOLERANCE)
        self._needed = math.log10(len(directions) * _POSES_A_STAR / _FALSE_ALARMS)
        report(2, 2)

    def solve(self, points: NDArray, corner: NDArray) -> Solution | None:
        """Identify `points`, the brightest first, in a picture that spans from ``-corner`` to `corner`."""
        tried = set()
        for mirrored, pairs, focal in self._hypotheses(points):
            if pairs.tobytes() in tried:
                continue
            tried.add(pairs.tobytes())
            seen = points * (-1, 1) if mirrored else points
            lens, found = self._grown(seen, corner, pairs, focal)
            if found.surprise > self._needed:
                lens, pairs = self._polished(seen, corner, found.pairs, lens)
                return Solution(lens, mirrored, pairs)
        return None

    def _hypotheses(self, points: NDArray) -> Iterator[tuple[bool, NDArray, float]]:
        """Whether the photo is mirrored, four pairs of a point and a star, and the focal length."""
        for count in _STAGES:
            groups = _groups_of(points[:count], _NEIGHBOURS_IN_PHOTO)
            for reach in _REACHES.tolist():
                guess = 1 / math.tan(reach)
                ordered, codes = similarity_codes(rays(points[:count], guess).T.copy(), groups)
                for mirrored in False, True:
                    flip = np.array([[1], [-1], [1], [-1]], np.float32) if mirrored else 1
                    seen, stars = self._table.hits(ordered, codes * flip)
                    focals = focal_lengths(points[seen], self.directions[stars], guess)
                    fits = np.flatnonzero(abs(np.arctan2(1, focals) ** 2 - reach**2) < _REACH_SLACK)
                    budget = _TRIALS_IF_NARROW if reach == _REACHES[0] else _TRIALS
                    for hit in fits[by_votes(seen[fits], stars[fits])[:budget]]:
                        yield mirrored, np.column_stack([seen[hit], stars[hit]]), focals[hit]
            if len(points) <= count:
                break

    def _grown(
        self, points: NDArray, corner: NDArray, pairs: NDArray, focal: float
    ) -> tuple[Lens, Coincidence]:
        """Fit and match in turns, for as long as the matches become more surprising."""
        best = NO_COINCIDENCE
        for _ in range(_MAX_GROWTH):
            lens = fit_lens(points[pairs[:, 0]], self.directions[pairs[:, 1]], focal)
            stars, shown = self._in_view(lens, corner)
            depths = [depth for depth in _DEPTHS if depth < 3 * len(points)] or _DEPTHS[:1]
            trials = (coincidence(points[:depth], shown[: 2 * depth], 2) for depth in depths)
            trial = max(trials, key=lambda each: each.surprise)
            if trial.surprise <= max(best.surprise, _PROMISING):
                break
            pairs, focal = np.column_stack([trial.pairs[:, 0], stars[trial.pairs[:, 1]]]), lens.focal
            best = Coincidence(trial.surprise, pairs)
        return lens, best

    def _polished(self, points: NDArray, corner: NDArray, pairs: NDArray, lens: Lens) -> tuple[Lens, NDArray]:
        """Take in the faint stars too, and leave out those that a companion or a defect has moved."""
        for _ in range(3):
            stars, shown = self._in_view(lens, corner)
            if len(found := coincidence(points, shown[: 2 * len(points)], 2).pairs) >= len(pairs):
                pairs = np.column_stack([found[:, 0], stars[found[:, 1]]])
            lens = fit_lens(points[pairs[:, 0]], self.directions[pairs[:, 1]], lens.focal)
        for _ in range(2):
            misses = np.hypot(*(lens.project(self.directions[pairs[:, 1]]) - points[pairs[:, 0]]).T)
            pairs = pairs[misses <= max(_STRAY * np.median(misses), np.sort(misses)[:5].max(), 1e-5)]
            lens = fit_lens(points[pairs[:, 0]], self.directions[pairs[:, 1]], lens.focal)
        return lens, pairs[np.argsort(pairs[:, 0])]

    def _in_view(self, lens: Lens, corner: NDArray) -> tuple[NDArray, NDArray]:
        """The stars in the picture, the brightest first, and where they show."""
        reach = math.atan2(1 + max(lens.distortion, 0), lens.focal)
        enough = 4 * 800 / max(1 - math.cos(reach), 1e-12)  # of the whole sky, for 800 in the picture
        candidates = self.directions[: int(min(enough, len(self.directions)))]
        stars = np.flatnonzero(candidates @ lens.rotation[2] > math.cos(reach))
        shown = lens.project(self.directions[stars])
        is_inside = (abs(shown) <= corner).all(axis=1)
        return stars[is_inside], shown[is_inside]


def _groups_of(points: NDArray, neighbours_by_rank: tuple[tuple[int, int], ...]) -> NDArray[np.int32]:
    """(4, M) indices: each point with every three of its nearest earlier ones."""
    groups, start = [np.empty((4, 0), np.int32)], 3
    while start < len(points):
        stop = min(int(start * _SAME_BRIGHTNESS) + 1, len(points))
        count = min(start, *(count for rank, count in neighbours_by_rank if rank <= start))
        if count == 0:
            break
        nearest = KDTree(points[:start], balanced_tree=False).query(points[start:stop], count)[1]
        groups.append(subgroups(np.arange(start, stop), nearest, 4))
        start = stop
    return np.hstack(groups)
