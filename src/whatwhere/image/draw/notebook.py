"""Results that show as pictures in a notebook.

A result remembers its photo's path. Pixels it holds only weakly, or a list of results would keep every frame
of a video in memory.
"""

import io
import os
import sys
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from PIL import Image

from whatwhere.errors import WhatwhereError
from whatwhere.image.picture import ImageLike
from whatwhere.image.resample.thumbnails import thumbnail
from whatwhere.results import Detection, Hit

SHOWN_SIDE = 900

# By the id of a result, and not in it, so that its attributes, copies and pickles stay those of plain data.
_sources: dict[int, tuple[weakref.ref, list[Callable[[], object]]]] = {}
_latest: deque[object] = deque(maxlen=4)  # In a notebook, an unnamed array must outlive its call.


class Shown:
    """A result with a picture, which is drawn only when a notebook asks for it."""

    _needs_sources = True

    def shown_with(self, *sources: object) -> Self:
        """Remember what `_picture` is to be given."""
        forget = partial(_sources.pop, id(self))
        _sources[id(self)] = weakref.ref(self, forget), list(map(_recall, sources))
        return self

    def _picture(self, *sources: Any, **_: Any) -> Image.Image:
        raise NotImplementedError

    def _repr_png_(self) -> bytes | None:
        sources = [recall() for recall in _sources[id(self)][1]] if id(self) in _sources else []
        if self._needs_sources and (not sources or any(source is None for source in sources)):
            return None
        with suppress(WhatwhereError):  # The file has gone: the notebook then shows the text.
            picture, file = self._picture(*sources), io.BytesIO()
            picture = thumbnail(picture, (2 * SHOWN_SIDE, SHOWN_SIDE), Image.Resampling.BICUBIC)
            picture.save(file, "PNG", compress_level=3)
            return file.getvalue()
        return None


class SelfShown(Shown):
    """One whose picture needs no photo."""

    _needs_sources = False


class Detections(Shown, list[Detection]):
    """A plain list, which a notebook shows on its photo."""

    def _picture(self, image: ImageLike) -> Image.Image:
        from whatwhere.image.drawing import draw_detections

        return draw_detections(image, self, max_side=SHOWN_SIDE)


class Hits(Shown, list[Hit]):
    """A plain list, which a notebook shows as thumbnails after the query's. The second source has them."""

    def _picture(self, image: ImageLike, collection: Any) -> Image.Image:
        from whatwhere.image.drawing import draw_hits

        return draw_hits(image, self, collection)


def _recall(source: object) -> Callable[[], object]:
    if isinstance(source, (str, os.PathLike)):
        return lambda: source
    if isinstance(source, bytearray):  # It takes no weak reference, and a view would stop it from growing.
        return lambda: None
    held = memoryview(source) if isinstance(source, bytes) else source
    if "IPython" in sys.modules:
        _latest.append(held)
    return weakref.ref(held)
