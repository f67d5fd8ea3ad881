"""Detecting with a trained head: on the whole picture, and on tiles where smaller objects are sought."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.detectors.centres.exemplars import Exemplars
from whatwhere.detectors.centres.features import CHANNELS, FeatureMap, whole
from whatwhere.detectors.centres.head import Head
from whatwhere.detectors.protocols import Candidates
from whatwhere.detectors.training.images import Frames
from whatwhere.geometry.boxes import sides_of, sizes_of
from whatwhere.learning.blas import serial_blas
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect, expect_array, is_number, is_tuple_of, is_whole, storable

MAX_CELLS = 900
_LOGITS_PER_MARGIN = 3.0
_MIN_ZOOM, _MAX_ZOOM = 1.5, 3.0
_TILE_OVERLAP = 0.25


@storable("centre finder")
@dataclass(frozen=True, eq=False)
class CentreFinder:
    """The `Finder` of the method "neural".

    Attributes
    ----------
    cells : int
        How many cells cover a picture, or a tile.
    min_share : float
        The smallest size that was sought in a training picture, over that picture's size.
    exemplars, thumbnails : tuple
        For each class. A thumbnail shows some of its exemplars in RGB.
    """

    head: Head
    cells: int
    min_share: float
    exemplars: tuple[Exemplars, ...]
    thumbnails: tuple[NDArray[np.uint8], ...]

    def __post_init__(self) -> None:
        expect(isinstance(self.head, Head) and self.head.channels == CHANNELS, "a head reads the features")
        expect(is_whole(self.cells, 1, MAX_CELLS) and is_number(self.min_share, 0), "its sizes are bounded")
        expect(is_tuple_of(self.exemplars, Exemplars), "there are exemplars")
        expect(len(self.exemplars) == len(self.thumbnails) == self.head.classes, "each class has its parts")
        for each in self.thumbnails:
            expect_array(each, np.uint8, None, None, 3)
            expect(each.size, "a thumbnail has pixels")

    def is_compatible(self, model: type, classes: int, colour: bool) -> bool:
        return model is Head and classes == self.head.classes

    def find(self, frames: Frames, sizes: NDArray[np.float64], min_margin: NDArray[np.float64]) -> Candidates:
        pixels = frames[0]
        zoom = self.min_share * math.sqrt(math.prod(pixels.shape[:2])) / sizes[:, 0].min()
        regions = [whole(pixels), *(_tiles(pixels, min(zoom, _MAX_ZOOM)) if zoom >= _MIN_ZOOM else ())]

        def search(region: NDArray) -> Candidates:
            found = self._found_in(self._feature_map(pixels, region), min_margin)
            # A box at a tile's inner edge is probably part of an object, which another region shows whole.
            is_near = abs(found.boxes - region) < 0.03 * np.tile(sides_of(region[None]), 2)
            return found.take(~(is_near & (abs(region - regions[0]) > 0.5)).any(axis=1))

        with serial_blas(with_scipy=False):
            found = Candidates.joined(in_parallel(search, regions))
        (low, high), own = sizes[found.classes].T, sizes_of(found.boxes)
        return found.take((own >= low / 2) & (own <= high * 2))

    def draw(self) -> list[tuple[int, Image.Image]]:
        return list(enumerate(map(Image.fromarray, self.thumbnails)))

    def _feature_map(self, pixels: NDArray[np.uint8], region: NDArray) -> FeatureMap:
        return FeatureMap.of(pixels, region, self.cells)

    def _found_in(self, grid: FeatureMap, min_margin: NDArray[np.float64]) -> Candidates:
        logits, boxes = self.head.predict(grid.features)
        parts = []
        for number, exemplars in enumerate(self.exemplars):
            margins = logits[:, number] / _LOGITS_PER_MARGIN
            own, margins = boxes[margins > min_margin[number]], margins[margins > min_margin[number]]
            margins = margins - exemplars.costs(grid.embeddings(own))
            parts.append(
                Candidates.of_class(grid.to_pixels(own), margins, number).take(margins > min_margin[number])
            )
        return Candidates.joined(parts)


def _tiles(pixels: NDArray[np.uint8], zoom: float) -> list[NDArray[np.float64]]:
    """Overlapping regions whose sides are those of the picture over `zoom`."""
    starts = np.linspace(0, 1 - 1 / zoom, 1 + math.ceil((zoom - 1) / (1 - _TILE_OVERLAP)))
    sides = np.tile(pixels.shape[1::-1], 2)
    return [np.array([x, y, x + 1 / zoom, y + 1 / zoom]) * sides - 0.5 for x, y in product(starts, starts)]
