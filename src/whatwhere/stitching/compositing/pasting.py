"""Drawing a flat mosaic straight from its pictures' own values, for screenshots and for 16-bit tiles.

Each pixel goes to the picture in which it lies deepest, and to something fixed only if no picture shows the
scene there. So bars appear once. Where pictures differ in exposure, they fade into one another.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from whatwhere.image import load
from whatwhere.image.io.stored import load_16_bits
from whatwhere.results import Progress
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.compositing.canvas import Canvas, CanvasBox
from whatwhere.stitching.compositing.exposure import gained
from whatwhere.stitching.compositing.warping import PhotoWarp
from whatwhere.stitching.fixed import Fixed, stretched_to
from whatwhere.stitching.inputs import InputImage

_TIER = 2**14  # Depths of bars, of other fixed things and of the scene each span so much.
_FADE = 0.15 * _TIER
_BAND_PIXELS = 2**18
_INK_SIDE = 5  # pixels, which take in a letter's soft edge
_SAME = 12  # 255ths, by which compression changes a pixel


def paste(
    photos: list[InputImage],
    warps: list[PhotoWarp],
    fixed: list[Fixed | None],
    canvas: Canvas,
    boxes: list[CanvasBox],
    progress: Progress,
) -> tuple[NDArray[np.uint8], NDArray[np.uint16] | None]:
    """The (H, W, 4) RGBA pixels and, if the photos have 16 bits, the (H, W, 1 or 3) values in those."""
    whole, white = CanvasBox(0, 0, *canvas.size), photos[0].white
    rgba, depths = np.zeros((*whole.shape, 4), np.uint8), np.zeros(whole.shape, np.uint16)
    result: NDArray = rgba[..., :3] if white is None else np.zeros((*whole.shape, 1), np.uint16)
    order, first = sorted(range(len(photos)), key=lambda at: (boxes[at][:2], photos[at].digest)), None
    for done, number in enumerate(order):
        progress(done, len(photos))
        values, opaque = _decoded(photos[number])
        if values.shape[2] > result.shape[2]:
            result = result.repeat(3, axis=2)
        if (own := fixed[number]) is not None:
            first = first or (values, boxes[number])
            values = _without_repeated_bars(values, boxes[number], *first, own, white or 255)
        layer = _Layer(photos[number], warps[number], values, _depths(values.shape, own, opaque), canvas)
        if (box := boxes[number].intersection(whole)) is None:
            continue
        rows = _BAND_PIXELS // box.shape[1] + 1
        for top in range(box.top, box.bottom, rows):
            band = box._replace(top=top, bottom=min(top + rows, box.bottom))
            layer.mix_into(result, depths, band, white or 255)
    progress(len(photos), len(photos))
    for top in range(0, len(rgba), rows := _BAND_PIXELS // rgba.shape[1] + 1):
        rgba[top : top + rows, :, 3] = (depths[top : top + rows] > 0) * np.uint8(255)
        if white is not None:
            rgba[top : top + rows, :, :3] = np.minimum(
                result[top : top + rows] * np.float32(255 / white) + 0.5, 255
            )
    return rgba, None if white is None else result


class _Layer:
    """One photo's `values`, and how deep each of its pixels lies in it."""

    def __init__(
        self, photo: InputImage, warp: PhotoWarp, values: NDArray, depths: NDArray, canvas: Canvas
    ) -> None:
        self._photo, self._warp, self._depths, self._canvas = photo, warp, depths, canvas
        matrix = np.diag([canvas.density, canvas.density, 1]) @ warp.to_scene @ photo.to_centred
        self._shift = np.rint(matrix[:2, 2] - canvas.origin).astype(int)
        matrix[:2, 2] -= canvas.origin + self._shift
        self._is_whole = not warp.distortion and np.allclose(matrix, np.eye(3), atol=1e-7)
        if (scale := math.sqrt(abs(np.linalg.det(matrix)))) < 0.8:  # Interpolation alone would alias.
            values = ndimage.uniform_filter(values, (round(1 / scale) | 1,) * 2 + (1,))
        self._values = values

    def mix_into(self, result: NDArray, depths: NDArray, box: CanvasBox, white: int) -> None:
        (width, height), (x, y), has_gain = self._photo.size, self._shift, self._warp.log_gains.any()
        if self._is_whole:
            if (inside := box.intersection(CanvasBox(x, y, x + width, y + height))) is None:
                return
            box, own = inside, np.s_[inside.top - y : inside.bottom - y, inside.left - x : inside.right - x]
            values, new = self._values[own], self._depths[own]
        else:
            values, new = self._resampled(self._points(box))
        part = np.s_[box.top : box.bottom, box.left : box.right]
        old = depths[part]
        if has_gain:
            gains = self._warp.log_gains[1:2] if values.shape[2] == 1 else self._warp.log_gains
            values = gained(values / np.float32(white), self._points(box), gains, self._warp.shoulder) * white
            share = ((new - old.astype(np.float32)) / _FADE + 0.5).clip(0, 1)
            share = np.where(new // _TIER == old // _TIER, share, new > old)[..., None]
            result[part] = np.minimum(
                result[part] + (values - result[part]) * share + 0.5, np.iinfo(result.dtype).max
            )
        else:
            is_deeper = new > old
            for channel in range(result.shape[2]):  # All at once is several times slower.
                np.copyto(result[part][..., channel], values[..., channel % values.shape[2]], where=is_deeper)
        np.maximum(old, new, out=old)

    def _points(self, box: CanvasBox) -> NDArray[np.float64]:
        """The (H, W, 2) centred points of the photo under these pixels of the canvas."""
        xs, ys = (
            self._canvas.columns(np.arange(box.left, box.right))[0],
            self._canvas.rows(np.arange(box.top, box.bottom))[1],
        )
        rays = np.stack(np.broadcast_arrays(xs, ys[:, None], 1), axis=-1)
        camera = Cameras(self._warp.to_scene[None], np.array([self._warp.distortion]))
        return camera.points(rays.reshape(1, -1, 3)).reshape(*box.shape, 2)

    def _resampled(self, points: NDArray) -> tuple[NDArray, NDArray]:
        places = np.nan_to_num(points, nan=9) * self._photo.radius + (np.array(self._photo.size) - 1) / 2
        rows_and_columns = places.transpose(2, 0, 1)[::-1]
        channels = self._values.transpose(2, 0, 1)
        values = np.dstack(
            [ndimage.map_coordinates(each, rows_and_columns, order=1, mode="nearest") for each in channels]
        )
        return values, ndimage.map_coordinates(self._depths, rows_and_columns, order=0, mode="grid-constant")


def _decoded(photo: InputImage) -> tuple[NDArray, NDArray[np.bool_] | None]:
    """The (H, W, 1 or 3) values at full size, and where they are opaque."""
    values = None if photo.white is None else load_16_bits(photo.image)
    if values is not None and photo.thumbnail.mask is None:
        return values, None
    picture = load(photo.whole or photo.image, colour=True, share=True)
    return picture.pixels if values is None else values, picture.mask


def _depths(
    shape: tuple[int, ...], fixed: Fixed | None, opaque: NDArray[np.bool_] | None
) -> NDArray[np.uint16]:
    """Within its tier, a pixel's depth grows from the border to the middle. If transparent, it is 0."""
    down, across = (1 - abs((2 * np.arange(side, dtype=np.float32) + 1) / side - 1) for side in shape[:2])
    depths = np.outer(down * (_TIER - 1), across).astype(np.uint16) + np.uint16(3 * _TIER)
    if fixed is not None:
        depths -= stretched_to(fixed.mask.astype(np.uint16) + fixed.bars, shape) * np.uint16(_TIER)
    return depths if opaque is None else depths * opaque


def _without_repeated_bars(
    values: NDArray, box: CanvasBox, first: NDArray, first_box: CanvasBox, fixed: Fixed, white: int
) -> NDArray:
    """Nothing covers a bar that runs along the motion. So after the `first`, it shows its ground only."""
    if (
        box == first_box
        or (box.left != first_box.left and box.top != first_box.top)
        or values.shape != first.shape
    ):
        return values
    axis, bars = int(box.top == first_box.top), stretched_to(fixed.bars, values.shape)
    if not (is_along := bars.all(axis=axis, keepdims=True)).any():
        return values
    ground = np.quantile(first, 0.5, axis=axis, keepdims=True, method="lower")
    is_same, is_ground = (
        abs(first.astype(np.int32) - each).max(axis=2) <= _SAME * white / 255 for each in (values, ground)
    )
    in_bar = is_along & is_same & ~bars.all(axis=1 - axis, keepdims=True)
    is_repeated = in_bar & ndimage.maximum_filter(in_bar & ~is_ground, _INK_SIDE)
    return np.where(is_repeated[..., None], ground, values)
