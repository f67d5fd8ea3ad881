"""A reference picture, made ready to be compared with a photo at any pose."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.lazy import cached_property
from whatwhere.verification.edge_cells import MARGIN, edge_field

#: The sizes at which pictures are compared: the side of a square of equal area, and that of a cell.
CELL_SIDES = {120: 12, 80: 10, 54: 9, 36: 7}

_BACKDROP_TOLERANCE = 8  # grey levels
_MAX_PAPER_SHARE = 0.45  # of an object on a backdrop, that may have the backdrop's grey
_BLANK = 12 * GREY_STEP  # from the paper's grey
_MIN_BLANK_SHARE = 0.55
_MIN_VARIATION_GAIN = 1.9
_MIN_FILLED_SHARE = 0.96
_MAX_MIDDLE_SHARE = 0.1  # of the pixels of a two-tone picture
_MIN_AUTOCORRELATION = 0.75  # of the edges, at a shift by which the picture counts as repeating


class ScaledTemplate(NamedTuple):
    """The template at one size. It is a whole number of cells, and a margin around them."""

    to_reference: NDArray[np.float64]
    edges: NDArray[np.float32]
    mask: NDArray[np.bool_]  # the pixels of the object, but for its rim, where the background shows
    cell_side: int

    @property
    def size(self) -> tuple[int, int]:
        return self.mask.shape[1], self.mask.shape[0]


class ReferenceTemplate:
    """What a reference looks like. Coordinates are those of the grey `picture`'s original.

    The object is what the picture's mask marks. Without a mask it is all but a plain backdrop.

    Attributes
    ----------
    box : (left, top, right, bottom)
        Around the object.
    """

    def __init__(self, picture: Picture) -> None:
        self.size = picture.size
        is_masked = picture.mask is not None and picture.mask.any()
        self._picture, self._foreground = picture, picture.mask if is_masked else _foreground(picture.pixels)
        mask = None if self._foreground is None else _with_rim(picture.pixels, self._foreground)
        self.greys = Mipmap(picture.pixels, picture.to_original, mask)
        self._templates: dict[int, ScaledTemplate] = {}
        self.box = -0.5, -0.5, self.size[0] - 0.5, self.size[1] - 0.5
        if mask is not None:
            columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
            ends = [[columns[0] - 0.5, columns[-1] + 0.5], [rows[0] - 0.5, rows[-1] + 0.5], [1, 1]]
            (left, right), (top, bottom), _ = (picture.to_original @ ends).tolist()
            self.box = left, top, right, bottom

    @property
    def corners(self) -> NDArray[np.float64]:
        left, top, right, bottom = self.box
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])

    @property
    def side(self) -> float:
        """The side of a square as large as `box`."""
        left, top, right, bottom = self.box
        return math.sqrt((right - left) * (bottom - top))

    @cached_property
    def silhouette(self) -> tuple[NDArray[np.bool_], NDArray[np.float64]] | None:
        """The object's own pixels, and the map from them to the original. None if it fills the picture.

        What is mostly of the backdrop's own grey, as a document is, includes its margins.
        """
        picture, foreground = self._picture, self._foreground
        if foreground is not None and foreground is not picture.mask:
            backdrop = np.sort(picture.pixels[~foreground][::5])
            if not len(backdrop) or self.is_fine_print:
                return None
            greys = picture.pixels[::2, ::2][foreground[::2, ::2]].astype(np.int16)
            is_paper = abs(greys - backdrop[len(backdrop) // 2]) <= _BACKDROP_TOLERANCE // 2
            if np.count_nonzero(is_paper) > _MAX_PAPER_SHARE * len(greys):
                return None
        return None if foreground is None else (foreground, picture.to_original)

    @cached_property
    def is_rectangular(self) -> bool:
        """Whether the object fills its box, as a picture does and a pack or logo on a backdrop does not."""
        if self.silhouette is None:
            return True
        mask = self.silhouette[0]
        return bool(mask.sum() > _MIN_FILLED_SHARE * mask.any(axis=0).sum() * mask.any(axis=1).sum())

    @cached_property
    def is_two_tone(self) -> bool:
        """Whether nearly all of it is either dark or light, as a code is."""
        greys = self._picture.pixels[::3, ::3]
        low, high = int(greys.min()), int(greys.max())
        return bool(np.mean(abs(greys - (low + high) / 2) < 0.25 * (high - low)) < _MAX_MIDDLE_SHARE)

    @cached_property
    def is_fine_print(self) -> bool:
        """Whether it is mostly blank paper with small print, as a document is."""
        template = self.scaled(120)
        small = self.greys.view(template.to_reference, template.size)[0]
        if (
            np.mean(abs(small - np.sort(small[::3, ::3], axis=None)[small.size // 18]) < _BLANK)
            < _MIN_BLANK_SHARE
        ):
            return False
        # The total variation along a row stays the same at twice the size, unless that resolves more strokes.
        large = self.greys.view(
            template.to_reference @ np.diag([0.5, 0.5, 1]), (2 * small.shape[1], 2 * len(small))
        )[0]
        return bool(abs(np.diff(large[::2])).sum() > _MIN_VARIATION_GAIN * abs(np.diff(small)).sum())

    def scaled(self, side: int) -> ScaledTemplate:
        """The template at one of the sizes of `CELL_SIDES`."""
        if side not in self._templates:
            self._templates[side] = self.draw(side, CELL_SIDES[side])
        return self._templates[side]

    def draw(self, side: float, cell_side: int) -> ScaledTemplate:
        """The template at any size."""
        left, top, right, bottom = self.box
        extents = np.array([right - left, bottom - top])
        inner = np.rint(extents * side / self.side / cell_side).clip(2, 4 * side // cell_side) * cell_side
        step = extents / inner
        x0, y0 = (left, top) + step * (0.5 - MARGIN)
        to_reference = np.array([[step[0], 0, x0], [0, step[1], y0], [0, 0, 1]])
        width, height = (inner + 2 * MARGIN).astype(int).tolist()

        return ScaledTemplate(to_reference, *self.edges(to_reference, (width, height)), cell_side)

    def edges(
        self, to_reference: NDArray, size: tuple[int, int]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The edge field of any view of the reference, and which of its pixels belong to the object."""
        plane, mask = self.greys.view(to_reference, size)
        return edge_field(plane), _eroded(mask)

    @cached_property
    def repeats(self) -> list[NDArray[np.float64]]:
        """The shortest shifts that lay the reference onto itself, as (3, 3) matrices. Most have none."""
        template = self.scaled(80)
        height, width = template.mask.shape
        edges = template.edges[:, :height] * template.mask
        shape = 2 * height, 2 * width
        spectra = np.fft.rfft2([*edges, template.mask.astype(np.float32)], shape)
        power = spectra.real**2 + spectra.imag**2
        products, overlaps = np.fft.irfft2([power[0] + power[1], power[2]], shape)
        similarity = products / np.maximum(overlaps, 1) * overlaps[0, 0] / max(products[0, 0], 1e-9)
        ys, xs = np.nonzero((similarity > _MIN_AUTOCORRELATION) & (overlaps > 0.45 * overlaps[0, 0]))
        around = [
            similarity[(ys + dy - 1) % shape[0], (xs + dx - 1) % shape[1]] for dy, dx in np.ndindex(3, 3)
        ]
        peaks = (similarity[ys, xs] >= np.max(around, axis=0)) & (ys + xs > 0)
        shifts = (np.column_stack([xs, ys])[peaks] + (width, height)) % shape[::-1] - (width, height)
        shortest = (
            shifts[np.argsort(np.hypot(*shifts.T), kind="stable")[:8]] * template.to_reference.diagonal()[:2]
        )
        return [np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in shortest]


def _with_rim(pixels: NDArray[np.uint8], mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The pixels to compare. The rim is added where most edges lie on it, as for a plain shape."""
    greys = pixels.astype(np.int16)
    edges = (
        abs(greys[1:, 1:] - greys[1:, :-1]) + abs(greys[1:, 1:] - greys[:-1, 1:]) > 2 * _BACKDROP_TOLERANCE
    )
    inner = _eroded(mask)
    widened = ~_eroded(_eroded(_eroded(np.pad(~mask, 6, constant_values=True))))[6:-6, 6:-6]
    return widened if (edges & inner[1:, 1:]).sum() < 0.5 * (edges & widened[1:, 1:]).sum() else mask


def _foreground(pixels: NDArray[np.uint8]) -> NDArray[np.bool_] | None:
    """What stands on a plain backdrop, as in a shop's picture, with its hollows filled. None without one."""
    borders = pixels[:, [0, -1]], pixels[[0, -1]]  # A picture padded to a square has it on two sides only.
    backdrop = next((grey for grey in map(_plain_grey, borders) if grey is not None), None)
    if backdrop is None:
        return None
    differs = (pixels < max(backdrop - _BACKDROP_TOLERANCE, 0)) | (
        pixels > min(backdrop + _BACKDROP_TOLERANCE, 255)
    )
    foreground = _between_first_and_last(differs) & _between_first_and_last(differs.T).T
    return foreground if foreground.mean() > 0.02 else None


def _plain_grey(pixels: NDArray[np.uint8]) -> int | None:
    greys = np.sort(pixels, axis=None)
    darkest, middle, lightest = greys[[len(greys) // 12, len(greys) // 2, -1 - len(greys) // 12]].tolist()
    return middle if lightest - darkest <= _BACKDROP_TOLERANCE // 2 else None


def _between_first_and_last(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    columns = np.arange(marks.shape[1])
    first, from_the_end = marks.argmax(axis=1)[:, None], marks[:, ::-1].argmax(axis=1)[:, None]
    return (columns >= first) & (columns[::-1] >= from_the_end) & marks.any(axis=1, keepdims=True)


def _eroded(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    inner = np.zeros_like(mask)
    inner[2:-2, 2:-2] = mask[2:-2, 2:-2] & mask[:-4, 2:-2] & mask[4:, 2:-2] & mask[2:-2, :-4] & mask[2:-2, 4:]
    return inner
