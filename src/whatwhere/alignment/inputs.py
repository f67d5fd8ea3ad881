"""One of the two pictures to align, and the features that describe it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere import features as toolbox
from whatwhere.errors import ArgumentError
from whatwhere.feature_registry import FeatureName
from whatwhere.image import ImageLike, Picture, load, load_mask
from whatwhere.keypoints.extractor import SIFT, LocalExtractor
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryImage, QueryView
from whatwhere.lazy import cached_property
from whatwhere.verification.overlap import GreyImage

Describer: TypeAlias = Callable[[NDArray[np.uint8]], Features]

_LONG_SIDE = 2000  # pixels. A larger picture is reduced to between this and twice as much.


class AlignmentInput(GreyImage):
    """A picture, decoded once. Poses are tested on its pixels, and keypoints are sought in its `photo`."""

    def __init__(
        self, image: ImageLike, mask: ImageLike | None = None, extractor: LocalExtractor = SIFT
    ) -> None:
        picture = load(image, min_side=_LONG_SIDE, max_side=2 * _LONG_SIDE)
        if mask is not None:
            picture = replace(picture, mask=load_mask(mask, picture))
        super().__init__(picture)
        self._picture, self._extractor = picture, extractor
        self.photo = QueryImage(picture, extractor=extractor)

    @cached_property
    def coarse(self) -> QueryView:
        """The coarse view of `photo`, which several steps use."""
        return self.photo.coarse()

    @cached_property
    def negative(self) -> "AlignmentInput":
        """The picture with light and dark exchanged."""
        return self.redrawn(replace(self._picture, pixels=~self._picture.pixels))

    def without(self, hidden: NDArray[np.bool_]) -> "AlignmentInput":
        """The picture less what a mask of any size marks."""
        height, width = self._picture.pixels.shape
        mask = ~np.asarray(Image.fromarray(hidden).resize((width, height), Image.Resampling.NEAREST))
        if self._picture.mask is not None:
            mask &= self._picture.mask
        return self.redrawn(replace(self._picture, mask=mask))

    def redrawn(self, picture: Picture) -> "AlignmentInput":
        """Other pixels for the same original, to be described in the same way."""
        return AlignmentInput(picture, None, self._extractor)


def extractor_of(features: str | Describer) -> LocalExtractor:
    """The extractor that the `features` argument of `align` stands for."""
    if callable(features):
        return _FunctionExtractor(features)
    if features not in get_args(FeatureName):
        names = ", ".join(get_args(FeatureName))
        raise ArgumentError(f"features must be a function or one of {names}, got {features!r}")
    return SIFT if features == SIFT.id else _NamedExtractor(features)


class _NamedExtractor:
    def __init__(self, name: str) -> None:
        self.id = name

    def __call__(
        self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None, max_features: int
    ) -> Features:
        return getattr(toolbox, self.id)(
            pixels, max_features, mask=None if mask is None or mask.all() else mask
        )


class _FunctionExtractor:
    """A user's function, which chooses for itself how many features it gives."""

    def __init__(self, describe: Describer) -> None:
        self.id, self._describe = repr(describe), describe

    def __call__(
        self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None, max_features: int
    ) -> Features:
        found = self._describe(pixels)
        if not (isinstance(found, Features) and found.descriptors.shape[1]):
            raise ArgumentError("features must return Features that have descriptors")
        if mask is None:
            return found
        columns, rows = np.rint(found.points.T).astype(np.intp)
        return found[mask[rows.clip(0, len(mask) - 1), columns.clip(0, mask.shape[1] - 1)]]
