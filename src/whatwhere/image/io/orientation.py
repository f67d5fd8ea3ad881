"""The eight ways in which a stored picture is turned or mirrored for showing."""

import struct
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image

EXIF_ERRORS = SyntaxError, ValueError, TypeError, struct.error


class Orientation(NamedTuple):
    """What sets a picture upright: the axes may swap, and then each may run backwards."""

    method: Image.Transpose | None
    swaps: bool
    reverses: tuple[bool, bool]

    def apply(self, image: Image.Image) -> Image.Image:
        return image if self.method is None else image.transpose(self.method)


EXIF_ORIENTATIONS = {
    1: Orientation(None, False, (False, False)),
    2: Orientation(Image.Transpose.FLIP_LEFT_RIGHT, False, (True, False)),
    3: Orientation(Image.Transpose.ROTATE_180, False, (True, True)),
    4: Orientation(Image.Transpose.FLIP_TOP_BOTTOM, False, (False, True)),
    5: Orientation(Image.Transpose.TRANSPOSE, True, (False, False)),
    6: Orientation(Image.Transpose.ROTATE_270, True, (True, False)),
    7: Orientation(Image.Transpose.TRANSVERSE, True, (True, True)),
    8: Orientation(Image.Transpose.ROTATE_90, True, (False, True)),
}


def exif_orientation(decoded: Image.Image) -> int:
    """Read after decoding, because the TIFF reader turns the picture itself and then drops the tag."""
    with suppress(*EXIF_ERRORS):  # damaged EXIF leaves the pixels good
        orientation = decoded.getexif().get(ExifTags.Base.Orientation, 1)
        if orientation in range(1, 9):
            return int(orientation)
    return 1


def nearest_orientation(a: float, b: float, c: float, d: float) -> Orientation:
    """The orientation nearest to the map from stored (x, y) to shown (a x + c y, b x + d y)."""
    swaps = abs(b) + abs(c) > abs(a) + abs(d)
    reverses = (c < 0, b < 0) if swaps else (a < 0, d < 0)
    return next(turn for turn in EXIF_ORIENTATIONS.values() if turn[1:] == (swaps, reverses))
