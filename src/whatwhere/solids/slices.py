"""A surface from a stack of slices: a threshold, the largest connected part, and marching cubes.

N. Otsu, "A threshold selection method from gray-level histograms", 1979. W. Lorensen and H. Cline,
"Marching cubes", SIGGRAPH 1987.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageSequence

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, list_images, name_of
from whatwhere.image.decoding import MAX_PIXELS, Decoder

Slices: TypeAlias = str | os.PathLike | NDArray | Sequence[ImageLike]


def surface_of(slices: Slices, spacing: ArrayLike, level: float | None) -> tuple[NDArray, NDArray]:
    """Vertices and faces. See `Mesh.from_slices`."""
    from scipy import ndimage
    from skimage import filters, measure

    steps = np.ravel(spacing).astype(float)
    if len(steps) not in (1, 3) or not (np.isfinite(steps) & (steps > 0)).all():
        raise ArgumentError(f"spacing must be one positive number, or three for x, y and z, got {spacing!r}")
    volume = _stack(slices)
    np.nan_to_num(
        volume,
        copy=False,
        **dict.fromkeys(["nan", "neginf", "posinf"], volume.min(initial=np.inf, where=np.isfinite(volume))),
    )
    if level is None and volume.min() < volume.max():
        is_light = volume > filters.threshold_otsu(volume.ravel())
        level = float(volume.mean(where=is_light) + volume.mean(where=~is_light)) / 2
    if level is None or not volume.min() <= level < volume.max():
        raise ImageError(
            f"the slices hold values from {volume.min():g} to {volume.max():g}: no surface lies there"
        )

    # The object is the side of the level that holds less of the stack's border.
    sign = (
        -1
        if np.mean(np.concatenate([volume[:, [0, -1]].ravel(), volume[..., [0, -1]].ravel()]) > level) > 0.5
        else 1
    )
    volume = np.pad(sign * (volume - np.float32(level)), 1, constant_values=-np.ptp(volume))
    parts = ndimage.label(volume > 0)[0]
    solid = ndimage.binary_fill_holes(parts == np.bincount(parts.ravel())[1:].argmax() + 1)
    volume = np.maximum(abs(volume), np.float32(np.ptp(volume) * 1e-6))
    volume[~solid] *= -1
    vertices, faces, *_ = measure.marching_cubes(volume, 0)
    return (vertices[:, ::-1] - 1) * steps, faces


def _stack(slices: Slices) -> NDArray[np.float32]:
    """The stored values, since the loader would scale each slice by its own range."""
    if isinstance(slices, str | os.PathLike):
        files = sorted((each.path for each in list_images(slices)), key=_in_counting_order)
        slices = _pages(files[0]) if len(files) == 1 else files
    volume = np.empty((0, 0, 0), np.float32)
    for number, image in enumerate(slices):
        with Decoder(image) as decoder:
            values = _greys(decoder.decode(colour=False)[0])
        if number == 0 and len(slices) * values.size <= MAX_PIXELS:
            volume = np.empty((len(slices), *values.shape), np.float32)
        elif number == 0:
            raise ImageError(f"{name_of(image)}: a stack may hold {MAX_PIXELS:,} values at most")
        if values.shape != volume.shape[1:]:
            raise ImageError(f"{name_of(image)}: this slice differs in size from the first")
        volume[number] = values
    if len(volume) < 2:
        raise ImageError(f"a stack needs two slices or more, got {len(volume)}")
    return volume


def _pages(file: Path) -> list[Image.Image]:
    with Decoder(file), Image.open(file) as image:  # The decoder names the file and the cause of any failure.
        return ImageSequence.all_frames(image)


def _greys(raster: Image.Image | NDArray) -> NDArray:
    if isinstance(raster, Image.Image):
        return np.asarray(raster if raster.mode.startswith(("I", "F")) else raster.convert("L"))
    return raster[..., :3].mean(axis=2) if raster.shape[2] > 2 else raster[..., 0]


def _in_counting_order(file: Path) -> str:
    """Slice 2 comes before slice 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))
