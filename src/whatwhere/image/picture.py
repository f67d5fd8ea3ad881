"""What users may pass as an image, and the one form that the rest of whatwhere works on."""

import os
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright 8-bit picture, perhaps reduced, that knows the way back to its original.

    Attributes
    ----------
    pixels : (H, W) or (H, W, 3) uint8 ndarray
        Grey or RGB, C-contiguous and read-only.
    mask : (H, W) bool ndarray or None
        Where the picture is opaque. None if it is so everywhere.
    size : (width, height)
        Of the original, as a viewer shows it.
    to_original : (3, 3) ndarray
        Maps ``(x, y, 1)`` in `pixels` to the original. In both, the top-left pixel's centre is (0, 0).
    """

    pixels: NDArray[np.uint8] = field(repr=False)
    mask: NDArray[np.bool_] | None = field(repr=False)
    size: tuple[int, int]
    to_original: NDArray[np.float64] = field(repr=False)


ImageLike: TypeAlias = str | os.PathLike | bytes | bytearray | memoryview | Image.Image | np.ndarray | Picture


def invert_scale_shift(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The inverse of a (3, 3) matrix that only scales and shifts, such as a picture's `to_original`."""
    (scale_x, _, left), (_, scale_y, top), _ = matrix.tolist()
    return np.array([[1 / scale_x, 0, -left / scale_x], [0, 1 / scale_y, -top / scale_y], [0, 0, 1]])


def name_of(image: ImageLike) -> str:
    """What to call `image` in a message: its path if it has one, else what it is."""
    match image:
        case str() | os.PathLike():
            return os.fsdecode(image)
        case bytes() | bytearray() | memoryview():
            return getattr(image, "filename", "") or f"<{len(image)} bytes>"
        case Image.Image():
            return os.fsdecode(getattr(image, "filename", "")) or f"<{image.width} x {image.height} image>"
        case Picture(size=(width, height)):
            return f"<{width} x {height} picture>"
        case np.ndarray():
            return f"<array of shape {image.shape}>"
    return f"<{type(image).__name__}>"
