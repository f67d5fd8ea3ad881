"""A surface from a stack of slices: a threshold, the largest connected part, and marching cubes.

N. Otsu, "A threshold selection method from gray-level histograms", 1979. W. Lorensen and H. Cline,
"Marching cubes", SIGGRAPH 1987.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps, ImageSequence

from whatwhere.datasets.frames import in_counting_order
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, list_images, name_of
from whatwhere.image.io.decoding import MAX_PIXELS, Decoder
from whatwhere.progress import no_progress
from whatwhere.results import Progress

Slices: TypeAlias = str | os.PathLike | NDArray | Sequence[ImageLike]

_SLAB = 16  # slices


def surface_of(
    slices: Slices, spacing: ArrayLike, level: float | None, progress: Progress | None = None
) -> tuple[NDArray, NDArray]:
    """Vertices and faces. See `Mesh.from_slices`."""
    from skimage.measure import marching_cubes

    steps = np.ravel(spacing).astype(float)
    if len(steps) not in (1, 3) or not (np.isfinite(steps) & (steps > 0)).all():
        raise ArgumentError(f"spacing must be one positive number, or three for x, y and z, got {spacing!r}")
    report = progress or no_progress
    field = _signed_field(_stack(slices, report), level)
    solid, box = _largest_solid(field > 0)
    field = np.maximum(abs(field[box]), np.float32(np.ptp(field) * 1e-6))
    field[~solid] *= -1

    # Slabs share a slice. One call for all could not be interrupted.
    tops, vertices, faces, count = range(0, len(field) - 1, _SLAB), [], [], 0
    for done, top in enumerate(tops, 1):
        points, triangles, *_ = marching_cubes(field[top : top + _SLAB + 1], 0)
        vertices.append(points + np.array([top, 0, 0]))
        faces.append(triangles + count)
        count += len(points)
        report(done, len(tops))
    points, numbers = _welded(np.concatenate(vertices))
    return (points + [side.start - 1 for side in box])[:, ::-1] * steps, numbers[np.concatenate(faces)]


def _signed_field(volume: NDArray[np.float32], level: float | None) -> NDArray[np.float32]:
    """How far each value lies on the object's side of the level, with a layer of background all around."""
    from skimage.filters import threshold_otsu

    if not (is_known := np.isfinite(volume)).all():
        volume[~is_known] = volume.min(initial=np.inf, where=is_known)
    low, high = volume.min(), volume.max()
    if level is None and low < high:
        is_light = volume > threshold_otsu(volume.ravel())
        level = float(volume.mean(where=is_light) + volume.mean(where=~is_light)) / 2
    if level is None or not low <= level < high:
        raise ImageError(f"the slices hold values from {low:g} to {high:g}: no surface lies there")

    volume -= np.float32(level)
    # The object is the side of the level that holds less of the stack's border.
    if np.mean(np.append(volume[:, [0, -1]], volume[..., [0, -1]]) > 0) > 0.5:
        volume *= -1
    return np.pad(volume, 1, constant_values=low - high)


def _largest_solid(inside: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], tuple[slice, ...]]:
    """The largest connected part with its cavities filled, in a box that leaves a layer around it."""
    from scipy import ndimage

    parts, count = ndimage.label(inside)
    if count == 0:
        raise ImageError("the slices hold no object on the far side of the level from their border")
    largest = int(np.bincount(parts[inside]).argmax())
    box = tuple(slice(side.start - 1, side.stop + 1) for side in ndimage.find_objects(parts, largest)[-1])
    return ndimage.label(parts[box] != largest)[0] != 1, box


def _welded(points: NDArray) -> tuple[NDArray, NDArray[np.intp]]:
    """Without the second copy of each point between two slabs, and the new number of every point."""
    numbers, shared = np.arange(len(points)), np.flatnonzero(points[:, 0] % _SLAB == 0)
    _, first, which = np.unique(points[shared], axis=0, return_index=True, return_inverse=True)
    numbers[shared] = shared[first[which.ravel()]]
    is_kept = numbers == np.arange(len(points))
    return points[is_kept], (np.cumsum(is_kept) - 1)[numbers]


def _stack(slices: Slices, progress: Progress) -> NDArray[np.float32]:
    """The stored values, since the loader would scale each slice by its own range."""
    if isinstance(slices, str | os.PathLike):
        files = sorted((each.path for each in list_images(slices)), key=in_counting_order)
        slices = _pages(files[0]) if len(files) == 1 else files
    volume = np.empty((0, 0, 0), np.float32)
    for number, image in enumerate(slices):
        with Decoder(image) as decoder:
            raster, _, orientation = decoder.decode(colour=False)
            values = _greys(raster, orientation)
        if number == 0 and len(slices) * values.size <= MAX_PIXELS:
            volume = np.empty((len(slices), *values.shape), np.float32)
        elif number == 0:
            raise ImageError(f"{name_of(image)}: a stack may hold {MAX_PIXELS:,} values at most")
        if values.shape != volume.shape[1:]:
            raise ImageError(f"{name_of(image)}: this slice differs in size from the first")
        volume[number] = values
        progress(number + 1, len(slices))
    if len(volume) < 2:
        raise ImageError(f"a stack needs two slices or more, got {len(volume)}")
    return volume


def _pages(file: Path) -> list[Image.Image]:
    with Decoder(file), Image.open(file) as image:  # The decoder names the file and the cause of any failure.
        return ImageSequence.all_frames(image)


def _greys(raster: Image.Image | NDArray, orientation: int) -> NDArray:
    if isinstance(raster, Image.Image):
        raster = raster if orientation == 1 else ImageOps.exif_transpose(raster)
        return np.asarray(raster if raster.mode.startswith(("I", "F")) else raster.convert("L"))
    return raster[..., :3].mean(axis=2) if raster.shape[2] > 2 else raster[..., 0]
