"""What is fixed to the sensor or the screen in a set of pictures of one size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.verification.static_regions import static_bars, static_mask

_MAX_BAR = 0.3  # of the side, if a picture lacks it
_MAX_SAMPLES = 8  # pictures


class Fixed(NamedTuple):
    """Masks over the frame, at any resolution: of everything that is fixed, and of the `bars` among that."""

    mask: NDArray[np.bool_]
    bars: NDArray[np.bool_]


def find_fixed(pictures: list[NDArray[np.uint8]], samples: int = _MAX_SAMPLES) -> Fixed | None:
    """From up to `samples` grey pictures, spread evenly over the list."""
    chosen = pictures[:: -(-len(pictures) // samples)]
    if len({pixels.shape for pixels in pictures}) > 1:
        return None
    mask, sides = static_mask(chosen), np.array(static_bars(chosen))
    # A header often appears only once the page has scrolled, so one picture may lack a bar.
    for at in range(len(chosen)) if len(chosen) > 2 else ():
        others = np.array(static_bars(chosen[:at] + chosen[at + 1 :]))
        if (others < _MAX_BAR * np.repeat(chosen[0].shape, 2)).all():
            sides = np.where(sides > 0, sides, others)
    if mask is None and not sides.any():
        return None
    (top, bottom, left, right), (height, width) = sides, chosen[0].shape
    bars = np.ones((height, width), bool)
    bars[top : height - bottom, left : width - right] = False
    if mask is None and bars.mean() > _MAX_BAR * 2:  # Next to nothing moves.
        return None
    return Fixed(bars if mask is None else mask | bars, bars)


def stretched_to(mask: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The nearest pixels of `mask` for a picture of the same frame with another `shape`."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(mask.shape, shape, strict=False)
    )
    return mask[rows].take(columns, axis=1)
