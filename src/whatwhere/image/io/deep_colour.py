"""All 16 bits of a PNG or TIFF with several channels.

Pillow keeps the high bytes, which are nearly empty where a camera stores 10 or 12 bits. Told that the byte
order is the opposite one, it keeps the low bytes, so two passes give the whole values.
"""

import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from whatwhere.image.io import tiff
from whatwhere.image.io.orientation import EXIF_ORIENTATIONS, exif_orientation

_OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_HIGH_BYTE_OF_14_BITS = 63
_BAND_PIXELS = 1 << 18


def is_deep_colour(header: Any) -> bool:
    """Whether a file that is not yet decoded has 16 bits in each of several channels."""
    if header.mode not in ("RGB", "RGBA") or not header.tile:
        return False
    if header.format == "TIFF":
        return header.tag_v2[ExifTags.Base.BitsPerSample][0] == 16
    return header.format == "PNG" and ";16" in _raw_mode(header.tile[0].args)


def high_bytes_suffice(header: Any) -> bool:
    """Whether it is opaque, and spans so much of 16 bits that they are what 8 bits would show."""
    if tiff.is_planar(header):  # Pillow 13.0 misreads these.
        return False
    extrema = header.getextrema()
    is_opaque = "transparency" not in header.info and all(low == 255 for low, _ in extrema[3:])
    return is_opaque and max(high for _, high in extrema[:3]) > _HIGH_BYTE_OF_14_BITS


def deep_colours(file: IO[bytes], read: Callable[[IO[bytes]], ImageFile.ImageFile]) -> NDArray[np.uint16]:
    """The upright (H, W, channels) values. `read` opens a file anew."""
    header = read(file)
    key, channels = header.info.get("transparency"), len(header.getbands())
    values = np.zeros((header.height, header.width, 4 if key else channels), np.uint16)
    if tiff.is_planar(header):
        for channel, plane in enumerate(tiff.planes_as_files(header, file)):
            _shift_in(read(plane), values[..., channel])
        orientation = 1
    elif _raw_mode(header.tile[0].args) == "LA;16B":  # Its four bytes fit one pass.
        orientation = _shift_in(_renamed(read(file), lambda _: "RGBA"), values)
        values[..., ::2] <<= 8
        values = values[..., ::2] | values[..., 1::2]
    else:
        for rename in _straight_alpha, _opposite_byte_order:
            orientation = _shift_in(_renamed(read(file), rename), values[..., :channels])

    is_premultiplied = getattr(header, "tag_v2", {}).get(ExifTags.Base.ExtraSamples) == (1,)
    for _, band in _bands(values):
        if key:
            band[..., 3] = (band[..., :3] != key).any(axis=2) * 65535
        elif is_premultiplied:
            band[..., :3] = np.minimum(band[..., :3] / np.maximum(band[..., 3:], 1), 1) * 65535
    turn = EXIF_ORIENTATIONS[orientation]
    return np.flip(
        values.swapaxes(0, 1) if turn.swaps else values, tuple(np.flatnonzero(turn.reverses[::-1]).tolist())
    )


def _shift_in(image: Image.Image, values: NDArray[np.uint16]) -> int:
    """Decode `image` into the low bits of `values`, whose own move up a byte, and give its orientation."""
    image.load()
    for top, band in _bands(values):
        band <<= 8
        band |= np.asarray(image.crop((0, top, image.width, top + len(band))))
    return exif_orientation(image)


def _bands(values: NDArray[np.uint16]) -> Iterator[tuple[int, NDArray[np.uint16]]]:
    rows = _BAND_PIXELS // values.shape[1] + 1
    return ((top, values[top : top + rows]) for top in range(0, len(values), rows))


def _renamed(header: ImageFile.ImageFile, rename: Callable[[str], str]) -> Image.Image:
    def renamed(arguments: Any) -> Any:
        raw_mode = rename(_raw_mode(arguments))
        return raw_mode if isinstance(arguments, str) else (raw_mode, *arguments[1:])

    header.tile = [tile._replace(args=renamed(tile.args)) for tile in header.tile]
    return header


def _raw_mode(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else arguments[0]


def _straight_alpha(raw_mode: str) -> str:
    """The raw mode without premultiplication, for which Pillow would divide each byte by alpha's."""
    return raw_mode.replace("RGBa", "RGBA")


def _opposite_byte_order(raw_mode: str) -> str:
    return _straight_alpha(raw_mode)[:-1] + _OPPOSITE_ORDER[raw_mode[-1]]
