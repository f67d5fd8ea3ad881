"""Reading past Pillow's pixel limit, which is below the size of a phone's photo.

Pillow's one setting, ``MAX_IMAGE_PIXELS``, holds for the whole process. To raise it, even for a moment,
would drop the guard of the program's other threads. So Pillow's check is wrapped, and is skipped only by a
thread that is within `lifted`, where whatwhere's own limits hold instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from PIL import Image

_is_lifted = ContextVar("is_lifted", default=False)
_pillows_check = Image._decompression_bomb_check


def _check(*arguments: Any, **options: Any) -> None:
    if not _is_lifted.get():
        _pillows_check(*arguments, **options)


Image._decompression_bomb_check = _check


@contextmanager
def lifted() -> Iterator[None]:
    token = _is_lifted.set(True)
    try:
        yield
    finally:
        _is_lifted.reset(token)


class AvifDecoder:
    """Stands in for the decoder of one file, whose reader passes it a limit made from Pillow's setting."""

    def __init__(self, decoder: Any, max_pixels: int) -> None:
        self._decoder, self._max_pixels = decoder, max_pixels

    def get_frame(self, frame: int, *limit: int) -> Any:
        """Pillow 13.0 passes no limit."""
        return self._decoder.get_frame(frame, *(self._max_pixels for _ in limit))
