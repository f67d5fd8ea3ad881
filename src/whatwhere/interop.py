"""Conversions to and from OpenCV's keypoints and `supervision`'s detections.

Neither library is needed until a function here returns one of its types.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import BinaryFeatures, Features
from whatwhere.results import Detection, Track

__all__ = ["from_opencv", "from_supervision", "to_opencv", "to_supervision"]

_SIFT_LENGTH = 128
_HALF_PIXEL = 0.5  # Boxes elsewhere count from the top-left pixel's corner, and ours from its centre.


def to_opencv(features: Features, size_per_scale: float = 2) -> tuple[list[Any], np.ndarray | None]:
    """``(keypoints, descriptors)``, as OpenCV's ``detectAndCompute`` gives them.

    Descriptors are float32, or bytes for `BinaryFeatures`, or None if there are none. They match each other,
    but not those that OpenCV computes. A keypoint's ``size`` is `size_per_scale` times its scale: 2 in SIFT.
    """
    import cv2

    columns = *features.points.T, features.scales * size_per_scale, np.degrees(features.angles) % 360
    keypoints = [cv2.KeyPoint(*row) for row in np.column_stack(columns).tolist()]
    kind = np.uint8 if isinstance(features, BinaryFeatures) else np.float32
    return keypoints, features.descriptors.astype(kind) if features.descriptors.size else None


def from_opencv(
    keypoints: Sequence[Any], descriptors: ArrayLike | None = None, size_per_scale: float = 2
) -> Features:
    """`Features` of OpenCV's keypoints. Descriptors of bytes, but for SIFT's 128, give `BinaryFeatures`.

    A scale is the keypoint's ``size`` over `size_per_scale`. A keypoint without an angle gets 0.
    """
    rows = np.array([(*each.pt, each.size, max(each.angle, 0)) for each in keypoints], np.float32).reshape(
        -1, 4
    )
    values = np.empty((len(rows), 0), np.uint8) if descriptors is None else np.array(descriptors)
    is_binary = values.dtype == np.uint8 and values.shape[-1] not in (0, _SIFT_LENGTH)
    kind = BinaryFeatures if is_binary else Features
    return kind(rows[:, :2].copy(), rows[:, 2] / np.float32(size_per_scale), np.radians(rows[:, 3]), values)


def to_supervision(detections: Sequence[Detection], labels: Sequence[str] | None = None) -> Any:
    """One ``supervision.Detections``, with the labels as class names and the outlines as oriented boxes.

    A class id is the label's place in `labels`, such as ``catalog.labels``. By default those are the sorted
    labels of these detections, so ids then differ from photo to photo. Tracks keep their ids.
    """
    import supervision

    names = [each.label for each in detections]
    ids = {label: number for number, label in enumerate(sorted(set(names)) if labels is None else labels)}
    if unknown := [name for name in names if name not in ids]:
        raise ArgumentError(f"labels lacks {unknown[0]!r}")
    tracks = [each.id for each in detections if isinstance(each, Track)]
    return supervision.Detections(
        xyxy=np.reshape([each.box for each in detections], (-1, 4)) + _HALF_PIXEL,
        confidence=np.array([each.score for each in detections], float),
        class_id=np.array([ids[name] for name in names], int),
        tracker_id=np.array(tracks) if 0 < len(tracks) == len(names) else None,
        data={
            "class_name": np.array(names, str),
            "xyxyxyxy": np.reshape([each.corners for each in detections], (-1, 4, 2)) + _HALF_PIXEL,
        },
    )


def from_supervision(detections: Any, labels: Sequence[str] | None = None) -> list[Detection]:
    """A `Detection`, or a `Track`, for each row of a ``supervision.Detections``, in their order.

    A label is the row's class name, or else its class id's entry in `labels`, or else that id. Without a
    confidence the score is 1. There is no reference picture, so `transform` starts from the unit square.
    """
    count, boxes = len(detections), np.asarray(detections.xyxy, float)
    outlines = detections.data.get("xyxyxyxy", boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]])
    classes = np.zeros(count, int) if detections.class_id is None else detections.class_id
    if (names := detections.data.get("class_name")) is None:
        if labels is not None and (unknown := [each for each in classes if not 0 <= each < len(labels)]):
            raise ArgumentError(f"labels lacks the class {unknown[0]}")
        names = classes if labels is None else np.take(labels, classes)
    scores = np.ones(count) if detections.confidence is None else detections.confidence
    converted: list[Detection] = []
    for row, corners in enumerate(np.reshape(outlines, (-1, 4, 2)) - _HALF_PIXEL):
        fields = str(names[row]), float(scores[row]), corners, _from_unit_square(corners)
        is_tracked = detections.tracker_id is not None
        converted.append(
            Track(*fields, id=int(detections.tracker_id[row])) if is_tracked else Detection(*fields)
        )
    return converted


def _from_unit_square(corners: np.ndarray) -> np.ndarray:
    """The homography from the unit square. Unlike `geometry.fit`, it also takes a box with no area.

    Heckbert, "Fundamentals of texture mapping and image warping", 1989, section 2.2.3.
    """
    first, second, third, fourth = corners
    sides = np.column_stack([second - third, fourth - third])
    g, h = np.linalg.lstsq(sides, first - second + third - fourth)[0]
    return np.column_stack([[*(second * (1 + g) - first), g], [*(fourth * (1 + h) - first), h], [*first, 1]])
