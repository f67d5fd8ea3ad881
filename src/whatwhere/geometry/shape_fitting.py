"""The stages in which poses of shapes are aligned, each pose at the halving of the photo that suits it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry.shape_alignment import Contacts, Step, align, linear_parts
from whatwhere.geometry.shape_votes import Guesses, ShapeIndex
from whatwhere.geometry.shapes import EXTENTS, POINTS
from whatwhere.image.edgels import Edgels
from whatwhere.simd import in_parallel

SMALLEST_EXTENT = 32  # pixels

_SMALLEST_LEVEL = 64
_LEAST_SLOPE, _LEAST_SLOPE_IF_DIM = 2.5, 0.8
_MOST_STRETCH, _MOST_PERSPECTIVE = 0.3, 0.3


class Stage(NamedTuple):
    extent: int  # A shape is aligned at the level where it has from so many pixels to twice as many.
    points: int
    steps: tuple[Step, ...]
    tolerance: float = 1.2  # pixels, within which a point then agrees


_RIGID, _AFFINE, _FREE, _EVERYWHERE = (0.05, 1.0), (0.003, 0.05), (3e-4, 1e-3), 100.0
ROUGH = Stage(
    56,
    64,
    (
        Step(3, 2.5, 0.7, _RIGID),
        Step(4, 2.5, 1.2, _AFFINE),
        Step(4, 2.5, 2.5, _AFFINE),
        Step(3, 2.0, _EVERYWHERE, _AFFINE),
        Step(2, 1.5, _EVERYWHERE, _AFFINE),
        Step(1, 1.0, _EVERYWHERE, _AFFINE),
    ),
)
GLANCE = Stage(56, 32, (Step(2, 2.5, 0.7, _RIGID),), 3.0)
SETTLING = ROUGH._replace(steps=ROUGH.steps[-4:])
FINE = Stage(
    120,
    POINTS,
    tuple(Step(reach, 0.6 * reach, _EVERYWHERE, _FREE) for reach in (5, 4, 3, 3, 2, 2, 2)),
)


class Fits(NamedTuple):
    """Aligned poses, with the level and the sketch at which each was aligned."""

    guesses: Guesses
    contacts: Contacts
    heights: NDArray[np.intp]
    sizes: NDArray[np.intp]

    @property
    def are_plausible(self) -> NDArray[np.bool_]:
        factors, stretches = linear_parts(self.guesses.matrices)
        is_flat = np.linalg.norm(self.guesses.matrices[:, 2, :2], axis=1) < _MOST_PERSPECTIVE
        return is_flat & (abs(stretches) < _MOST_STRETCH) & (2 * abs(factors) >= SMALLEST_EXTENT)


def levels_of(pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None = None) -> list[Edgels]:
    """The edges of an RGB picture at each halving."""
    images = [Image.fromarray(pixels)]
    while min(images[-1].size) >= 2 * _SMALLEST_LEVEL:
        images.append(images[-1].reduce(2))
    least_slope = float(np.clip(pixels[::8, ::8].std() / 20, _LEAST_SLOPE_IF_DIM, _LEAST_SLOPE))

    def level(height: int) -> Edgels:
        return Edgels(images[height], least_slope, None if mask is None else mask[:: 2**height, :: 2**height])

    return list(in_parallel(level, range(len(images))))


def to_level(height: int) -> NDArray[np.float64]:
    zoom = 0.5**height
    return np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2], [0, 0, 1]])


def fitted(index: ShapeIndex, levels: list[Edgels], guesses: Guesses, stage: Stage) -> Fits:
    extents = 2 * abs(linear_parts(guesses.matrices)[0])
    heights = np.log2(extents / stage.extent).clip(0, len(levels) - 1).astype(np.intp)
    sizes = abs(np.log((extents / 2**heights)[:, None] / EXTENTS)).argmin(axis=1)
    outlines = index.outlines[..., :: POINTS // stage.points]
    matrices, contacts = (
        np.empty_like(guesses.matrices),
        np.empty((2, len(extents), stage.points), np.float32),
    )

    def align_at(height: int) -> None:
        rows, halving = np.flatnonzero(heights == height), to_level(height)
        shapes, starts, foci = guesses.take(rows)
        chosen = np.ascontiguousarray(outlines[shapes, sizes[rows]])
        moved, contacts[:, rows] = align(levels[height].marks, chosen, halving @ starts, foci, stage.steps)
        matrices[rows] = np.linalg.inv(halving) @ moved

    in_parallel(align_at, np.unique(heights).tolist())
    return Fits(guesses._replace(matrices=matrices), Contacts(*contacts), heights, sizes)
