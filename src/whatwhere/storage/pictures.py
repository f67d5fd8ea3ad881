"""Writing a picture in the format that its name asks for, with a comment that says who made it."""

from pathlib import Path
from typing import Any

from PIL import Image

from whatwhere.errors import ArgumentError, WhatwhereError
from whatwhere.storage.atomic import whole_file

#: Marks a panorama or an aligned picture, so that a later one may replace it.
SIGNATURE = "Made by whatwhere"

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".webp": "WEBP"}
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
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path, sync=sync) as file:
            picture.save(file, name, **_settings(name, comment))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise WhatwhereError(f"{path}: cannot be saved: {cause}") from error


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
