"""What is kept of each photo while it is placed: its keypoints and two thumbnails.

Points are *centred*: measured from the photo's centre, in half diagonals. The geometry thus ignores sizes.
"""

import math
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ImageError
from whatwhere.image import ImageLike, Picture, list_images, load
from whatwhere.image.camera import camera_matrix
from whatwhere.image.resample.resize import resized
from whatwhere.keypoints.describe.sift import best_features
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.selection import within
from whatwhere.stitching.compositing.watershed import fill_transparent
from whatwhere.verification.overlap import GreyImage

#: Errors are given in pixels of a photo with this half diagonal, which is about 800 x 600.
PIXELS = 500.0

_WORKING_SIDES = 700, 1400  # the smallest and the largest long side at which keypoints are sought
_THUMBNAIL_SIDE = 256
_SMALL_THUMBNAIL_SIDE = 80
_SMALL_SIDE = 1024  # A photo up to this size is reduced to `_SMALL_AREA` pixels, and has fewer keypoints.
_SMALL_AREA = 270_000
_SMALL_KEYPOINTS = 800
_LARGE_KEYPOINTS = 2000  # for any other photo, in which errors show larger
_MIN_EXTREMA = 300  # With fewer, the picture is doubled.
_CONTRAST = 0.02
_DETAILED_KEYPOINTS, _DETAILED_CONTRAST = 4000, 0.006


@dataclass(frozen=True, eq=False)
class InputImage:
    """One readable input. `whole` is its full-size picture, where that is small enough to keep."""

    image: ImageLike
    whole: Picture | None
    thumbnail: Picture  # for seams
    small_thumbnail: Picture  # for exposure
    greys: GreyImage  # of the thumbnail, for verifying pairs
    features: Features
    focal_length: float | None  # in half diagonals, from EXIF
    digest: int

    @property
    def size(self) -> tuple[int, int]:
        return self.thumbnail.size

    @property
    def radius(self) -> float:
        return math.hypot(*self.size) / 2

    @property
    def corner(self) -> NDArray[np.float64]:
        """The bottom-right corner, centred."""
        return np.array(self.size) / (2 * self.radius)

    @property
    def to_centred(self) -> NDArray[np.float64]:
        """The (3, 3) matrix from the original's pixels to centred points."""
        return _to_centred(self.size)


def centring(picture: Picture) -> NDArray[np.float64]:
    """The (3, 3) matrix from ``picture.pixels`` to centred points."""
    return _to_centred(picture.size) @ picture.to_original


def listed(photos: ImageLike | Iterable[ImageLike]) -> list[ImageLike]:
    """The inputs as they were given, but for folders, which become the paths of their pictures."""
    is_stack = isinstance(photos, np.ndarray) and photos.ndim == 4
    is_one = isinstance(photos, str | bytes | bytearray | memoryview | np.ndarray | Image.Image)
    images: list = list(photos) if isinstance(photos, Iterable) and (is_stack or not is_one) else [photos]
    found: list[ImageLike] = []
    for image in images:
        is_folder = isinstance(image, str | os.PathLike) and os.path.isdir(image)  # noqa: PTH112
        found += [each.path for each in list_images(image)] if is_folder else [image]
    return found


def read(image: ImageLike, keep: bool) -> InputImage:
    """Describe one input. If it is small, `keep` saves decoding it again."""
    picture = _working(image)
    is_whole = picture.pixels.shape[1::-1] == picture.size
    thumbnail = _shrunk(picture, _THUMBNAIL_SIDE)
    grey, count = load(picture), _LARGE_KEYPOINTS
    if max(picture.size) <= _SMALL_SIDE:
        grey, count = resized(grey, min(math.sqrt(_SMALL_AREA / grey.pixels.size), 1)), _SMALL_KEYPOINTS
    features = _features(grey, count, _CONTRAST, _MIN_EXTREMA)
    digest = zlib.crc32(picture.pixels.data) << 32 | zlib.crc32(repr(picture.size).encode())
    whole, small_thumbnail = picture if keep and is_whole else None, _shrunk(thumbnail, _SMALL_THUMBNAIL_SIDE)
    greys = GreyImage(replace(thumbnail, pixels=thumbnail.pixels[..., 1]))
    return InputImage(
        image, whole, thumbnail, small_thumbnail, greys, features, _focal_length(image, picture.size), digest
    )


def with_more_features(photo: InputImage) -> InputImage:
    """The photo with its small and faint keypoints too, which take several times as long."""
    picture = load(photo.whole or _working(photo.image))
    return replace(
        photo, features=_features(picture, _DETAILED_KEYPOINTS, _DETAILED_CONTRAST, _DETAILED_KEYPOINTS)
    )


def _to_centred(size: tuple[int, int]) -> NDArray[np.float64]:
    (width, height), step = size, 2 / math.hypot(*size)
    return np.array([[step, 0, step * (1 - width) / 2], [0, step, step * (1 - height) / 2], [0, 0, 1]])


def _working(image: ImageLike) -> Picture:
    return fill_transparent(
        load(image, colour=True, min_side=_WORKING_SIDES[0], max_side=_WORKING_SIDES[1], share=True)
    )


def _shrunk(picture: Picture, side: int) -> Picture:
    return resized(picture, min(side / max(picture.pixels.shape[:2]), 1))


def _features(picture: Picture, count: int, contrast: float, enough: int) -> Features:
    """Centred features. The doubled octave is most of SIFT's work, so `enough` extrema spare it."""
    space = ScaleSpace(picture.pixels, contrast)
    if len(within(space.extrema, picture.mask)) < enough:
        space.double()
    features, matrix = best_features(space, count, picture.mask), centring(picture)
    return replace(features, points=(features.points * matrix.diagonal()[:2] + matrix[:2, 2]).astype("f4"))


def _focal_length(image: ImageLike, size: tuple[int, int]) -> float | None:
    with suppress(ImageError):
        return float(2 * camera_matrix("exif", image, size)[0, 0] / math.hypot(*size))
    return None
