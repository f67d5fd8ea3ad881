"""Comparing the colours and tones of aligned pictures, whatever the light.

In logarithms, exposure and white balance only add a constant to each channel, so removing the mean
removes them. Blocks are large, so that a bent or solid object still lines up.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.comparison import Comparison

_BLACK = 25  # grey levels added before the logarithm, as the hue of a dark pixel is noise
_FAINT = 0.03  # a difference in logarithms that means nothing
_FROM_RGB = np.array([[1 / 3, 1 / 3, 1 / 3], [0.9, -0.9, 0], [-0.35, -0.35, 0.7]], np.float32)


def view_colours(channels: list[Mipmap], to_picture: NDArray, size: tuple[int, int]) -> NDArray[np.float32]:
    """Red, green and blue (3, H, W) of a view, in grey levels."""
    planes = np.array([channel.view(to_picture, size)[0] for channel in channels], np.float32)
    return planes / np.float32(GREY_STEP) + np.float32(128)


def log_colours(rgb: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log tone, red-green and blue-yellow of colours, both on the first axis."""
    return (_FROM_RGB @ np.log(rgb.reshape(3, -1) + _BLACK)).reshape(rgb.shape)


def block_colours(
    channels: list[Mipmap], to_picture: NDArray, counted: NDArray[np.bool_], block: int
) -> NDArray[np.float32]:
    """The (3, N) `log_colours` of each block of a view whose middle is `counted`."""
    middles = counted[block // 2 :: block, block // 2 :: block]
    from_blocks = to_picture @ [[block, 0, block // 2], [0, block, block // 2], [0, 0, 1]]
    return log_colours(view_colours(channels, from_blocks, middles.shape[::-1])[:, middles])


def colour_correlations(
    comparison: Comparison, reference: list[Mipmap], greys: Mipmap, photo: list[Mipmap]
) -> tuple[float, float]:
    """How well the tones, and the hues, of a reference and a photo correlate over what is in view."""
    template = comparison.template
    to_photo = comparison.matrix @ template.to_reference
    counted, block = template.mask & greys.view(to_photo, template.size)[1], template.cell_side // 2
    known = block_colours(reference, template.to_reference, counted, block)
    seen = block_colours(photo, to_photo, counted, block)
    return correlation(known[:1], seen[:1]), correlation(known[1:], seen[1:])


def correlation(a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    """Of two sets of `block_colours` rows, in -1..1. Near 0 if either hardly varies, as grey does in hue."""
    if not a.size:
        return 0.0
    a, b = (each - np.add.reduce(each, 1, keepdims=True) / each.shape[1] for each in (a, b))
    both, of_a, of_b = (float(np.vdot(one, other)) / a.size for one, other in ((a, b), (a, a), (b, b)))
    return both / math.sqrt((of_a + _FAINT**2) * (of_b + _FAINT**2))
