"""DINOv2's features of a region of a picture, on a grid of cells."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.boxes import boxes_around, centres_of, sides_of
from whatwhere.image.resample.resize import cut
from whatwhere.neural.backbones import DINO_CHANNELS, DINO_PATCH, dino_features
from whatwhere.neural.cells import unit_length

_LAYERS = 9, 12
CHANNELS = len(_LAYERS) * DINO_CHANNELS
_LENGTH = 12  # of each layer's vector, at which the head learns quickly
_CORE = 0.6  # of a box's sides. The rest is often background.


class FeatureMap(NamedTuple):
    """(rows, columns, `CHANNELS`) `features` that cover the `region` of a picture."""

    features: NDArray[np.float32]
    region: NDArray[np.float64]

    @classmethod
    def of(cls, pixels: NDArray[np.uint8], region: NDArray, cells: int) -> Self:
        """With about so many `cells`."""
        width, height = sides_of(region[None])[0]
        rows = min(max(round(math.sqrt(cells * height / width)), 1), cells)
        columns = max(round(cells / rows), 1)
        scaled = cut(pixels, region, (columns * DINO_PATCH, rows * DINO_PATCH))
        rgb = scaled if scaled.ndim == 3 else np.dstack([scaled] * 3)
        layers = [_LENGTH * unit_length(each[0, 1:]) for each in dino_features(rgb[None], _LAYERS)]
        return cls(np.hstack(layers).reshape(rows, columns, CHANNELS), region)

    def to_cells(self, boxes: NDArray) -> NDArray[np.float64]:
        return (boxes - np.tile(self.region[:2], 2)) / self._steps

    def to_pixels(self, boxes: NDArray) -> NDArray[np.float64]:
        return boxes * self._steps + np.tile(self.region[:2], 2)

    def embeddings(self, boxes: NDArray) -> NDArray[np.float32]:
        """The last layer's mean over the middle of each box, which is in cells, at unit length."""
        rows, columns = self.features.shape[:2]
        cores = boxes_around(centres_of(boxes), _CORE * sides_of(boxes))
        across, down = (
            (np.minimum(cores[:, axis + 2, None], edges + 1) - np.maximum(cores[:, axis, None], edges)).clip(
                0
            )
            for axis, edges in enumerate([np.arange(columns), np.arange(rows)])
        )
        shares = (down[:, :, None] * across[:, None]).reshape(-1, rows * columns).astype(np.float32)
        return unit_length(shares @ self.features.reshape(-1, CHANNELS)[:, -DINO_CHANNELS:])

    @property
    def _steps(self) -> NDArray[np.float64]:
        return np.tile(sides_of(self.region[None])[0] / self.features.shape[1::-1], 2)


def whole(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The region of a whole picture."""
    return np.array([0, 0, pixels.shape[1], len(pixels)]) - 0.5
