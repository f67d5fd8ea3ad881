"""View synthesis: the views of a photo in which keypoints are sought, from the cheapest to the dearest.

They are the whole photo, coarse and then fine, its tiles, and affine views that undo a slant. Each gives a
`QueryView`. A search takes the next only while its answer is in doubt.

The affine views follow Morel and Yu, "ASIFT: a new framework for fully affine invariant image comparison",
SIAM Journal on Imaging Sciences 2(2), 2009: SIFT tolerates a tilt of about 1.8, so a few views suffice.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image import ImageLike, Picture, load, load_mask
from whatwhere.image.filters.gaussian import blurred, to_plane
from whatwhere.image.io.decoding import MAX_JPEG_REDUCTION, jpeg_side
from whatwhere.image.resample.mipmap import Mipmap, channels_of
from whatwhere.image.resample.warp import warp
from whatwhere.keypoints.extractor import SIFT, Extraction, LocalExtractor
from whatwhere.keypoints.features import Features
from whatwhere.lazy import cached_property
from whatwhere.simd import in_parallel, thread_count

# The smallest and the largest long side, in pixels, at which the photo is loaded for each kind of view.
_COARSE_SIDES = 600, 1200
_FINE_SIDES = 1500, 2400
_TILED_SIDES = 3200, 6400
_SMALL_PHOTO = 250_000  # pixels, below which doubling costs little and is always needed
_MAX_DOUBLED_PIXELS = 16_000_000  # Doubling the tiles of a larger picture takes long and finds little.
_COARSE_FEATURES = 1200
_FINE_FEATURES = 3000
_TILE_FEATURES = 4000
_AFFINE_FEATURES = 1000
_RECTIFIED_FEATURES = 1500
_REMAINDER_FEATURES = 300
_MAX_WINDOWS = 3
_BLOCK_SIDE = 40  # pixels
_MIN_DETAIL = 0.5  # grey levels, in the mixed second difference
_MIN_SALIENCE = 6  # times the detail that four in five blocks stay under
_TILE_SIDE, _TILE_OVERLAP = 800, 24  # pixels
_AFFINE_PIXELS, _AFFINE_OVERLAP = 300_000, 16
_AFFINE_BLUR = 0.3  # of the longer sampling step, which would otherwise alias


class QueryView(NamedTuple):
    """Features in a frame of their own, and the map from there to the photo's original pixels."""

    features: Features
    to_photo: NDArray[np.float64]


LazyQueryView = Callable[[], QueryView]


class QueryImage:
    """A picture to search, loaded at higher resolutions only as they are needed.

    Attributes
    ----------
    size : (width, height)
        Of the original.
    greys : Mipmap
        Of the sharpest picture loaded so far.
    """

    def __init__(
        self,
        image: ImageLike,
        mask: ImageLike | None = None,
        is_mirrored: bool = False,
        extractor: LocalExtractor = SIFT,
        needs_colours: bool = False,
    ) -> None:
        self._extractor = extractor
        self._image, self._mask, self.is_mirrored = image, mask, is_mirrored
        self._colours: dict[tuple[int, int], list[Mipmap]] = {}
        loads: list[Callable] = [partial(self._load_greys, _COARSE_SIDES)]
        if needs_colours and thread_count() > 1 and (side := jpeg_side(image)):
            # Decoding is serial, so a thread is free for the colours that most objects are checked on.
            loads.append(partial(self._colours_at, math.ceil(side / MAX_JPEG_REDUCTION)))
        self._picture: Picture = in_parallel(operator.call, loads)[0]
        self.size = self._picture.size
        self.is_reduced = self._picture.to_original[0, 0] >= 1.5

    def mirrored(self) -> "QueryImage":
        """The photo flipped left to right."""
        return QueryImage(self._image, self._mask, not self.is_mirrored, self._extractor)

    @property
    def grey_picture(self) -> Picture:
        """The photo as `coarse` sees it."""
        return self._picture

    @property
    def colours(self) -> list[Mipmap]:
        """Red, green and blue. They follow `greys` one step up in sharpness, which is enough for hues."""
        sides = min(self._sides, _FINE_SIDES)
        if sides not in self._colours:
            self._colours[sides] = channels_of(self._load(sides, colour=True))
        return self._colours[sides]

    def colours_with(self, pixel_size: float) -> list[Mipmap]:
        """Red, green and blue, reduced so that a pixel spans at most `pixel_size` of the original's.

        A JPEG decodes quicker at an eighth, a quarter or half of its size.
        """
        side = math.ceil(max(self.size) / 2 ** min(math.floor(math.log2(max(pixel_size, 1))), 3))
        return self.colours if side >= min(self._sides, _FINE_SIDES)[0] else self._colours_at(side)

    def _colours_at(self, side: int) -> list[Mipmap]:
        if (side, side) not in self._colours:
            self._colours[side, side] = channels_of(self._load((side, 2 * side - 1), colour=True))
        return self._colours[side, side]

    @cached_property
    def fine_greys(self) -> Mipmap:
        """As `greys` are once the fine view has been taken, to read small print on."""
        picture = self._load(_FINE_SIDES, colour=False) if self.is_reduced else self._picture
        return Mipmap(picture.pixels, picture.to_original)

    def is_searched(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` the mask leaves to be searched."""
        if (mask := self._picture.mask) is None:
            return np.ones(len(points), bool)
        x, y = np.rint(self._to_coarse(points)).astype(int).T
        return mask[y.clip(0, len(mask) - 1), x.clip(0, mask.shape[1] - 1)]

    def picture(self, side: int) -> Picture:
        """The photo in colour, about `side` pixels long."""
        return self._load((side // 2, side), colour=True)

    def coarse(self) -> QueryView:
        """The whole photo at about 800 pixels."""
        is_small = self._picture.pixels.size < _SMALL_PHOTO
        features = self._extraction.features(self._picture.mask, _COARSE_FEATURES, double=is_small)
        return QueryView(features, self._picture.to_original)

    def fine(self) -> QueryView:
        """The whole photo at about twice that, with more keypoints."""
        if self.is_reduced:
            picture = self._picture_at_fine_size
            extraction = Extraction(self._extractor, picture.pixels, may_double=False)
        else:
            picture, extraction = self._picture, self._extraction
        return QueryView(extraction.features(picture.mask, _FINE_FEATURES, double=True), picture.to_original)

    def remainder(self, taken: NDArray[np.float64]) -> list[LazyQueryView]:
        """The coarse view outside a polygon, whose keypoints a large object within it has crowded out.

        Where a small thing stands out from plain surroundings there, a window on it follows in finer detail.
        """
        coarse, (height, width) = self._picture, self._picture.pixels.shape
        canvas = Image.new("1", (width, height), 1) if coarse.mask is None else Image.fromarray(coarse.mask)
        ImageDraw.Draw(canvas).polygon(self._to_coarse(taken).ravel().tolist(), 0)
        mask = np.array(canvas)
        views: list[LazyQueryView] = [
            lambda: QueryView(
                self._extraction.features(mask, _REMAINDER_FEATURES, double=False), coarse.to_original
            )
        ]
        for window in _salient_windows(coarse.pixels, mask):
            fine = self._picture_at_fine_size
            top, bottom, left, right = np.rint(window * (len(fine.pixels) / height)).astype(int).tolist()
            views.append(partial(_tile, self._extractor, fine, slice(top, bottom), slice(left, right)))
        return views

    @cached_property
    def _picture_at_fine_size(self) -> Picture:
        return self._load_greys(_FINE_SIDES)

    def tiles(self) -> list[LazyQueryView]:
        """A large photo in full detail, part by part. For any other, `fine` has shown all there is."""
        if not self.is_reduced:
            return []
        picture = self._load_greys(_TILED_SIDES)
        rows, columns = map(_overlapping_spans, picture.pixels.shape)
        return [partial(_tile, self._extractor, picture, *spans) for spans in product(rows, columns)]

    def affine_views(self, tilt: float, directions: int, zoom: float = 1) -> list[LazyQueryView]:
        """Views that undo a foreshortening by `tilt`, in evenly spread directions, enlarged by `zoom`."""
        scale = min(zoom * math.sqrt(_AFFINE_PIXELS / self._picture.pixels.size), 1.5)
        steps = 1 / (scale * math.sqrt(tilt)), math.sqrt(tilt) / scale  # pixels for one of the view
        softened = blurred(to_plane(self._picture.pixels), _AFFINE_BLUR * steps[1])
        return [
            partial(
                _affine_view, self._extractor, self._picture, softened, steps, math.pi * index / directions
            )
            for index in range(directions)
        ]

    def rectified(self, to_photo: NDArray[np.float64], size: tuple[int, int]) -> QueryView:
        """What a homography maps a picture of `size` to, as that picture would show it."""
        plane, inside = self.greys.view(to_photo, size)
        extraction = Extraction(self._extractor, plane, may_double=plane.size < _SMALL_PHOTO / 2)
        return QueryView(extraction.features(inside, _RECTIFIED_FEATURES, double=True), to_photo)

    @cached_property
    def _extraction(self) -> Extraction:
        return Extraction(self._extractor, self._picture.pixels, may_double=not self.is_reduced)

    def _to_coarse(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return (points - self._picture.to_original[:2, 2]) / self._picture.to_original.diagonal()[:2]

    def _load_greys(self, sides: tuple[int, int]) -> Picture:
        picture = self._load(sides, colour=False)
        if self._mask is not None:
            upright = _flipped(picture) if self.is_mirrored else picture
            mask = load_mask(self._mask, upright)
            picture = replace(picture, mask=mask[:, ::-1] if self.is_mirrored else mask)
        self._sides, self.greys = sides, Mipmap(picture.pixels, picture.to_original, picture.mask)
        return picture

    def _load(self, sides: tuple[int, int], colour: bool) -> Picture:
        picture = load(self._image, colour=colour, min_side=sides[0], max_side=sides[1])
        return _flipped(picture) if self.is_mirrored else picture


def mirror(width: float) -> NDArray[np.float64]:
    """The matrix that flips a picture of this width left to right, and back."""
    return np.array([[-1, 0, width - 1], [0, 1, 0], [0, 0, 1]], np.float64)


def _flipped(picture: Picture) -> Picture:
    to_original = mirror(picture.size[0]) @ picture.to_original @ mirror(picture.pixels.shape[1])
    mask = None if picture.mask is None else picture.mask[:, ::-1]
    return Picture(np.ascontiguousarray(picture.pixels[:, ::-1]), mask, picture.size, to_original)


def _affine_view(
    extractor: LocalExtractor,
    picture: Picture,
    softened: NDArray[np.int16],
    steps: tuple[float, float],
    direction: float,
) -> QueryView:
    """The view whose pixels are `steps` apart in the picture, along `direction` and across it.

    Such views differ only by a rotation, and this is the one that keeps rows level: a parallelogram. What
    sticks out at one side wraps around to the other, so that no pixel is wasted on empty corners.
    """
    height, width = picture.pixels.shape
    (along, across), cos, sin = steps, math.cos(direction), math.sin(direction)
    down = math.hypot(along * sin, across * cos)
    right, shear = along * across / down, (along**2 - across**2) * cos * sin / down
    size = math.ceil(width / right) + _AFFINE_OVERLAP, math.ceil(height / down)
    drift = shear * size[1]
    start = width * math.ceil(max(-drift, 0) / width)
    copies = math.ceil((start + max(drift, 0) + right * size[0]) / width)
    to_copies = np.array([[right, shear, start], [0, down, 0], [0, 0, 1]])
    plane, _ = warp(np.tile(softened, copies), to_copies, size)

    features = Extraction(extractor, plane, may_double=False).features(None, _AFFINE_FEATURES)
    copy, x = np.divmod(features.points @ (right, shear) + (start + 0.5), width)
    features.points[:, 0] -= copy * (width / right)
    if picture.mask is not None:
        y = np.minimum(features.points[:, 1] * down + 0.5, height - 1)
        features = features[picture.mask[y.astype(int), np.minimum(x, width - 1).astype(int)]]
    return QueryView(features, picture.to_original @ to_copies)


def _salient_windows(pixels: NDArray[np.uint8], mask: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The top, bottom, left and right of windows on blocks with far more detail than most in `mask`."""
    rows, columns = (side // _BLOCK_SIDE for side in pixels.shape)
    shape, sampled = (
        (rows, _BLOCK_SIDE // 4, columns, _BLOCK_SIDE // 4),
        np.s_[: rows * _BLOCK_SIDE : 4, : columns * _BLOCK_SIDE : 4],
    )
    is_open = mask[sampled].reshape(shape).all(axis=(1, 3))
    if not is_open.any():
        return []
    greys = pixels[sampled].reshape(shape).astype(np.int16)
    detail = abs(np.diff(np.diff(greys, axis=1), axis=3)).mean(axis=(1, 3)) * is_open
    usual = np.sort(detail[is_open])[4 * (is_open.sum() - 1) // 5]
    least, windows = max(_MIN_SALIENCE * usual, _MIN_DETAIL), list[NDArray[np.intp]]()
    while len(windows) < _MAX_WINDOWS and detail.max() > least:
        row, column = np.unravel_index(detail.argmax(), detail.shape)
        top, bottom, left, right = window = np.array([row - 1, row + 2, column - 1, column + 2]).clip(0)
        detail[top:bottom, left:right] = 0
        windows.append(window * _BLOCK_SIDE)
    return windows


def _overlapping_spans(extent: int) -> list[slice]:
    edges = np.linspace(0, extent, math.ceil(extent / _TILE_SIDE) + 1).astype(int).tolist()
    return [slice(max(start - _TILE_OVERLAP, 0), stop + _TILE_OVERLAP) for start, stop in pairwise(edges)]


def _tile(extractor: LocalExtractor, picture: Picture, rows: slice, columns: slice) -> QueryView:
    may_double = picture.pixels.size <= _MAX_DOUBLED_PIXELS
    mask = None if picture.mask is None else picture.mask[rows, columns]
    extraction = Extraction(extractor, picture.pixels[rows, columns], may_double=may_double)
    features = extraction.features(mask, _TILE_FEATURES, double=True)
    return QueryView(features, picture.to_original @ [[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]])
