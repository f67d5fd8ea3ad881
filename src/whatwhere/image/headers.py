"""The size of a picture as a viewer shows it, without decoding it."""

import os
from pathlib import Path

from PIL import Image

from whatwhere.image.decoding import Decoder
from whatwhere.image.orientation import exif_orientation

_TRAILER_BYTES = 2**16 + 64  # The largest EXIF block that a camera writes, and the chunk after it.


class _Header(Decoder):
    def is_on_its_side(self) -> bool:
        assert isinstance(self._raster, Image.Image) and self._file is not None
        if self._raster.format == "TIFF":  # Its reader gives the upright size.
            return False
        if self._raster.format == "PNG":
            # To look for EXIF after the pixels, Pillow decodes them. Let it only where there is some.
            self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - _TRAILER_BYTES))
            if b"eXIf" not in self._file.read():
                self._raster.info.setdefault("exif", None)
        return exif_orientation(self._raster) >= 5


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height, with the EXIF orientation applied. Raises `ImageError` for what is no picture."""
    header = _Header(path)
    with header:
        width, height = header.size
        return (height, width) if header.is_on_its_side() else (width, height)
