"""The small convolutional network that is kept of an autoencoder, a GAN or a supervised network.

Each layer halves the picture: 4 x 4 filters at a stride of 2, then a leaky rectifier. As in Radford, Metz and
Chintala, "Unsupervised representation learning with deep convolutional generative adversarial networks",
2016, the feature is made of every layer's responses. They are pooled over the whole picture and not over a
grid, which a few hundred pictures overfit. Only training needs PyTorch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike, load
from whatwhere.image.resample.resize import resize
from whatwhere.metrics.distances import similarities
from whatwhere.storage.models import expect, expect_array, storable

SIDE = 96  # pixels
WIDTHS = 32, 64, 128  # channels of each layer
FILTER = 4  # pixels
LEAK = 0.2
_CONTRAST_WINDOW = 5  # pixels
_CONTRAST_FLOOR = 4  # grey levels
_CONTRAST_LEVELS = 64  # steps of a byte for a contrast of 1


@storable("convolutional encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """Each layer's (outputs, inputs, 4, 4) `filters` and its `biases`, with batch normalisation folded in."""

    filters: tuple[NDArray[np.float32], ...]
    biases: tuple[NDArray[np.float32], ...]

    def __post_init__(self) -> None:
        expect(len(self.filters) == len(self.biases) == len(WIDTHS), f"there are {len(WIDTHS)} layers")
        for filters, biases, inputs, outputs in zip(
            self.filters, self.biases, (3, *WIDTHS[:-1]), WIDTHS, strict=True
        ):
            expect_array(filters, np.float32, outputs, inputs, FILTER, FILTER)
            expect_array(biases, np.float32, outputs)

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        """448 values, at length 1. The picture and its mirror image count alike."""
        picture = centred(square(image))
        maps = self.responses(np.stack([picture, picture[:, ::-1]]))
        return np.concatenate([_pooled(each) for each in maps]) / np.float32(len(maps) ** 0.5)

    def responses(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Each layer's (N, H, W, C) maps, for a `centred` batch of that shape."""
        maps = []
        for filters, biases in zip(self.filters, self.biases, strict=True):
            padded = np.pad(batch, ((0, 0), (1, 1), (1, 1), (0, 0)))
            windows = np.lib.stride_tricks.sliding_window_view(padded, (FILTER, FILTER), (1, 2))[:, ::2, ::2]
            sums = similarities(windows.reshape(-1, filters[0].size), filters.reshape(len(filters), -1))
            sums = sums.reshape(*windows.shape[:3], -1) + biases
            maps.append(batch := np.maximum(sums, LEAK * sums))
        return maps


def square(image: ImageLike) -> NDArray[np.uint8]:
    """The network's input: local contrast and two opponent colours, of the picture resized to a square.

    Brightness varies far more than edges do, and a short training would learn little else.
    """
    from scipy.ndimage import uniform_filter

    pixels = load(image, colour=True, min_side=2 * SIDE, max_side=8 * SIDE, share=True).pixels
    red, green, blue = resize(pixels, (SIDE, SIDE)).astype(np.float32).transpose(2, 0, 1)
    grey = (red + green + blue) / 3
    detail = grey - uniform_filter(grey, _CONTRAST_WINDOW)
    contrast = detail / (uniform_filter(abs(detail), 2 * _CONTRAST_WINDOW - 1) + _CONTRAST_FLOOR)
    planes = [_CONTRAST_LEVELS * contrast, red - green, (red + green) / 2 - blue]
    return np.rint(np.dstack(planes) + 128).clip(0, 255).astype(np.uint8)


def centred(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The bytes scaled to -1..1."""
    return np.subtract(pixels / np.float32(128), 1, dtype=np.float32)


def _pooled(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """The roots of each channel's mean positive and mean negative response, at length 1."""
    positive, negative = np.maximum(maps, 0), np.maximum(-maps, 0)
    means = np.concatenate([positive.mean(axis=(0, 1, 2)), negative.mean(axis=(0, 1, 2)) / LEAK])
    return np.sqrt(means / (means.sum() or 1))
