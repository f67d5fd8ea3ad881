"""Background subtraction for a fixed camera: which pixels of a frame move, and the regions that they form.

`gmm` classifies each pixel by itself. A majority vote among neighbours then removes specks, and a
closing fills the gaps where an object happens to look like the background or its shadow.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.motion.gmm import MOVING, SHADOW, PixelMixtures
from whatwhere.appearance.shape.connected_components import regions_of
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.geometry.boxes import corners_of
from whatwhere.image import load as load_picture
from whatwhere.image.io.decoding import stored_size
from whatwhere.image.picture import ImageLike, Picture, name_of
from whatwhere.results import Detection
from whatwhere.simd import in_parallel, kernel, shares
from whatwhere.simd.vector import BYTE_LANES, convert, load, splat, store
from whatwhere.validation import check_positive_whole

_MIN_SHADOW_RATIO = 0.5  # of the background's brightness
_COLOUR_SAMPLES = 16  # along each side of a frame
_MAX_GREY_SPREAD = 1.5  # levels between channels, on average, which compression can give to grey video
_VOTE_RADIUS, _CLOSING_RADIUS = 1, 2
_PIXELS_PER_THREAD = 2**18
_MAX_PIXELS = 2**26  # at 60 bytes each


@dataclass(frozen=True, eq=False)
class Foreground:
    """What moves in one frame.

    Attributes
    ----------
    mask, shadows : (H, W) bool ndarray
        The moving objects, and the background that lies in passing shadow.
    regions : list of Detection
        The connected parts of `mask`, largest first. A score is the part of its box that a region fills.
    """

    mask: NDArray[np.bool_] = field(repr=False)
    shadows: NDArray[np.bool_] = field(repr=False)
    regions: list[Detection]


class Background:
    """The scene before a fixed camera, learned from the frames that `update` is given.

    Parameters
    ----------
    history : int
        About how many frames are remembered. What stands still for a tenth of that joins the background.
    shadows : bool, optional
        Whether to tell shadows from objects. By default only in frames that show colour, since in grey any
        darker object passes for a shadow.
    min_area : int
        Regions of fewer pixels are dropped.
    """

    def __init__(self, history: int = 500, *, shadows: bool | None = None, min_area: int = 16) -> None:
        check_positive_whole("history", history)
        check_positive_whole("min_area", min_area)
        self._history, self._shadows, self._min_area = history, shadows, min_area
        self._mixtures: PixelMixtures | None = None
        self._shape, self._frames = (0, 0), 0

    def update(self, frame: ImageLike) -> Foreground:
        """Find what moves in the next frame, and learn from it. Nothing moves in the first.

        Raises
        ------
        ImageError
            If the frame's size is not that of the first. Nothing is then learned.
        """
        if self._mixtures is None and _pixel_count(frame) > _MAX_PIXELS:
            raise ImageError(f"{name_of(frame)}: a frame may have {_MAX_PIXELS:,} pixels at most")
        picture = load_picture(frame, colour=True, share=True)
        height, width = shape = picture.pixels.shape[:2]
        if self._mixtures is None:
            self._mixtures, self._shape = PixelMixtures(height * width), shape
        if shape != self._shape:
            raise ImageError(
                f"{name_of(frame)}: the frame is {width} x {height}, "
                f"but those before it were {self._shape[1]} x {self._shape[0]}"
            )
        self._frames += 1
        rate = 1 / min(2 * self._frames, self._history + 1)
        tells_shadows = _shows_colour(picture.pixels) if self._shadows is None else self._shadows
        min_shadow_ratio = _MIN_SHADOW_RATIO if tells_shadows else 1.0
        labels = self._mixtures.update(picture.pixels, rate, min_shadow_ratio).reshape(shape)
        mask = denoise_mask(labels == MOVING) if self._frames > 1 else np.zeros(shape, bool)
        regions = _detections(*regions_of(mask, self._min_area), picture.to_original)
        return Foreground(mask, (labels == SHADOW) > mask, regions)

    def picture(self) -> NDArray[np.uint8]:
        """The scene without what moves in it, as (H, W, 3) RGB."""
        if self._mixtures is None:
            raise ArgumentError("the background has no picture until update has been given a frame")
        return self._mixtures.dominant_means().reshape(*self._shape, 3)


def _shows_colour(pixels: NDArray[np.uint8]) -> bool:
    """Grey video is often stored as RGB, and a camera may turn grey at night."""
    down, across = (side // _COLOUR_SAMPLES + 1 for side in pixels.shape[:2])
    return bool(np.ptp(pixels[::down, ::across], axis=2).mean() > _MAX_GREY_SPREAD)


def _pixel_count(frame: ImageLike) -> int:
    """The frame's area, read from its header."""
    width, height = stored_size(frame.pixels if isinstance(frame, Picture) else frame)
    return width * height


def denoise_mask(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Apply a majority filter and then a morphological closing."""
    vote_area, closing_area = (2 * _VOTE_RADIUS + 1) ** 2, (2 * _CLOSING_RADIUS + 1) ** 2
    height, width = mask.shape
    current, following = np.empty((2, height, width + -width % BYTE_LANES), np.uint8)
    current[:, :width] = mask

    def vote(radius: int, min_count: int, band: tuple[int, int]) -> None:
        columns = np.empty(current.shape[1] + 2 * radius, np.uint8)
        _vote(current, width, radius, min_count, *band, columns, following)

    for radius, min_count in (
        (_VOTE_RADIUS, vote_area // 2 + 1),
        (_CLOSING_RADIUS, 1),
        (_CLOSING_RADIUS, closing_area),
    ):
        in_parallel(partial(vote, radius, min_count), shares(height, _PIXELS_PER_THREAD // width + 1))
        current, following = following, current
    return current[:, :width].view(bool).copy()


def _detections(
    bounds: NDArray[np.int64], areas: NDArray[np.int64], to_original: NDArray[np.float64]
) -> list[Detection]:
    fills = (areas / (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)).tolist()
    corners = corners_of(bounds - 0.5) @ to_original[:2, :2].T + to_original[:2, 2]
    transforms = np.repeat(np.eye(3)[None], len(areas), axis=0)
    transforms[:, :2, 2] = corners[:, 0] + 0.5
    largest_first = np.argsort(-areas, kind="stable").tolist()
    return [Detection("foreground", fills[each], corners[each], transforms[each]) for each in largest_first]


@kernel
def _vote(
    mask: NDArray,
    width: int,
    radius: int,
    min_count: int,
    top: int,
    bottom: int,
    columns: NDArray,
    result: NDArray,
) -> None:
    """Set in `result` the pixels with `min_count` set pixels within `radius`. The border is replicated."""
    height, pitch = mask.shape
    for y in range(top, bottom):
        for x in range(0, pitch, BYTE_LANES):
            count = splat(np.uint8(0))
            for row in range(y - radius, y + radius + 1):
                count += load(mask, min(max(row, 0), height - 1) * pitch + x)
            store(columns, radius + x, count)
        for x in range(radius):
            columns[x], columns[radius + width + x] = columns[radius], columns[radius + width - 1]
        for x in range(0, pitch, BYTE_LANES):
            count = splat(np.uint8(0))
            for column in range(x, x + 2 * radius + 1):
                count += load(columns, column)
            store(result, y * pitch + x, convert(count >= min_count, np.uint8))
