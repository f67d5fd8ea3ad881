"""What is fixed to the sensor or the screen in a set of pictures of one size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.verification.static_regions import static_bars, static_mask

_MAX_SAMPLES = 8  # pictures


class Fixed(NamedTuple):
    """Masks over the frame, at any resolution: of everything that is fixed, and of the `bars` among that."""

    mask: NDArray[np.bool_]
    bars: NDArray[np.bool_]


def find_fixed(pictures: list[NDArray[np.uint8]], samples: int = _MAX_SAMPLES) -> Fixed | None:
    """From up to `samples` grey pictures, spread evenly over the list."""
    chosen = pictures[:: -(-len(pictures) // samples)]
    if (mask := static_mask(chosen)) is None:
        return None
    (top, bottom, left, right), bars = static_bars(chosen), np.ones_like(mask)
    bars[top : len(bars) - bottom, left : bars.shape[1] - right] = False
    return Fixed(mask, bars)


def stretched_to(mask: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The nearest pixels of `mask` for a picture of the same frame with another `shape`."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(mask.shape, shape, strict=False)
    )
    return mask[rows].take(columns, axis=1)
