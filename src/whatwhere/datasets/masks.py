"""Pictures in ``images/``, and in ``masks/`` which of their pixels show a class."""

import os
import re
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.datasets.names import spelling
from whatwhere.datasets.tables import DatasetError
from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.image import ImageLike, Picture, list_images, load, load_mask, name_of
from whatwhere.image.io.decoding import Decoder

MAX_LABELS = 16  # A mask with more tones has soft edges, or the noise of JPEG.
MAX_MASK_SIDE = 8192  # A larger mask is reduced, and is still finer than any picture that is trained on.
_ENDING = re.compile(r"[-_. ](mask|gt|label|seg)$", re.IGNORECASE)


def has_masks(folder: str | os.PathLike) -> bool:
    """Whether it holds ``images/`` and ``masks/``."""
    return all(Path(folder, name).is_dir() for name in ("images", "masks"))


def pair_masks(folder: str | os.PathLike, by_class: bool = False) -> dict[Path, dict[str, Path]]:
    """For each picture, its mask under the name ``""``. A picture with none is left out, with a warning.

    With `by_class`, ``masks/`` holds a folder a class, and a picture has masks under any of their names.
    """
    if not has_masks(folder):
        raise DatasetError(f"{folder}: expected a folder that holds images/ and masks/")
    pictures, root = list_images(Path(folder, "images")), Path(folder, "masks")
    names = {spelling(picture.label) for picture in pictures}
    masks: dict[str, dict[str, Path]] = defaultdict(dict)
    for path, label in list_images(root):
        kind, _, name = spelling(label).partition("/") if by_class else ("", "", spelling(label))
        if not name:
            raise DatasetError(f"{path} is in no class: move it to a folder such as {root / 'sky'}")
        name = name if name in names else _ENDING.sub("", name)
        if name in names and (other := masks[name].setdefault(kind, path)) != path:
            raise DatasetError(f"{other} and {path} are masks of one picture: remove one")
    if not masks:
        raise DatasetError(f"{root}: no mask has the name of a picture, such as {pictures[0].label}.png")
    for path, label in pictures:
        if spelling(label) not in masks:
            warnings.warn(f"{path}: left out, as {root} has no mask of its name", WhatwhereWarning, 2)
    return {path: masks[spelling(label)] for path, label in pictures if spelling(label) in masks}


def read_mask(mask: ImageLike, picture: Picture) -> NDArray[np.bool_]:
    """Which of ``picture.pixels`` a mask of its original size marks.

    Marked is what is opaque, if the mask has transparency. Otherwise it is what is not black, or with soft
    edges nearer to the brightest tone than to black. In a palette without black, it is all but entry 0.
    """
    drawn = load(mask, colour=True, max_side=MAX_MASK_SIDE, min_side=MAX_MASK_SIDE // 2, share=True)
    if drawn.size != picture.size:
        sizes = (" x ".join(map(str, each.size)) for each in (drawn, picture))
        raise ImageError("{}: the mask is {}, but its picture is {}".format(name_of(mask), *sizes))
    marked = _by_tone(mask, drawn.pixels) if drawn.mask is None else drawn.mask
    is_reduced = marked.shape[::-1] != drawn.size
    return load_mask(
        replace(drawn, pixels=marked.view(np.uint8), mask=None) if is_reduced else marked, picture
    )


def _by_tone(mask: ImageLike, pixels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    tones = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    present = np.flatnonzero(Image.fromarray(tones).histogram())
    if present[0] and not isinstance(mask, Picture):
        with Decoder(mask) as decoder:
            raster = decoder.decode()[0]
            if isinstance(raster, Image.Image) and raster.mode == "P" and np.ptp(np.asarray(raster)):
                return np.asarray(raster) > 0
    return tones > (0 if len(present) <= MAX_LABELS else present[-1] // 2)
