"""Text that fits the room there is, in a font that has its letters."""

from collections.abc import Iterator
from contextlib import suppress

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow's own font has little beyond ASCII. These come with Linux, macOS or Windows.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
    "malgun.ttf",
)
_IN_NO_FONT = "\U0010ffff"


def fit_text(text: str, size: int, room: float) -> tuple[str, Font]:
    """`text` as one printable line of at most `room` pixels, shortened in the middle, and its font."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    font = _font_for(text, size)
    shown, kept = text, min(len(text), int(room))
    while kept > 0 and (len(shown) > room or font.getlength(shown) > room):
        kept -= 1
        shown = f"{text[: kept // 2]}...{text[len(text) - (kept + 1) // 2 :]}"
    return shown, font


def _font_for(text: str, size: int) -> Font:
    if text.isascii():
        return ImageFont.load_default(size)
    return min(_installed_fonts(size), key=lambda font: _missing_letters(text, font))


def _installed_fonts(size: int) -> Iterator[Font]:
    yield ImageFont.load_default(size)
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            yield ImageFont.truetype(name, size)


def _missing_letters(text: str, font: Font) -> int:
    placeholder = bytes(font.getmask(_IN_NO_FONT))
    return sum(bytes(font.getmask(letter)) == placeholder for letter in set(text) - {" "})
