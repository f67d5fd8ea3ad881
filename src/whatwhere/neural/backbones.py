"""Features of pictures from MobileNetV3 and DINOv2.

Each picture runs alone on one thread, so its features depend on neither its batch nor the thread count.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from whatwhere.errors import ArgumentError
from whatwhere.neural.sessions import run
from whatwhere.neural.weights import DINO, MOBILENET
from whatwhere.simd import in_parallel

LIGHT_CHANNELS = {8: 40, 16: 112}  # by stride
DINO_CHANNELS = 384
DINO_PATCH = 14  # pixels
DINO_LAYERS = 3, 6, 9, 12  # A graph ends at each, so that a caller pays only for the layers it needs.


def light_features(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """MobileNetV3's maps of stride 8 and 16 for ``(N, H, W, 3)`` bytes.

    Each is ``(N, ceil(H / stride), ceil(W / stride), channels)``, with 40 and 112 channels. The cell
    ``(row, column)`` is centred on the pixel ``(row * stride, column * stride)``.
    """
    count, height, width = _valid_shape(rgb, 1)
    fine, coarse = (
        np.empty((count, -(-height // stride), -(-width // stride), channels), np.float32)
        for stride, channels in LIGHT_CHANNELS.items()
    )

    def describe(index: int) -> None:
        fine[index], coarse[index] = run(MOBILENET, "mobilenet", rgb=rgb[index : index + 1])

    in_parallel(describe, range(count))
    return fine, coarse


def dino_features(
    rgb: np.ndarray, layers: Sequence[int] = (9, 12), *, quantised: bool = True
) -> tuple[np.ndarray, ...]:
    """DINOv2's tokens after each of `layers`, for ``(N, H, W, 3)`` bytes whose sides are multiples of 14.

    Each is ``(N, 1 + cells, 384)``: the class token, then the cells row by row, after the final layer
    normalisation and not of unit length. `quantised` uses 8-bit matrix products.
    """
    count, height, width = _valid_shape(rgb, DINO_PATCH)
    if not layers or not set(layers) <= set(DINO_LAYERS):
        raise ArgumentError(f"layers must be among {DINO_LAYERS}, got {layers!r}")
    rows, columns = height // DINO_PATCH, width // DINO_PATCH
    tokens = {layer: np.empty((count, 1 + rows * columns, DINO_CHANNELS), np.float32) for layer in layers}

    def describe(index: int) -> None:
        patches = (
            rgb[index].reshape(rows, DINO_PATCH, columns, -1).swapaxes(1, 2).reshape(1, rows * columns, -1)
        )
        [hidden] = run(DINO, "dino_embedding", patches=patches, positions=_positions(rows, columns))
        for start, stop in pairwise([0, *DINO_LAYERS[: DINO_LAYERS.index(max(layers)) + 1]]):
            hidden, normalised = run(DINO, "dino_layers", start, stop, quantised, hidden=hidden)
            if stop in tokens:
                tokens[stop][index] = normalised

    in_parallel(describe, range(count))
    return tuple(tokens[layer] for layer in layers)


@lru_cache(32)
def _positions(rows: int, columns: int) -> np.ndarray:
    return run(DINO, "dino_positions", grid=np.array([rows, columns], np.int64))[0]


def _valid_shape(rgb: np.ndarray, multiple: int) -> tuple[int, int, int]:
    if rgb.dtype != np.uint8 or rgb.ndim != 4 or rgb.shape[3] != 3:
        raise ArgumentError(f"rgb must be (N, H, W, 3) of uint8, got {rgb.shape} of {rgb.dtype}")
    count, height, width, _ = rgb.shape
    if not height or not width or height % multiple or width % multiple:
        raise ArgumentError(f"the sides must be positive multiples of {multiple}, got {width} x {height}")
    return count, height, width
