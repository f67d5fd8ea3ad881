"""Laying shapes onto a photo's edges, many poses at a time.

Each point of a shape seeks, along its normal, an edge that runs its way. A Gauss-Newton step on the eight
numbers of a homography then shortens those distances. Slant and perspective each cost something, so a pose
stays a similarity until the edges show more than that.

The stages in which poses of shapes are aligned, each pose at the halving of the photo that suits it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry.transforms import read_matrix
from whatwhere.image.filters.edges import Edgels, read_mark
from whatwhere.outlines.model import EXTENTS, POINTS
from whatwhere.outlines.voting import Guesses, ShapeIndex
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector

_PARALLEL = 0.88  # the cosine of the largest angle between two edges that match
_ANGLE_COST = 20.0  # pixels for a unit of that cosine
_NOT_FOUND = 100.0
_TERMS = 9
_SCRATCH = _TERMS * POINTS
_DAMPING = 3e-4
# How the eight numbers of a step change the two of stretch, and the two of perspective.
_DISTORTING = np.zeros((4, 8))
_DISTORTING[[0, 0, 1, 1, 2, 3], [0, 4, 1, 3, 6, 7]] = 0.5, -0.5, 0.5, 0.5, 1, 1


class Step(NamedTuple):
    """One round of alignment."""

    reach: int  # how far a point seeks, in pixels
    tolerance: float  # the distance at which a match has lost most of its weight
    focus: float  # the same for the distance from the focus, in radii of the shape
    stiffness: tuple[float, float]  # against stretch, and against perspective


class Contacts(NamedTuple):
    """For each pose and point: how far along its normal the edge is, and the cosine between the two."""

    offsets: NDArray[np.float32]
    cosines: NDArray[np.float32]

    def closeness(self, tolerance: float) -> NDArray[np.float32]:
        """From 1 for a point on an edge that runs its way, to 0."""
        nearness = (1.25 - np.square(self.offsets / tolerance)).clip(0, 1)
        return nearness * ((self.cosines - _PARALLEL) * (1.5 / (1 - _PARALLEL))).clip(0, 1)


def align(
    marks: NDArray[np.int32],
    outlines: NDArray[np.float32],
    matrices: NDArray,
    foci: NDArray,
    steps: tuple[Step, ...],
) -> tuple[NDArray[np.float64], Contacts]:
    """Improve (N, 3, 3) poses of (N, 4, points) `outlines`. The last step only measures their contacts."""
    count, _, points = outlines.shape
    contacts, sums = np.empty((2, count, points), np.float32), np.empty((count, _TERMS, _TERMS))
    centres = np.column_stack([foci.real, foci.imag]).astype(np.float32)
    for number, step in enumerate(steps, 1):
        _seek(marks, outlines, matrices.astype(np.float32), centres, *step[:3], contacts, sums)
        if number < len(steps):
            matrices = _stepped(matrices, sums, np.repeat(step.stiffness, 2))
    return matrices, Contacts(*contacts)


def linear_parts(matrices: NDArray) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Around the origin, a pose takes ``z`` to ``factor * (z + stretch * conj(z))`` and a shift."""
    linear = matrices[..., :2, :2] - matrices[..., :2, 2:] * matrices[..., 2:, :2]
    a, b, c, d = linear[..., 0, 0], linear[..., 0, 1], linear[..., 1, 0], linear[..., 1, 1]
    factors = (a + d + 1j * (c - b)) / 2 + 1e-9
    return factors, (a - d + 1j * (c + b)) / 2 / factors


def _stepped(matrices: NDArray, sums: NDArray, stiffness: NDArray) -> NDArray[np.float64]:
    factors, stretches = linear_parts(matrices)
    distortions = np.column_stack([stretches.real, stretches.imag, matrices[:, 2, :2]])
    sums = sums / np.square(abs(factors))[:, None, None]
    normal = sums[:, :8, :8] + (_DISTORTING.T * stiffness) @ _DISTORTING + _DAMPING * np.eye(8)
    wanted = sums[:, :8, 8] - (distortions * stiffness) @ _DISTORTING
    changes = np.zeros((len(matrices), 9))
    changes[:, :8] = np.linalg.solve(normal, wanted[..., None])[..., 0].clip(-0.2, 0.2)
    moved = matrices + matrices @ changes.reshape(-1, 3, 3)
    return moved / moved[:, 2:, 2:]


@inline
def _nearest_edge(marks: NDArray, x: Vector, y: Vector, across: Vector, down: Vector, reach: int) -> tuple:
    """The offset along the normal ``(across, down)`` of the edge that suits best, and their cosine."""
    height, width = marks.shape
    least = offset = v.splat(np.float32(_NOT_FOUND))
    cosine = v.splat(np.float32(0))
    for step in range(-reach, reach + 1):
        column = v.floor(v.minimum(v.maximum(x + across * step + 0.5, 0), width - 1))
        row = v.floor(v.minimum(v.maximum(y + down * step + 0.5, 0), height - 1))
        at = v.convert(row, np.int32) * width + v.convert(column, np.int32)
        normal_x, normal_y, dx, dy = read_mark(v.gather(marks, at))
        alike = abs(normal_x * across + normal_y * down)
        gap = (column + dx - x) * across + (row + dy - y) * down
        cost = abs(gap) + (1 - alike) * _ANGLE_COST
        is_better = (alike > _PARALLEL) & (cost < least)
        least, offset = v.where(is_better, cost, least), v.where(is_better, gap, offset)
        cosine = v.where(is_better, alike, cosine)
    return offset, cosine


@kernel
def _seek(
    marks: NDArray,
    outlines: NDArray,
    matrices: NDArray,
    foci: NDArray,
    reach: int,
    tolerance: float,
    focus: float,
    contacts: NDArray,
    sums: NDArray,
) -> None:
    """`sums` gets the mean products of each point's eight derivatives and its offset."""
    poses, _, points = outlines.shape
    terms = v.scratch(_SCRATCH, np.float32)
    for pose in range(poses):
        (a, b, c), (d, e, f), (g, h, i) = read_matrix(matrices[pose])
        outline = outlines[pose]
        for at in range(0, points, LANES):
            x, y = v.load(outline, at), v.load(outline, points + at)
            normal_x, normal_y = v.load(outline, 2 * points + at), v.load(outline, 3 * points + at)
            nearness = 1 / v.maximum(x * g + y * h + i, 0.1)
            column, row = (x * a + y * b + c) * nearness, (x * d + y * e + f) * nearness
            xx, xy, yx, yy = a - column * g, b - column * h, d - row * g, e - row * h
            across, down = yy * normal_x - yx * normal_y, xx * normal_y - xy * normal_x
            shortening = 1 / v.sqrt(across * across + down * down + 1e-9)
            offset, cosine = _nearest_edge(marks, column, row, across * shortening, down * shortening, reach)
            v.store(contacts, pose * points + at, offset)
            v.store(contacts, (poses + pose) * points + at, cosine)

            away_x, away_y = x - foci[pose, 0], y - foci[pose, 1]
            doubt = 1 + offset * offset * (1 / tolerance**2)
            weight = cosine / (doubt * (1 + (away_x * away_x + away_y * away_y) * (1 / focus**2)))
            gain = (xx * yy - xy * yx) * nearness * shortening * weight  # pixels for a unit along the normal
            along_x, along_y = normal_x * gain, normal_y * gain
            inward = 0 - (along_x * x + along_y * y)
            by_x, by_y = (along_x * x, along_x * y, along_x), (along_y * x, along_y * y, along_y)
            rest = inward * x, inward * y, offset * weight
            for term in range(3):
                v.store(terms, term * points + at, by_x[term])
                v.store(terms, (3 + term) * points + at, by_y[term])
                v.store(terms, (6 + term) * points + at, rest[term])
        for one in range(_TERMS):
            for other in range(one + 1):
                total = v.splat(np.float32(0))
                for at in range(0, points, LANES):
                    total += v.load(terms, one * points + at) * v.load(terms, other * points + at)
                sums[pose, one, other] = sums[pose, other, one] = v.lane_sum(total) / points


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
