"""Aligning edge templates with a photo's edges, many poses at a time.

Each template point searches along its normal for an edge of the same orientation, as in RAPiD (C. Harris and
C. Stennett, BMVC 1990). A robust Gauss-Newton step on the eight parameters of a homography then reduces those
point-to-edge distances. Stretch and perspective are regularised, so a pose stays a similarity until the edges
demand more.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.transforms import read_matrix
from whatwhere.image.filters.edges import read_mark
from whatwhere.outlines.model import POINTS
from whatwhere.simd import inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector

_MIN_COSINE = 0.88  # of the angle between two edges that match
_ANGLE_COST = 20.0  # pixels per unit of that cosine
_NOT_FOUND = 100.0  # the offset of a point that has no edge, in pixels
_TERMS = 9  # eight derivatives and the residual
_SCRATCH = _TERMS * POINTS
_DAMPING = 3e-4
# The derivatives of stretch (two rows) and perspective (two rows) by the eight parameters of a step.
_DISTORTION_JACOBIAN = np.zeros((4, 8))
_DISTORTION_JACOBIAN[[0, 0, 1, 1, 2, 3], [0, 4, 1, 3, 6, 7]] = 0.5, -0.5, 0.5, 0.5, 1, 1


class AlignmentStep(NamedTuple):
    """One iteration of matching and updating."""

    reach: int  # how far a point searches, in pixels
    tolerance: float  # the distance at which a match has lost most of its weight
    focus: float  # the same for the distance from the focus, in radii of the shape
    regularisation: tuple[float, float]  # against stretch, and against perspective


class EdgeMatches(NamedTuple):
    """For each pose and point, the distance to its edge along the normal, and the cosine of their angle."""

    offsets: NDArray[np.float32]
    cosines: NDArray[np.float32]

    def closeness(self, tolerance: float) -> NDArray[np.float32]:
        """A weight from 1, for a point on a parallel edge, down to 0."""
        nearness = (1.25 - np.square(self.offsets / tolerance)).clip(0, 1)
        return nearness * ((self.cosines - _MIN_COSINE) * (1.5 / (1 - _MIN_COSINE))).clip(0, 1)


def align(
    marks: NDArray[np.int32],
    outlines: NDArray[np.float32],
    matrices: NDArray,
    foci: NDArray,
    steps: tuple[AlignmentStep, ...],
) -> tuple[NDArray[np.float64], EdgeMatches]:
    """Refine (N, 3, 3) poses of (N, 4, points) `outlines`. The last step only measures their matches."""
    count, _, points = outlines.shape
    matches, sums = np.empty((2, count, points), np.float32), np.empty((count, _TERMS, _TERMS))
    centres = np.column_stack([foci.real, foci.imag]).astype(np.float32)
    for number, step in enumerate(steps, 1):
        _accumulate_normal_equations(
            marks, outlines, matrices.astype(np.float32), centres, *step[:3], matches, sums
        )
        if number < len(steps):
            matrices = _gauss_newton_step(matrices, sums, np.repeat(step.regularisation, 2))
    return matrices, EdgeMatches(*matches)


def decompose_pose(matrices: NDArray) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """The factor and stretch: near 0, a pose maps ``z`` to ``factor * (z + stretch * conj(z)) + shift``."""
    linear = matrices[..., :2, :2] - matrices[..., :2, 2:] * matrices[..., 2:, :2]
    a, b, c, d = linear[..., 0, 0], linear[..., 0, 1], linear[..., 1, 0], linear[..., 1, 1]
    factors = (a + d + 1j * (c - b)) / 2 + 1e-9
    return factors, (a - d + 1j * (c + b)) / 2 / factors


def _gauss_newton_step(matrices: NDArray, sums: NDArray, regularisation: NDArray) -> NDArray[np.float64]:
    factors, stretches = decompose_pose(matrices)
    distortions = np.column_stack([stretches.real, stretches.imag, matrices[:, 2, :2]])
    sums = sums / np.square(abs(factors))[:, None, None]
    normal = (
        sums[:, :8, :8]
        + (_DISTORTION_JACOBIAN.T * regularisation) @ _DISTORTION_JACOBIAN
        + _DAMPING * np.eye(8)
    )
    wanted = sums[:, :8, 8] - (distortions * regularisation) @ _DISTORTION_JACOBIAN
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
        is_better = (alike > _MIN_COSINE) & (cost < least)
        least, offset = v.where(is_better, cost, least), v.where(is_better, gap, offset)
        cosine = v.where(is_better, alike, cosine)
    return offset, cosine


@kernel
def _accumulate_normal_equations(
    marks: NDArray,
    outlines: NDArray,
    matrices: NDArray,
    foci: NDArray,
    reach: int,
    tolerance: float,
    focus: float,
    matches: NDArray,
    sums: NDArray,
) -> None:
    """Match each point of each pose with an edge, and sum the weighted least-squares terms.

    `marks` is the photo's packed edge map. `outlines` is (poses, 4, points), with points and normals, and
    `foci` is (poses, 2). `matches` (2, poses, points) gets the offsets and cosines. `sums` (poses, 9, 9) gets
    the mean outer product of each point's eight derivatives and its offset.
    """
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
            v.store(matches, pose * points + at, offset)
            v.store(matches, (poses + pose) * points + at, cosine)

            away_x, away_y = x - foci[pose, 0], y - foci[pose, 1]
            cauchy = 1 + offset * offset * (1 / tolerance**2)
            weight = cosine / (cauchy * (1 + (away_x * away_x + away_y * away_y) * (1 / focus**2)))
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
