"""Seam finding: which photo shows each part of the panorama.

On a small copy of the canvas, the photos are laid down one by one. Where one overlaps those before, both
sides grow into the overlap, and take first what differs most. So a thing that moved, or that parallax
shifted, goes whole to one side, and the sides meet where they agree. N. Gracias, M. Mahoor, S. Negahdaripour
and A. Gleason, "Fast image blending using watersheds and graph cuts", Image and Vision Computing 27, 2009.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import blurred
from whatwhere.stitching.compositing.canvas import Canvas, CanvasBox
from whatwhere.stitching.compositing.multiband import FULL_WEIGHT, STEP, WEIGHT, PyramidBuffer
from whatwhere.stitching.compositing.warping import PhotoWarp, draw
from whatwhere.stitching.compositing.watershed import OPEN, WALL, flood
from whatwhere.stitching.fixed import Fixed, stretched_to
from whatwhere.stitching.inputs import InputImage

_BLUR, _WIDE_BLUR = 1.0, 3.0  # cells
_BORDER_COST = 24  # grey levels, for a seam along a photo's border, where blending has no room
_MIN_OVERLAY_HEIGHT = 64  # a cost of 16 grey levels
_HEIGHTS_A_ROOT = 16  # Heights go by the square root of the cost, which tells small ones apart.


class Seams:
    """The owner of each cell. A cell that no photo covers belongs to the nearest that does.

    Attributes
    ----------
    boxes : list of Box or None
        Around the pixels that each photo shows, if any.
    """

    def __init__(
        self,
        photos: list[InputImage],
        warps: list[PhotoWarp],
        canvas: Canvas,
        boxes: list[CanvasBox],
        fixed: list[Fixed | None],
    ) -> None:
        self._canvas, cell = canvas, 2**canvas.seam_level
        width, height = (-(-side // cell) for side in canvas.size)
        self._owners = np.full((height, width), OPEN, np.int32)
        self._planes = np.zeros((4, height, width), np.int16)
        self._is_fixed = np.zeros((height, width), bool)
        areas = [self._area(CanvasBox(*(edge // cell for edge in box.grown(cell, cell)))) for box in boxes]
        for number in sorted(range(len(photos)), key=lambda number: areas[number].left + areas[number].top):
            self._lay(number, photos[number], warps[number], areas[number], fixed[number])

        self.boxes: list[CanvasBox | None] = []
        for number, area in enumerate(areas):
            rows, columns = (np.flatnonzero(self.owned(number, area).any(axis=axis)) for axis in (1, 0))
            if not len(rows):
                self.boxes.append(None)
                continue
            edges = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) + [area.left, area.top] * 2
            self.boxes.append(CanvasBox(*(edges * cell).tolist()))
        self._owners = flood(self._owners)
        del self._planes, self._is_fixed

    def owned(self, number: int, area: CanvasBox) -> NDArray[np.bool_]:
        """Which cells of `area` belong to that photo. It may overhang the canvas."""
        rows = self._owners[np.arange(area.top, area.bottom).clip(0, len(self._owners) - 1)]
        columns = np.arange(area.left, area.right)
        return rows.take(columns, axis=1, mode="wrap" if self._canvas.wraps else "clip") == number

    def _area(self, box: CanvasBox) -> CanvasBox:
        height, width = self._owners.shape
        left = box.left if self._canvas.wraps else min(max(box.left, 0), width - 1)
        right = min(box.right, left + width if self._canvas.wraps else width)
        top = min(max(box.top, 0), height - 1)
        return CanvasBox(left, top, max(right, left + 1), max(min(box.bottom, height), top + 1))

    def _drawn(self, picture: Picture, warp: PhotoWarp, area: CanvasBox) -> NDArray[np.int16]:
        (planes,) = PyramidBuffer(area.shape, 0).pyramid(area.shape)
        planes.values[WEIGHT] = FULL_WEIGHT
        draw(picture, warp, self._canvas, area, self._canvas.seam_level, planes, ramp=0.5)
        return planes.values[..., : planes.width]

    def _lay(
        self, number: int, photo: InputImage, warp: PhotoWarp, area: CanvasBox, fixed: Fixed | None
    ) -> None:
        new, is_fixed = self._drawn(photo.thumbnail, warp, area), np.zeros(area.shape, bool)
        if fixed is not None:
            marks = replace(photo.thumbnail, mask=stretched_to(fixed.mask, photo.thumbnail.pixels.shape))
            is_fixed = self._drawn(marks, warp, area)[WEIGHT] > 0
        rows, columns = slice(area.top, area.bottom), np.arange(area.left, area.right) % self._owners.shape[1]
        old, was_fixed = self._planes[:, rows].take(columns, axis=2), self._is_fixed[rows, columns]
        taken, is_old = new[WEIGHT] > 0, old[WEIGHT] > 0
        if (shared := taken & is_old).any():
            sides = np.where(shared, OPEN, np.where(taken | is_old, taken, WALL))
            heights = _heights(new, old, shared)
            # What is fixed in one photo, and is not in the scene as the other shows it, goes to the other.
            is_overlay = shared & (is_fixed != was_fixed) & (heights > _MIN_OVERLAY_HEIGHT)
            taken = flood(np.where(is_overlay, was_fixed, sides), heights) == 1
        self._is_fixed[rows, columns] = np.where(taken, is_fixed, was_fixed)
        self._planes[:, rows, columns] = np.where(taken, new, old)
        self._owners[rows, columns] = np.where(taken, number, self._owners[rows, columns])


def _heights(new: NDArray, old: NDArray, shared: NDArray) -> NDArray[np.uint8]:
    """What a seam through each cell would cost."""
    differences = abs(new[:WEIGHT] - old[:WEIGHT]).max(axis=0) * shared
    costs = (blurred(differences, _BLUR) + blurred(differences, _WIDE_BLUR)) * np.float32(0.5 / STEP)
    costs += abs(new[WEIGHT] - old[WEIGHT]) / (new[WEIGHT] + old[WEIGHT] + np.float32(1)) * _BORDER_COST
    return np.minimum(np.sqrt(abs(costs)) * _HEIGHTS_A_ROOT, 255).astype(np.uint8)
