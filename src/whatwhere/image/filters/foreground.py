"""Telling an object from the plain ground that it stands on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.picture import Picture

#: Of a change of hue, beside one of brightness. Shadows and most clutter are the latter.
HUE_GAIN = 3.0

_SAME_GROUND = 36  # grey levels
_CLEAR_MAJORITY = 0.6  # of the border
_STANDS_OUT = 0.25  # of the contrast
_SIDE = 200  # A picture is judged at this size, or up to twice it.
_FLAT, _CLEAR_EDGE = 12, 50  # grey levels across two pixels
_FEWEST_EDGE_PIXELS = 20
_TWO_TONES = 0.8  # the share of a close crop that is its ground or its ink


class Figure(NamedTuple):
    """An object on its ground."""

    picture: Image.Image
    ground: NDArray[np.float32]  # RGB
    is_surrounded: bool  # whether the ground goes on beyond the picture
    box: tuple[int, int, int, int]  # left, top, right and bottom, as for a slice
    contrast: float  # in grey levels
    plainness: float  # 1 if it has no detail but a few clear edges

    @property
    def extent(self) -> int:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top)

    def drawn(self, zoom: float, margin: int) -> Image.Image:
        """The object in the exact middle of a picture."""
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
        padded = Image.new("RGB", size, tuple(self.ground.astype(int).tolist()))
        padded.paste(self.picture, (width, width))
        return padded


def colour_distance(a: NDArray, b: NDArray) -> NDArray[np.float32]:
    """Between RGB colours on the last axis. That of two greys is their difference."""
    difference = np.subtract(a, b, dtype=np.float32)
    grey = difference @ np.full(3, 1 / 3, np.float32)
    hue = np.einsum("...i,...i", difference, difference) / 3 - grey * grey
    return np.sqrt(grey * grey + HUE_GAIN**2 * abs(hue))


def has_plain_ground(picture: Picture) -> bool:
    """Whether one colour, or a mask, surrounds the object of an RGB picture, or it has only two colours."""
    ground, is_surrounded = _ground_of(picture)
    return is_surrounded or _has_two_tones(picture.pixels, ground)


def figure_of(picture: Picture) -> Figure:
    """The object of an RGB picture that `has_plain_ground`."""
    (ground, is_surrounded), image, mask = _ground_of(picture), Image.fromarray(picture.pixels), picture.mask
    if mask is not None:
        plain = Image.new("RGB", image.size, tuple(ground.astype(int).tolist()))
        image = Image.composite(image, plain, Image.fromarray(mask))

    step = max(max(image.size) // _SIDE, 1)
    small = np.asarray(image.reduce(step))
    distances = colour_distance(small, ground)
    contrast = float(distances.max())
    is_object = distances >= _STANDS_OUT * contrast
    columns, rows = (np.flatnonzero(is_object.any(axis=axis)) * step for axis in (0, 1))
    right, bottom = min(int(columns[-1]) + step, image.width), min(int(rows[-1]) + step, image.height)
    box = int(columns[0]), int(rows[0]), right, bottom
    return Figure(
        image, ground, is_surrounded, box, contrast, _plainness(small, distances > _SAME_GROUND, contrast)
    )


def _ground_of(picture: Picture) -> tuple[NDArray[np.float32], bool]:
    """The colour of most of the border, and whether there is one. A cut-out is given a new one."""
    pixels, mask = picture.pixels, picture.mask
    if mask is not None and _is_cut_out(pixels, mask):
        return _unlike(pixels[::2, ::2][mask[::2, ::2]]), True
    border = (_border(pixels) if mask is None else _border(pixels)[_border(mask)])[::4]
    ground = np.sort(border, axis=0)[len(border) // 2].astype(np.float32)
    if np.mean(colour_distance(border, ground) < _SAME_GROUND) > _CLEAR_MAJORITY:
        return ground, True
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]  # A close crop leaves the ground there.
    return np.sort(corners, axis=0)[1].astype(np.float32), False


def _is_cut_out(pixels: NDArray[np.uint8], mask: NDArray[np.bool_]) -> bool:
    """Whether a mask is the object's outline, rather than hiding a blemish on it or on its ground."""
    if _border(mask).mean() < _CLEAR_MAJORITY:
        return True
    kept = pixels[::3, ::3][mask[::3, ::3]]
    return not len(kept) or bool(np.mean(colour_distance(kept, kept[len(kept) // 2]) < _SAME_GROUND) > 0.99)


def _has_two_tones(pixels: NDArray[np.uint8], ground: NDArray[np.float32]) -> bool:
    step = max(pixels.shape) // 24 + 1
    sample = pixels[::step, ::step].reshape(-1, 3)
    rest = sample[colour_distance(sample, ground) > _SAME_GROUND]
    if not len(rest):
        return True
    strays = np.count_nonzero(colour_distance(rest, np.sort(rest, axis=0)[len(rest) // 2]) > _SAME_GROUND)
    return bool(strays < (1 - _TWO_TONES) * len(sample))


def _plainness(pixels: NDArray[np.uint8], is_object: NDArray[np.bool_], contrast: float) -> float:
    """Texture shows as detail all over the object, or else as detail that is far from any clear edge."""
    planes = np.pad(np.moveaxis(pixels, 2, 0), [(0, 0), (1, 1), (1, 1)], "edge").astype(np.int16)
    across, down = planes[:, 1:-1, 2:] - planes[:, 1:-1, :-2], planes[:, 2:, 1:-1] - planes[:, :-2, 1:-1]
    changes = np.maximum(abs(across), abs(down)).max(axis=0)
    is_busy, is_clear = changes > _FLAT, changes > min(_STANDS_OUT * contrast, _CLEAR_EDGE)
    if np.count_nonzero(is_clear) < _FEWEST_EDGE_PIXELS:  # It is all haze, and the frame is no outline.
        return 0.0
    within = np.count_nonzero(is_busy & ~_near(~is_object)) / (np.count_nonzero(is_object) or 1)
    astray = np.count_nonzero(is_busy & ~_near(is_clear)) / (np.count_nonzero(is_busy) or 1)
    return 1 - float(max(within, astray))


def _near(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Within two pixels of a mark."""
    padded = np.pad(marks, 2)
    for _ in range(2):
        padded = (padded[:-4] | padded[1:-3] | padded[2:-2] | padded[3:-1] | padded[4:]).T
    return padded


def _border(values: NDArray) -> NDArray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _unlike(colours: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Black or white, or failing that a pure colour: whichever is far from nearly all of these colours."""
    corners = np.array(list(np.ndindex(2, 2, 2)), np.float32) * 255
    if not len(colours):
        return corners[0]
    distances = np.percentile(colour_distance(colours[:: len(colours) // 1000 + 1, None], corners), 5, axis=0)
    distances[1:-1] /= HUE_GAIN  # A glaring outline would outshine the edges within.
    return corners[distances.argmax()]
