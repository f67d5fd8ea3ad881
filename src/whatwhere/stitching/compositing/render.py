"""Drawing the panorama, a tile at a time.

A tile is blended with a margin as wide as its coarsest band reaches, and all pyramids share one grid. So a
pixel comes out the same in whichever tile it lies. Where the canvas wraps, the margin comes from its far end.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from whatwhere.results import Progress
from whatwhere.stitching.compositing.canvas import Canvas, CanvasBox
from whatwhere.stitching.compositing.multiband import (
    FULL_WEIGHT,
    WEIGHT,
    PyramidBuffer,
    collapse,
    enlarge_weights,
    mix_in,
)
from whatwhere.stitching.compositing.seams import Seams
from whatwhere.stitching.compositing.warping import PhotoWarp, draw
from whatwhere.stitching.decoding import decode_on_demand
from whatwhere.stitching.inputs import InputImage

_TILE_MARGIN, _PHOTO_MARGIN = 3, 1  # in pixels of the coarsest band
_MIN_TILE = 256  # pixels
_MAX_TILE = 2560
_TILE_BYTES = 22  # a pixel: two pyramids of four planes
_TILE_SHARE = 0.4  # of the room


def render(
    photos: list[InputImage],
    warps: list[PhotoWarp],
    canvas: Canvas,
    seams: Seams,
    room: float,
    progress: Progress,
) -> NDArray[np.uint8]:
    """The (H, W, 4) RGBA pixels. Beside them, about `room` bytes are used."""
    grain, (width, height) = 2**canvas.levels, canvas.size
    side = math.sqrt(_TILE_SHARE * room / _TILE_BYTES) - 2 * _TILE_MARGIN * grain
    tiles = _tiles(canvas, min(max(side, _MIN_TILE), _MAX_TILE))
    reach = _TILE_MARGIN * grain if canvas.wraps else 0
    whole = CanvasBox(-reach, 0, width + reach, height).grown(0, grain)
    frames = [tile.grown(_TILE_MARGIN * grain, grain).intersection(whole) or whole for tile in tiles]
    layers = [list(_layers(canvas, seams, frame)) for frame in frames]

    scales = [_scale(photo, warp, canvas) for photo, warp in zip(photos, warps, strict=True)]
    order = [number for each in layers for number, _ in each]
    pictures = decode_on_demand(photos, scales, order, (1 - _TILE_SHARE) * room)
    largest = max(frame.shape[0] for frame in frames), max(frame.shape[1] for frame in frames)
    totals, parts = PyramidBuffer(largest, canvas.levels), PyramidBuffer(largest, canvas.levels)
    result = np.zeros((height, width), np.uint32)
    for done, (tile, frame, stack) in enumerate(zip(tiles, frames, layers, strict=True)):
        progress(done, len(tiles))
        if not stack:
            continue
        panorama = totals.pyramid(frame.shape)
        for planes in panorama:
            planes.values.fill(0)
        for number, box in stack:
            photo, level = parts.pyramid(box.shape), canvas.seam_level
            owned = seams.owned(number, CanvasBox(*(edge >> level for edge in box)))
            photo[level].values[WEIGHT, :, : photo[level].width] = owned * np.int16(FULL_WEIGHT)
            enlarge_weights(photo, level)
            draw(next(pictures), warps[number], canvas, box, 0, photo[0], ramp=0)
            mix_in(photo, panorama, box.left - frame.left, box.top - frame.top)
        place = tile.left, tile.top, *tile.shape[::-1]
        collapse(panorama, tile.left - frame.left, tile.top - frame.top, result, place)
    progress(len(tiles), len(tiles))
    return result.view(np.uint8).reshape(height, width, 4)


def _tiles(canvas: Canvas, side: float) -> list[CanvasBox]:
    """Tiles of equal size, ordered across the short side first, which keeps the fewest photos in memory."""
    xs, ys = (
        np.linspace(0, length, math.ceil(length / side) + 1).astype(int).tolist() for length in canvas.size
    )
    tiles = [
        CanvasBox(xs[i], ys[j], xs[i + 1], ys[j + 1]) for i in range(len(xs) - 1) for j in range(len(ys) - 1)
    ]
    return tiles if canvas.size[0] >= canvas.size[1] else sorted(tiles, key=lambda tile: tile.top)


def _layers(canvas: Canvas, seams: Seams, frame: CanvasBox) -> Iterator[tuple[int, CanvasBox]]:
    """The photos that reach into `frame`, and where."""
    grain, width = 2**canvas.levels, canvas.size[0]
    for number, own in enumerate(seams.boxes):
        if own is None:
            continue
        box = own.grown(_PHOTO_MARGIN * grain, grain)
        copies = [box]
        if canvas.wraps and box.shape[1] >= width:
            copies = [box._replace(left=frame.left, right=frame.right)]
        elif canvas.wraps:
            copies = [box._replace(left=box.left + at, right=box.right + at) for at in (-width, 0, width)]
        yield from ((number, part) for copy in copies if (part := copy.intersection(frame)))


def _scale(photo: InputImage, warp: PhotoWarp, canvas: Canvas) -> float:
    """How many pixels of the canvas one pixel of the photo spans, at its centre."""
    depth = warp.to_scene[2, 2] if canvas.projection == "plane" else np.linalg.norm(warp.to_scene[:, 2])
    return float(canvas.density * math.sqrt(abs(np.linalg.det(warp.to_scene) / depth**3)) / photo.radius)
