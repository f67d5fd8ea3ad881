"""Figure-ground segmentation of a silhouette.

True in a bool array is figure, and so is what is opaque in a picture with transparency. Any other picture
is split into light and dark (Ridler and Calvard 1978), and the tone that holds most of the border is ground.
Of the figure, only the largest 8-connected part is kept, which drops specks.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.shape.connected_components import (
    ROW,
    START,
    STOP,
    ConnectedComponent,
    largest_component,
)
from whatwhere.image import ImageLike, load, load_mask

_MIDDLE_GREY = 127


def silhouette(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.bool_]:
    """The (H, W) pixels that every shape feature takes for the figure. Holes stay, and specks are gone."""
    (height, width), runs, _ = figure_of(image, mask)
    changes = runs[:, START : STOP + 1] + runs[:, ROW, None] * np.int64(width)
    lengths = np.diff(changes.ravel(), prepend=0, append=height * width)
    return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(height, width)


def figure_of(image: ImageLike, mask: ImageLike | None) -> ConnectedComponent:
    """The figure of any image. Pixels where `mask` is zero are ground."""
    is_bool = isinstance(image, np.ndarray) and image.dtype.kind == "b"
    if is_bool and mask is None and (figure := np.asarray(image)).ndim == 2 and figure.size:
        return _of_mask(figure)
    picture = load(image, share=True)
    used = picture.mask if mask is None else load_mask(mask, picture)
    if is_bool:
        return _of_mask((picture.pixels > 0) & (True if used is None else used))
    if used is None:
        return _of_greys(picture.pixels)
    if picture.mask is not None:
        return _of_mask(used)
    light = picture.pixels > _threshold(np.bincount(picture.pixels[used], minlength=256))
    around = np.pad(used, 1)
    border = used & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    return _of_mask(used & (light ^ (2 * light[border].sum() > border.sum())))


def _of_mask(is_figure: NDArray[np.bool_]) -> ConnectedComponent:
    figure = largest_component(np.ascontiguousarray(is_figure).view(np.uint8), 0, by_border=False)
    assert figure
    return figure


def _of_greys(pixels: NDArray[np.uint8]) -> ConnectedComponent:
    """Most silhouettes are pure black and white, and need no histogram."""
    figure = largest_component(
        pixels, _MIDDLE_GREY, by_border=True, expects_binary=True
    ) or largest_component(pixels, _threshold(np.array(Image.fromarray(pixels).histogram())), by_border=True)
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
