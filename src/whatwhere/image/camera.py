"""The pinhole camera that took a picture: as the user gives it, or as the picture's EXIF tells."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image.io.decoding import Decoder
from whatwhere.image.picture import ImageLike, Picture, name_of

CameraLike: TypeAlias = Literal["exif"] | float | Sequence[float] | NDArray
"""A focal length in pixels, ``(fx, fy, cx, cy)``, the (3, 3) matrix of those, or "exif"."""

_FILM_DIAGONAL = math.hypot(36, 24)  # millimetres
_MILLIMETRES_BY_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_INCH = 2
_ASPECT_TOLERANCE = 0.02  # It allows for rounding, and for the margin that a raw converter trims.


def camera_matrix(camera: CameraLike, image: ImageLike, size: tuple[int, int]) -> NDArray[np.float64]:
    """The (3, 3) intrinsics for `image`, whose upright size is `size`."""
    given = intrinsics(camera) or [_focal_length_in_exif(image, size)]
    fx, fy, cx, cy = given if len(given) == 4 else [*given, *given, (size[0] - 1) / 2, (size[1] - 1) / 2]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def intrinsics(camera: CameraLike) -> list[float]:
    """What `camera` itself says: nothing, ``[focal length]`` or ``[fx, fy, cx, cy]``."""
    if isinstance(camera, str) and camera == "exif":
        return []
    with suppress(TypeError, ValueError):
        given = np.atleast_1d(np.asarray(camera, np.float64))
        if given.shape == (3, 3) and given[2].tolist() == [0, 0, 1]:
            given = given[[0, 1, 0, 1], [0, 1, 2, 2]]
        is_sound = np.isfinite(given).all() and (given[:2] > 0).all() and not isinstance(camera, bool)
        if given.shape in ((1,), (4,)) and is_sound:
            return given.tolist()
    raise ArgumentError(
        f"camera must be 'exif', a positive focal length in pixels, or fx, fy, cx, cy, got {camera!r}"
    )


def _focal_length_in_exif(image: ImageLike, size: tuple[int, int]) -> float:
    """In pixels. It rests on the diagonal or the long side, which no rotation changes."""
    tags: Mapping[int, Any] = {}
    if not isinstance(image, Picture):
        with Decoder(image) as decoder:
            tags = decoder.camera_tags()

    recorded = _positive(tags, Tag.ExifImageWidth), _positive(tags, Tag.ExifImageHeight)
    if all(recorded) and not math.isclose(_aspect(recorded), _aspect(size), rel_tol=_ASPECT_TOLERANCE):
        raise ImageError(
            f"{name_of(image)}: it was cropped from {recorded[0]:.0f} x {recorded[1]:.0f}, so its EXIF would "
            "give a wrong pose: use the whole photo, or give fx, fy, cx, cy in pixels as the camera"
        )
    if equivalent := _positive(tags, Tag.FocalLengthIn35mmFilm):
        return equivalent * math.hypot(*size) / _FILM_DIAGONAL
    unit = _MILLIMETRES_BY_UNIT.get(tags.get(Tag.FocalPlaneResolutionUnit, _INCH), math.inf)
    if as_taken := _positive(tags, Tag.FocalLength) * _positive(tags, Tag.FocalPlaneXResolution) / unit:
        return as_taken * max(size) / (max(recorded) or max(size))
    raise ImageError(
        f"{name_of(image)}: no EXIF tells the focal length (as a 35 mm equivalent, or with the sensor's "
        "resolution), which a pose needs: give it in pixels as the camera"
    )


def _aspect(size: tuple[float, float]) -> float:
    return max(size) / min(size)


def _positive(tags: Mapping[int, Any], tag: int) -> float:
    """A tag's value, or 0 if it is absent or no positive number."""
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        if 0 < (value := float(tags[tag])) < math.inf:
            return value
    return 0.0
