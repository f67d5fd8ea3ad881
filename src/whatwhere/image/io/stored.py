"""What a picture holds beyond the 8-bit pixels that `load` gives: its kind, its alpha and its 16 bits."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.io.bit_depth import black_and_white, eight_bit_bands
from whatwhere.image.io.decoding import Decoder
from whatwhere.image.io.orientation import EXIF_ORIENTATIONS
from whatwhere.image.picture import ImageLike, Picture


def is_stored_in_colour(image: ImageLike) -> bool:
    """Whether it has colour channels or a palette. Only a file's header is read."""
    with Decoder(image.pixels if isinstance(image, Picture) else image) as decoder:
        return decoder.has_colour


def load_rgba(image: ImageLike) -> NDArray[np.uint8]:
    """The upright (H, W, 4) pixels, with colours that are not multiplied by alpha."""
    if isinstance(image, Picture):
        opaque = np.ones(image.pixels.shape[:2], bool) if image.mask is None else image.mask
        image = np.dstack([image.pixels, opaque * np.uint8(255)])
    with Decoder(image) as decoder:
        raster, _, orientation = decoder.decode()
        rgba = np.concatenate([np.asarray(band.convert("RGBA")) for band in eight_bit_bands(raster, True, 1)])
    return np.asarray(EXIF_ORIENTATIONS[orientation].apply(Image.fromarray(rgba)))


def is_stored_in_16_bits(image: ImageLike) -> bool:
    """Whether it holds unsigned 16-bit values, of which zero is black. Only a file's header is read."""
    with Decoder(image.pixels if isinstance(image, Picture) else image) as decoder:
        return decoder.has_16_bits


def load_16_bits(image: ImageLike) -> NDArray[np.uint16]:
    """The upright (H, W, 1) or (H, W, 3) values, without alpha, of an image that `is_stored_in_16_bits`."""
    with Decoder(image) as decoder:
        raster, _, orientation = decoder.decode()
        values = np.atleast_3d(np.asarray(raster)).astype(np.uint16, copy=False)
    _, swaps, (across, down) = EXIF_ORIENTATIONS[orientation]
    values = values.swapaxes(0, 1) if swaps else values
    return values[:: -1 if down else 1, :: -1 if across else 1, : 3 if values.shape[2] >= 3 else 1]


def white_of(values: NDArray[np.uint16]) -> int:
    """The value that `load` shows as white."""
    return int(black_and_white(0, int(values.max()), is_float=False)[1])
