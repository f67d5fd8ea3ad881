"""Writing a picture in the format that its name asks for."""

from pathlib import Path

from PIL import Image

from whatwhere.errors import ArgumentError, WhatwhereError
from whatwhere.storage.files import whole_file

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}
_SETTINGS: dict[str, dict] = {"JPEG": {"quality": 92}, "WEBP": {"quality": 92}, "PNG": {"compress_level": 1}}


def format_of(path: Path) -> str:
    """Pillow's name for the format. Ask before a long job, as this refuses an unknown suffix."""
    if path.suffix.lower() not in _FORMATS:
        raise ArgumentError(f"{path}: a picture's name must end in one of {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write it whole or not at all. A JPEG loses the transparency."""
    name = format_of(path)
    if name == "JPEG" and picture.has_transparency_data:
        picture = picture.convert("RGB")
    try:
        with whole_file(path) as file:
            picture.save(file, name, **_SETTINGS.get(name, {}))
    except (OSError, ValueError) as error:
        raise WhatwhereError(
            f"{path}: cannot be saved: {getattr(error, 'strerror', None) or error}"
        ) from error
