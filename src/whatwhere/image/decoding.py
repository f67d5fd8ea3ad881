"""From a path, bytes, a Pillow image or an array to stored pixels, or to a clear error.

Files go to Pillow's reader classes directly. ``Image.open`` would apply Pillow's pixel limit, which can
only be raised for the whole process, and would try formats that start other programs (EPS).
"""

import io
import math
import os
import re
import struct
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile, features

from whatwhere.errors import ImageError, needs_extra
from whatwhere.image.picture import ImageLike, name_of

MAX_PIXELS = 1_000_000_000
LARGEST_JPEG_REDUCTION = 8
_LONGEST_STORED_SIDE = 1_000_000  # as in libpng. Pillow spends eight bytes on each row.
# Pillow fills all the memory that a header asks for before it reads a pixel. No PNG is packed more densely.
_TRUSTED_PIXELS, _MOST_PIXELS_A_BYTE = 100_000_000, 10_000

Raster: TypeAlias = Image.Image | np.ndarray
"""Pixels as stored: any mode or number type, not yet upright. An array has shape (H, W, channels)."""


class _Format(NamedTuple):
    name: str
    signature: bytes
    module: str
    reader: str


_FORMATS = (
    _Format("JPEG", rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    _Format("PNG", rb"\x89PNG", "PIL.PngImagePlugin", "PngImageFile"),
    _Format("WebP", rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    _Format("AVIF", rb"....ftyp(....){0,8}avi[fs]", "PIL.AvifImagePlugin", "AvifImageFile"),
    _Format("HEIC", rb"....ftyp(he[iv][cxms]|mif1|msf1)", "pillow_heif", "HeifImageFile"),
    _Format("TIFF", rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    _Format("GIF", rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    _Format("BMP", rb"BM", "PIL.BmpImagePlugin", "BmpImageFile"),
    _Format("PNM", rb"P[1-6f]\s", "PIL.PpmImagePlugin", "PpmImageFile"),
    _Format("JPEG 2000", rb"\xff\x4f\xff\x51|....jP  ", "PIL.Jpeg2KImagePlugin", "Jpeg2KImageFile"),
)
_SIGNATURE_BYTES = 48
_EXIF_ERRORS = SyntaxError, ValueError, TypeError, struct.error


class Decoder:
    """Reads one image in two steps, so that its size can decide how much of it to decode.

    As a context manager it closes the file, and turns whatever a decoder raises into `ImageError`.

    Attributes
    ----------
    size : (width, height)
        As stored, before any EXIF orientation.
    """

    def __init__(self, image: ImageLike) -> None:
        self._image = image
        self._file: IO[bytes] | None = None

    def __enter__(self) -> "Decoder":
        try:
            self._raster = self._open(self._image)
            self.size = size_of(self._raster)
            _check_size(*self.size)
        except Exception as error:
            self.__exit__(type(error), error, None)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._file is not None:
            self._file.close()
        # Pillow's readers raise a dozen types for a damaged file.
        if isinstance(error, Exception):
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise ImageError(f"{name_of(self._image)}: {' '.join(cause.split())}") from error

    @property
    def format(self) -> str | None:
        """Pillow's name for the file's format. An array has none."""
        return getattr(self._raster, "format", None)

    def decode(self, *, colour: bool = True, reduction: int = 1) -> tuple[Raster, int, int]:
        """The pixels, the part of `reduction` that is already applied to them, and their EXIF orientation."""
        raster, applied = self._raster, 1
        if isinstance(raster, np.ndarray):
            return raster, applied, 1
        if self._file is not None:  # a caller's Pillow image is not ours to draft
            if raster.format == "JPEG":
                applied = _draft(raster, colour, math.gcd(reduction, LARGEST_JPEG_REDUCTION))
            elif raster.format == "TIFF":
                _allocate_tiff(raster)
        raster.load()
        return raster, applied, _orientation(raster)

    def camera_tags(self) -> dict[int, Any]:
        """What EXIF says of the camera and its settings. Empty if it is absent or damaged."""
        with suppress(*_EXIF_ERRORS):
            if isinstance(self._raster, Image.Image):
                return self._raster.getexif().get_ifd(ExifTags.IFD.Exif)
        return {}

    def _open(self, image: ImageLike) -> Raster:
        match image:
            case Image.Image():
                return image
            case np.ndarray():
                return _with_channels(image)
            case str() | os.PathLike():
                self._file = Path(os.fsdecode(image)).open("rb")  # noqa: SIM115
            case bytes() | bytearray() | memoryview():
                self._file = io.BytesIO(image)
            case _:
                raise TypeError("an image is a path, bytes, a Pillow image or a NumPy array")
        file = self._file if self._file.seekable() else io.BytesIO(self._file.read())
        length = file.seek(0, os.SEEK_END)
        file.seek(0)
        header = _read_header(file)
        _check_claim(header, length)
        return header


def size_of(raster: Raster) -> tuple[int, int]:
    """Width and height."""
    return raster.size if isinstance(raster, Image.Image) else (raster.shape[1], raster.shape[0])


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise ValueError("has no pixels")
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width:,} x {height:,} is over the limit of {MAX_PIXELS:,} pixels")


def _check_claim(header: Image.Image, length: int) -> None:
    width, height = header.size
    _check_size(width, height)
    if max(width, height) > _LONGEST_STORED_SIDE:
        raise ValueError(
            f"{width:,} x {height:,} is over the limit of {_LONGEST_STORED_SIDE:,} pixels a side"
        )
    is_bilevel = header.mode == "1"  # A mask in a fax coding is that dense.
    if not is_bilevel and width * height > max(_TRUSTED_PIXELS, _MOST_PIXELS_A_BYTE * length):
        raise ValueError(f"damaged or blank: {length:,} bytes are too few for {width:,} x {height:,} pixels")


def _with_channels(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise TypeError(f"pixels must be bool, integer or float, not {array.dtype}")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError("the shape must be (height, width), or that with 1 to 4 channels last")
    return np.atleast_3d(np.asarray(array))


def _read_header(file: IO[bytes]) -> ImageFile.ImageFile:
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    if not start:
        raise ValueError("the file is empty")
    for known in _FORMATS:
        if re.match(known.signature, start, re.DOTALL):
            reader = _reader_for(known)
            try:
                return reader(file)
            except (SyntaxError, OSError, ValueError) as error:
                raise ValueError(f"damaged or unsupported {known.name} file ({error})") from error
    raise ValueError(f"not a picture in a known format ({', '.join(known.name for known in _FORMATS)})")


def _reader_for(known: _Format) -> type[ImageFile.ImageFile]:
    if known.name in ("WebP", "AVIF") and not features.check_module(known.name.lower()):
        raise ValueError(f"this Pillow was built without {known.name}: pip install --upgrade pillow")
    with needs_extra("heic", known.name):  # Pillow has all the other readers.
        return getattr(import_module(known.module), known.reader)


def _draft(jpeg: Image.Image, colour: bool, reduction: int) -> int:
    """Have libjpeg skip the chroma and the fine detail. A very thin picture is reduced less than asked."""
    width, height = jpeg.size
    drafted = jpeg.draft(None if colour else "L", (max(1, width // reduction), max(1, height // reduction)))
    return round(width / drafted[1][2]) if drafted else 1


def _allocate_tiff(tiff: Image.Image) -> None:
    """The TIFF reader applies Pillow's pixel limit as it allocates, so give it the memory beforehand."""
    tags = tiff.getexif()
    stored_size = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
    tiff.im = Image.new(tiff.mode, stored_size, None).im


def _orientation(decoded: Image.Image) -> int:
    """Read after decoding, because the TIFF reader turns the picture itself and then drops the tag."""
    with suppress(*_EXIF_ERRORS):  # damaged EXIF leaves the pixels good
        orientation = decoded.getexif().get(ExifTags.Base.Orientation, 1)
        if orientation in range(1, 9):
            return int(orientation)
    return 1
