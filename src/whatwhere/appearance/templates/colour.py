"""Whether a match that was found in one channel also has the template's colours.

The chroma of each pixel is its distance from grey. A match loses score by the square of how far its chroma is
from the template's, measured against its contrast. Both are reduced first, as JPEG blurs chroma, and
subpixel rendering gives black text coloured fringes.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.resample.resize import resize

_NEUTRAL = 3  # grey levels between the channels
_MIN_FLAT_SHARE = 0.6  # of neighbouring pixels that are equal, in a drawing or a screenshot
_SAMPLED_ROWS = 32
_REDUCTION, _MIN_SIDE, _MAX_SIDE = 3, 4, 32
_NOISE = 5.0  # grey levels, which are added to the contrast
# The chroma error that scores 0, as a share of the contrast. The first leaves room for another white balance.
_NORMALISED_TOLERANCE, _TOLERANCE = 0.45, 0.3


def is_monochrome_photo(rgb: NDArray[np.uint8]) -> bool:
    """Whether it is grey because colour was not recorded. What is grey on a screen is really so."""
    rows = rgb[:: len(rgb) // _SAMPLED_ROWS + 1].astype(np.int16)
    if abs(rows[:, ::4, ::2] - rows[:, ::4, 1:2]).max() > _NEUTRAL or rows.shape[1] < 2:
        return False
    return bool((rows[:, 1:, 1] == rows[:, :-1, 1]).mean() < _MIN_FLAT_SHARE)


def reduced(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The (M, channels) values of a template or a match, at the size at which colours are compared."""
    width, height = (min(max(side // _REDUCTION, _MIN_SIDE), _MAX_SIDE, side) for side in pixels.shape[1::-1])
    return resize(np.ascontiguousarray(pixels), (width, height)).reshape(width * height, -1)


def colour_scores(found: NDArray, expected: NDArray, normalised: bool) -> NDArray[np.float64]:
    """Of (N, M, 3) matches against the template's (M, 3) or (N, M, 3) colours. A copy scores 1."""
    found_centred, centred = (each - each.mean(axis=-2, keepdims=True) for each in (found, expected))
    variance, expected_variance = (np.square(each).mean(axis=(-2, -1)) for each in (found_centred, centred))
    if normalised:
        gains = np.sqrt(variance / (expected_variance + 1e-9))
        errors, tolerance = found_centred - gains[:, None, None] * centred, _NORMALISED_TOLERANCE
    else:
        errors, tolerance = found - expected, _TOLERANCE
    return 1 - errors.var(axis=2).mean(axis=1) / ((variance + _NOISE**2) * tolerance**2)
