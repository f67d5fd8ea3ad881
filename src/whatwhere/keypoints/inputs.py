"""The image that detectors and descriptors work on, and the mapping of keypoints to and from it."""

from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.io.loading import load_masked
from whatwhere.keypoints.features import Features

Keypoints: TypeAlias = Features | ArrayLike
AnyFeatures = TypeVar("AnyFeatures", bound=Features)

#: The scale, in pixels, of keypoints that come without one.
DEFAULT_SCALE = 2.0
_MAX_SIDE = 5000


class WorkingImage:
    """A grey picture, reduced if a side exceeds 5,000 pixels.

    Attributes
    ----------
    pixels : (H, W) uint8 ndarray
    mask : (H, W) bool ndarray or None
        Where keypoints may lie, if not everywhere.
    size : (width, height)
        Of the original.
    """

    def __init__(self, image: ImageLike, mask: ImageLike | None = None) -> None:
        picture = load_masked(image, mask, max_side=_MAX_SIDE, min_side=_MAX_SIDE // 2)
        self.pixels, self.size = picture.pixels, picture.size
        self.mask = picture.mask
        self._image, self._to_original = image, picture.to_original

    def to_working(self, keypoints: Keypoints) -> Features:
        """The user's keypoints, or (N, 2) points, in the coordinates of `pixels` and without descriptors."""
        if not isinstance(keypoints, Features):
            points = np.asarray(keypoints, np.float32)
            if points.size and points.shape[1:] != (2,):
                raise ArgumentError(f"keypoints must be Features or (N, 2) points, got shape {points.shape}")
            keypoints = make_keypoints(points.reshape(-1, 2))
        frames = keypoints.points, keypoints.scales, keypoints.angles
        if not (all(np.isfinite(column).all() for column in frames) and (keypoints.scales > 0).all()):
            raise ArgumentError("keypoints must be finite, with scales above zero")
        return transformed(make_keypoints(*frames), np.linalg.inv(self._to_original))

    def to_original(self, features: AnyFeatures) -> AnyFeatures:
        """Features of `pixels` in the coordinates of the original."""
        is_whole = self.pixels.shape[::-1] == self.size
        return (features if is_whole else transformed(features, self._to_original)).shown_with(self._image)


def make_keypoints(points: ArrayLike, scales: ArrayLike = DEFAULT_SCALE, angles: ArrayLike = 0.0) -> Features:
    """Keypoints whose descriptors have no values."""
    points = np.asarray(points, np.float32)
    columns = np.empty((2, len(points)), np.float32)
    columns[0], columns[1] = scales, angles
    return Features(points, columns[0], columns[1], np.empty((len(points), 0), np.uint8))


def transformed(features: AnyFeatures, scaling: NDArray[np.floating]) -> AnyFeatures:
    """Apply a 3 x 3 matrix of scaling and translation to the features."""
    factors, shift = scaling.diagonal()[:2].astype(np.float32), scaling[:2, 2].astype(np.float32)
    return replace(
        features, points=features.points * factors + shift, scales=features.scales * factors.mean()
    )


def at_least_two_by_two(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pad a single row or column, since bilinear sampling reads two."""
    return pixels if min(pixels.shape) > 1 else np.pad(pixels, (0, 1), mode="edge")


def check_max_features(max_features: int | None) -> None:
    if max_features is not None and not (isinstance(max_features, int | np.integer) and max_features >= 0):
        raise ArgumentError(f"max_features must be None, or whole and not negative, got {max_features!r}")
