"""The layout of a Gaussian pyramid: one picture at three blurs an octave.

Level `k`, counted over all octaves, has a blur of ``BASE_BLUR * 2**((k + 1) / 3)`` pixels of the
picture. Octave `o` holds levels ``3o`` to ``3o + 2``, and its pixel ``(x, y)`` is the picture's
``2**o * (x, y)``. Octave -1 is the picture doubled. All levels share one array, so that a kernel can
read a different one in each lane.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEVELS = 3
BASE_BLUR = 1.6
_SMALLEST_SIDE = 12


class Pyramid:
    """Room for the levels of an (H, W) picture. `whatwhere.keypoints.extrema` fills it.

    Attributes
    ----------
    values : (N,) int16 ndarray
        The planes of all levels, one after another.
    octaves : range
        The octaves that are filled. The last is the last with a side of 12 pixels, or else octave 0.
    """

    def __init__(self, shape: tuple[int, int], may_double: bool) -> None:
        height, width = shape
        shapes = [(2 * height - 1, 2 * width - 1) if may_double else (0, 0), shape]
        while min(height := (height + 1) // 2, width := (width + 1) // 2) >= _SMALLEST_SIDE:
            shapes.append((height, width))
        heights, widths = np.repeat(shapes, LEVELS, axis=0).T
        ends = np.cumsum(heights * widths)
        self._table = np.array([ends - heights * widths, widths, heights], np.int32)
        self.values = np.empty(ends[-1], np.int16)
        self.octaves = range(len(shapes) - 1)

    def octave(self, octave: int) -> NDArray[np.int16]:
        """The three planes of one octave, as a view."""
        start, width, height = self._table[:, LEVELS * (octave + 1)].tolist()
        return self.values[start : start + LEVELS * width * height].reshape(LEVELS, height, width)

    def plane(self, level: int) -> NDArray[np.int16]:
        """One level, as a view."""
        return self.octave(level // LEVELS)[level % LEVELS]

    def nearest_levels(self, blurs: ArrayLike) -> NDArray[np.intp]:
        """For each blur, in pixels of the picture, the filled level that comes closest."""
        levels = np.rint(LEVELS * np.log2(np.divide(blurs, BASE_BLUR))).astype(np.intp) - 1
        return np.minimum(np.maximum(levels, LEVELS * self.octaves.start), LEVELS * self.octaves.stop - 1)

    def locate(self, levels: NDArray[np.intp]) -> NDArray[np.int32]:
        """Three rows: where each level starts in `values`, its width and its height."""
        return self._table.take(levels + LEVELS, axis=1)


def level_blur(level: ArrayLike) -> NDArray[np.float64]:
    """A level's blur, in pixels of the picture."""
    return BASE_BLUR * np.exp2(np.add(level, 1) / LEVELS)


def level_step(level: ArrayLike) -> NDArray[np.float64]:
    """How many pixels of the picture lie between two of a level."""
    return np.exp2(np.floor_divide(level, LEVELS))
