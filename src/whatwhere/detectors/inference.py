"""Detecting in one picture: size limits and rotations before the finder, and suppression after it."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.detectors.box_voting import VOTING_MARGIN_RANGE, suppress_duplicates
from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.protocols import MIN_MARGIN, Finder
from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import boxes_around, centres_of, corners_of, sides_of, sizes_of
from whatwhere.geometry.nms import nms
from whatwhere.image import Picture
from whatwhere.image.resample.resize import rotated
from whatwhere.results import Detection
from whatwhere.validation import check_fraction

DEFAULT_MIN_SCORE = 0.5
_MAX_ANGLES = 360
_MAX_IOU_ACROSS_CLASSES = 0.7  # Two confident detections with a higher IoU are one object.


class DetectOptions(NamedTuple):
    """What the caller asks for. Sizes are in original pixels."""

    min_score: float
    min_size: float | None
    max_size: float | None
    angles: tuple[float, ...]

    @classmethod
    def checked(
        cls, min_score: float, min_size: float | None, max_size: float | None, angles: ArrayLike
    ) -> "DetectOptions":
        check_fraction("min_score", min_score)
        for name, size in ("min_size", min_size), ("max_size", max_size):
            if size is not None and not (isinstance(size, Real) and 0 < size < math.inf):
                raise ArgumentError(f"{name} must be a positive number of pixels, got {size!r}")
        if min_size and max_size and min_size > max_size:
            raise ArgumentError(f"min_size ({min_size}) must not exceed max_size ({max_size})")
        radians = np.ravel(angles)
        if (
            radians.dtype.kind not in "iuf"
            or not 0 < len(radians) <= _MAX_ANGLES
            or not np.isfinite(radians).all()
        ):
            raise ArgumentError(f"angles must be 1 to {_MAX_ANGLES} finite numbers, in radians")
        return cls(min_score, min_size, max_size, tuple(radians.tolist()))

    def sizes(self, class_models: Sequence[ClassModel], picture_size: tuple[int, int]) -> NDArray[np.float64]:
        """Each class's range of sizes. A given limit replaces the learned one, and may move the other."""
        low, high = np.array([class_model.extent.range_in(picture_size) for class_model in class_models]).T
        if self.min_size:
            low, high = np.full_like(low, self.min_size), np.maximum(high, 2 * self.min_size)
        if self.max_size:
            high = np.full_like(high, self.max_size)
            low = low if self.min_size else np.minimum(low, self.max_size / 2)
        return np.column_stack([low, high])


def detect_in(
    finder: Finder,
    class_models: Sequence[ClassModel],
    pictures: Sequence[Picture],
    allowed: NDArray | None,
    options: DetectOptions,
) -> list[Detection]:
    """The detections, best first, whose centres are `allowed` in the first of `pictures`."""
    by_angle = [
        _at_angle(finder, class_models, pictures, allowed, options, angle) for angle in options.angles
    ]
    detections = []
    for number, class_model in enumerate(class_models):
        if not (parts := [each[number] for each in by_angle if number in each]):
            continue
        corners, margins = map(np.concatenate, zip(*parts, strict=True))
        upright = _upright(corners)
        kept = suppress_duplicates(upright, margins, class_model.overlap_limits)
        scores, sizes = class_model.scores(margins[kept]), sizes_of(upright[kept])
        fits = (
            (scores >= options.min_score)
            & (sizes >= (options.min_size or 0))
            & (sizes <= (options.max_size or math.inf))
        )
        for outline, score in zip(corners[kept[fits]], scores[fits].tolist(), strict=True):
            detections.append(
                Detection(class_model.label, score, outline, _transform(outline, class_model.reference_size))
            )
    detections.sort(key=lambda detection: -detection.score)
    return _nms_across_classes(detections) if len(class_models) > 1 else detections


def _at_angle(
    finder: Finder,
    class_models: Sequence[ClassModel],
    pictures: Sequence[Picture],
    allowed: NDArray | None,
    options: DetectOptions,
    angle: float,
) -> dict[int, tuple[NDArray, NDArray]]:
    """By class number, the corners in the original and the margins of the objects rotated by `angle`."""
    original = pictures[0]
    rotations = [
        rotated(Picture(each.pixels, allowed, each.size, each.to_original), -angle) for each in pictures
    ]
    pixels, mask, to_original = rotations[0].pixels, rotations[0].mask, rotations[0].to_original
    step = math.sqrt(original.to_original[0, 0] * original.to_original[1, 1])
    min_margin = np.array([class_model.margin(options.min_score) for class_model in class_models])
    sizes = options.sizes(class_models, original.size) / step
    found = finder.find(
        tuple(each.pixels for each in rotations),
        sizes,
        np.maximum(min_margin - VOTING_MARGIN_RANGE, MIN_MARGIN),
    )
    if mask is not None:
        x, y = np.rint(centres_of(found.boxes)).astype(np.intp).clip(0, np.array(mask.shape[::-1]) - 1).T
        found = found.take(mask[y, x])
    answers = {}
    for number in set(found.classes[found.margins >= min_margin[found.classes]].tolist()):
        class_model, (boxes, margins, _) = class_models[number], found.take(found.classes == number)
        if not (options.min_size or options.max_size):  # The caller's limits replace the size prior.
            margins = margins - class_model.extent.costs(_upright(_mapped(boxes, to_original)), original.size)
        boxes, margins = class_model.postprocess(pixels, boxes, margins, min_margin[number])
        answers[number] = _mapped(boxes, to_original), margins
    return answers


def _mapped(boxes: NDArray, matrix: NDArray) -> NDArray[np.float64]:
    return (corners_of(boxes).reshape(-1, 2) @ matrix[:2, :2].T + matrix[:2, 2]).reshape(-1, 4, 2)


def _upright(corners: NDArray) -> NDArray[np.float64]:
    """Upright boxes with the centres and areas of rotated ones, and the aspect ratios of their bounds."""
    across, down = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    bounds = boxes_around((corners[:, 0] + corners[:, 2]) / 2, abs(across) + abs(down))
    shrink = np.sqrt(np.hypot(*across.T) * np.hypot(*down.T)) / sizes_of(bounds)
    return boxes_around(centres_of(bounds), sides_of(bounds) * shrink[:, None])


def _transform(corners: NDArray, reference_size: tuple[float, float]) -> NDArray[np.float64]:
    matrix = np.eye(3)
    matrix[:2, :2] = (corners[[1, 3]] - corners[0]).T / reference_size
    matrix[:2, 2] = corners[0] + matrix[:2, :2].sum(axis=1) / 2
    return matrix


def _nms_across_classes(detections: list[Detection]) -> list[Detection]:
    confident = [detection for detection in detections if detection.score >= DEFAULT_MIN_SCORE]
    kept = nms([each.box for each in confident], [each.score for each in confident], _MAX_IOU_ACROSS_CLASSES)
    return [confident[at] for at in kept] + detections[len(confident) :]
