"""ECC alignment: refining a pose on the grey values, to a small fraction of a pixel.

The overlap is drawn from both pictures and cut into cells. Within a cell each picture is brought to zero
mean and unit deviation, which removes any gain and offset, even if they vary over the picture. What differs
then is, to first order, the mean of the two gradients times the cell's shift. Gauss-Newton steps find the
transform that explains all shifts. A cell counts by how well it can be explained, so what is hidden, has
moved or lies off the plane counts for next to nothing.

G. Evangelidis and E. Psarakis, "Parametric image alignment using enhanced correlation coefficient
maximization", PAMI 30(10), 2008. S. Benhimane and E. Malis, "Real-time image-based tracking of planes using
efficient second-order minimization", IROS 2004.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.generators import GENERATORS, exponential, velocities
from whatwhere.image.filters.gaussian import blurred
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_sum, load, splat
from whatwhere.verification.blur_matching import equally_sharp
from whatwhere.verification.overlap import Overlap

_CELL = 16  # whole vectors on every CPU
_MARGIN = 3  # what the blur and the gradient read
_MAX_SIDE = 1400  # pixels
_BLUR = 1.0  # Interpolation shifts the finest detail.
_MIN_CORRELATION = 0.7
_MIN_NOISE = 0.01  # of a cell's variance: no cell is trusted beyond that
_MIN_CELLS = 12
_MAX_STEPS = 8
_CONVERGED = 0.02  # pixels
_MAX_DRIFT = 4.0  # pixels. A result that lies farther from the start has diverged.
_REWEIGHTINGS = 4


def refined_on_intensities(start: Overlap, model: str) -> Overlap:
    """Refine `start`, which must be right to a pixel or two. It is returned if too little detail agrees."""
    side = min(start.side, _MAX_SIDE)
    to_frame, size = start.frame(side, _CELL, _MARGIN)
    plane_a, in_a = start.a.view(start.to_a @ to_frame, size)
    to_b, centring = start.matrix @ start.to_a, np.eye(3)
    centring[:2, 2] = -(start.low + start.high) / 2
    for _ in range(_MAX_STEPS):
        plane_b, in_b = start.b.view(to_b @ to_frame, size)
        shared = in_a & in_b
        planes = in_parallel(lambda plane: blurred(plane, _BLUR), equally_sharp(plane_a, plane_b, shared))
        cells, normals, gradients = _cell_equations(planes[0], planes[1], shared)
        if len(cells) < _MIN_CELLS:
            return start
        centres = np.column_stack([(cells + 0.5) * _CELL + _MARGIN - 0.5, np.ones(len(cells))])
        step, moved = _step(GENERATORS[model], centres @ (centring @ to_frame).T, normals, gradients)
        to_b = to_b @ np.linalg.inv(centring) @ exponential(step / side) @ centring
        if moved < _CONVERGED:
            break
    end = start.under(to_b @ np.linalg.inv(start.to_a))
    return end if end is not None and start.shift_to(end) * side < _MAX_DRIFT else start


def _cell_equations(a: NDArray, b: NDArray, shared: NDArray[np.bool_]) -> tuple[NDArray, NDArray, NDArray]:
    """The column and row of each cell that agrees, and ``N`` and ``s`` of ``N shift = s``, over its noise."""
    rows, columns = ((side - 2 * _MARGIN) // _CELL for side in a.shape)
    is_whole = np.ones((rows, columns), bool)
    for top in 0, _CELL // 2 + _MARGIN, _CELL + 2 * _MARGIN - 1:
        for left in 0, _CELL // 2 + _MARGIN, _CELL + 2 * _MARGIN - 1:
            is_whole &= shared[top::_CELL, left::_CELL][:rows, :columns]
    cells = np.ascontiguousarray(np.argwhere(is_whole)[:, ::-1])
    sums = np.empty((len(cells), 14))
    _sum_cells(a, b, cells @ (_CELL, _CELL * a.shape[1]) + _MARGIN * (a.shape[1] + 1), sums)

    means, covariances = sums[:, :4] / _CELL**2, np.empty((len(cells), 4, 4))
    first, second = np.triu_indices(4)
    covariances[:, first, second] = sums[:, 4:] / _CELL**2 - means[:, first] * means[:, second]
    covariances[:, second, first] = covariances[:, first, second]
    deviations = np.sqrt(covariances[:, [0, 1], [0, 1]].clip(1))
    correlations = covariances[:, 0, 1] / deviations.prod(axis=1)
    scale = 2 * deviations.sum(axis=1, keepdims=True)  # of differences of a + b over two pixels
    with_a, with_b = (covariances[:, at, 2:] / deviations[:, at, None] / scale for at in (0, 1))
    as_gain = (with_a + with_b) / 2  # So much of a shift looks like a change of gain, and tells nothing.
    normals = covariances[:, 2:, 2:] / scale[..., None] ** 2 - as_gain[:, :, None] * as_gain[:, None]
    noise = (2 * (1 - correlations) + _MIN_NOISE)[:, None]
    agrees = correlations > _MIN_CORRELATION
    return cells[agrees], (normals / noise[..., None])[agrees], ((with_a - with_b) / noise)[agrees]


def _step(
    generators: NDArray, centres: NDArray, normals: NDArray, gradients: NDArray
) -> tuple[NDArray, float]:
    """The sum of `generators` that explains most cells, and how far it moves any of them, in pixels."""
    moves = velocities(generators, centres)
    projected = normals @ moves
    own = np.linalg.solve(normals + 1e-6 * np.eye(2), gradients[..., None])
    weights = np.ones((len(centres), 1, 1))
    for _ in range(_REWEIGHTINGS):
        weighted = (moves * weights).reshape(-1, len(generators)).T
        amounts = np.linalg.lstsq(
            weighted @ projected.reshape(weighted.T.shape), weighted @ gradients.ravel(), 1e-8
        )[0]
        residuals = own - moves @ amounts[:, None]
        costs = abs(residuals.swapaxes(1, 2) @ normals @ residuals)
        weights = 1 / (1 + costs / (4 * np.median(costs) + 1e-12))
    return np.tensordot(amounts, generators, 1), float(abs(moves @ amounts).max())


@kernel
def _sum_cells(plane_a: NDArray, plane_b: NDArray, starts: NDArray, sums: NDArray) -> None:
    """Fill a row of `sums` (N, 14) for each cell, whose first pixel is at that index of `starts`.

    It holds the sums of a, b and the x and y differences of a + b, and then those of their ten products.
    """
    width = plane_a.shape[1]
    for cell in range(len(starts)):
        start = starts[cell]
        # Taken from the cell's first pixel, the squares stay small enough for float32.
        zero_a, zero_b = plane_a[start // width, start % width], plane_b[start // width, start % width]
        sum_a = sum_b = sum_x = sum_y = aa = ab = ax = ay = bb = bx = by = xx = xy = yy = splat(np.float32(0))
        for row in range(_CELL):
            for at in range(start + row * width, start + row * width + _CELL, LANES):
                a, b = load(plane_a, at, np.float32) - zero_a, load(plane_b, at, np.float32) - zero_b
                x = _both(plane_a, plane_b, at + 1) - _both(plane_a, plane_b, at - 1)
                y = _both(plane_a, plane_b, at + width) - _both(plane_a, plane_b, at - width)
                sum_a, sum_b, sum_x, sum_y = sum_a + a, sum_b + b, sum_x + x, sum_y + y
                aa, ab, ax, ay, bb = aa + a * a, ab + a * b, ax + a * x, ay + a * y, bb + b * b
                bx, by, xx, xy, yy = bx + b * x, by + b * y, xx + x * x, xy + x * y, yy + y * y
        for column, total in enumerate((sum_a, sum_b, sum_x, sum_y, aa, ab, ax, ay, bb, bx, by, xx, xy, yy)):
            sums[cell, column] = lane_sum(total)


@inline
def _both(plane_a: NDArray, plane_b: NDArray, at: int) -> Vector:
    return load(plane_a, at, np.float32) + load(plane_b, at, np.float32)
