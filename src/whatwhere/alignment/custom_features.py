"""Looking at a photo through any features, in the same steps as `QueryImage` takes with SIFT."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere import features as toolbox
from whatwhere.alignment.feature_names import FeatureName
from whatwhere.errors import ArgumentError
from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import to_pixels
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryImage, QueryView

Describer: TypeAlias = Callable[[NDArray[np.uint8]], Features]

_QUICK_BUDGET, _SHARP_BUDGET, _TILE_BUDGET, _SLANT_BUDGET = 1500, 4000, 3000, 1000
_QUICK_PIXELS, _SHARP_PIXELS, _SLANT_PIXELS = 500_000, 2_000_000, 600_000
_TILES_A_SIDE = 3
_TILE_OVERLAP = 0.1


def photo_maker(features: str | Describer) -> Callable[[Picture], QueryImage]:
    """What makes a `QueryImage` that these features describe."""
    if not (callable(features) or features in get_args(FeatureName)):
        names = ", ".join(get_args(FeatureName))
        raise ArgumentError(f"features must be a function or one of {names}, got {features!r}")
    return QueryImage if features == "sift" else partial(DescribedPhoto, features=features)


class DescribedPhoto(QueryImage):
    """Each glance draws a view of the photo, and hands that to the features."""

    def __init__(self, picture: Picture, features: str | Describer, is_mirrored: bool = False) -> None:
        super().__init__(picture, is_mirrored=is_mirrored)
        self._whole, self._features = picture, features
        self._load_greys((max(picture.pixels.shape),) * 2)

    def mirrored(self) -> "DescribedPhoto":
        return DescribedPhoto(self._whole, self._features, not self.is_mirrored)

    def coarse(self) -> QueryView:
        return self._look(np.eye(2), (0, 0), self.size, _QUICK_PIXELS, 1, _QUICK_BUDGET)

    def fine(self) -> QueryView:
        return self._look(np.eye(2), (0, 0), self.size, _SHARP_PIXELS, 2, _SHARP_BUDGET)

    def tiles(self) -> list[LazyQueryView]:
        if not self.is_reduced:
            return []
        extents = np.divide(self.size, _TILES_A_SIDE - _TILE_OVERLAP * (_TILES_A_SIDE - 1))
        corners = np.array(list(product(range(_TILES_A_SIDE), repeat=2))) * extents * (1 - _TILE_OVERLAP)
        return [partial(self._look, np.eye(2), at, extents, _SHARP_PIXELS, 1, _TILE_BUDGET) for at in corners]

    def affine_views(self, tilt: float, directions: int) -> list[LazyQueryView]:
        return [partial(self._slant, tilt, math.pi * turn / directions) for turn in range(directions)]

    def rectified(self, to_photo: NDArray[np.float64], size: tuple[int, int]) -> QueryView:
        return self._glance(to_photo, size, _QUICK_BUDGET)

    def _slant(self, tilt: float, direction: float) -> QueryView:
        """Stretched along `direction` but not turned, so that upright descriptors still match."""
        axis = np.array([math.cos(direction), math.sin(direction)])
        stretch = (np.eye(2) + (tilt - 1) * np.outer(axis, axis)) / math.sqrt(tilt)
        return self._look(stretch, (0, 0), self.size, _SLANT_PIXELS, 2, _SLANT_BUDGET)

    def _look(
        self,
        stretch: NDArray,
        corner: ArrayLike,
        extents: ArrayLike,
        pixels: int,
        most_zoom: float,
        budget: int,
    ) -> QueryView:
        """Describe a rectangle of the photo under a linear map, drawn with at most about so many pixels."""
        spans = np.abs(stretch) @ extents
        zoom = min(math.sqrt(pixels / spans.prod()), most_zoom / self.greys.pixel_size)
        width, height = np.maximum(np.rint(spans * zoom), 1).astype(int).tolist()
        to_photo = np.eye(3)
        to_photo[:2, :2] = np.linalg.inv(stretch * zoom)
        centre = np.add(corner, (np.asarray(extents) - 1) / 2)
        to_photo[:2, 2] = centre - to_photo[:2, :2] @ ((width - 1) / 2, (height - 1) / 2)
        return self._glance(to_photo, (width, height), budget)

    def _glance(self, to_photo: NDArray[np.float64], size: tuple[int, int], budget: int) -> QueryView:
        plane, inside = self.greys.view(to_photo, size)
        return QueryView(_described(self._features, to_pixels(plane), inside, budget), to_photo)


def _described(features: str | Describer, pixels: NDArray, inside: NDArray, budget: int) -> Features:
    if isinstance(features, str):
        return getattr(toolbox, features)(pixels, budget, mask=None if inside.all() else inside)
    found = features(pixels)
    if not (isinstance(found, Features) and found.descriptors.shape[1]):
        raise ArgumentError("features must return Features that have descriptors")
    columns, rows = np.rint(found.points.T).astype(np.intp)
    return found[inside[rows.clip(0, len(inside) - 1), columns.clip(0, inside.shape[1] - 1)]]
