"""The feature ``blemishes``: how far a picture's strongest blob, edge and line stand out from its texture.

A scratch or a dent covers a hundredth of a picture, so histograms and means all but lose it. Here each
filter's extreme responses are divided by its mean response, after Kumar and Pang, "Defect detection in
textured materials using Gabor filters", 2002, but with the picture as its own defect-free sample.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture, load
from whatwhere.image.filters.gaussian import GREY_STEP, blurred, to_plane

_OCTAVES = 4
_OCTAVES_WITH_LINES = 2
_ANGLES = np.arange(16) * np.pi / 16
_LENGTH = 32  # pixels, of a line
_SPANS = 2 ** np.arange(5)  # A line is summed by doubling its length.
_STEPS = np.rint(np.c_[np.sin(_ANGLES), np.cos(_ANGLES)][:, None] * _SPANS[:, None])
_NOISE_FLOOR = GREY_STEP / 20  # Less is the rounding of grey levels.


def blemishes(picture: Picture) -> NDArray[np.float32]:
    """The logarithms of 16 ratios, for blobs, gradients and lines by octave, in a picture of 32 pixels or
    more.
    """
    plane, ratios = to_plane(load(picture).pixels) >> 1, []
    for octave in range(_OCTAVES):
        smooth = blurred(plane, 1)
        spots = smooth - blurred(plane, 2)
        ratios += [*_extremes(spots), _extremes(_gradient_magnitude(smooth))[0]]
        if octave < _OCTAVES_WITH_LINES:
            ratios += [*_lines(spots)]
        plane = _halved(smooth)
    return np.log1p(ratios, dtype=np.float32)


def _extremes(responses: NDArray, area: int | None = None) -> tuple[float, float]:
    """The highest and the lowest response, over the mean magnitude in an `area` that leaves out padding."""
    mean = float(abs(responses).sum(dtype=np.float32)) / (area or responses.size) + _NOISE_FLOOR
    return max(float(responses.max()), 0) / mean, max(-float(responses.min()), 0) / mean


def _gradient_magnitude(plane: NDArray[np.int16]) -> NDArray[np.float32]:
    falling, rising = plane[1:, 1:] - plane[:-1, :-1], plane[1:, :-1] - plane[:-1, 1:]
    return np.sqrt(np.square(falling, dtype=np.float32) + np.square(rising, dtype=np.float32))


def _halved(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    rows = plane[:-1:2] + plane[1::2]
    return (rows[:, :-1:2] + rows[:, 1::2]) >> 2


def _lines(spots: NDArray[np.int16]) -> NDArray[np.float64]:
    """The extremes of sums along lines. Each direction is normalised alone, to ignore a weave or grain."""
    # With a margin as wide as a line is long, a step in any direction is one offset in the flat array.
    reduced = (spots + _LENGTH // 4) // (_LENGTH // 2)  # so that the sums fit
    padded = np.pad(reduced, ((_LENGTH, _LENGTH), (0, _LENGTH)))
    found = []
    for offsets in abs(_STEPS @ (padded.shape[1], 1)).astype(int):
        sums = padded.ravel()
        for offset in offsets:
            sums = sums[:-offset] + sums[offset:]
        found.append(_extremes(sums, spots.size))
    return np.max(found, axis=0)
