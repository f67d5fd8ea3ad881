"""Two photos of one scene: their epipolar geometry, the cameras' pose, and the rectified pair."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.alignment.align import align
from whatwhere.alignment.colour_warp import resampled
from whatwhere.errors import WhatwhereError
from whatwhere.geometry.multiview.rectification import Rectification, rectify
from whatwhere.geometry.multiview.two_view import TwoViews, fit_two_views
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.simd import in_parallel
from whatwhere.stereo_vision.drawing import draw_epipolar_lines

_MIN_SIDE = 1200  # pixels, when matching
_MAX_SIDE = 2000
_KEYPOINTS = 3000


@dataclass(frozen=True, eq=False, kw_only=True)
class Stereo(TwoViews, SelfShown):
    """The `TwoViews` of two photos. They are read again for each drawing, and must not change before it.

    Attributes
    ----------
    points_left, points_right : (M, 2) ndarray
        The matched keypoints that agree, row by row with `points`. So all `inliers` are set.
    rectification : Rectification or None
        None without depth, or if an epipole lies in or near a picture, as when the camera moved ahead.
    """

    points_left: NDArray[np.float64] = field(repr=False)
    points_right: NDArray[np.float64] = field(repr=False)
    rectification: Rectification | None = field(repr=False)
    _images: tuple[ImageLike, ImageLike] = field(repr=False)

    def rectified(self) -> tuple[Image.Image, Image.Image]:
        """Both photos as RGBA, at full resolution, with each point of the scene on the same row in both."""
        if self.rectification is None:
            cause = "the camera moved towards the scene" if self.kind == "depth" else "they show no depth"
            raise WhatwhereError(f"these photos cannot be rectified: {cause}")
        left, right = (
            resampled(load(image, colour=True, share=True), matrix, self.rectification.size)
            for image, matrix in zip(self._images, self.rectification[:2], strict=True)
        )
        return left, right

    def epipolar_lines(self) -> Image.Image:
        """Both photos side by side, with some matches and their lines. Without depth, the matches alone."""
        return draw_epipolar_lines(*self._images, self.points_left, self.points_right, self.fundamental)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        names = "fundamental", "essential", "rotation", "translation", "homography"
        matches = np.hstack([self.points_left, self.points_right]).round(2)
        record = {"kind": self.kind, "inliers": len(matches)} | {name: getattr(self, name) for name in names}
        record["rectification"] = self.rectification and _listed(self.rectification._asdict())
        return _listed(record | {"matches": matches, "points": self.points})

    _picture = epipolar_lines


def stereo(
    left: ImageLike,
    right: ImageLike,
    camera: CameraLike | None = None,
    right_camera: CameraLike | None = None,
) -> Stereo | None:
    """Find how two photos of one rigid scene are related. ``docs/geometry/stereo.md`` is the guide.

    Parameters
    ----------
    left, right : path, bytes, Pillow image or array
    camera : "exif", float, (fx, fy, cx, cy) or (3, 3) array_like, optional
        The focal length or all intrinsics in pixels, which the pose and the 3D points need.
    right_camera : the same, optional
        That of the right photo, if it differs.

    Returns
    -------
    Stereo or None
        None if the photos are unrelated or mirrored. Its `kind` names a flat scene, or a turn on the spot.

    Examples
    --------
    >>> stereo("examples/objects/cat.jpg", "examples/photo.jpg").kind
    'flat or rotation'
    """
    images = left, right
    pictures = in_parallel(lambda image: load(image, min_side=_MIN_SIDE, max_side=_MAX_SIDE), images)
    cameras = [
        None if given is None else camera_matrix(given, image, picture.size)
        for given, image, picture in zip(
            (camera, camera if right_camera is None else right_camera), images, pictures, strict=True
        )
    ]
    a, b = in_parallel(lambda picture: sift(picture, _KEYPOINTS), pictures)
    pairs = match(a, b, mutual=True)
    in_left, in_right = a.points[pairs[:, 0]].astype(float), b.points[pairs[:, 1]].astype(float)
    pixel = max(picture.to_original[0, 0] for picture in pictures)
    views = fit_two_views(in_left, in_right, *cameras, threshold=pixel)
    if views is None or _is_mirrored(in_left[views.inliers], in_right[views.inliers]):
        return None
    # A watermark on unrelated photos also fits a homography, so the pixels must be compared.
    if views.kind != "depth" and align(*pictures) is None:
        return None
    return Stereo(
        **vars(replace(views, inliers=views.inliers[views.inliers])),
        points_left=in_left[views.inliers],
        points_right=in_right[views.inliers],
        rectification=rectify(views, pictures[0].size, pictures[1].size),
        _images=images,
    )


def _is_mirrored(left: NDArray, right: NDArray) -> bool:
    """Whether most triangles of matches change orientation. Symmetric details match in a mirror image."""
    sides = np.diff([left, right], axis=1)
    areas = sides[:, :-1, 0] * sides[:, 1:, 1] - sides[:, :-1, 1] * sides[:, 1:, 0]
    return bool(np.sign(areas[0] * areas[1]).sum() < 0)


def _listed(record: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in record.items()
    }
