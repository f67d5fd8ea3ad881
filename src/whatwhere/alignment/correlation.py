"""Poses that need no keypoints: tiny orientation fields are correlated over all shifts, scales and angles."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline
from whatwhere.image.resample.warp import warp
from whatwhere.keypoints.view_synthesis import mirror
from whatwhere.simd import in_parallel
from whatwhere.verification.edge_cells import edge_field
from whatwhere.verification.orientation_blocks import (
    correlations,
    orientation_field,
    spectrum_of,
    without_surround,
)
from whatwhere.verification.overlap import GreyImage

_TURN = np.radians(np.arange(-15, 345, 7.5))
#: Most pairs from two sensors are nearly upright, so these angles are tried long before the others.
UPRIGHT_ANGLES, OTHER_ANGLES = _TURN[:5], _TURN[5:]

_SIDE = 48  # pixels, of the picture that shows less of the scene
_MAX_ELONGATION = 1.4  # A picture's long side has at most so many times as many.
_ZOOMS = 1.1 ** np.arange(9).reshape(3, 3)  # of the other picture. Those of a row share a size of transform.
_OVERSAMPLING = 3  # Orientations are measured at this many times the resolution, and then pooled.
_POOLING, _SURROUND = 0.6, 3.0  # pixels
_PADDING = 14  # pixels. What sticks out further wraps around, and only adds noise.
_FAST_SIZES = 48, 64, 72, 80, 96, 108, 120, 128, 144, 160
_SAME_POSE = 0.1  # of b's side


class CorrelationPeak(NamedTuple):
    """A similarity from a to b, and its correlation in standard deviations of those at other shifts."""

    score: float
    matrix: NDArray


class OrientationPyramid:
    """A picture's orientation field at each row of `_ZOOMS`."""

    def __init__(self, image: GreyImage) -> None:
        self.size = image.size
        self._step = max(math.sqrt(math.prod(self.size)), max(self.size) / _MAX_ELONGATION) / _SIDE
        self.long_side = max(self.size) / self._step
        self._levels = []
        for zoom in _ZOOMS[:, 1]:
            step = self._step / zoom / _OVERSAMPLING
            width, height = (max(round(side / step), 16) for side in self.size)
            to_original = self._centred(step, 0, (width, height))
            plane, inside = image.view(to_original, (width, height))
            field = orientation_field(edge_field(plane), inside, _POOLING * _OVERSAMPLING)
            self._levels.append((field, np.linalg.inv(to_original)))

    def spectrum(
        self, level: int, zoom: float, angle: float, side: int, is_flipped: bool = False
    ) -> tuple[NDArray[np.float64], NDArray[np.complex64]]:
        """The matrix from a square view to the picture, and the spectrum of the field in that view."""
        field, from_original = self._levels[level]
        to_original = self._centred(self._step / zoom, angle, (side, side))
        if is_flipped:
            to_original = to_original @ mirror(side)
        (x, inside), (y, _) = (warp(plane, from_original @ to_original, (side, side)) for plane in field)
        x, y = without_surround(np.array([x, y]) * inside, _SURROUND) * inside
        cos, sin = math.cos(2 * angle), math.sin(2 * angle)
        x, y = cos * x + sin * y, cos * y - sin * x
        return to_original, spectrum_of(np.array([x, -y if is_flipped else y]), side)

    def _centred(self, step: float, angle: float, size: Sequence[int]) -> NDArray[np.float64]:
        cos, sin = step * math.cos(angle), step * math.sin(angle)
        matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        matrix[:2, 2] = (np.subtract(self.size, 1) - matrix[:2, :2] @ np.subtract(size, 1)) / 2
        return matrix


def correlation_peaks(
    a: OrientationPyramid, b: OrientationPyramid, angles: NDArray, count: int
) -> list[CorrelationPeak]:
    """The best `count` poses that differ from one another, best first."""

    def search(task: tuple[int, bool]) -> list[CorrelationPeak]:
        level, is_reversed = task
        if not is_reversed:
            return list(_peaks_within(a, b, angles, level))
        return [
            CorrelationPeak(score, np.linalg.inv(matrix))
            for score, matrix in _peaks_within(b, a, angles, level)
        ]

    tasks = [(level, is_reversed) for level in range(len(_ZOOMS)) for is_reversed in (False, True)]
    peaks = sorted(
        (peak for found in in_parallel(search, tasks) for peak in found), key=lambda peak: -peak.score
    )
    kept: list[CorrelationPeak] = []
    places: list[NDArray] = []
    for peak in peaks:
        corners = outline(peak.matrix, a.size)
        if all(np.hypot(*(corners - other).T).mean() > _SAME_POSE * max(b.size) for other in places):
            kept.append(peak)
            places.append(corners)
        if len(kept) == count:
            break
    return kept


def mirrored_score(a: OrientationPyramid, b: OrientationPyramid) -> float:
    """The best score of a on b flipped, left to right or upside down, with about the same field of view."""
    return max(peak.score for peak in _peaks_within(a, b, np.array([0, math.pi]), 0, is_flipped=True))


def _peaks_within(
    part: OrientationPyramid, whole: OrientationPyramid, angles: NDArray, level: int, is_flipped: bool = False
) -> Iterator[CorrelationPeak]:
    """The best shift for each angle and each zoom of a level, if `part` shows no more than `whole`."""
    needed = max(part.long_side, whole.long_side * _ZOOMS[level, -1]) + _PADDING
    side = next(size for size in _FAST_SIZES if size >= needed)
    to_parts, spectra = zip(*(part.spectrum(0, 1, angle, side) for angle in angles), strict=True)
    from_parts, templates = np.linalg.inv(to_parts), np.array(spectra)
    for zoom in _ZOOMS[level]:
        to_whole, scene = whole.spectrum(level, zoom, 0, side, is_flipped)
        surfaces = correlations(templates, scene).reshape(len(angles), -1)
        deviations = np.sqrt(np.einsum("ij,ij->i", surfaces, surfaces)) / side + 1e-9
        for surface, deviation, from_part in zip(surfaces, deviations, from_parts, strict=True):
            at = int(surface.argmax())
            y, x = ((each + side // 2) % side - side // 2 for each in divmod(at, side))
            yield CorrelationPeak(
                float(surface[at] / deviation), to_whole @ [[1, 0, x], [0, 1, y], [0, 0, 1]] @ from_part
            )
