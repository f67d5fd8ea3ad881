"""Coarse-to-fine alignment: each pose is aligned at the octave of an edge pyramid that suits its size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.filters.edges import Edgels
from whatwhere.outlines.edge_alignment import AlignmentStep, EdgeMatches, align, decompose_pose
from whatwhere.outlines.model import EXTENTS, POINTS
from whatwhere.outlines.voting import PoseHypotheses, ShapeIndex
from whatwhere.simd import in_parallel

MIN_EXTENT = 32  # pixels along a shape's longer side

_MIN_LEVEL_SIDE = 64  # pixels
_MIN_GRADIENT = 2.5  # grey levels per pixel
_MIN_GRADIENT_IF_DIM = 0.8  # the same, in a photo of low contrast
_MAX_STRETCH = 0.3  # as `decompose_pose` gives it
_MAX_PERSPECTIVE = 0.3  # the relative change of depth over one radius of the shape


class AlignmentStage(NamedTuple):
    extent: int  # A shape is aligned at the octave where it is this many pixels long, or up to twice that.
    points: int
    steps: tuple[AlignmentStep, ...]
    tolerance: float = 1.2  # After the stage, a point agrees within this many pixels of an edge.


_RIGID, _AFFINE, _FREE = (0.05, 1.0), (0.003, 0.05), (3e-4, 1e-3)  # regularisations
_EVERYWHERE = 100.0  # a focus so wide that all points weigh alike
COARSE = AlignmentStage(
    56,
    64,
    (
        AlignmentStep(3, 2.5, 0.7, _RIGID),
        AlignmentStep(4, 2.5, 1.2, _AFFINE),
        AlignmentStep(4, 2.5, 2.5, _AFFINE),
        AlignmentStep(3, 2.0, _EVERYWHERE, _AFFINE),
        AlignmentStep(2, 1.5, _EVERYWHERE, _AFFINE),
        AlignmentStep(1, 1.0, _EVERYWHERE, _AFFINE),
    ),
)
SCREENING = AlignmentStage(56, 32, (AlignmentStep(2, 2.5, 0.7, _RIGID),), 3.0)
REFINING = COARSE._replace(steps=COARSE.steps[-4:])
FINE = AlignmentStage(
    120,
    POINTS,
    tuple(AlignmentStep(reach, 0.6 * reach, _EVERYWHERE, _FREE) for reach in (5, 4, 3, 3, 2, 2, 2)),
)


class AlignedPoses(NamedTuple):
    """Aligned poses. `octaves` and `sizes` give the pyramid level and the template that each one used."""

    hypotheses: PoseHypotheses
    matches: EdgeMatches
    octaves: NDArray[np.intp]
    sizes: NDArray[np.intp]

    @property
    def are_plausible(self) -> NDArray[np.bool_]:
        factors, stretches = decompose_pose(self.hypotheses.matrices)
        is_flat = np.linalg.norm(self.hypotheses.matrices[:, 2, :2], axis=1) < _MAX_PERSPECTIVE
        return is_flat & (abs(stretches) < _MAX_STRETCH) & (2 * abs(factors) >= MIN_EXTENT)


def edge_pyramid(pixels: NDArray[np.uint8], mask: NDArray[np.bool_] | None = None) -> list[Edgels]:
    """The edge points of an RGB picture at each octave."""
    images = [Image.fromarray(pixels)]
    while min(images[-1].size) >= 2 * _MIN_LEVEL_SIDE:
        images.append(images[-1].reduce(2))
    min_gradient = float(np.clip(pixels[::8, ::8].std() / 20, _MIN_GRADIENT_IF_DIM, _MIN_GRADIENT))

    def level(octave: int) -> Edgels:
        return Edgels(
            images[octave], min_gradient, None if mask is None else mask[:: 2**octave, :: 2**octave]
        )

    return list(in_parallel(level, range(len(images))))


def to_octave(octave: int) -> NDArray[np.float64]:
    """The matrix from the picture's pixels to those of an octave."""
    zoom = 0.5**octave
    return np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2], [0, 0, 1]])


def align_poses(
    index: ShapeIndex, levels: list[Edgels], hypotheses: PoseHypotheses, stage: AlignmentStage
) -> AlignedPoses:
    """Run one stage of alignment on all hypotheses."""
    extents = 2 * abs(decompose_pose(hypotheses.matrices)[0])
    octaves = np.log2(extents / stage.extent).clip(0, len(levels) - 1).astype(np.intp)
    sizes = abs(np.log((extents / 2**octaves)[:, None] / EXTENTS)).argmin(axis=1)
    outlines = index.outlines[..., :: POINTS // stage.points]
    matrices, matches = (
        np.empty_like(hypotheses.matrices),
        np.empty((2, len(extents), stage.points), np.float32),
    )

    def align_at(octave: int) -> None:
        rows, to_level_pixels = np.flatnonzero(octaves == octave), to_octave(octave)
        shapes, starts, foci = hypotheses.take(rows)
        chosen = np.ascontiguousarray(outlines[shapes, sizes[rows]])
        moved, matches[:, rows] = align(
            levels[octave].marks, chosen, to_level_pixels @ starts, foci, stage.steps
        )
        matrices[rows] = np.linalg.inv(to_level_pixels) @ moved

    in_parallel(align_at, np.unique(octaves).tolist())
    return AlignedPoses(hypotheses._replace(matrices=matrices), EdgeMatches(*matches), octaves, sizes)
