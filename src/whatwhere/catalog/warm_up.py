"""Kernels load, or compile, on their first call. A service makes those calls before its users do."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.catalog.catalog import Catalog

_SIDE = 192
_INDEXED_VIEWS = 6  # enough for a vocabulary, and a segment after it


def warm_up(plain: bool = False) -> None:
    """Run every kernel that a catalog's `add`, `grade`, `find`, `search` and `remove` need, poses aside.

    With `plain`, also those for objects without texture.
    """
    random = np.random.default_rng(0)
    catalog, pictures = Catalog(), [_texture(random) for _ in range(_INDEXED_VIEWS)]
    photo = np.hstack(pictures[:2])
    for number, picture in enumerate(pictures):
        catalog.add(picture, label=str(number), grade=True)
        if number in (0, _INDEXED_VIEWS - 1):  # first matched exactly, then through the index
            catalog.find(photo, thorough=True)
            catalog.search(photo)
    if plain:
        catalog.add(_arrow(), label="arrow", grade=True)
    catalog.remove("0")
    catalog.compact()


def _arrow() -> Image.Image:
    picture = Image.new("L", (_SIDE, _SIDE))
    ImageDraw.Draw(picture).polygon([20, 70, 100, 70, 100, 30, 170, 96, 100, 160, 100, 120, 20, 120], 255)
    return picture


def _texture(random: np.random.Generator) -> NDArray[np.uint8]:
    blobs = Image.fromarray(random.integers(0, 256, (_SIDE // 6, _SIDE // 6, 3), dtype=np.uint8))
    return np.asarray(blobs.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
