"""The windows of a class: how many aspect ratios its boxes need, and where a window lies on a box."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.protocols import Shape
from whatwhere.detectors.training.images import Instance
from whatwhere.geometry.boxes import sides_of

_MAX_ASPECT_ERROR = 0.38  # A box whose log aspect ratio is this near a window's has an IoU of 0.7 with it.
_MAX_WINDOWS = 3  # for one class
_MIN_BOXES = 8  # for one window
_MAX_LOG_ASPECT = math.log(8)
_CONTEXT = 0.2  # of an object's size, on every side


class Layout(NamedTuple):
    """A window of `shape`, with the object's box of ``(width, height)`` cells in its middle."""

    shape: Shape
    inner: tuple[float, float]


def by_aspect(found: Sequence[Instance]) -> Iterator[tuple[float, list[Instance]]]:
    """The log aspect ratio of each window that a class needs, and the completed boxes that it learns from."""
    aspects = _log_aspects(found)
    whole = np.array([not _is_cut(box, image.frames[0]).any() for image, box in found])
    median = float(np.median(aspects[whole] if whole.mean() >= 0.5 else aspects))
    found = [(image, _completed(box, image.frames[0], median)) for image, box in found]
    centres = _choose_aspects(aspects := _log_aspects(found))
    for centre, members in zip(centres.tolist(), _members(aspects, centres).T, strict=True):
        if members.any():
            yield centre, [found[at] for at in np.flatnonzero(members)]


def _choose_aspects(aspects: NDArray) -> NDArray[np.float64]:
    """The fewest log aspect ratios that serve nearly all these, each with enough boxes to learn from."""
    chosen = np.array([np.median(aspects)])
    for count in range(2, _MAX_WINDOWS + 1):
        if np.mean(abs(aspects[:, None] - chosen).min(axis=1) <= _MAX_ASPECT_ERROR) >= 0.9:
            break
        centres = np.quantile(aspects, (np.arange(count) + 0.5) / count)
        for _ in range(10):
            nearest = abs(aspects[:, None] - centres).argmin(axis=1)
            centres = np.array([aspects[nearest == at].mean() for at in np.unique(nearest)])
        if len(centres) == count and _members(aspects, centres).sum(axis=0).min() >= _MIN_BOXES:
            chosen = centres
    return chosen.clip(-_MAX_LOG_ASPECT, _MAX_LOG_ASPECT)


def _members(aspects: NDArray, centres: NDArray) -> NDArray[np.bool_]:
    """(boxes, windows): which boxes train each window. They are shared, as they are often few."""
    distances = abs(aspects[:, None] - centres)
    return distances <= np.maximum(distances.min(axis=1, keepdims=True), 1.2 * _MAX_ASPECT_ERROR)


def layout(aspect: float, cells_across: float, with_context: bool) -> Layout:
    width, height = cells_across * math.exp(aspect / 2), cells_across * math.exp(-aspect / 2)
    around = 2 * _CONTEXT * cells_across * with_context
    return Layout((max(round(height + around), 2), max(round(width + around), 2)), (width, height))


def _log_aspects(found: Sequence[Instance]) -> NDArray[np.float64]:
    widths, heights = sides_of(np.array([box for _, box in found])).T
    return np.log(widths / heights)


def _is_cut(boxes: NDArray, pixels: NDArray) -> NDArray[np.bool_]:
    """Which of the four edges of each box lie on the picture's border."""
    return np.concatenate([boxes[..., :2] < 1, boxes[..., 2:] > np.array(pixels.shape[1::-1]) - 2], axis=-1)


def _completed(box: NDArray, pixels: NDArray, aspect: float) -> NDArray[np.float64]:
    """A box that the border has truncated, extended towards the usual `aspect` by at most half its side."""
    whole, cut, sides = box.copy(), _is_cut(box, pixels), sides_of(box)
    missing = np.clip(sides[::-1] * np.exp([aspect, -aspect]) - sides, 0, sides / 2)
    for axis in range(2):
        if cut[axis] != cut[axis + 2]:
            whole[axis + 2 * cut[axis + 2]] += missing[axis] * (1 if cut[axis + 2] else -1)
    return whole
