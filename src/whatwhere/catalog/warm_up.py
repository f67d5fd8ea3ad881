"""Kernels load, or compile, on their first call. A service makes those calls before its users do."""

from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.catalog.catalog import Catalog
from whatwhere.neural import has_weights, is_enabled, light_features

_SIDE = 192
_INDEXED_VIEWS = 6  # enough for a vocabulary, and a segment after it


def warm_up(plain: bool = False, neural: bool | None = None) -> None:
    """Run every kernel that a catalog's `add`, `grade`, `find`, `search` and `remove` need, poses aside.

    With `plain`, also those for objects without texture. With `neural`, the networks are loaded too. By
    default they are if their weights are on this machine, and nothing is downloaded.
    """
    if neural is None:
        neural = is_enabled() and has_weights() and find_spec("onnxruntime") is not None
    random = np.random.default_rng(0)
    catalog, pictures = Catalog(neural=neural), [_texture(random) for _ in range(_INDEXED_VIEWS)]
    photo = np.hstack(pictures[:2])
    for number, picture in enumerate(pictures):
        catalog.add(picture, label=str(number), grade=True)
        if number in (0, _INDEXED_VIEWS - 1):  # first matched exactly, then through the index
            catalog.find(photo, thorough=True)
            catalog.search(photo)
    catalog.find(photo[..., [1, 2, 0]])  # Other colours take the test for look-alikes.
    if neural:
        light_features(photo[None])
        catalog.find(_texture(random))  # Only a photo that keypoints leave unexplained reaches the networks.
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
