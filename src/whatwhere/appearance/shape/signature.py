"""One vector for a silhouette, which position, scale, rotation and mirroring do not change.

Its first half holds Fourier descriptors (Zahn and Roskies 1972) of several functions along the outline: the
distance from the centre, and at five scales the length of a chord and the outline's height above it. Their
magnitudes ignore where the outline starts and which way it runs. Its second half is the mean of the
inner-distance shape contexts and of their mirror images.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.context import SECTORS, mirrored
from whatwhere.appearance.shape.inner_distance import RINGS, inner_histograms
from whatwhere.appearance.shape.outline import outline_points
from whatwhere.image import ImageLike

_POINTS = 128
_HALF_CHORDS = np.array([[2], [4], [8], [16], [32]])  # from a point to each end of its chord
_HARMONICS = 16
_DISTINCT_SECTORS = np.arange(-SECTORS // 4, SECTORS // 4 + 1)  # The others mirror these.


def shape_signature(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.float32]:
    """232 numbers of unit length, to compare by Euclidean distance or give to a classifier.

    They are all 0 if the figure is absent, or too small to have an outline.
    """
    points = outline_points(image, _POINTS, mask)
    points -= points.mean()
    spacing = abs(np.diff(points)).mean()
    if spacing < 1e-6:
        return np.zeros((1 + 2 * len(_HALF_CHORDS)) * _HARMONICS + RINGS * len(_DISTINCT_SECTORS), np.float32)
    before, after = (points.take(np.arange(_POINTS) + way * _HALF_CHORDS, mode="wrap") for way in (-1, 1))
    arcs = 2 * spacing * _HALF_CHORDS
    chords = (after - before) / arcs
    heights = 2 * ((before - points) / arcs * chords.conjugate()).imag / np.maximum(abs(chords), 0.05)
    functions = np.vstack([abs(points) / abs(points).mean(), abs(chords), heights])
    spectra = abs(np.fft.rfft(functions)[:, :_HARMONICS])

    contexts = inner_histograms(points)
    pooled = (contexts + mirrored(contexts)).sum(axis=0).reshape(RINGS, SECTORS)[:, _DISTINCT_SECTORS]
    halves = [half.ravel() / (2 * half.sum()) for half in (spectra, pooled)]
    return np.sqrt(np.concatenate(halves, dtype=np.float32))
