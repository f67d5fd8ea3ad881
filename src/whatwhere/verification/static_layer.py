"""Removing what is fixed to the frame and lies all over the scene, so that no mask could cover it.

Strong marks, such as hot pixels or lettering, are painted over from their surroundings. Weak ones, such as
fixed-pattern noise, are faded octave by octave, wherever the two pictures correlate without any alignment.
Stripes, as a thermal camera's columns have, go with the mean of each column or row.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.filters.gaussian import GREY_STEP, blurred, to_pixels, to_plane
from whatwhere.verification.static_regions import local_mean

_OCTAVES = (1.0, 3.0), (2.0, 4.0), (4.0, 5.0)  # pixels: each further blur, and the window of correlation
_FADE_FROM, _FADE_TO = 0.2, 0.6  # correlations
_MIN_MARK_CORRELATION = 0.8
_MIN_MARK_CONTRAST = 5  # times the median of the finest detail
_MARK_REACH = 2.0  # pixels
_MIN_STRIPE_SHARE = 0.04  # of the energy in the steps from one column or row to the next


def without_static_layer(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """Two grey pictures of one shape, without the fine detail that is the same in both, at full contrast."""
    finer = _without_stripes(np.array([to_plane(a), to_plane(b)]))
    if (marks := _marks(finer)).any():
        known = (~marks).astype(np.float32)
        finer = np.array([_inpainted(plane * known, known) for plane in finer], np.int16)
    results = finer.astype(np.float32)
    for sigma, window in _OCTAVES:
        finer, bands = _split(finer, sigma)
        results -= bands * ((_correlation(bands, window) - _FADE_FROM) / (_FADE_TO - _FADE_FROM)).clip(0, 1)
    # An overlay wins where the scene is faint, and keypoints need contrast.
    low, high = results.min(), results.max()
    gain = 255 * GREY_STEP / max(high - low, GREY_STEP)
    return [to_pixels(((each - low) * gain - 128 * GREY_STEP).astype(np.int16)) for each in results]


def share_stripes(a: NDArray, b: NDArray, along: int) -> bool:
    """Whether most columns (`along` is 0) or rows (1) have an offset that is the same in both pictures."""
    steps = np.diff(np.array([a, b], np.float32), axis=2 - along)
    first, second = steps.mean(axis=1 + along)
    return bool(np.median(first * second) > _MIN_STRIPE_SHARE * np.mean(steps**2))  # A few lines are scenery.


def _without_stripes(planes: NDArray[np.int16]) -> NDArray[np.int16]:
    """The scene's own means go too, but those move with it."""
    values = planes.astype(np.float32)
    for along in (axis for axis in (0, 1) if share_stripes(planes[0], planes[1], axis)):
        values -= values.mean(axis=1 + along, keepdims=True)
    return values.clip(-128 * GREY_STEP, 127 * GREY_STEP).astype(np.int16)


def _split(planes: NDArray[np.int16], sigma: float) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
    """The planes blurred, and the detail that they lost."""
    coarser = np.array([blurred(plane, sigma) for plane in planes])
    return coarser, planes.astype(np.float32) - coarser


def _correlation(bands: NDArray[np.float32], window: float) -> NDArray[np.float32]:
    # Roots keep the products within the range that `local_mean` takes.
    first, second = np.copysign(np.sqrt(abs(bands) / (256 * GREY_STEP)), bands)
    return local_mean(first * second, window) / (local_mean((first**2 + second**2) / 2, window) + 1e-4)


def _marks(planes: NDArray[np.int16]) -> NDArray[np.bool_]:
    _, bands = _split(planes, 1.0)
    contrast = abs(bands).min(axis=0)
    is_strong = contrast > _MIN_MARK_CONTRAST * max(float(np.median(abs(bands[:, ::4, ::4]))), GREY_STEP / 4)
    return (
        local_mean(is_strong & (_correlation(bands, _MARK_REACH) > _MIN_MARK_CORRELATION), _MARK_REACH) > 0.02
    )


def _inpainted(weighted: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray:
    """Fill in where weights fall short of 1, from a halved copy (pull-push; Gortler et al., 1996)."""
    if max(weights.shape) == 1 or weights.min() > 0.5:
        return weighted / np.maximum(weights, 1e-6)
    sums, counts = (np.asarray(Image.fromarray(each).reduce(2)) for each in (weighted, weights))
    gains = 1 / np.maximum(counts, 0.25)  # One known pixel of the four is enough.
    around = Image.fromarray(_inpainted(sums * gains, counts * gains)).resize(
        weights.shape[::-1], Image.Resampling.BILINEAR
    )
    return weighted + (1 - weights) * np.asarray(around)
