"""Giving detections their poses before the camera."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError, WhatwhereWarning
from whatwhere.geometry import transform_points
from whatwhere.geometry.multiview.pnp import planar_pnp
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix, intrinsics
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Detection, Pose
from whatwhere.verification.comparison import compare
from whatwhere.verification.refine import SubpixelRefiner

_SIDES, _CELL_SIDE = (48, 240), 12  # of the template
_SHARPEST = 3200, 6400
_NOISE = 0.3  # pixels of the template
_FEWEST_MATCHES = 6


class PoseEstimator:
    """What a caller said about the camera and the objects' size. `metadata` gives that of a label."""

    def __init__(
        self, camera: CameraLike | None, width: float | None, metadata: Callable[[str], Mapping[str, Any]]
    ) -> None:
        self._camera: CameraLike = "exif" if camera is None else intrinsics(camera) or "exif"
        self._width, self._stored_width = width, cache(partial(_stored_width, metadata))  # warns once
        if width is not None and not _is_length(width):
            raise ArgumentError(f"width must be a positive number, got {width!r}")

    def camera(self, image: ImageLike, size: tuple[int, int]) -> NDArray[np.float64]:
        return camera_matrix(self._camera, image, size)

    def add_poses(self, store: ReferenceStore, image: ImageLike, found: list[Detection]) -> list[Detection]:
        """The same detections of `image`, with their poses."""
        picture = load(image, min_side=_SHARPEST[0], max_side=_SHARPEST[1])
        camera, greys = self.camera(image, picture.size), Mipmap(picture.pixels, picture.to_original)
        return [
            replace(each, pose=self.pose(each, _view_shown(store, each, greys), greys, camera))
            for each in found
        ]

    def pose(self, found: Detection, reference: Reference, greys: Mipmap, camera: NDArray) -> Pose | None:
        """None for a mirror image, for a box by appearance, and for an object of unknown size."""
        if found.mirrored or found.basis == "appearance":
            return None
        if (width := self._width or self._stored_width(found.label)) is None:
            return None

        pattern, matrix = reference.template, found.transform @ np.linalg.inv(reference.from_original)
        side_in_photo = math.sqrt(area_of(transform_points(matrix, pattern.corners)))
        side = float(np.clip(side_in_photo / greys.pixel_size, *_SIDES))
        template = pattern.draw(side, _CELL_SIDE)
        refiner = SubpixelRefiner(pattern, template)
        matrix = refiner.refine(compare(template, greys, matrix))
        in_reference, in_photo = refiner.matches(greys, matrix)
        if len(in_photo) < _FEWEST_MATCHES:
            in_reference, in_photo = pattern.corners, transform_points(matrix, pattern.corners)

        from_object = reference.from_original @ _from_object(reference.stored.size, width)
        on_object = transform_points(np.linalg.inv(from_object), in_reference)
        noise = _NOISE * side_in_photo / side
        return planar_pnp(on_object, in_photo, matrix @ from_object, camera, float(width), noise)


def _stored_width(metadata: Callable[[str], Mapping[str, Any]], label: str) -> float | None:
    if _is_length(width := metadata(label).get("width")):
        return width
    message = f'{label}: no pose without its real width: give one, or store "width" in its metadata'
    warnings.warn(message, WhatwhereWarning, stacklevel=2)
    return None


def _is_length(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _from_object(size: tuple[int, int], width: float) -> NDArray[np.float64]:
    """Maps real lengths from the middle of a picture to its pixels."""
    scale = size[0] / width
    return np.array([[scale, 0, (size[0] - 1) / 2], [0, scale, (size[1] - 1) / 2], [0, 0, 1]])


def _view_shown(store: ReferenceStore, found: Detection, greys: Mipmap) -> Reference:
    """The view of its object that a detection's transform starts from."""

    def support(view: Reference) -> float:
        matrix = found.transform @ np.linalg.inv(view.from_original)
        return compare(view.template.scaled(80), greys, matrix).support

    return max(map(store.reference, store.views_of(found.label)), key=support)
