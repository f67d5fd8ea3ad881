"""Local descriptors of any kind, as the encodings take them: rows of numbers, and where each lies."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import BinaryFeatures, Features

Described: TypeAlias = Features | NDArray
Size: TypeAlias = tuple[float, float]

_MAX_VALUE = 1e12  # Sums of squares must fit float32.
_MAX_SAMPLE = 100_000


class DescriptorSample(NamedTuple):
    """Descriptors in random order, and their `positions_of` if those were asked for."""

    rows: NDArray
    positions: NDArray[np.float32] | None


def rows_of(features: Described, width: int | None = None) -> NDArray:
    """The descriptors as (N, D) bytes or float32, with a column for each bit of binary ones."""
    rows = _descriptors(features)
    if isinstance(features, BinaryFeatures):
        rows = np.unpackbits(rows, axis=1).astype(np.float32)
    elif rows.dtype != np.uint8:
        if not (rows.min(initial=0) > -_MAX_VALUE and rows.max(initial=0) < _MAX_VALUE):
            raise ArgumentError(f"descriptors must be finite, and below {_MAX_VALUE:g} in size")
        rows = rows.astype(np.float32, copy=False)
    if len(rows) and width not in (None, rows.shape[1]):
        raise ArgumentError(
            f"the codebook is for descriptors of {width} values, and these have {rows.shape[1]}"
        )
    return rows


def positions_of(features: Described, size: Size | None = None) -> NDArray[np.float32]:
    """Each ``(x, y)`` scaled to 0..1. With no `size`, the points are taken to have equal margins."""
    if not isinstance(features, Features):
        raise ArgumentError("a pyramid or positions need Features, since bare descriptors have no points")
    points = features.points.astype(np.float32) + 0.5
    if not np.isfinite(points).all():
        raise ArgumentError("points must be finite")
    if size is None:
        extent = [max(axis.min() + axis.max(), 1) if len(axis) else 1 for axis in points.T]
    elif np.shape(size) == (2,) and size[0] > 0 and size[1] > 0:
        extent = list(size)
    else:
        raise ArgumentError(f"size must be the picture's (width, height), got {size!r}")
    return np.clip(points / np.array(extent, np.float32), 0, 1)


def pictures_of(descriptors: Described | Iterable[Described]) -> list[Described]:
    """A list with an item for each picture."""
    is_one = isinstance(descriptors, Features) or getattr(descriptors, "ndim", None) == 2
    return [descriptors] if is_one else list(descriptors)  # type: ignore[list-item, arg-type]


def sample(
    pictures: list[Described], count: int, seed: int, with_positions: bool = False
) -> DescriptorSample:
    """Draw at most `count` of all the pictures' descriptors, without joining them first."""
    starts = np.cumsum([0] + [len(_descriptors(each)) for each in pictures])
    if not starts[-1]:
        raise ArgumentError("a codebook cannot be trained without any descriptor")
    chosen = np.random.default_rng(seed).choice(
        starts[-1], min(count, _MAX_SAMPLE, starts[-1]), replace=False
    )
    ordered = np.sort(chosen)
    rows, positions = [], []
    for picture, start, own in zip(
        pictures, starts, np.split(ordered, np.searchsorted(ordered, starts[1:])), strict=False
    ):
        if len(own):
            rows.append(rows_of(picture).take(own - start, axis=0))
            if with_positions:
                positions.append(positions_of(picture).take(own - start, axis=0))
    if len(widths := {each.shape[1] for each in rows}) > 1 or 0 in widths:
        raise ArgumentError(f"descriptors must all have one length above 0, got {sorted(widths)}")
    order = np.searchsorted(ordered, chosen)
    return DescriptorSample(
        np.concatenate(rows).take(order, axis=0), np.concatenate(positions)[order] if positions else None
    )


def _descriptors(features: Described) -> NDArray:
    rows = features.descriptors if isinstance(features, Features) else np.asarray(features)
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise ArgumentError(f"descriptors must be Features or (N, D) numbers, got {rows.dtype} {rows.shape}")
    return rows
