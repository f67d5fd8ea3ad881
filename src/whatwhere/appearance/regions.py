"""Computing any feature on the cells of a grid, or on sliding windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.colour.histogram import box_histograms, colour_histogram
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, Picture, load_masked
from whatwhere.image.resample.resize import resized
from whatwhere.simd import in_parallel

Feature: TypeAlias = Callable[..., ArrayLike]
IntOrPair: TypeAlias = int | tuple[int, int]

_MAX_REGIONS = 10**6
_MAX_VALUES = 2**29  # 2 GB
_BATCH = 8  # the most regions that a thread takes at a time


@dataclass(frozen=True, eq=False)
class Regions:
    """Parts of a picture, and a feature's values for each.

    Attributes
    ----------
    boxes : (N, 4) ndarray
        The outer edges ``x0, y0, x1, y1``, in reading order, one scale after another.
    values : (N, D) float32 ndarray
    """

    boxes: NDArray[np.float64] = field(repr=False)
    values: NDArray[np.float32] = field(repr=False)

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"Regions({len(self)} of {self.values.shape[1]} values)"


class _CellGrid(NamedTuple):
    """Equal cells of one picture, and the (N, 2) ``(x, y)`` of their top-left pixels."""

    picture: Picture
    size: tuple[int, int]
    corners: NDArray[np.int64]


def on_grid(
    image: ImageLike,
    feature: Feature = colour_histogram,
    rows: int = 4,
    columns: int = 4,
    *,
    overlap: float = 0.0,
    mask: ImageLike | None = None,
) -> Regions:
    """Describe each of `rows` x `columns` equal cells that cover the picture. One cell is the whole.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    feature : callable
        Takes an (h, w, 3) uint8 array and gives numbers, which are flattened. Where a cell is partly
        masked or transparent, it is also passed ``mask=``. Several threads may call it at once.
    rows, columns : int
    overlap : float
        The part of a cell's side that it shares with the next, from 0 to below 1.
    mask : picture of the same size, optional
        Only pixels where it is not zero count. Every cell keeps its row, so that pictures compare.
    """
    columns, rows = _pair((columns, rows), "rows and columns")
    if not 0 <= overlap < 1:
        raise ArgumentError(f"overlap must be at least 0 and below 1, got {overlap}")
    _check_count(rows * columns)
    picture = load_masked(image, mask, colour=True)
    height, tops = _cell_starts(len(picture.pixels), rows, overlap)
    width, lefts = _cell_starts(picture.pixels.shape[1], columns, overlap)
    return _describe([_CellGrid(picture, (width, height), _corners(lefts, tops))], feature)


def on_windows(
    image: ImageLike,
    feature: Feature = colour_histogram,
    size: IntOrPair = 64,
    step: IntOrPair | None = None,
    *,
    scales: ArrayLike = 1.0,
    mask: ImageLike | None = None,
) -> Regions:
    """Describe every window of a scan that lies within the picture. See `on_grid` for `feature`.

    Parameters
    ----------
    size, step : int or (x, y)
        In pixels. The default `step` is half of `size`.
    scales : number or sequence of numbers
        Factors of `size` and `step`. The picture is resized to suit, so `feature` always sees `size` pixels.
    mask : picture of the same size, optional
        Only pixels where it is not zero count. Windows without any are left out.
    """
    width, height = _pair(size, "size")
    across, down = (-(-width // 2), -(-height // 2)) if step is None else _pair(step, "step")
    factors = np.ravel(scales)
    if not (factors.size and factors.dtype.kind in "iuf" and (np.isfinite(factors) & (factors > 1e-3)).all()):
        raise ArgumentError("scales must be one or more finite numbers above 0.001")
    picture = load_masked(image, mask, colour=True)
    scans = []
    for factor in factors.tolist():
        rows, columns = (round(side * (1 / factor)) for side in picture.pixels.shape[:2])
        scans.append((factor, range(0, columns - width + 1, across), range(0, rows - height + 1, down)))
    _check_count(sum(len(lefts) * len(tops) for _, lefts, tops in scans))
    layouts = []
    for factor, lefts, tops in scans:
        if lefts and tops:
            level, corners = resized(picture, 1 / factor), _corners(lefts, tops)
            if level.mask is not None:
                corners = corners[
                    [level.mask[y : y + height, x : x + width].any() for x, y in corners.tolist()]
                ]
            layouts.append(_CellGrid(level, (width, height), corners))
    return _describe(layouts, feature)


def _pair(value: IntOrPair, name: str) -> tuple[int, int]:
    pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2 or not all(isinstance(each, Integral) and each >= 1 for each in pair):
        raise ArgumentError(f"{name} must be whole and at least 1, got {value!r}")
    return int(pair[0]), int(pair[1])


def _check_count(count: int) -> None:
    if count > _MAX_REGIONS:
        raise ArgumentError(f"{count:,} regions are too many: the most is {_MAX_REGIONS:,}")


def _cell_starts(extent: int, count: int, overlap: float) -> tuple[int, list[int]]:
    """The side and the starts of cells along one axis. The side is rounded up, so no pixel is left out."""
    side = math.ceil(extent / (1 + (count - 1) * (1 - overlap)) - 1e-9)
    return side, [round(number * ((extent - side) / max(count - 1, 1))) for number in range(count)]


def _corners(lefts: Sequence[int], tops: Sequence[int]) -> NDArray[np.int64]:
    corners = np.empty((len(tops), len(lefts), 2), np.int64)
    corners[..., 0], corners[..., 1].T[:] = lefts, tops
    return corners.reshape(-1, 2)


def _describe(layouts: list[_CellGrid], feature: Feature) -> Regions:
    if not callable(feature):
        raise ArgumentError(f"feature must be a function of a picture, got {feature!r}")
    if not any(len(layout.corners) for layout in layouts):
        return Regions(np.empty((0, 4)), np.empty((0, 0), np.float32))
    boxes = []
    for picture, (width, height), corners in layouts:
        edges = corners[:, None] + np.array([(-0.5, -0.5), (width - 0.5, height - 0.5)])
        boxes.append(edges.reshape(-1, 2) @ picture.to_original[:2, :2].T + picture.to_original[:2, 2])
    if feature is colour_histogram and layouts[0].picture.mask is None:  # Batching saves a call per cell.
        parts = [box_histograms(picture.pixels, corners, size) for picture, size, corners in layouts]
        values = np.concatenate(parts) if parts[1:] else parts[0]
    else:
        values = _one_by_one(layouts, feature)
    return Regions(np.concatenate(boxes).reshape(-1, 4), values)


def _one_by_one(layouts: list[_CellGrid], feature: Feature) -> NDArray[np.float32]:
    cells = [
        (picture, np.s_[top : top + height, left : left + width])
        for picture, (width, height), corners in layouts
        for left, top in corners.tolist()
    ]
    first = _values(feature, *cells[0])
    if len(cells) * len(first) > _MAX_VALUES:
        raise ArgumentError(f"{len(cells):,} regions of {len(first):,} values each would take over 2 GB")
    values = np.empty((len(cells), len(first)), np.float32)
    values[0] = first
    batch = min(len(cells) // 32 + 1, _BATCH)

    def fill(start: int) -> None:
        for number in range(start, min(start + batch, len(cells))):
            row = _values(feature, *cells[number])
            if len(row) != len(first):
                raise ArgumentError(
                    f"feature gave {len(first)} values for one region and {len(row)} for another"
                )
            values[number] = row

    in_parallel(fill, range(1, len(cells), batch))
    return values


def _values(feature: Feature, picture: Picture, cell: tuple[slice, slice]) -> NDArray:
    if picture.mask is None or picture.mask[cell].all():
        values = np.ravel(feature(picture.pixels[cell]))
    else:
        values = np.ravel(feature(picture.pixels[cell], mask=picture.mask[cell]))
    if values.dtype.kind not in "biuf":
        raise ArgumentError("feature must give a number or an array of numbers")
    return values
