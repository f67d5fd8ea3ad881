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
from whatwhere.image.io.stored import is_stored_in_16_bits, load_16_bits, white_of
from whatwhere.image.resample.resize import resized
from whatwhere.keypoints.describe.sift import best_features
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.selection import within
from whatwhere.simd import in_parallel
from whatwhere.stitching.compositing.watershed import fill_transparent
from whatwhere.stitching.fixed import stretched_to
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
    white: int | None = None  # the value that is shown as white, if the whole set has 16 bits
    moving: NDArray[np.bool_] | None = None  # over the frame: what may be matched, if something is fixed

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


def read(image: ImageLike, keep: bool, white: int | None = None) -> InputImage:
    """Describe one input. If it is small, `keep` saves decoding it again. See `decoded` for `white`."""
    picture = _working(image, white)
    is_whole = picture.pixels.shape[1::-1] == picture.size
    thumbnail = _shrunk(picture, _THUMBNAIL_SIDE)
    features = _usual_features(load(picture))
    digest = zlib.crc32(picture.pixels.data) << 32 | zlib.crc32(repr(picture.size).encode())
    whole, small_thumbnail = picture if keep and is_whole else None, _shrunk(thumbnail, _SMALL_THUMBNAIL_SIDE)
    greys = GreyImage(replace(thumbnail, pixels=thumbnail.pixels[..., 1]))
    return InputImage(
        image,
        whole,
        thumbnail,
        small_thumbnail,
        greys,
        features,
        _focal_length(image, picture.size),
        digest,
        white,
    )


def with_one_white(photos: list[InputImage]) -> list[InputImage]:
    """If all have 16 bits, show them on one scale. Alone, each gets 10, 12 or 14 bits by its peak."""
    if not all(is_stored_in_16_bits(photo.image) for photo in photos):
        return photos
    whites = in_parallel(lambda photo: white_of(load_16_bits(photo.image)), photos)
    white = max(whites)
    return in_parallel(
        lambda each: replace(each[0], white=white) if each[1] == white else _darkened(each[0], white),
        list(zip(photos, whites, strict=True)),
    )


def decoded(image: ImageLike, white: int | None, min_side: int, max_side: int) -> Picture:
    """In RGB, with the nearest colour under transparent pixels. 16 bits are scaled to `white`."""
    picture = load(image, colour=True, min_side=min_side, max_side=max_side, share=True)
    if white is not None and white_of(values := load_16_bits(image)) != white:
        levels = (values * np.float32(255 / white) + 0.5).astype(np.uint8)
        picture = replace(
            picture, pixels=load(levels, colour=True, min_side=min_side, max_side=max_side).pixels
        )
    return fill_transparent(picture)


def without_fixed(photo: InputImage, fixed: NDArray[np.bool_]) -> InputImage:
    """The photo with no keypoints or pixels to verify where a mask over its frame is set."""
    thumbnail = photo.thumbnail
    moving = ~stretched_to(fixed, thumbnail.pixels.shape)
    moving = moving if thumbnail.mask is None else moving & thumbnail.mask
    greys = GreyImage(replace(thumbnail, pixels=thumbnail.pixels[..., 1], mask=moving))
    masked = replace(photo, greys=greys, moving=moving)
    picture = _matched_part(masked)
    return replace(masked, features=_usual_features(picture))


def with_more_features(photo: InputImage) -> InputImage:
    """The photo with its small and faint keypoints too, which take several times as long."""
    picture = _matched_part(photo)
    return replace(
        photo, features=_features(picture, _DETAILED_KEYPOINTS, _DETAILED_CONTRAST, _DETAILED_KEYPOINTS)
    )


def _to_centred(size: tuple[int, int]) -> NDArray[np.float64]:
    (width, height), step = size, 2 / math.hypot(*size)
    return np.array([[step, 0, step * (1 - width) / 2], [0, step, step * (1 - height) / 2], [0, 0, 1]])


def _working(image: ImageLike, white: int | None) -> Picture:
    return decoded(image, white, *_WORKING_SIDES)


def _darkened(photo: InputImage, white: int) -> InputImage:
    """On the scale of a brighter photo. Its keypoints and greys stay, as they gain from its own contrast."""
    darker = read(photo.image, photo.whole is not None, white)
    return replace(darker, features=photo.features, greys=photo.greys, digest=photo.digest)


def _matched_part(photo: InputImage) -> Picture:
    picture = load(photo.whole or _working(photo.image, None))
    return (
        picture
        if photo.moving is None
        else replace(picture, mask=stretched_to(photo.moving, picture.pixels.shape))
    )


def _usual_features(grey: Picture) -> Features:
    count = _LARGE_KEYPOINTS
    if max(grey.size) <= _SMALL_SIDE:
        grey, count = resized(grey, min(math.sqrt(_SMALL_AREA / grey.pixels.size), 1)), _SMALL_KEYPOINTS
    return _features(grey, count, _CONTRAST, _MIN_EXTREMA)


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
