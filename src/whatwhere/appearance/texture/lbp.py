"""Local binary patterns: which of `P` points on a circle around a pixel are at least as light as it.

Point `p` lies at ``2 pi p / P`` anticlockwise from the right, is interpolated bilinearly, and gives bit `p`.
A pattern is *uniform* if its ones form a single run around the circle. (Ojala, Pietikäinen and Mäenpää,
"Multiresolution gray-scale and rotation invariant texture classification with local binary patterns",
PAMI 24(7), 2002.) The *completed* pattern adds which differences are large, and whether the centre is light.
(Guo, Zhang and Zhang, "A completed modeling of local binary pattern operator", TIP 19(6), 2010.)
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.greys import Used, grey_pixels
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, inline, kernel, stream_in_parallel
from whatwhere.simd.vector import LANES, Vector, convert, count_bits, load, minimum, splat, store, where
from whatwhere.validation import check_whole

#: In grey levels. A smaller difference from the centre is a rounding error, and counts as a tie.
_TIE = 2e-4
_BAND_PIXELS = 2**16
_MAX_VALUES = 2**22
_MAX_CIRCLES = 256


class Circle(NamedTuple):
    """Where the points lie, and which patterns share a code."""

    radius: float
    points: int
    uniform: bool
    rotation_invariant: bool

    @property
    def margin(self) -> int:
        """How far from the centre pixels are read."""
        return math.ceil(self.radius)

    def codes(
        self, rows: NDArray[np.uint8], thresholds: tuple[float, float] | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The code of each pixel whose circle lies within `rows`, and its points' mean absolute difference.

        Both are as wide as `rows`, and their last ``2 * reach`` columns mean nothing. Only with `thresholds`,
        for a large difference and a light centre, are the differences given and the codes completed.
        """
        height, width = rows.shape
        count = (height - 2 * self.margin) * width
        greys = np.zeros(rows.size + width + 2 * LANES, np.float32)  # for corners that have no weight
        greys[: rows.size] = rows.reshape(-1)
        codes, contrasts = np.empty(count + LANES, np.int32), np.empty(count + LANES, np.float32)
        kind = self.uniform, self.rotation_invariant
        limits = np.array(thresholds or (), np.float64)
        corners, weights = _samples(self.radius, self.points, width)
        _code(greys, width, self.margin, corners, weights, *kind, limits, codes, contrasts)
        return codes[:count].reshape(-1, width), contrasts[:count].reshape(-1, width)


def lbp(
    image: ImageLike,
    radius: float | Sequence[float] = (1, 2, 3),
    points: int | Sequence[int] | None = None,
    *,
    uniform: bool = True,
    rotation_invariant: bool = True,
    completed: bool = False,
    grid: int = 1,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """Histograms of local binary patterns. Only circles that lie wholly in the picture and mask count.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    radius : float or several
        Of each circle, in pixels.
    points : int or one for each radius, optional
        On a circle, 4 to 24. By default 8 for each pixel of radius, within 8 to 24.
    uniform : bool
        All patterns with more than one run of ones share a bin. Otherwise, `points` may be 16 at most.
    rotation_invariant : bool
        The rotations of a pattern share a bin.
    completed : bool
        The joint histogram of the pattern, the pattern of large differences, and a light or dark centre.
    grid : int
        A histogram for each of `grid` x `grid` cells. For faces, Ahonen et al. use
        ``lbp(face, 2, 8, rotation_invariant=False, grid=7)``.
    mask : picture of the same size, optional

    Returns
    -------
    float32 ndarray
        Histograms by circle, then by cell, each summing to 1, or to 0 if empty. 54 values by default.
    """
    radii = np.ravel(radius).tolist()
    counts = np.ravel(np.array(points)).tolist()
    if not radii or len(counts) not in (1, len(radii)):
        raise ArgumentError(
            f"give a radius or several, and points for all or each, got {radius!r}, {points!r}"
        )
    check_whole("the number of radii", len(radii), 1, _MAX_CIRCLES)
    counts *= len(radii) // len(counts)
    circles = [_circle(*pair, uniform, rotation_invariant) for pair in zip(radii, counts, strict=True)]
    check_whole("grid", grid, 1, 64)
    for circle in circles:
        if circle.points > 16 and not uniform:
            raise ArgumentError(f"with uniform=False, points may be 16 at most, got {circle.points}")
    if sum(_code_count(circle, completed) for circle in circles) * grid**2 > _MAX_VALUES:
        raise ArgumentError(
            f"these histograms would be too long, at over {_MAX_VALUES:,} values: "
            "use fewer points or cells, or uniform=True"
        )
    pixels, used = grey_pixels(image, mask)
    histograms = [_histograms(pixels, used, circle, completed, grid) for circle in circles]
    return np.concatenate(histograms, axis=None, dtype=np.float32)


def lbp_codes(
    image: ImageLike,
    radius: float = 1,
    points: int | None = None,
    *,
    uniform: bool = True,
    rotation_invariant: bool = True,
    mask: ImageLike | None = None,
) -> NDArray[np.int32]:
    """Each pixel's local binary pattern, numbered as in scikit-image. The arguments are those of `lbp`.

    Returns
    -------
    (H, W) int32 ndarray
        Negative where the circle leaves the picture or the mask.
    """
    circle = _circle(radius, points, uniform, rotation_invariant)
    pixels, used = grey_pixels(image, mask)
    codes, margin = np.full(pixels.shape, -1, np.int32), circle.margin

    def fill(band: slice) -> None:
        found = circle.codes(pixels[band])[0][:, : -2 * margin]
        np.copyto(codes[band][margin:-margin, margin:-margin], found, where=_counted(used, band, margin))

    in_parallel(fill, _bands(pixels, margin))
    return codes


def _circle(radius: float, points: int | None, uniform: bool, rotation_invariant: bool) -> Circle:
    if not (isinstance(radius, Real) and 0.5 <= radius <= 100):
        raise ArgumentError(f"radius must be from 0.5 to 100, got {radius!r}")
    points = 8 * min(max(round(radius), 1), 3) if points is None else points
    check_whole("points", points, 4, 24)
    return Circle(float(radius), int(points), bool(uniform), bool(rotation_invariant))


def _code_count(circle: Circle, completed: bool) -> int:
    points = circle.points
    uniform_codes = points + 2 if circle.rotation_invariant else points * (points - 1) + 3
    return int(uniform_codes if circle.uniform else 2**points) * (2 * (points + 2) if completed else 1)


def _bands(pixels: NDArray[np.uint8], margin: int) -> list[slice]:
    """Runs of rows that stay in the cache, and overlap so that each circle lies in one."""
    height, width = pixels.shape
    rows = max(_BAND_PIXELS // width, 4 * margin)
    tops = range(0, height - 2 * margin if width > 2 * margin else 0, rows)
    return [slice(top, top + rows + 2 * margin) for top in tops]


def _counted(used: Used, band: slice, margin: int) -> NDArray[np.bool_] | bool:
    """For the circles that lie within a band, whether the squares around them are wholly used."""
    if used is None:
        return True
    whole = used[band]
    for _ in range(2 * margin):
        whole = whole[1:] & whole[:-1]
        whole = whole[:, 1:] & whole[:, :-1]
    return whole


def _thresholds(pixels: NDArray[np.uint8], used: Used, circle: Circle) -> tuple[float, float]:
    """The mean absolute difference between a point and its centre, and the mean grey of the centres."""
    margin = circle.margin

    def sums(band: slice) -> list[float]:
        contrasts = circle.codes(pixels[band], (0.0, 0.0))[1][:, : -2 * margin]
        centres, counted = pixels[band][margin:-margin, margin:-margin], _counted(used, band, margin)
        count = centres.size if used is None else int(np.count_nonzero(counted))
        return [contrasts.sum(where=counted, dtype=float), centres.sum(where=counted, dtype=float), count]

    contrast, grey, count = np.reshape(in_parallel(sums, _bands(pixels, margin)), (-1, 3)).sum(axis=0)
    return contrast / max(count, 1), grey / max(count, 1)


def _histograms(pixels: NDArray[np.uint8], used: Used, circle: Circle, completed: bool, grid: int) -> NDArray:
    thresholds = _thresholds(pixels, used, circle) if completed else None
    height, margin, bins = len(pixels), circle.margin, _code_count(circle, completed)

    def count(band: slice) -> NDArray[np.int64]:
        codes = circle.codes(pixels[band], thresholds)[0]
        if used is not None:
            codes[:, : -2 * margin][np.logical_not(_counted(used, band, margin))] = bins
        counts = np.zeros((grid, grid, bins + 1), np.int64)
        _count_codes(codes, band.start, margin, height, counts)
        return counts

    totals: NDArray = np.zeros((grid, grid, bins + 1), np.int64)
    for counts in stream_in_parallel(count, _bands(pixels, margin)):
        totals += counts
    totals = totals[..., :bins]
    if circle.rotation_invariant and not circle.uniform:
        totals = totals.reshape(grid, grid, 2**circle.points, -1)[:, :, _least_rotations(circle.points)]
    totals = totals.reshape(grid * grid, -1)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)


@cache
def _least_rotations(points: int) -> NDArray[np.intp]:
    """The patterns that no rotation makes smaller."""
    bits, turns = np.arange(2**points), np.arange(points)[:, None]
    return np.flatnonzero((((bits >> turns) | (bits << (points - turns))) % 2**points).min(axis=0) == bits)


@kernel
def _count_codes(codes: NDArray, top: int, margin: int, height: int, counts: NDArray) -> None:
    """Count a band's codes by cell. The cells divide the whole picture, margins included."""
    grid, width = len(counts), codes.shape[1]
    for column in range(grid):
        left = max((column * width + grid - 1) // grid - margin, 0)
        right = min(((column + 1) * width + grid - 1) // grid - margin, width - 2 * margin)
        for y in range(len(codes)):
            cell, row = counts[(top + margin + y) * grid // height, column], codes[y]
            for x in range(left, right):
                cell[np.uint32(row[np.uint64(x)])] += 1


@lru_cache(64)
def _samples(radius: float, points: int, width: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each point, the flat offset of the top-left of its four pixels, and their weights."""
    angles = 2 * np.pi * np.arange(points) / points
    (x, right), (y, down) = (
        np.divmod(np.round(radius * way, 5), 1) for way in (np.cos(angles), -np.sin(angles))
    )
    weights = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
    return (y * width + x).astype(np.int64), np.stack(weights, axis=1).astype(np.float32)


@inline
def _rotated(bits: Vector, points: int) -> Vector:
    return ((bits << 1) | (bits >> (points - 1))) & ((1 << points) - 1)


@inline
def _code_of(bits: Vector, points: int, uniform: bool, rotation_invariant: bool) -> Vector:
    if not uniform:
        least = bits
        for _ in range(points - 1 if rotation_invariant else 0):
            bits = _rotated(bits, points)
            least = minimum(least, bits)
        return least
    starts, ones = bits & ~_rotated(bits, points), count_bits(bits)
    is_one_run = (starts & (starts - 1)) == 0
    if rotation_invariant:
        return where(is_one_run, ones, points + 1)
    start, last = count_bits(starts - 1), points * (points - 1) + 1
    run = (ones - 1) * points + where(start == 0, start, points - start) + 1
    return where(is_one_run, where(starts == 0, minimum(ones, 1) * last, run), last + 1)


@kernel
def _code(
    greys: NDArray,
    width: int,
    margin: int,
    corners: NDArray,
    weights: NDArray,
    uniform: bool,
    rotation_invariant: bool,
    thresholds: NDArray,
    codes: NDArray,
    contrasts: NDArray,
) -> None:
    """Fill `codes`, and with `thresholds` also `contrasts`, from the flat `greys` and the tables of
    `_samples`.
    """
    points, completed = len(corners), len(thresholds) > 0
    large, light = (thresholds[0], thresholds[1]) if completed else (0.0, 0.0)
    for first in range(0, len(codes) - LANES - 2 * margin, LANES):
        middle = first + margin * (width + 1)
        centre, contrast = load(greys, middle), splat(np.float32(0))
        signs = magnitudes = splat(np.int32(0))
        for later in range(points):
            point = np.uint64(points - 1 - later)
            at = middle + corners[point]
            difference = (
                load(greys, at) * weights[point, 0] - centre + load(greys, at + 1) * weights[point, 1]
            )
            difference += load(greys, at + width) * weights[point, 2]
            difference += load(greys, at + width + 1) * weights[point, 3]
            signs = signs + signs + convert(difference >= -_TIE, np.int32)
            if completed:
                magnitudes = magnitudes + magnitudes + convert(abs(difference) >= large - _TIE, np.int32)
                contrast += abs(difference)
        code = _code_of(signs, points, uniform, rotation_invariant)
        if completed:
            code = code * (points + 2) + _code_of(magnitudes, points, True, True)
            code = code + code + convert(centre >= light, np.int32)
            store(contrasts, first, contrast / points)
        store(codes, first, code)
