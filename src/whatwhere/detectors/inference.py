"""One search of one picture: context and rotations before the finder, and suppression after it."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.detectors.boxes import boxes_around, centres_of, sides_of, sizes_of
from whatwhere.detectors.class_model import Kind
from whatwhere.detectors.nms import VOTING_REACH, winners
from whatwhere.detectors.protocols import FLOOR, Finder
from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import corners_of, suppress
from whatwhere.image import Picture
from whatwhere.image.resample.resize import rotated
from whatwhere.results import Detection

DEFAULT_MIN_SCORE = 0.5
_MOST_ANGLES = 360
_SAME_OBJECT = 0.7  # Two sure answers that overlap this much name one object, so only the better stays.


class Search(NamedTuple):
    """What the caller asks for. Sizes are in original pixels."""

    min_score: float
    min_size: float | None
    max_size: float | None
    angles: tuple[float, ...]

    @classmethod
    def checked(
        cls, min_score: float, min_size: float | None, max_size: float | None, angles: ArrayLike
    ) -> "Search":
        if not (isinstance(min_score, Real) and 0 <= min_score <= 1):
            raise ArgumentError(f"min_score must be from 0 to 1, got {min_score!r}")
        for name, size in ("min_size", min_size), ("max_size", max_size):
            if size is not None and not (isinstance(size, Real) and 0 < size < math.inf):
                raise ArgumentError(f"{name} must be a positive number of pixels, got {size!r}")
        if min_size and max_size and min_size > max_size:
            raise ArgumentError(f"min_size ({min_size}) must not exceed max_size ({max_size})")
        turns = np.ravel(angles)
        if (
            turns.dtype.kind not in "iuf"
            or not 0 < len(turns) <= _MOST_ANGLES
            or not np.isfinite(turns).all()
        ):
            raise ArgumentError(f"angles must be 1 to {_MOST_ANGLES} finite numbers, in radians")
        return cls(min_score, min_size, max_size, tuple(turns.tolist()))

    def sizes(self, kinds: Sequence[Kind], picture_size: tuple[int, int]) -> NDArray[np.float64]:
        """Each class's range, in which a given end replaces the learned one, and pushes the other along."""
        low, high = np.array([kind.extent.range_in(picture_size) for kind in kinds]).T
        if self.min_size:
            low, high = np.full_like(low, self.min_size), np.maximum(high, 2 * self.min_size)
        if self.max_size:
            high = np.full_like(high, self.max_size)
            low = low if self.min_size else np.minimum(low, self.max_size / 2)
        return np.column_stack([low, high])


def search_picture(
    finder: Finder,
    kinds: Sequence[Kind],
    pictures: Sequence[Picture],
    allowed: NDArray | None,
    search: Search,
) -> list[Detection]:
    """The detections, best first, whose centres are `allowed` in the first of `pictures`."""
    by_angle = [_at_angle(finder, kinds, pictures, allowed, search, angle) for angle in search.angles]
    detections = []
    for number, kind in enumerate(kinds):
        if not (parts := [each[number] for each in by_angle if number in each]):
            continue
        corners, margins = map(np.concatenate, zip(*parts, strict=True))
        upright = _upright(corners)
        kept = winners(upright, margins, kind.overlap_limits)
        scores, sizes = kind.scores(margins[kept]), sizes_of(upright[kept])
        fits = (
            (scores >= search.min_score)
            & (sizes >= (search.min_size or 0))
            & (sizes <= (search.max_size or math.inf))
        )
        for outline, score in zip(corners[kept[fits]], scores[fits].tolist(), strict=True):
            detections.append(Detection(kind.label, score, outline, _transform(outline, kind.reference_size)))
    detections.sort(key=lambda detection: -detection.score)
    return _one_label_each(detections) if len(kinds) > 1 else detections


def _at_angle(
    finder: Finder,
    kinds: Sequence[Kind],
    pictures: Sequence[Picture],
    allowed: NDArray | None,
    search: Search,
    angle: float,
) -> dict[int, tuple[NDArray, NDArray]]:
    """For each class that may be there, the original corners and the margins of objects turned by `angle`."""
    original = pictures[0]
    turned = [
        rotated(Picture(each.pixels, allowed, each.size, each.to_original), -angle) for each in pictures
    ]
    pixels, mask, to_original = turned[0].pixels, turned[0].mask, turned[0].to_original
    step = math.sqrt(original.to_original[0, 0] * original.to_original[1, 1])
    least = np.array([kind.margin(search.min_score) for kind in kinds])
    sizes = search.sizes(kinds, original.size) / step
    found = finder.find(tuple(each.pixels for each in turned), sizes, np.maximum(least - VOTING_REACH, FLOOR))
    if mask is not None:
        x, y = np.rint(centres_of(found.boxes)).astype(np.intp).clip(0, np.array(mask.shape[::-1]) - 1).T
        found = found.take(mask[y, x])
    answers = {}
    for number in set(found.classes[found.margins >= least[found.classes]].tolist()):
        kind, (boxes, margins, _) = kinds[number], found.take(found.classes == number)
        if not (search.min_size or search.max_size):  # A caller knows better.
            margins = margins - kind.extent.costs(_upright(_mapped(boxes, to_original)), original.size)
        boxes, margins = kind.located(pixels, boxes, margins, least[number])
        answers[number] = _mapped(boxes, to_original), margins
    return answers


def _mapped(boxes: NDArray, matrix: NDArray) -> NDArray[np.float64]:
    return (corners_of(boxes).reshape(-1, 2) @ matrix[:2, :2].T + matrix[:2, 2]).reshape(-1, 4, 2)


def _upright(corners: NDArray) -> NDArray[np.float64]:
    """Boxes with the outlines' centres and areas, as wide for their height as the outlines' bounds are."""
    across, down = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    bounds = boxes_around((corners[:, 0] + corners[:, 2]) / 2, abs(across) + abs(down))
    shrink = np.sqrt(np.hypot(*across.T) * np.hypot(*down.T)) / sizes_of(bounds)
    return boxes_around(centres_of(bounds), sides_of(bounds) * shrink[:, None])


def _transform(corners: NDArray, reference_size: tuple[float, float]) -> NDArray[np.float64]:
    matrix = np.eye(3)
    matrix[:2, :2] = (corners[[1, 3]] - corners[0]).T / reference_size
    matrix[:2, 2] = corners[0] + matrix[:2, :2].sum(axis=1) / 2
    return matrix


def _one_label_each(detections: list[Detection]) -> list[Detection]:
    sure = [detection for detection in detections if detection.score >= DEFAULT_MIN_SCORE]
    kept = suppress([each.box for each in sure], [each.score for each in sure], _SAME_OBJECT)
    return [sure[at] for at in kept] + detections[len(sure) :]
