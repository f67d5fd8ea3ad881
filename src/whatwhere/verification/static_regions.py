"""What stays in place in the frame while the scene moves: bars, overlays, date stamps and sensor defects.

Such things match at zero shift, and often better than the scene does at its own. They are found where the
pictures' gradients agree with no alignment at all, and are then masked.

T. Dekel, M. Rubinstein, C. Liu and W. Freeman, "On the effectiveness of visible watermarks", CVPR 2017.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import blurred, to_plane
from whatwhere.verification.edge_cells import edge_field

_WINDOW = 3.0  # pixels: the deviation of the Gaussian within which gradients are correlated
_MIN_CORRELATION = 0.7
_MIN_DETAIL = 0.08  # a mean squared edge vector
_MIN_MOVING_SHARE = 0.05  # of the detail
_MIN_SIDE = 32  # pixels
_FIXED_POINT = 8192  # Planes of int16 blur fastest.
_TOLERANCE = 12  # grey levels, by which compression changes a pixel
_CHANGE_WEIGHT = 2  # A changed pixel speaks against a bar more than a static edge speaks for it.
_MAX_CHANGED_IN_BAR = 0.3  # of a row, such as a clock
_MAX_CHANGED_IN_BLANK = 0.002
_MIN_EDGES_IN_BAR = 0.25  # pixels of static edges, as a share of the bar's length


class Bars(NamedTuple):
    """How many rows or columns along each side are the same in every picture."""

    top: int
    bottom: int
    left: int
    right: int


def static_mask(pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.bool_] | None:
    """Where two or more grey pictures of one shape show the same thing, bars included, and a little around.

    None if nothing is static, if next to nothing else is shown, or if the shapes differ.
    """
    if not _are_comparable(pictures):
        return None
    height = len(pictures[0])
    mask, has_detail = shared_detail(edge_field(to_plane(pixels))[:, :height] for pixels in pictures)
    top, bottom, left, right = static_bars(pictures)
    mask[:top] = mask[height - bottom :] = mask[:, :left] = mask[:, mask.shape[1] - right :] = True
    is_moving = np.count_nonzero(has_detail & ~mask) > _MIN_MOVING_SHARE * np.count_nonzero(has_detail)
    return mask if is_moving and mask.any() else None


def shared_detail(edge_fields: Iterable[NDArray[np.float32]]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where two or more (2, H, W) edge fields agree, and a little around, and where they have detail."""
    total: Any = 0
    energy: Any = 0
    count = 0
    for edges in edge_fields:
        total, energy, count = total + edges, energy + np.square(edges).sum(axis=0), count + 1
    # The square of a sum, less its squares, is the sum of the products of all pairs.
    agreement = local_mean((np.square(total).sum(axis=0) - energy) / (count * (count - 1)))
    detail = local_mean(energy / count)
    has_detail = detail > _MIN_DETAIL
    return local_mean(has_detail & (agreement > _MIN_CORRELATION * detail)) > 0.1, has_detail


def static_bars(pictures: Sequence[NDArray[np.uint8]]) -> Bars:
    """The headers, footers, side bars and letterboxes of grey pictures of one shape.

    A bar may hold something small that changes, such as a clock. It takes in the blank rows beside it, which
    cannot be told from its own.
    """
    if not _are_comparable(pictures):
        return Bars(0, 0, 0, 0)
    lowest, highest = np.minimum.reduce(pictures), np.maximum.reduce(pictures)
    changed = highest - lowest > _TOLERANCE
    if not changed.any():
        return Bars(0, 0, 0, 0)
    planes = np.stack([lowest.astype(np.int16), highest.astype(np.int16)])
    across = planes.swapaxes(1, 2)
    return Bars(
        _bar(planes, changed),
        _bar(planes[:, ::-1], changed[::-1]),
        _bar(across, changed.T),
        _bar(across[:, ::-1], changed.T[::-1]),
    )


def _are_comparable(pictures: Sequence[NDArray[np.uint8]]) -> bool:
    shapes = {pixels.shape for pixels in pictures}
    return len(pictures) > 1 and len(shapes) == 1 and min(pictures[0].shape) >= _MIN_SIDE


def local_mean(values: NDArray, window: float = _WINDOW) -> NDArray:
    """The Gaussian mean of values between -1 and 1."""
    return blurred((values * np.float32(_FIXED_POINT)).astype(np.int16), window) / np.float32(_FIXED_POINT)


def _bar(extremes: NDArray[np.int16], changed: NDArray[np.bool_]) -> int:
    """The height of the top bar, from (2, H, W): each pixel's lowest and highest value in any picture."""
    length, changes = changed.shape[1], np.count_nonzero(changed, axis=1)
    end = min(_first(changes > _MAX_CHANGED_IN_BAR * length), len(changes) - 1)
    lowest, highest = extremes[:, : end + 1]
    # An edge towards the next row is static if every picture has it, with the same sign.
    is_edge = np.maximum(lowest[1:] - highest[:-1], lowest[:-1] - highest[1:]) > _TOLERANCE
    edges = np.count_nonzero(is_edge & ~changed[:end], axis=1)
    gains = np.cumsum([0, *(edges - _CHANGE_WEIGHT * changes[:end])])
    last = int(gains.argmax())
    if gains[last] < _MIN_EDGES_IN_BAR * length:
        return 0
    height = last + _first(changes[last:] > _MAX_CHANGED_IN_BLANK * length)
    return height if height < len(changes) else 0


def _first(marks: NDArray[np.bool_]) -> int:
    return int(marks.argmax()) if marks.any() else len(marks)
