"""Pictures as every feature extractor takes them, and the data that one is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resample.resize import resize
from whatwhere.progress import advancing, no_progress
from whatwhere.simd import stream_in_parallel

Result = TypeVar("Result")

_MAX_LONG_SIDE = 320
_MIN_LONG_SIDE = 64  # pixels, which leaves room for a few patches
_MIN_SHORT_SIDE = 32


def prepared(image: ImageLike) -> Picture:
    """The picture in colour, resized to a long side of 64 to 320 pixels. Coordinates refer to that size."""
    picture = load(image, colour=True, max_side=_MAX_LONG_SIDE, share=True)
    pixels, mask = picture.pixels, picture.mask
    height, width = pixels.shape[:2]
    scale = max(_MIN_LONG_SIDE / max(width, height), 1)
    size = max(round(width * scale), _MIN_SHORT_SIDE), max(round(height * scale), _MIN_SHORT_SIDE)
    if size != (width, height):
        pixels = resize(pixels, size)
        mask = None if mask is None else resize(mask * np.uint8(255), size) > 127
    return Picture(pixels, mask, size, np.eye(3))


def mirrored(picture: Picture) -> Picture:
    """A `prepared` picture with left and right swapped."""
    mask = None if picture.mask is None else picture.mask[:, ::-1].copy()
    return Picture(picture.pixels[:, ::-1].copy(), mask, picture.size, picture.to_original)


@dataclass(frozen=True)
class FitData:
    """What a feature extractor is fitted on.

    Attributes
    ----------
    images : sequence
        As the user gave them, so perhaps thousands of paths. `pictures` decodes them.
    labels : (N,) int ndarray or None
        Classes, counted from 0. Only a supervised feature gets them.
    argument : str
        What follows the colon in a name such as ``"vlad:orb"``, or nothing.
    seed : int
    advance : callable
        Is called after each step, such as one of a network's training.
    """

    images: Sequence[ImageLike]
    labels: NDArray[np.intp] | None = None
    argument: str = ""
    seed: int = 0
    advance: Callable[[], object] = no_progress

    def each(self, work: Callable[[ImageLike], Result], limit: int) -> list[Result]:
        """The results of `work` on at most `limit` images, evenly spread. Each is a step of progress."""
        count = min(limit, len(self.images))
        some = [self.images[index * len(self.images) // count] for index in range(count)]
        return list(advancing(stream_in_parallel(work, some), self.advance))

    def pictures(self) -> Iterator[Picture]:
        """Each image, `prepared`."""
        return map(prepared, self.images)
