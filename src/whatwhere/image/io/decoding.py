"""From a path, bytes, a Pillow image or an array to its size and stored pixels, or to a clear error.

Files go to Pillow's reader classes directly, as ``Image.open`` would try formats that start other programs.
"""

import io
import math
import os
import re
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile, features

from whatwhere.errors import ImageError, needs_extra
from whatwhere.image.io import pillow_limit, tiff
from whatwhere.image.io.deep_colour import deep_colours, high_bytes_suffice, is_deep_colour
from whatwhere.image.io.jpeg_header import plain_jpeg_size
from whatwhere.image.io.orientation import EXIF_ERRORS, exif_orientation
from whatwhere.image.io.tiff import is_negative
from whatwhere.image.picture import ImageLike, Picture, name_of

MAX_PIXELS = 1_000_000_000
MAX_JPEG_REDUCTION = 8
_MAX_STORED_SIDE = 1_000_000  # as in libpng. Pillow spends eight bytes on each row.
# Pillow fills all the memory that a header asks for before it reads a pixel. No PNG is packed more densely.
_MAX_PIXELS_PER_BYTE = 10_000
_TRUSTED_PIXELS = 100_000_000  # A header that claims no more is believed, whatever the file's length.
_MIN_AV1_LIMIT = 2**24  # An AVIF's coded frames may be larger than its header says, but not by much.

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
_TRAILER_BYTES = 2**16 + 64  # The largest EXIF block that a camera writes, and the chunk after it.
_ALLOCATED_ON_OPENING = "WebP", "GIF"  # That is before our limits are checked, so Pillow's stays.


class Decoder:
    """Reads one image in two steps, so that its size can decide how much of it to decode.

    As a context manager it closes the file, and turns whatever a decoder raises into `ImageError`.

    Attributes
    ----------
    size : (width, height)
        As stored, before any EXIF orientation that `decode` leaves to the caller.
    """

    def __init__(self, image: ImageLike) -> None:
        self._image = image
        self._file: IO[bytes] | None = None
        self._file_bytes = 0

    def __enter__(self) -> "Decoder":
        try:
            self._raster = self._open(self._image)
            self.size = size_of(self._raster)
            _check_size(*self.size)
            if self._file is not None and isinstance(self._raster, Image.Image):
                _check_header(self._raster, self._file_bytes)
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

    @property
    def has_colour(self) -> bool:
        """Whether it is stored in colour, even if all that it shows is grey."""
        if isinstance(self._raster, np.ndarray):
            return self._raster.ndim == 3 and self._raster.shape[2] >= 3
        return Image.getmodebase(self._raster.mode) != "L"

    @property
    def has_16_bits(self) -> bool:
        """Whether it is stored as unsigned 16-bit numbers that grow with the light. Ask before decoding."""
        if isinstance(self._raster, np.ndarray):
            return self._raster.dtype.char == "H"
        if is_negative(self._raster):
            return False
        return self._raster.mode.startswith("I;16") or (
            self._file is not None and is_deep_colour(self._raster)
        )

    @pillow_limit.lifted()
    def decode(
        self, *, colour: bool = True, reduction: int = 1, full_depth: bool = True
    ) -> tuple[Raster, int, int]:
        """The pixels, the part of `reduction` that is already applied to them, and their EXIF orientation.

        Without `full_depth`, 16-bit colour comes as 8-bit where that looks the same, which is quicker.
        """
        raster, applied = self._raster, 1
        if isinstance(raster, np.ndarray):
            return raster, applied, 1
        if self._file is not None:  # a caller's Pillow image is not ours to draft or to read again
            if raster.format == "JPEG":
                applied = _draft(raster, colour, math.gcd(reduction, MAX_JPEG_REDUCTION))
            elif is_deep_colour(raster) and (full_depth or not high_bytes_suffice(raster)):
                raster = self._raster = _read_header(self._file)  # This frees the high bytes.
                values = deep_colours(self._file, _read_header)
                self.size = size_of(values)
                return values, applied, 1
        raster.load()
        return raster, applied, exif_orientation(raster)

    def camera_tags(self) -> dict[int, Any]:
        """What EXIF says of the camera and its settings. Empty if it is absent or damaged."""
        with suppress(*EXIF_ERRORS):
            if isinstance(self._raster, Image.Image):
                return self._raster.getexif().get_ifd(ExifTags.IFD.Exif)
        return {}

    def swaps_axes(self) -> bool:
        """Whether the EXIF orientation swaps the width and height of `size`. It avoids decoding."""
        if not isinstance(self._raster, Image.Image) or self.format == "TIFF":  # TIFF's size is upright.
            return False
        if self.format == "PNG" and self._file is not None:
            # To look for EXIF after the pixels, Pillow decodes them. Let it only where there is some.
            self._file.seek(max(0, self._file_bytes - _TRAILER_BYTES))
            if b"eXIf" not in self._file.read():
                self._raster.info.setdefault("exif", None)
        return exif_orientation(self._raster) >= 5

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
        if not self._file.seekable():
            with self._file as pipe:
                self._file = io.BytesIO(pipe.read())
        self._file_bytes = self._file.seek(0, os.SEEK_END)
        return _read_header(self._file)


def stored_size(image: ImageLike) -> tuple[int, int]:
    """The original's width and height from its header, in either order, as EXIF is not read."""
    if isinstance(image, Picture):
        return image.size
    with Decoder(image) as decoder:
        return decoder.size


def jpeg_side(image: ImageLike) -> int | None:
    """The long side of a JPEG file or its bytes. None for any other picture, and for a pipe."""
    is_file = isinstance(image, str | os.PathLike) and os.path.isfile(image)  # noqa: PTH113 (It never raises.)
    if not (is_file or isinstance(image, bytes)):
        return None
    with Decoder(image) as decoder:
        return max(decoder.size) if decoder.format == "JPEG" else None


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height, with the EXIF orientation applied. Raises `ImageError` for what is no picture."""
    if (size := plain_jpeg_size(path)) and 0 < size[0] * size[1] <= _TRUSTED_PIXELS:
        return size
    with Decoder(path) as decoder:
        width, height = decoder.size
        return (height, width) if decoder.swaps_axes() else (width, height)


def size_of(raster: Raster) -> tuple[int, int]:
    """Width and height."""
    return raster.size if isinstance(raster, Image.Image) else (raster.shape[1], raster.shape[0])


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise ValueError("has no pixels")
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width:,} x {height:,} is over the limit of {MAX_PIXELS:,} pixels")


def _check_header(header: Image.Image, length: int) -> None:
    """Refuse a file of `length` bytes whose header asks for more memory than its content can need."""
    width, height = header.size
    if max(width, height) > _MAX_STORED_SIDE:
        raise ValueError(f"{width:,} x {height:,} is over the limit of {_MAX_STORED_SIDE:,} pixels a side")
    if header.format == "TIFF" and tiff.tile_pixels(header) > max(_TRUSTED_PIXELS, 2 * width * height):
        raise ValueError(f"damaged: its tiles are far larger than its {width:,} x {height:,} pixels")
    is_bilevel = header.mode == "1"  # A mask in a fax coding is that dense.
    if not is_bilevel and width * height > max(_TRUSTED_PIXELS, _MAX_PIXELS_PER_BYTE * length):
        raise ValueError(f"damaged or blank: {length:,} bytes are too few for {width:,} x {height:,} pixels")


def _with_channels(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise TypeError(f"pixels must be bool, integer or float, not {array.dtype}")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError("the shape must be (height, width), or that with 1 to 4 channels last")
    return np.atleast_3d(np.asarray(array))


def _read_header(file: IO[bytes]) -> ImageFile.ImageFile:
    file.seek(0)
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    if not start:
        raise ValueError("the file is empty")
    for known in _FORMATS:
        if re.match(known.signature, start, re.DOTALL):
            with nullcontext() if known.name in _ALLOCATED_ON_OPENING else pillow_limit.lifted():
                return _opened(known, file)
    raise ValueError(f"not a picture in a known format ({', '.join(known.name for known in _FORMATS)})")


def _opened(known: _Format, file: IO[bytes]) -> ImageFile.ImageFile:
    reader = _reader_for(known)
    try:
        header: Any = reader(file)
    except (SyntaxError, OSError, ValueError) as error:
        raise ValueError(f"damaged or unsupported {known.name} file ({error})") from error
    if known.name == "TIFF":
        tiff.skip_previews(header)
    elif known.name == "AVIF":
        header._decoder = pillow_limit.AvifDecoder(
            header._decoder, max(_MIN_AV1_LIMIT, 2 * math.prod(header.size))
        )
    return header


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
