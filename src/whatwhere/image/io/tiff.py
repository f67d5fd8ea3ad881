"""What Pillow's TIFF reader leaves to its caller. Tags are as in TIFF 6.0 and Adobe's Technical Note 1."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from PIL.ExifTags import Base as Tag

_MAX_PREVIEWS = 16
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _SEPARATE_PLANES, _LONG = 0, 1, 2, 4
_OF_ALL_PLANES = (
    *(Tag.ImageWidth, Tag.ImageLength, Tag.RowsPerStrip, Tag.TileWidth, Tag.TileLength),
    *(Tag.Compression, Tag.Predictor, Tag.FillOrder, Tag.Orientation),
)
_OF_EACH_PLANE = Tag.StripOffsets, Tag.StripByteCounts, Tag.TileOffsets, Tag.TileByteCounts


def skip_previews(tiff: Any) -> None:
    """Go to the first page that is no reduced copy of another picture."""
    if not _is_preview(tiff):
        return
    if Tag.SubIFDs in tiff.tag_v2:
        raise ValueError("only a preview can be read, as in a camera's raw file: export it as JPEG or TIFF")
    with suppress(EOFError):
        for page in range(1, _MAX_PREVIEWS + 1):
            tiff.seek(page)
            if not _is_preview(tiff):
                return
    tiff.seek(0)  # A level that was taken out of a pyramid is a picture of its own.


def _is_preview(tiff: Any) -> bool:
    return bool(tiff.tag_v2.get(Tag.NewSubfileType, 0) & 1 or tiff.tag_v2.get(Tag.SubfileType) == 2)


def tile_pixels(tiff: Any) -> int:
    """The pixels in a tile, or 0 without tiles. The decoder holds a whole one, however small the picture."""
    sides = [tiff.tag_v2.get(tag) for tag in (Tag.TileWidth, Tag.TileLength)]
    return sides[0] * sides[1] if all(isinstance(side, int) for side in sides) else 0


def is_negative(raster: Any) -> bool:
    """Whether zero stands for white in its values. Pillow inverts only those of up to 8 bits."""
    tags = getattr(raster, "tag_v2", {})
    return tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO and raster.mode.startswith(("I", "F"))


def is_planar(image: Any) -> bool:
    return getattr(image, "tag_v2", {}).get(Tag.PlanarConfiguration) == _SEPARATE_PLANES


def planes_as_files(tiff: Any, file: IO[bytes]) -> Iterator[IO[bytes]]:
    """A copy of a planar 16-bit file, each time with a new directory that shows one plane as grey."""
    tags = tiff.tag_v2
    order = "<" if tags.prefix == b"II" else ">"
    file.seek(0)
    copy = io.BytesIO(file.read())
    for plane in range(len(tiff.getbands())):
        fields = {Tag.BitsPerSample: [16], Tag.PhotometricInterpretation: [_BLACK_IS_ZERO]}
        fields |= {tag: [tags[tag]] for tag in _OF_ALL_PLANES if tag in tags}
        for tag in filter(tags.__contains__, _OF_EACH_PLANE):
            count = len(tags[tag]) // tags[Tag.SamplesPerPixel]
            fields[tag] = tags[tag][plane * count : (plane + 1) * count]
        directory = struct.pack(f"{order}H", len(fields))
        copy.seek(0, io.SEEK_END)
        for tag, values in sorted(fields.items()):
            value_or_offset = values[0] if len(values) == 1 else copy.tell()
            directory += struct.pack(f"{order}HHII", tag, _LONG, len(values), value_or_offset)
            copy.write(struct.pack(f"{order}{len(values)}I", *values))
        header = tags.prefix + struct.pack(f"{order}HI", 42, copy.tell())
        copy.write(directory + bytes(4))
        copy.seek(0)
        copy.write(header)
        copy.seek(0)
        yield copy
