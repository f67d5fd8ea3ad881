"""Text that fits the room there is, in a font that has its letters."""

import logging
import re
import textwrap
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# For Chinese, Japanese, Korean, Thai and Hindi. These come with Linux, macOS or Windows.
_SYSTEM_FONTS = (
    *("NotoSansCJK-Regular.ttc", "NotoSansCJK-VF.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "FreeSerif.ttf"),
    *("Arial Unicode.ttf", "msyh.ttc", "malgun.ttf", "LeelawUI.ttf", "Nirmala.ttf"),
)
_IN_NO_FONT = "\U0010ffff"
_PROBED_SIZE = 16
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u06ff]+( +[\u0590-\u06ff]+)*")  # Hebrew and Arabic words


def fit_text(text: str, size: int, room: float) -> tuple[str, Font]:
    """`text` as one `legible` line of at most `room` pixels, shortened in the middle, and its font."""
    text, file = legible(text)
    font = _font(file, size)
    return _shortened(_in_display_order(text, font), font, room), font


def wrap_text(text: str, size: int, room: float, max_lines: int) -> tuple[list[str], Font]:
    """`text` as one or more `legible` lines of at most `room` pixels, and its font.

    If they are too many, the last one is shortened in the middle.
    """
    text, file = legible(text)
    font, lines = _font(file, size), list[str]()
    while len(lines) < max_lines - 1:
        fitting = bisect(
            range(1, min(len(text), int(room)) + 1), room, key=lambda n: font.getlength(text[:n])
        )
        if not text or fitting == len(text):
            break
        lines.append(textwrap.wrap(text[: 2 * fitting + 2], max(fitting, 1), drop_whitespace=False)[0])
        text = text[len(lines[-1]) :].lstrip()
    lines = [_in_display_order(line.rstrip(), font) for line in lines]
    return [*lines, _shortened(_in_display_order(text, font), font, room)], font


def legible(text: str) -> tuple[str, str | None]:
    """`text` with escapes for the letters that its best font lacks, and that font's file, if not ASCII."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    if text.isascii():
        return text, None
    letters, shown = set(text) - {" "}, {}
    for file in _font_files():
        shown[file] = {letter for letter in letters if _has_letter(file, letter)}
        if shown[file] == letters:
            return text, file
    _ask_for_a_font()
    best = max(shown, key=lambda file: len(shown[file]))
    return text.translate({ord(letter): ascii(letter)[1:-1] for letter in letters - shown[best]}), best


def _in_display_order(text: str, font: Font) -> str:
    """Reverse right-to-left words, unless the font is laid out by Raqm, which does that itself."""
    if getattr(font, "layout_engine", None) == ImageFont.Layout.RAQM:
        return text
    return _RIGHT_TO_LEFT.sub(lambda words: words[0][::-1], text)


def _shortened(text: str, font: Font, room: float) -> str:
    if len(text) <= room and font.getlength(text) <= room:
        return text

    def keeping(count: int) -> str:
        return f"{text[: count // 2]}...{text[len(text) - (count + 1) // 2 :]}"

    counts = range(1, min(len(text), int(room)))
    return keeping(bisect(counts, room, key=lambda count: font.getlength(keeping(count))))


def _font_files() -> Iterator[str]:
    """Matplotlib's comes first, so that Europe's scripts, Hebrew and Arabic look the same everywhere."""
    from matplotlib import get_data_path

    yield str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    yield from _system_files()


@cache
def _system_files() -> list[str]:
    files = []
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            files.append(str(ImageFont.truetype(name).path))
    return files


@lru_cache(64)
def _font(file: str | None, size: int) -> Font:
    return ImageFont.load_default(size) if file is None else ImageFont.truetype(file, size)


@lru_cache(4096)
def _has_letter(file: str, letter: str) -> bool:
    font = _font(file, _PROBED_SIZE)
    return bytes(font.getmask(letter)) != bytes(font.getmask(_IN_NO_FONT))


@cache
def _ask_for_a_font() -> None:
    logging.getLogger("whatwhere").warning(
        "No font here has all the labels' letters, so drawings show escapes. Install Noto Sans CJK, for one."
    )
