"""Segmenting an object from a uniform background, by its colour distance from the picture's border."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.picture import Picture

#: The weight of a change of hue against one of brightness. Shadows and most clutter change the brightness.
HUE_GAIN = 3.0
_MAX_COLOUR_DISTANCE = 36  # grey levels, between two colours that count as one
_MIN_BORDER_FRACTION = 0.6  # the fraction of the border that a background must cover
_FOREGROUND_THRESHOLD = 0.25  # the fraction of the contrast from which a pixel is foreground
_SIDE = 200  # A picture is judged at this size, or up to twice it.
_MAX_FLAT_GRADIENT = 12  # grey levels across two pixels
_MIN_EDGE_GRADIENT = 50  # likewise
_MIN_EDGE_PIXELS = 20
_MIN_TWO_TONE_FRACTION = 0.8  # the fraction of a tight crop that must have one of two colours


class SegmentedObject(NamedTuple):
    """An object on a uniform background."""

    picture: Image.Image
    background: NDArray[np.float32]  # RGB
    is_surrounded: bool  # whether the background goes on beyond the picture
    box: tuple[int, int, int, int]  # left, top, right and bottom, as for a slice
    contrast: float  # in grey levels
    smoothness: float  # 1 if it has no detail but a few clear edges

    def mask(self) -> NDArray[np.bool_]:
        """The pixels that stand out from the background."""
        return (
            colour_distance(np.asarray(self.picture), self.background)
            >= _FOREGROUND_THRESHOLD * self.contrast
        )

    @property
    def extent(self) -> int:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top)

    def drawn(self, zoom: float, margin: int) -> Image.Image:
        """The object, scaled by `zoom` and centred in a picture with this `margin`."""
        left, top, right, bottom = self.box
        width, height = (math.ceil(side * zoom) + 2 * margin for side in (right - left, bottom - top))
        spare = math.ceil((margin + 2) / zoom)
        x, y = (left + right) / 2 + spare, (top + bottom) / 2 + spare
        box = x - width / zoom / 2, y - height / zoom / 2, x + width / zoom / 2, y + height / zoom / 2
        return self._padded(spare).resize((width, height), Image.Resampling.HAMMING, box, reducing_gap=3)

    def _padded(self, width: int) -> Image.Image:
        if not self.is_surrounded:
            return Image.fromarray(
                np.pad(np.asarray(self.picture), [(width, width), (width, width), (0, 0)], "edge")
            )
        size = self.picture.width + 2 * width, self.picture.height + 2 * width
        padded = Image.new("RGB", size, tuple(self.background.astype(int).tolist()))
        padded.paste(self.picture, (width, width))
        return padded


def colour_distance(a: NDArray, b: NDArray) -> NDArray[np.float32]:
    """The distance between RGB colours on the last axis. For two greys, it is their difference."""
    difference = np.subtract(a, b, dtype=np.float32)
    grey = difference @ np.full(3, 1 / 3, np.float32)
    hue = np.einsum("...i,...i", difference, difference) / 3 - grey * grey
    return np.sqrt(grey * grey + HUE_GAIN**2 * abs(hue))


def has_uniform_background(picture: Picture) -> bool:
    """Whether one colour, or a mask, surrounds the object of an RGB picture, or it has only two colours."""
    background, is_surrounded = _background_of(picture)
    return is_surrounded or _has_two_tones(picture.pixels, background)


def segment_foreground(picture: Picture) -> SegmentedObject:
    """The object of an RGB picture that `has_uniform_background`."""
    (background, is_surrounded), image, mask = (
        _background_of(picture),
        Image.fromarray(picture.pixels),
        picture.mask,
    )
    if mask is not None:
        backdrop = Image.new("RGB", image.size, tuple(background.astype(int).tolist()))
        image = Image.composite(image, backdrop, Image.fromarray(mask))

    step = max(max(image.size) // _SIDE, 1)
    small = np.asarray(image.reduce(step))
    distances = colour_distance(small, background)
    contrast = float(distances.max())
    is_object = distances >= _FOREGROUND_THRESHOLD * contrast
    columns, rows = (np.flatnonzero(is_object.any(axis=axis)) * step for axis in (0, 1))
    right, bottom = min(int(columns[-1]) + step, image.width), min(int(rows[-1]) + step, image.height)
    box = int(columns[0]), int(rows[0]), right, bottom
    return SegmentedObject(
        image,
        background,
        is_surrounded,
        box,
        contrast,
        _smoothness(small, distances > _MAX_COLOUR_DISTANCE, contrast),
    )


def _background_of(picture: Picture) -> tuple[NDArray[np.float32], bool]:
    """The background colour, and whether it covers most of the border. A cut-out gets a contrasting one."""
    pixels, mask = picture.pixels, picture.mask
    if mask is not None and _is_cut_out(pixels, mask):
        return _contrasting_colour(pixels[::2, ::2][mask[::2, ::2]]), True
    border = (_border(pixels) if mask is None else _border(pixels)[_border(mask)])[::4]
    background = np.sort(border, axis=0)[len(border) // 2].astype(np.float32)
    if np.mean(colour_distance(border, background) < _MAX_COLOUR_DISTANCE) > _MIN_BORDER_FRACTION:
        return background, True
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]  # A tight crop leaves the background there.
    return np.sort(corners, axis=0)[1].astype(np.float32), False


def _is_cut_out(pixels: NDArray[np.uint8], mask: NDArray[np.bool_]) -> bool:
    """Whether a mask is the object's outline, rather than hiding a blemish on it or on its background."""
    if _border(mask).mean() < _MIN_BORDER_FRACTION:
        return True
    kept = pixels[::3, ::3][mask[::3, ::3]]
    return not len(kept) or bool(
        np.mean(colour_distance(kept, kept[len(kept) // 2]) < _MAX_COLOUR_DISTANCE) > 0.99
    )


def _has_two_tones(pixels: NDArray[np.uint8], background: NDArray[np.float32]) -> bool:
    step = max(pixels.shape) // 24 + 1
    sample = pixels[::step, ::step].reshape(-1, 3)
    rest = sample[colour_distance(sample, background) > _MAX_COLOUR_DISTANCE]
    if not len(rest):
        return True
    strays = np.count_nonzero(
        colour_distance(rest, np.sort(rest, axis=0)[len(rest) // 2]) > _MAX_COLOUR_DISTANCE
    )
    return bool(strays < (1 - _MIN_TWO_TONE_FRACTION) * len(sample))


def _smoothness(pixels: NDArray[np.uint8], is_object: NDArray[np.bool_], contrast: float) -> float:
    """Texture shows as detail all over the object, or else as detail that is far from any clear edge."""
    planes = np.pad(np.moveaxis(pixels, 2, 0), [(0, 0), (1, 1), (1, 1)], "edge").astype(np.int16)
    across, down = planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2], planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1]
    changes = np.maximum(abs(across), abs(down)).max(axis=0)
    is_busy, is_clear = (
        changes > _MAX_FLAT_GRADIENT,
        changes > min(_FOREGROUND_THRESHOLD * contrast, _MIN_EDGE_GRADIENT),
    )
    if np.count_nonzero(is_clear) < _MIN_EDGE_PIXELS:  # A blurred picture has no outline.
        return 0.0
    within = np.count_nonzero(is_busy & ~_dilated(~is_object)) / (np.count_nonzero(is_object) or 1)
    off_edges = np.count_nonzero(is_busy & ~_dilated(is_clear)) / (np.count_nonzero(is_busy) or 1)
    return 1 - float(max(within, off_edges))


def _dilated(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Dilate a mask by two pixels."""
    padded = np.pad(marks, 2)
    for _ in range(2):
        padded = (padded[:-4] | padded[1:-3] | padded[2:-2] | padded[3:-1] | padded[4:]).T
    return padded


def _border(values: NDArray) -> NDArray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _contrasting_colour(colours: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Black or white, or failing that a pure colour: whichever is far from nearly all of these colours."""
    corners = np.array(list(np.ndindex(2, 2, 2)), np.float32) * 255
    if not len(colours):
        return corners[0]
    distances = np.percentile(colour_distance(colours[:: len(colours) // 1000 + 1, None], corners), 5, axis=0)
    distances[1:-1] /= HUE_GAIN  # Prefer black or white, as a stronger outline would mask the inner edges.
    return corners[distances.argmax()]
