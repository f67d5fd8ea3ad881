"""Drawing one photo on a part of the canvas, with its gain, in the planes that `multiband` blends."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.resample.warp import COLOUR_STEP, colour_source, is_opaque, sample_colours
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, load, maximum, minimum, splat, sqrt, store, where
from whatwhere.stitching.compositing.canvas import Canvas, CanvasBox
from whatwhere.stitching.compositing.multiband import FULL_WEIGHT, ROW_GROUP, STEP, WEIGHT, Planes, on_rows
from whatwhere.stitching.inputs import centring


class PhotoWarp(NamedTuple):
    """How one photo is drawn."""

    to_scene: NDArray[np.float64]
    distortion: float
    log_gains: NDArray[np.float64]  # as in `Exposure`
    shoulder: float


def draw(
    picture: Picture, warp: PhotoWarp, canvas: Canvas, box: CanvasBox, level: int, planes: Planes, ramp: float
) -> None:
    """Fill `planes` with `box` of the canvas, after `level` halvings. Beyond the photo its border continues.

    The weights, which say how far the photo owns each pixel, are sharpened, and become 0 where it shows
    nothing. They rise from its border over `ramp` times its short side.
    """
    height, width = picture.pixels.shape[:2]
    # Each column's and row's part of the ray, in the camera's frame and in full precision.
    to_camera, to_pixels = np.linalg.inv(warp.to_scene), np.linalg.inv(centring(picture))
    columns = to_camera[:, ::2] @ canvas.columns(np.arange(box.left, box.right + LANES) * 2**level)
    spread, down = canvas.rows(np.arange(box.top, box.bottom) * 2**level)
    rows = np.c_[spread, np.outer(down, to_camera[:, 1])]
    slope = 1 / max(ramp * min(height, width), 1e-3)
    frame = *to_pixels.diagonal()[:2], *to_pixels[:2, 2], warp.distortion, slope, width, height
    settings = np.array([*frame, warp.shoulder / (255 * STEP)], np.float32)
    terms = np.c_[np.exp(warp.log_gains[:, 0]), warp.log_gains[:, 1:] / 4]
    source = *colour_source(picture), settings
    terms, columns, rows = (np.ascontiguousarray(table, np.float32) for table in (terms, columns, rows))

    def draw_rows(start: int, stop: int) -> None:
        _draw(*source, terms, columns, rows, np.empty_like(columns), *planes, start, stop)

    on_rows(draw_rows, planes)


@inline
def _gain(terms: NDArray, x: Vector, y: Vector) -> Vector:
    square = x * x + y * y
    quarter = (
        x * (x * terms[3] + y * terms[4] + terms[1])
        + y * (y * terms[5] + terms[2])
        + square * square * terms[6]
    )
    root = (quarter + 1) * quarter * 2 + 1  # of the exponential, by its series
    return root * root * terms[0]


@inline
def _gained(values: Vector, gain: Vector, shoulder: float) -> Vector:
    value = convert(values, np.float32) * (STEP / COLOUR_STEP)
    return minimum(value * gain / ((gain - 1) * value * shoulder + 1) + 0.5, 255 * STEP)


@kernel
def _draw(
    source: NDArray,
    opaque: NDArray,
    settings: NDArray,
    terms: NDArray,
    columns: NDArray,
    rows: NDArray,
    gains: NDArray,
    planes: NDArray,
    width: int,
    start: int,
    stop: int,
) -> None:
    """Fill the rows from `start` to `stop` of `planes`, (4, height, pitch) colours and weights.

    `source` and `opaque` come from `colour_source`. `settings` holds the scale and offset from centred points
    to pixels, the distortion, the weights' slope, the photo's size and the shoulder. `terms` is the gain's
    polynomial in each channel. A pixel's ray is its column of `columns` times the first entry of its row of
    `rows`, plus the other three. `gains` is room for one row's gains.
    """
    distortion, slope, right, bottom = settings[4], settings[5], settings[6] - 1, settings[7] - 1
    plane, length = planes.shape[1] * planes.shape[2], columns.shape[1]
    for row in range(start, stop):
        spread, of_x, of_y, of_z = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]
        for column in range(0, width, LANES):
            x, y = load(columns, column) * spread + of_x, load(columns, length + column) * spread + of_y
            z = load(columns, 2 * length + column) * spread + of_z
            square = z * z - (x * x + y * y) * (4 * distortion)
            inverse_depth = 2 / maximum(z + sqrt(maximum(square, 0)), 1e-12)
            u, v = (
                x * inverse_depth * settings[0] + settings[2],
                y * inverse_depth * settings[1] + settings[3],
            )
            inset = minimum(minimum(u, right - u), minimum(v, bottom - v)) + 0.5
            u, v = minimum(maximum(u, 0), right), minimum(maximum(v, 0), bottom)
            red, green, blue = sample_colours(source, u, v)

            if row % ROW_GROUP == 0:  # Gains change slowly.
                x, y = (u - settings[2]) * (1 / settings[0]), (v - settings[3]) * (1 / settings[1])
                for channel in range(3):
                    store(gains, channel * length + column, _gain(terms[channel], x, y))
            at, shoulder = row * planes.shape[2] + column, settings[8]
            store(planes, at, _gained(red, load(gains, column), shoulder))
            store(planes, at + plane, _gained(green, load(gains, length + column), shoulder))
            store(planes, at + 2 * plane, _gained(blue, load(gains, 2 * length + column), shoulder))

            shown = (inset >= 0) & (z > 0) & (square > 0)
            if len(opaque):
                shown &= is_opaque(source, opaque, u, v)
            owned = load(planes, at + WEIGHT * plane, np.float32) * 2.5 - 0.75 * FULL_WEIGHT
            weight = minimum(owned, FULL_WEIGHT) * minimum(inset * slope, 1)
            store(planes, at + WEIGHT * plane, where(shown, maximum(weight, 1), splat(np.float32(0))))
