"""What finds and describes the keypoints of a picture: the `LocalExtractor` protocol, and SIFT as one."""

from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import doubled, to_pixels, to_plane
from whatwhere.keypoints.describe.sift import best_features
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.keypoints.features import Features


class LocalExtractor(Protocol):
    """A keypoint detector with its descriptor. It may be called from several threads at once."""

    #: Features can be matched only with those of an extractor that has the same id.
    id: str

    def __call__(
        self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None, max_features: int
    ) -> Features:
        """About `max_features` at most, the best first, from (H, W) `pixels` where `mask` is set."""


class SiftExtractor:
    """RootSIFT, the default."""

    id = "sift"

    def __call__(
        self, pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None, max_features: int
    ) -> Features:
        return Extraction(self, pixels, may_double=True).features(mask, max_features, double=True)


SIFT = SiftExtractor()


class Extraction:
    """An extractor at work on one picture's bytes or plane, which may be asked for features several times.

    SIFT keeps its scale space in between, so that doubling the picture only adds an octave to it.
    """

    def __init__(self, extractor: LocalExtractor, pixels: NDArray, *, may_double: bool) -> None:
        self._extractor, self._pixels, self._may_double = extractor, pixels, may_double
        self._space = (
            ScaleSpace(pixels, may_double=may_double) if isinstance(extractor, SiftExtractor) else None
        )

    def features(
        self, mask: NDArray[np.bool_] | None, max_features: int, *, double: bool = False
    ) -> Features:
        """With `double`, and if that was allowed, the picture is enlarged to find smaller keypoints."""
        if self._space is not None:
            if double:
                self._space.double()
            return best_features(self._space, max_features, mask)
        plane = self._pixels if self._pixels.dtype == np.int16 else to_plane(self._pixels)
        if not (double and self._may_double):
            return self._extractor(to_pixels(plane), mask, max_features)
        larger_mask = None if mask is None else mask.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1]
        found = self._extractor(to_pixels(doubled(plane)), larger_mask, max_features)
        return replace(found, points=found.points * np.float32(0.5), scales=found.scales * np.float32(0.5))
