"""From photos to a panorama: match pairs, estimate cameras, compensate exposure, find seams, blend."""

import logging
import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from whatwhere.errors import ArgumentError, ImageError, WhatwhereWarning
from whatwhere.image import ImageLike, name_of
from whatwhere.image.batch import attempt_each
from whatwhere.progress import no_progress
from whatwhere.results import Progress
from whatwhere.stitching.compositing.canvas import Canvas, CanvasLimits, lay_out
from whatwhere.stitching.compositing.cropping import cropped, full_box
from whatwhere.stitching.compositing.exposure import match_exposures
from whatwhere.stitching.compositing.render import render
from whatwhere.stitching.compositing.seams import Seams
from whatwhere.stitching.compositing.warping import PhotoWarp
from whatwhere.stitching.explanation import PairVerdicts
from whatwhere.stitching.inputs import InputImage, listed, read, with_one_white
from whatwhere.stitching.panorama import Camera, Panorama
from whatwhere.stitching.placement import place

_MODELS, _PROJECTIONS = ("auto", "rotation", "flat"), ("auto", "plane", "cylinder", "sphere")
_CANVAS_SHARE, _WORKING_SHARE = 0.6, 0.28  # of the memory; the rest is for Python and the keypoints
_DEEP_BYTES = 12  # for a pixel of a 16-bit mosaic: its values, its RGBA, and what `paste` needs
_MIN_MEMORY = 10  # megabytes
_SMALL_PHOTO = 6e6  # bytes, at most
_MAX_SCALE = 16


def stitch(
    photos: ImageLike | Iterable[ImageLike],
    *,
    model: str = "auto",
    projection: str = "auto",
    crop: bool = False,
    scale: float = 1.0,
    max_side: int | None = None,
    max_memory: float = 2000,
    progress: Progress | None = None,
) -> Panorama:
    """Join overlapping photos into one picture. ``docs/geometry/stitching.md`` is the guide.

    Parameters
    ----------
    photos : a folder, or several paths, folders, bytes, Pillow images or arrays
        In any order, though that of tiles may help, and of any sizes. The largest connected set is used.
    model : {"auto", "rotation", "flat"}
        A camera that turned on the spot, or a flat scene that was scanned or photographed from anywhere.
    projection : {"auto", "plane", "cylinder", "sphere"}
    crop : bool
        Keep the largest rectangle that the photos fill.
    scale : float
        The panorama's resolution against the photos'.
    max_side : int, optional
        The longest that its long side may be.
    max_memory : float
        In megabytes. A panorama that would take over 60% of it is scaled down, with a logged warning.
    progress : function, optional
        Is told ``(done, total)``: first of the photos, and then of the tiles.

    Raises
    ------
    ImageError
        If no two photos overlap, or the `projection` cannot hold them. In the first case, its notes are as a
        panorama's `explanation`.

    Examples
    --------
    >>> from whatwhere.image import load
    >>> scene = load("examples/photo.jpg", colour=True).pixels
    >>> panorama = stitch([scene[:, 300:], scene[:, :500]])
    >>> panorama.model, panorama.left_out
    ('flat', [])
    """
    _check(model, projection, scale, max_side, max_memory)
    report, memory = progress or no_progress, max_memory * 1e6
    images = listed(photos)
    readings = _read_all(images, _WORKING_SHARE * memory, report)
    firsts = {
        each.digest: at for at, each in reversed(list(enumerate(readings))) if isinstance(each, InputImage)
    }
    numbers = sorted(firsts.values())
    distinct = with_one_white([each for at in numbers if isinstance(each := readings[at], InputImage)])
    verdicts = PairVerdicts(distinct, numbers)
    placement = place(distinct, "rotation" if projection in ("cylinder", "sphere") else model, verdicts)
    component, fixed = placement.placed, list(map(placement.fixed_in, placement.placed.photos))

    is_deep = component.estimate.model == "flat" and distinct[0].white is not None
    limits = CanvasLimits(scale, max_side, _CANVAS_SHARE * memory / (_DEEP_BYTES if is_deep else 4))
    canvas, cameras, boxes = lay_out(component.photos, component.estimate, projection, limits)
    bars = [each.bars if each is not None and each.bars.any() else None for each in fixed]
    shared = [] if placement.agree else component.shared_points
    gains, shoulder = match_exposures(component.photos, component.estimate, shared, bars)
    warps = [
        PhotoWarp(*each, shoulder)
        for each in zip(cameras.to_scene, cameras.distortions.tolist(), gains, strict=True)
    ]
    has_bars = any(each is not None for each in bars)
    if is_deep or (placement.are_whole and (has_bars or (canvas.scale == 1 and not gains.any()))):
        from whatwhere.stitching.compositing.pasting import paste

        rgba, deep = paste(component.photos, warps, fixed, canvas, boxes, report)
    else:
        seams = Seams(component.photos, warps, canvas, boxes, fixed)
        rgba, deep = render(component.photos, warps, canvas, seams, _WORKING_SHARE * memory, report), None
    if crop:
        box = full_box(rgba, canvas.wraps)
        rgba, wraps = cropped(rgba, box), canvas.wraps and box.shape[1] == canvas.size[0]
        deep = None if deep is None else deep[box.top : box.bottom, box.left : box.right]
        canvas = replace(canvas, origin=canvas.origin + box[:2], size=box.shape[::-1], wraps=wraps)

    name = component.estimate.model
    placed = {
        photo.digest: _camera(photo, warp, canvas, name == "rotation")
        for photo, warp in zip(component.photos, warps, strict=True)
    }
    panorama = Panorama(
        rgba,
        [],
        [],
        [],
        [],
        name,
        canvas.projection,
        canvas.wraps,
        canvas.scale,
        verdicts.lines(component.photos),
        deep,
    )
    for image, reading in zip(images, readings, strict=True):
        if isinstance(reading, InputImage) and reading.digest in placed:
            panorama.used.append(image)
            panorama.cameras.append(placed[reading.digest])
            continue
        panorama.left_out.append(image)
        if isinstance(reading, InputImage):
            panorama.reasons.append(f"{name_of(image)}: {component.reasons[reading.digest]}")
            logging.getLogger("whatwhere").warning("left out %s", panorama.reasons[-1])
        else:
            panorama.reasons.append(str(reading))
            warnings.warn(f"left out {reading}", WhatwhereWarning, stacklevel=2)
    return panorama


def _check(model: str, projection: str, scale: float, max_side: int | None, max_memory: float) -> None:
    for name, value, choices in ("model", model, _MODELS), ("projection", projection, _PROJECTIONS):
        if value not in choices:
            raise ArgumentError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
    if model == "flat" and projection not in ("auto", "plane"):
        raise ArgumentError(f"a flat scene can only be shown on a plane, not on a {projection}")
    if not (isinstance(scale, Real) and 0 < scale <= _MAX_SCALE):
        raise ArgumentError(f"scale must be above 0 and at most {_MAX_SCALE}, got {scale!r}")
    if max_side is not None and not (isinstance(max_side, Integral) and max_side >= 1):
        raise ArgumentError(f"max_side must be a whole number of at least 1, got {max_side!r}")
    if not (isinstance(max_memory, Real) and _MIN_MEMORY <= max_memory < math.inf):
        raise ArgumentError(f"max_memory must be at least {_MIN_MEMORY} megabytes, got {max_memory!r}")


def _read_all(images: list[ImageLike], room: float, progress: Progress) -> list[InputImage | ImageError]:
    if not images:
        raise ArgumentError("there are no photos to stitch")
    keep, readings = len(images) * _SMALL_PHOTO < room / 2, []
    for reading in attempt_each(lambda image: read(image, keep), images):
        readings.append(reading)
        progress(len(readings), len(images))
    failures = [each for each in readings if isinstance(each, ImageError)]
    if failures and len(images) - len(failures) < 2:
        raise (
            failures[0]
            if len(images) == 1
            else ImageError(f"{failures[0]}; too few photos are left to stitch")
        )
    return readings


def _camera(photo: InputImage, warp: PhotoWarp, canvas: Canvas, rotates: bool) -> Camera:
    lengths, transform = np.linalg.norm(warp.to_scene, axis=0), None
    if canvas.projection == "plane":
        to_canvas = np.diag([canvas.density, canvas.density, 1])
        to_canvas[:2, 2] = -canvas.origin
        transform = to_canvas @ warp.to_scene @ photo.to_centred
        transform /= transform[2, 2]
    rotation, focal_length = (
        (warp.to_scene / lengths, float(lengths[2] * photo.radius)) if rotates else (None, None)
    )
    return Camera(photo.size, rotation, focal_length, warp.distortion, transform, warp.to_scene, canvas)
