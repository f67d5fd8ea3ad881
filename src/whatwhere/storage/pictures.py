"""Writing a picture in the format that its name asks for, with a comment that says who made it."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from PIL import ExifTags, Image

from whatwhere.errors import ArgumentError, WhatwhereError
from whatwhere.storage.atomic import whole_file

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

#: Marks a panorama or an aligned picture, so that a later one may replace it.
SIGNATURE = "Made by whatwhere"

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}
_PNG_RGB = _TIFF_RGB = 2  # the colour type, and the photometric interpretation
_MAX_TIFF_BYTES = 2**32 - 2**10
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="{}"/></rdf:RDF></x:xmpmeta>'
)


def format_of(path: Path) -> str:
    """Pillow's name for the format. Ask before a long job, as this refuses an unknown suffix."""
    if path.suffix.lower() not in _FORMATS:
        raise ArgumentError(f"{path}: a picture's name must end in one of {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def save_picture(picture: Image.Image, path: Path, comment: str = SIGNATURE, *, sync: bool = True) -> None:
    """Write a `whole_file`, and its folder if need be. A JPEG loses the transparency."""
    name = format_of(path)
    if name == "JPEG" and picture.has_transparency_data:
        picture = picture.convert("RGB")
    with _written(path, sync) as file:
        picture.save(file, name, **_settings(name, comment))


def save_16_bits(values: "NDArray[np.uint16]", path: Path) -> None:
    """Write (H, W) or (H, W, 3) values as a PNG or a TIFF. Pillow has no mode for the second kind."""
    if values.ndim == 2:
        save_picture(Image.fromarray(values), path)
        return
    with _written(path, True) as file:
        (_write_rgb_png if format_of(path) == "PNG" else _write_rgb_tiff)(values, file)


@contextmanager
def _written(path: Path, sync: bool) -> Iterator[IO[bytes]]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path, sync=sync) as file:
            yield file
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise WhatwhereError(f"{path}: cannot be saved: {cause}") from error


def _write_rgb_png(values: "NDArray[np.uint16]", file: IO[bytes]) -> None:
    from PIL.PngImagePlugin import putchunk

    file.write(b"\x89PNG\r\n\x1a\n")
    putchunk(file, b"IHDR", struct.pack(">IIBB3x", values.shape[1], len(values), 16, _PNG_RGB))
    putchunk(file, b"tEXt", b"Comment\0" + SIGNATURE.encode())
    compressor = zlib.compressobj(1)
    for row in values:  # Each begins with the number of its filter, which is none.
        if data := compressor.compress(b"\0" + row.astype(">u2").tobytes()):
            putchunk(file, b"IDAT", data)
    putchunk(file, b"IDAT", compressor.flush())
    putchunk(file, b"IEND")


def _write_rgb_tiff(values: "NDArray[np.uint16]", file: IO[bytes]) -> None:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    if values.nbytes >= _MAX_TIFF_BYTES:
        raise ValueError("a TIFF holds less than 4 GB")
    tag, directory = ExifTags.Base, ImageFileDirectory_v2()
    directory.update(
        {
            tag.ImageWidth: values.shape[1],
            tag.ImageLength: len(values),
            tag.BitsPerSample: (16, 16, 16),
            tag.Compression: 1,
            tag.PhotometricInterpretation: _TIFF_RGB,
            tag.ImageDescription: SIGNATURE,
            tag.StripOffsets: 0,  # Pillow counts it from the directory's end.
            tag.SamplesPerPixel: 3,
            tag.RowsPerStrip: len(values),
            tag.StripByteCounts: values.nbytes,
        }
    )
    directory.save(file)
    for row in values:
        file.write(row.astype("<u2").tobytes())


def _settings(name: str, comment: str) -> dict[str, Any]:
    match name:
        case "JPEG":
            return {"quality": 92, "comment": comment}
        case "WEBP":
            return {"quality": 92, "xmp": _XMP.format(comment).encode()}
        case "TIFF":
            return {"description": comment}
    from PIL.PngImagePlugin import PngInfo

    texts = PngInfo()
    texts.add_text("Comment", comment)
    return {"compress_level": 1, "pnginfo": texts}
