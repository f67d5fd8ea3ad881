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

from whatwhere.image import tiff
from whatwhere.image.orientation import TURN_BY_EXIF_ORIENTATION, exif_orientation

_OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_HIGH_BYTE_OF_14_BITS = 63


def is_deep_colour(header: Any) -> bool:
    """Ask before it is decoded."""
    if header.format not in ("PNG", "TIFF") or header.mode not in ("RGB", "RGBA") or not header.tile:
        return False
    return ";16" in _raw_mode(header.tile[0].args)


def high_bytes_suffice(decoded: Any) -> bool:
    """Whether it is opaque, and spans so much of 16 bits that they are what 8 bits would show."""
    extrema = decoded.getextrema()
    is_opaque = "transparency" not in decoded.info and all(low == 255 for low, _ in extrema[3:])
    return is_opaque and max(high for _, high in extrema[:3]) > _HIGH_BYTE_OF_14_BITS


def deep_colours(file: IO[bytes], read: Callable[[IO[bytes]], ImageFile.ImageFile]) -> NDArray[np.uint16]:
    """The upright (H, W, channels) values. `read` opens a file anew."""
    header = read(file)
    is_premultiplied = getattr(header, "tag_v2", {}).get(ExifTags.Base.ExtraSamples) == (1,)
    key = header.info.get("transparency")
    if tiff.is_planar(header):
        values = np.empty((header.height, header.width, len(header.getbands())), np.uint16)
        for channel, plane in enumerate(tiff.planes_as_files(header, file)):
            values[..., channel] = read(plane)
    elif _raw_mode(header.tile[0].args) == "LA;16B":  # Its four bytes fit one pass.
        values = np.asarray(_decoded(read(file), lambda _: "RGBA")).view(">u2")
    else:
        values = _joined(_decoded(read(file), rename) for rename in (_plain, _opposite))
    if is_premultiplied:
        for row in values:
            row[:, :3] = np.minimum(row[:, :3] / np.maximum(row[:, 3:], 1), 1) * 65535
    return values if key is None else np.dstack([values, (values != key).any(axis=2) * np.uint16(65535)])


def _joined(high_then_low: Iterator[Image.Image]) -> NDArray[np.uint16]:
    values = np.asarray(next(high_then_low)).astype(np.uint16)
    values <<= 8
    low = next(high_then_low)
    for channel in range(values.shape[2]):
        values[..., channel] |= np.asarray(low.getchannel(channel))
    return values


def _decoded(header: ImageFile.ImageFile, rename: Callable[[str], str]) -> Image.Image:
    def renamed(arguments: Any) -> Any:
        raw_mode = rename(_raw_mode(arguments))
        return raw_mode if isinstance(arguments, str) else (raw_mode, *arguments[1:])

    header.tile = [tile._replace(args=renamed(tile.args)) for tile in header.tile]
    header.load()
    return TURN_BY_EXIF_ORIENTATION[exif_orientation(header)].apply(header)


def _raw_mode(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else arguments[0]


def _plain(raw_mode: str) -> str:
    """Pillow would divide each byte of a premultiplied colour by that of alpha."""
    return raw_mode.replace("RGBa", "RGBA")


def _opposite(raw_mode: str) -> str:
    return _plain(raw_mode)[:-1] + _OPPOSITE_ORDER[raw_mode[-1]]
