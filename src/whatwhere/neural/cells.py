"""The networks' feature maps as grids of whitened unit vectors, whose dot products measure similarity.

PCA whitening removes what all pictures share, and gives each remaining direction about equal weight (Jégou
and Chum,
"Negative evidences and co-occurrences in image retrieval", ECCV 2012). It is fixed, so that stored cells stay
comparable. ``benchmarks/calibration/whitening.py`` fits it.
"""

from functools import cache
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from whatwhere.learning.matmul import Affine
from whatwhere.neural.backbones import DINO_PATCH, dino_features, light_features

LIGHT_STRIDE = 16  # pixels
LIGHT_SIZE = 64
DINO_SIZE = 128
#: DINOv2's middle layer tells one product from its sibling better than its last, at half the cost.
DINO_LAYER = 6


def light_cells(rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
    """MobileNetV3's (rows, columns, `LIGHT_SIZE`). A cell is centred on `LIGHT_STRIDE` times its index."""
    joined = joined_light_features(rgb)
    return _whitened("light", joined.reshape(-1, joined.shape[2])).reshape(*joined.shape[:2], LIGHT_SIZE)


def joined_light_features(rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The map of stride 16, after that of stride 8 under a binomial filter."""
    (fine,), (coarse,) = light_features(rgb[None])
    rows, columns = coarse.shape[:2]
    padded = np.pad(fine, [(1, 2), (1, 2), (0, 0)], "edge")
    down = padded[: 2 * rows : 2] + 2 * padded[1 : 2 * rows + 1 : 2] + padded[2 : 2 * rows + 2 : 2]
    both = (
        down[:, : 2 * columns : 2] + 2 * down[:, 1 : 2 * columns + 1 : 2] + down[:, 2 : 2 * columns + 2 : 2]
    )
    return np.concatenate([both / 16, coarse], axis=2)


def dino_cells(
    rgb: NDArray[np.uint8], with_class: bool = False
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """DINOv2's (rows, columns, `DINO_SIZE`), and the class token: that of the last layer if `with_class`."""
    layers = dino_features(rgb[None], layers=(DINO_LAYER, 12) if with_class else (DINO_LAYER,))
    shape = rgb.shape[0] // DINO_PATCH, rgb.shape[1] // DINO_PATCH, DINO_SIZE
    return _whitened("dino", layers[0][0, 1:]).reshape(shape), layers[-1][0, 0]


def unit_length(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along the last axis. Zeros stay zero."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + np.float32(1e-12))[..., None]


def _whitened(name: str, features: NDArray[np.float32]) -> NDArray[np.float32]:
    return unit_length(_whitening()[name](features))


@cache
def _whitening() -> dict[str, Affine]:
    with (resources.files(__package__) / "whitening.npz").open("rb") as file:
        return {name: Affine(rows[:-1], rows[-1]) for name, rows in np.load(file).items()}
