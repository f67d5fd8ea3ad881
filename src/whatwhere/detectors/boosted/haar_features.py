"""Haar-like features: a random pool of them, and their values in training windows.

Within one picture, a feature compares two or three boxes in a row, the diagonals of four, or a box with its
surroundings. Across the pictures of `motion_layers`, it may also compare how much a box has changed with how
much it would have under a shift, or measure either alone. Values are in units of the window's contrast, as
`HaarTests` defines it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boosted.splits import LEVELS
from whatwhere.progress import ProgressTracker
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, load, store

#: In grey levels. A window with less contrast holds no object.
MIN_DEVIATION = 1.0
#: The picture, its change, and its change under each of four shifts.
MOTION_LAYERS = 6

# The columns and rows of equal parts, and then boxes of parts as x, y, width, height and weight.
_NO_BOX = 0, 0, 0, 0, 0
_PATTERNS = (
    (2, 1, (0, 0, 2, 1, -1), (1, 0, 1, 1, 2), _NO_BOX),
    (1, 2, (0, 0, 1, 2, -1), (0, 1, 1, 1, 2), _NO_BOX),
    (3, 1, (0, 0, 3, 1, -1), (1, 0, 1, 1, 3), _NO_BOX),
    (1, 3, (0, 0, 1, 3, -1), (0, 1, 1, 1, 3), _NO_BOX),
    (2, 2, (0, 0, 2, 2, -1), (0, 0, 1, 1, 2), (1, 1, 1, 1, 2)),
    (3, 3, (0, 0, 3, 3, -1), (1, 1, 1, 1, 9), _NO_BOX),
    (1, 1, (0, 0, 1, 1, 1), _NO_BOX, _NO_BOX),
    (1, 1, (0, 0, 1, 1, 1), (0, 0, 1, 1, -1), _NO_BOX),
)
_AMOUNT, _DIRECTION = 6, 7  # the last two, which are for motion only
_PATTERN_WEIGHTS = np.array([3, 3, 2, 2, 1, 1, 2, 2])
_STILL_SHARE = 0.5  # of the features of a pair of frames
_BATCH = 128  # windows
_MAX_RANGE_SAMPLES = 512  # windows, from which each feature's range is estimated
_SPREAD = 2.5  # standard deviations to either side, which the levels cover


class Rectangles(NamedTuple):
    """Features of up to three boxes each, with the arrays of `HaarTests`."""

    boxes: NDArray[np.int32]
    weights: NDArray[np.float32]
    layers: NDArray[np.int32]

    def take(self, which: NDArray) -> "Rectangles":
        return Rectangles(self.boxes[which], self.weights[which], self.layers[which])


def motion_layers(frame: NDArray[np.uint8], previous: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`frame`, and its absolute differences from `previous` as it is, and moved up, down, left and right."""
    (height, width), around = frame.shape, np.pad(previous, 1, "edge")
    layers = np.empty((MOTION_LAYERS, height, width), np.uint8)
    layers[0] = frame
    for layer, (y, x) in zip(layers[1:], ((1, 1), (2, 1), (0, 1), (1, 2), (1, 0)), strict=True):
        shifted = around[y : y + height, x : x + width]
        np.subtract(np.maximum(frame, shifted), np.minimum(frame, shifted), out=layer)
    return layers


def random_rectangles(extent: tuple[int, ...], count: int, random: np.random.Generator) -> Rectangles:
    """For windows of (layers, height, width), each at least 3 pixels wide and high."""
    moves = (random.random(count) > _STILL_SHARE) & (extent[0] > 1)
    still, moving = (
        random.choice(len(each), count, p=each / each.sum())
        for each in (_PATTERN_WEIGHTS[:_AMOUNT], _PATTERN_WEIGHTS)
    )
    kinds, window = np.where(moves, moving, still), np.array(extent[:0:-1])
    grids = np.array([pattern[:2] for pattern in _PATTERNS])[kinds]
    parts = np.array([pattern[2:] for pattern in _PATTERNS])[kinds]
    # Small parts are the likelier, as they have more places to be in.
    units = 1 + (random.triangular(0, 0, 1, (count, 2)) * (window // grids)).astype(int)
    boxes = parts[..., :4] * np.tile(units, 2)[:, None]
    boxes[..., :2] += random.integers(window - units * grids + 1)[:, None] * (parts[..., 4:] != 0)
    layers = (moves * random.integers(1, MOTION_LAYERS, count))[:, None].repeat(3, axis=1)
    directed = np.flatnonzero(kinds == _DIRECTION)
    layers[directed, 0], layers[directed, 1] = 1, random.integers(2, MOTION_LAYERS, len(directed))
    return Rectangles(boxes.astype(np.int32), parts[..., 4].astype(np.float32), layers.astype(np.int32))


def deviations(windows: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The contrast of each of (N, layers, height, width) windows."""
    return windows[:, 0, 1:-1, 1:-1].std(axis=(1, 2))


class HaarEvaluator:
    """Gives the values of `features` in windows of `extent` (layers, height, width)."""

    def __init__(self, features: Rectangles, extent: tuple[int, ...]) -> None:
        self._weights, self._extent = features.weights, extent
        x, y, width, height = features.boxes.transpose(2, 0, 1)[..., None]
        rows = features.layers[..., None] * (extent[1] + 1) + y + height * [0, 0, 1, 1]
        self._corners = np.ascontiguousarray(rows * (extent[2] + 1) + x + width * [0, 1, 0, 1], np.uint32)

    def values(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(features, windows). Each window is a lane of the integral images."""
        (layers, height, width), count = self._extent, len(windows)
        lanes = count + -count % LANES
        sums = np.zeros((layers, height + 1, width + 1, lanes), np.int32)
        sums[:, 1:, 1:, :count] = windows.transpose(1, 2, 3, 0)
        gains, values = np.zeros(lanes, np.float32), np.empty((len(self._weights), lanes), np.float32)
        gains[:count] = 1 / ((height - 2) * (width - 2) * np.maximum(deviations(windows), MIN_DEVIATION))
        _evaluate(sums, sums.reshape(-1, lanes), self._corners, self._weights, gains, values)
        return values[:, :count]

    def levels(
        self, windows: NDArray[np.uint8], tracker: ProgressTracker
    ) -> tuple[NDArray[np.uint8], NDArray, NDArray]:
        """The quantised `values`, and for each feature where level 0 starts and how wide a level is."""
        typical = self.values(windows[:: len(windows) // _MAX_RANGE_SAMPLES + 1])
        reach = _SPREAD * typical.std(axis=1, keepdims=True) + np.float32(1e-6)
        starts, widths = typical.mean(axis=1, keepdims=True) - reach, 2 * reach / LEVELS
        levels = np.empty((len(typical), len(windows)), np.uint8)

        def fill(start: int) -> None:
            values = self.values(windows[start : start + _BATCH])
            values -= starts
            values /= widths
            levels[:, start : start + _BATCH] = values.clip(0, LEVELS - 1, out=values)

        tracker.map(fill, range(0, len(windows), _BATCH))
        return levels, starts[:, 0], widths[:, 0]


@inline
def _box(sums: NDArray, corners: NDArray, at: int) -> Vector:
    top = load(sums[corners[1]], at) - load(sums[corners[0]], at)
    return convert(load(sums[corners[3]], at) - load(sums[corners[2]], at) - top, np.float32)


@kernel
def _evaluate(
    pixels: NDArray, sums: NDArray, corners: NDArray, weights: NDArray, gains: NDArray, values: NDArray
) -> None:
    """Turn (layers, height, width, windows) `pixels` into integral images, and fill the features' `values`.

    `sums` is `pixels` with a row for each place, and the (features, 3, 4) `corners` index those rows.
    `weights` has a value for each box, and `gains` one for each window.
    """
    layers, height, width, lanes = pixels.shape
    for layer in range(layers):
        for y in range(1, height):
            row, above = pixels[layer, y], pixels[layer, y - 1]
            for lane in range(0, lanes, LANES):
                so_far = load(row, lane)
                for at in range(lanes + lane, width * lanes, lanes):
                    so_far += load(row, at)
                    store(row, at, so_far + load(above, at))
    for feature in range(len(values)):
        boxes, own = corners[feature], weights[feature]
        for at in range(0, lanes, LANES):
            value = _box(sums, boxes[0], at) * own[0] + _box(sums, boxes[1], at) * own[1]
            if own[2]:
                value += _box(sums, boxes[2], at) * own[2]
            store(values[feature], at, value * load(gains, at))
