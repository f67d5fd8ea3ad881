"""Telling the figure from the ground.

True in a bool array is figure, and so is what is opaque in a picture with transparency. Any other picture
is split into light and dark (Ridler and Calvard 1978), and the tone that holds most of the border is ground.
Of the figure, only the largest 8-connected part is kept, which drops specks.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.shape.connected_components import ROW, START, STOP, Figure, largest_part
from whatwhere.image import ImageLike, load, load_mask

_MIDDLE_GREY = 127


def silhouette(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.bool_]:
    """The (H, W) pixels that every shape feature takes for the figure. Holes stay, and specks are gone."""
    (height, width), runs, _ = figure_of(image, mask)
    changes = runs[:, START : STOP + 1] + runs[:, ROW, None] * np.int64(width)
    lengths = np.diff(changes.ravel(), prepend=0, append=height * width)
    return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(height, width)


def figure_of(image: ImageLike, mask: ImageLike | None) -> Figure:
    """The figure of any image. Pixels where `mask` is zero are ground."""
    is_bool = isinstance(image, np.ndarray) and image.dtype.kind == "b"
    if is_bool and mask is None and (figure := np.asarray(image)).ndim == 2 and figure.size:
        return _where(figure)
    picture = load(image, share=True)
    used = picture.mask if mask is None else load_mask(mask, picture)
    if is_bool:
        return _where((picture.pixels > 0) & (True if used is None else used))
    if used is None:
        return _by_tone(picture.pixels)
    if picture.mask is not None:
        return _where(used)
    light = picture.pixels > _threshold(np.bincount(picture.pixels[used], minlength=256))
    around = np.pad(used, 1)
    border = used & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    return _where(used & (light ^ (2 * light[border].sum() > border.sum())))


def _where(is_figure: NDArray[np.bool_]) -> Figure:
    figure = largest_part(np.ascontiguousarray(is_figure).view(np.uint8), 0, by_border=False)
    assert figure
    return figure


def _by_tone(pixels: NDArray[np.uint8]) -> Figure:
    """Most silhouettes are pure black and white, and need no histogram."""
    figure = largest_part(pixels, _MIDDLE_GREY, by_border=True, expects_pure=True) or largest_part(
        pixels, _threshold(np.array(Image.fromarray(pixels).histogram())), by_border=True
    )
    assert figure
    return figure


def _threshold(counts: NDArray) -> int:
    """The grey midway between the means below and above it, sought from the middle of the range."""
    present = np.flatnonzero(counts)
    if len(present) < 2:
        return 255
    counts, sums = np.cumsum(counts), np.cumsum(counts * np.arange(256))
    threshold, tried = int(present[0] + present[-1]) // 2, set()
    while threshold not in tried:
        tried.add(threshold)
        dark, light = (
            sums[threshold] / counts[threshold],
            (sums[-1] - sums[threshold]) / (counts[-1] - counts[threshold]),
        )
        threshold = int(dark + light) // 2
    return threshold
