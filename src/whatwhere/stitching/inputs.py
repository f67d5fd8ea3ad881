"""What is kept of each photo while it is placed: its keypoints and two thumbnails.

Points are *centred*: measured from the photo's middle, in half diagonals. So no size matters to geometry.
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
from whatwhere.stitching.compositing.watershed import filled

#: Errors are told in pixels of a photo with this half diagonal, which is about 800 x 600.
PIXELS = 500.0

_WORKING_SIDES = 700, 1400
_THUMBNAIL_SIDE, _ICON_SIDE = 256, 80
_SMALL_SIDE, _KEYPOINTS, _GLANCE_AREA = 1024, 800, 270_000  # how a small photo is searched
_LARGE_KEYPOINTS = 2000  # of any other, whose errors show larger
_FEW_EXTREMA = 300
_CONTRAST = 0.02
_CLOSE_KEYPOINTS, _CLOSE_CONTRAST = 4000, 0.006


@dataclass(frozen=True, eq=False)
class InputImage:
    """One readable input. `whole` is its full-size picture, where that is small enough to keep."""

    image: ImageLike
    whole: Picture | None
    thumbnail: Picture
    icon: Picture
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
        """The bottom-right one, centred."""
        return np.array(self.size) / (2 * self.radius)


def centring(picture: Picture) -> NDArray[np.float64]:
    """The (3, 3) matrix from ``picture.pixels`` to centred points."""
    (width, height), step = picture.size, 2 / math.hypot(*picture.size)
    shift = [[step, 0, step * (1 - width) / 2], [0, step, step * (1 - height) / 2], [0, 0, 1]]
    return np.array(shift) @ picture.to_original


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
        grey, count = resized(grey, min(math.sqrt(_GLANCE_AREA / grey.pixels.size), 1)), _KEYPOINTS
    features = _features(grey, count, _CONTRAST, _FEW_EXTREMA)
    digest = zlib.crc32(picture.pixels.data) << 32 | zlib.crc32(repr(picture.size).encode())
    whole, icon = picture if keep and is_whole else None, _shrunk(thumbnail, _ICON_SIDE)
    return InputImage(image, whole, thumbnail, icon, features, _focal_length(image, picture.size), digest)


def closer(photo: InputImage) -> InputImage:
    """With its small and faint keypoints too, which take several times as long."""
    picture = load(photo.whole or _working(photo.image))
    return replace(photo, features=_features(picture, _CLOSE_KEYPOINTS, _CLOSE_CONTRAST, _CLOSE_KEYPOINTS))


def _working(image: ImageLike) -> Picture:
    return filled(
        load(image, colour=True, min_side=_WORKING_SIDES[0], max_side=_WORKING_SIDES[1], share=True)
    )


def _shrunk(picture: Picture, side: int) -> Picture:
    return resized(picture, min(side / max(picture.pixels.shape[:2]), 1))


def _features(picture: Picture, count: int, contrast: float, enough: int) -> Features:
    """Centred. The doubled octave is most of SIFT's work, so it is left if the others have `enough`."""
    space = ScaleSpace(picture.pixels, contrast)
    if len(within(space.extrema, picture.mask)) < enough:
        space.double()
    features, matrix = best_features(space, count, picture.mask), centring(picture)
    return replace(features, points=(features.points * matrix.diagonal()[:2] + matrix[:2, 2]).astype("f4"))


def _focal_length(image: ImageLike, size: tuple[int, int]) -> float | None:
    with suppress(ImageError):
        return float(2 * camera_matrix("exif", image, size)[0, 0] / math.hypot(*size))
    return None
