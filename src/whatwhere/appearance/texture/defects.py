"""Blemishes: how far the strongest spot, slope and line of a picture stand out from its usual texture.

A scratch or a dent covers a hundredth of a picture, so histograms and means all but lose it. Here each
filter's extreme responses are measured against its usual one, after Kumar and Pang, "Defect detection in
textured materials using Gabor filters", 2002, but with the picture as its own flawless sample.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture, load
from whatwhere.image.filters.gaussian import GREY_STEP, blurred, to_plane

_OCTAVES, _OCTAVES_WITH_LINES = 4, 2
_ANGLES = np.arange(16) * np.pi / 16
_SPANS, _LENGTH = 2 ** np.arange(5), 32  # A line is summed by doubling its length.
_STEPS = np.rint(np.c_[np.sin(_ANGLES), np.cos(_ANGLES)][:, None] * _SPANS[:, None])
_FAINTEST = GREY_STEP / 20  # Less is the rounding of grey levels.


def blemishes(picture: Picture) -> NDArray[np.float32]:
    """For a `prepared` picture, the logarithms of 16 ratios: of spots, slopes and lines, by scale."""
    plane, ratios = to_plane(load(picture).pixels) >> 1, []
    for octave in range(_OCTAVES):
        smooth = blurred(plane, 1)
        spots = smooth - blurred(plane, 2)
        ratios += [*_extremes(spots), _extremes(_slopes(smooth))[0]]
        if octave < _OCTAVES_WITH_LINES:
            ratios += [*_lines(spots)]
        plane = _halved(smooth)
    return np.log1p(ratios, dtype=np.float32)


def _extremes(responses: NDArray, area: int | None = None) -> tuple[float, float]:
    """The highest and the lowest, in units of the mean size over an `area`, which leaves margins out."""
    usual = float(abs(responses).sum(dtype=np.float32)) / (area or responses.size) + _FAINTEST
    return max(float(responses.max()), 0) / usual, max(-float(responses.min()), 0) / usual


def _slopes(plane: NDArray[np.int16]) -> NDArray[np.float32]:
    falling, rising = plane[1:, 1:] - plane[:-1, :-1], plane[1:, :-1] - plane[:-1, 1:]
    return np.sqrt(np.square(falling, dtype=np.float32) + np.square(rising, dtype=np.float32))


def _halved(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    rows = plane[:-1:2] + plane[1::2]
    return (rows[:, :-1:2] + rows[:, 1::2]) >> 2


def _lines(spots: NDArray[np.int16]) -> NDArray[np.float64]:
    """Each direction has its own unit, so the threads of a weave or the grain of wood do not stand out."""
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
