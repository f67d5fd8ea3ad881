"""A mixture of Gaussians for the colour of each pixel of a video.

The model is Stauffer and Grimson's (CVPR 1999), with the updates and constants of Zivkovic (ICPR 2004).
A colour is background if it is near a mode, and the modes that weigh more than that one do not already
account for the background's share. It is shadow if it is such a mode's colour, dimmed (Horprasert,
Harwood and Davis 1999). Modes are never sorted, so that a vector of pixels takes one path together.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.transforms import dot, minus
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    Mask,
    Vector,
    lane_bits,
    load,
    maximum,
    minimum,
    scratch,
    splat,
    store,
    where,
)

STILL, SHADOW, MOVING = range(3)

_MODES = 3
_MATCH_THRESHOLD = 16.0  # the squared Mahalanobis distance within which a colour matches a mode
_UPDATE_THRESHOLD = 9.0  # the same, within which it updates the mode
_INITIAL_VARIANCE = 15.0  # grey levels squared, as are the next two
_MIN_VARIANCE = 4.0
_MAX_VARIANCE = 75.0
_BACKGROUND_RATIO = 0.9
_COMPLEXITY_PRIOR = 0.05  # drives the weight of an unused mode to zero
_WEIGHT, _VARIANCE, _RED, _GREEN, _BLUE = (field * LANES for field in range(5))
_MODE_SIZE = 5 * LANES
_CHUNK = 256  # pixels that are split into channels at a time


class PixelMixtures:
    """The mixtures of `count` pixels, with nothing learned yet."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._modes = np.zeros((-(-count // LANES), _MODES, 5, LANES), np.float32)

    def update(self, colours: NDArray[np.uint8], rate: float, min_shadow_ratio: float) -> NDArray[np.uint8]:
        """Label each of the RGB `colours` `STILL`, `SHADOW` or `MOVING`, and learn from it at `rate`."""
        labels, flat = np.empty(len(self._modes) * LANES, np.uint8), colours.reshape(-1)
        in_parallel(
            lambda share: _update(flat, *share, rate, min_shadow_ratio, self._modes, labels),
            shares(self._count, 2**15, _CHUNK),
        )
        return labels[: self._count]

    def dominant_means(self) -> NDArray[np.uint8]:
        """The (count, 3) colours of the heaviest modes."""
        heaviest = self._modes[:, :, :1].argmax(axis=1, keepdims=True)
        means = np.take_along_axis(self._modes[:, :, 2:], heaviest, axis=1)[:, 0]
        return np.rint(means).astype(np.uint8).swapaxes(1, 2).reshape(-1, 3)[: self._count]


@inline
def _mean(modes: NDArray, at: int) -> tuple:
    return load(modes, at + _RED), load(modes, at + _GREEN), load(modes, at + _BLUE)


@inline
def _is_background(modes: NDArray, weight: Vector) -> Mask:
    """Whether the mode of this `weight` is among the heaviest."""
    heavier = splat(np.float32(0))
    for mode in range(_MODES):
        other = load(modes, mode * _MODE_SIZE + _WEIGHT)
        heavier += where(other > weight, other, 0)
    return (weight > 0) & (heavier < _BACKGROUND_RATIO)


@inline
def _is_shadow(modes: NDArray, colour: tuple, min_ratio: float) -> Mask:
    heaviest = splat(np.float32(0))
    for at in range(0, _MODES * _MODE_SIZE, _MODE_SIZE):
        mean = _mean(modes, at)
        ratio = dot(colour, mean) / dot(mean, mean)
        distortion = minus(colour, (mean[0] * ratio, mean[1] * ratio, mean[2] * ratio))
        same_hue = (
            dot(distortion, distortion) < load(modes, at + _VARIANCE) * ratio * ratio * _MATCH_THRESHOLD
        )
        dimmed = same_hue & (ratio >= min_ratio) & (ratio < 1)
        heaviest = maximum(where(dimmed, load(modes, at + _WEIGHT), 0), heaviest)
    return _is_background(modes, heaviest)


@inline
def _learn(modes: NDArray, colour: tuple, owner: Vector, is_new: Mask, rate: float) -> None:
    """Move the `owner` towards the colour, or where it `is_new`, start it afresh there."""
    total = splat(np.float32(0))
    for mode in range(_MODES):
        at, owns = mode * _MODE_SIZE, owner == mode
        weight = maximum(load(modes, at + _WEIGHT) * (1 - rate) - rate * _COMPLEXITY_PRIOR, 0)
        if lane_bits(owns):
            weight = where(owns, where(is_new, 0, weight) + rate, weight)
            gain, mean = where(owns, rate / weight, 0), _mean(modes, at)
            change, variance = minus(colour, mean), load(modes, at + _VARIANCE)
            variance += (dot(change, change) - variance) * gain
            variance = minimum(maximum(variance, _MIN_VARIANCE), _MAX_VARIANCE)
            store(modes, at + _VARIANCE, where(owns & is_new, _INITIAL_VARIANCE, variance))
            store(modes, at + _RED, mean[0] + change[0] * gain)
            store(modes, at + _GREEN, mean[1] + change[1] * gain)
            store(modes, at + _BLUE, mean[2] + change[2] * gain)
        store(modes, at + _WEIGHT, weight)
        total += weight
    scale = 1 / total
    for at in range(_WEIGHT, _MODES * _MODE_SIZE, _MODE_SIZE):
        store(modes, at, load(modes, at) * scale)


@inline
def _label_and_learn(modes: NDArray, colour: tuple, rate: float, min_shadow_ratio: float) -> Vector:
    nearest_weight = owner_weight = owner = lightest = splat(np.float32(0))
    least_weight = splat(np.float32(2))
    for mode in range(_MODES):
        at = mode * _MODE_SIZE
        weight = load(modes, at + _WEIGHT)
        lightest, least_weight = where(weight < least_weight, mode, lightest), minimum(weight, least_weight)
        if lane_bits(weight > owner_weight):  # Otherwise it can neither own nor explain any of the colours.
            change, variance = minus(colour, _mean(modes, at)), load(modes, at + _VARIANCE)
            distance = dot(change, change)
            nearest_weight = maximum(where(distance < variance * _MATCH_THRESHOLD, weight, 0), nearest_weight)
            owns = (distance < variance * _UPDATE_THRESHOLD) & (weight > owner_weight)
            owner, owner_weight = where(owns, mode, owner), where(owns, weight, owner_weight)

    labels = splat(np.float32(STILL))
    if lane_bits(nearest_weight <= 1 - _BACKGROUND_RATIO):
        changed = where(_is_shadow(modes, colour, min_shadow_ratio), SHADOW, labels + MOVING)
        labels = where(_is_background(modes, nearest_weight), labels, changed)
    _learn(modes, colour, where(owner_weight > 0, owner, lightest), owner_weight == 0, rate)
    return labels


@kernel
def _update(
    colours: NDArray,
    start: int,
    stop: int,
    rate: float,
    min_shadow_ratio: float,
    modes: NDArray,
    labels: NDArray,
) -> None:
    """Label the flat RGB `colours` from `start` to `stop`, and update their (N, 3, 5, LANES) `modes`."""
    red, green, blue = scratch(_CHUNK, np.uint8), scratch(_CHUNK, np.uint8), scratch(_CHUNK, np.uint8)
    for x in range(_CHUNK):
        red[x] = green[x] = blue[x] = 0
    for first in range(start, stop, _CHUNK):
        count, chunk = min(_CHUNK, stop - first), colours[3 * first :]
        for x in range(count):
            red[x], green[x], blue[x] = chunk[3 * x], chunk[3 * x + 1], chunk[3 * x + 2]
        for x in range(0, count, LANES):
            colour = load(red, x, np.float32), load(green, x, np.float32), load(blue, x, np.float32)
            found = _label_and_learn(modes[(first + x) // LANES], colour, rate, min_shadow_ratio)
            store(labels, first + x, found)
