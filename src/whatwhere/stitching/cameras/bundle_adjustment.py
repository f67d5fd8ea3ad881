"""Bundle adjustment: refining all cameras at once, to minimise the robust reprojection error of matches.

Errors are measured in the photos, where shrinking the panorama gains nothing (M. Brown and D. Lowe,
"Automatic panoramic image stitching using invariant features", IJCV 74(1), 2007). A step turns a camera's
matrix M into ``M (I + X)``, and so a pair's homography ``H = inv(M_b) M_a`` into ``(I + Y) H``, where
``Y = H X_a inv(H) - X_b``. One Jacobian, by Y and the two distortions, thus serves every `CameraModel`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.inputs import PIXELS

_MAX_STEPS = 30
_MAX_HALVINGS = 6  # of a step that raises the cost
_TOLERANCE, _ROUGH_TOLERANCE = 3e-3, 1e-2  # the share of the cost that a step has to save
_DAMPING = 1e-9
_LOSS_SCALE = 1.0  # pixels. Larger errors count less and less.
_MIN_DEPTH = 1e-3
_DISTORTION_RANGE = -0.4, 0.2


class Prior(NamedTuple):
    """A Gaussian prior on N cameras: P `deviations` of each are expected to be 0, with these `precisions`."""

    deviations: NDArray[np.float64]  # (N, P)
    jacobians: NDArray[np.float64]  # (N, P, P): by the camera's parameters
    precisions: NDArray[np.float64]  # (N, P)


class CameraModel(Protocol):
    """A kind of camera with P parameters, the last of which is the radial distortion."""

    def generators(self, cameras: Cameras) -> NDArray[np.float64]:
        """(N, P - 1, 3, 3): the X of each parameter but the distortion."""

    def moved(self, cameras: Cameras, steps: NDArray) -> NDArray[np.float64]:
        """The matrices after (N, P - 1) steps."""

    def prior(self, cameras: Cameras) -> Prior: ...


class Bundle:
    """The matches of some pairs, padded to one length."""

    def __init__(self, pairs: Sequence[ImagePair]) -> None:
        self.a, self.b = np.array([(pair.a, pair.b) for pair in pairs]).T
        length = max(len(pair.points) for pair in pairs)
        points, self.weights = np.zeros((len(pairs), 4, length)), np.zeros((len(pairs), length))
        for row, pair in enumerate(pairs):
            points[row, :, : len(pair.points)] = pair.points.T
            self.weights[row, : len(pair.points)] = pair.weights
        self.points = points.reshape(len(pairs), 2, 2, length)  # pair, photo, axis, match
        self.radii = np.square(self.points).sum(axis=2)  # squared

    def errors(self, cameras: Cameras) -> NDArray[np.float64]:
        """Each pair's median error, in pixels."""
        return self.medians(self.reprojection(cameras).squares)

    def medians(self, squares: NDArray) -> NDArray[np.float64]:
        ordered = np.sort(np.where(self.weights > 0, squares, np.inf))
        return np.sqrt(ordered[np.arange(len(ordered)), np.count_nonzero(self.weights, axis=1) // 2])

    def reprojection(self, cameras: Cameras) -> "Reprojection":
        matrices = np.linalg.solve(cameras.to_scene[self.b], cameras.to_scene[self.a])
        return self.reprojection_by(matrices, cameras.distortions[self.a], cameras.distortions[self.b])

    def reprojection_by(
        self, matrices: NDArray, distortions_a: NDArray, distortions_b: NDArray
    ) -> "Reprojection":
        radial_factors = (
            1 + distortions_a[:, None] * self.radii[:, 0],
            1 + distortions_b[:, None] * self.radii[:, 1],
        )
        rays = matrices @ np.concatenate([self.points[:, 0], radial_factors[0][:, None]], axis=1)
        inverse_depths = 1 / np.maximum(rays[:, 2], _MIN_DEPTH)
        projected = rays[:, :2] * inverse_depths[:, None]
        residuals = (projected * radial_factors[1][:, None] - self.points[:, 1]) * PIXELS
        return Reprojection(
            matrices,
            projected,
            inverse_depths,
            radial_factors[1],
            residuals,
            np.square(residuals).sum(axis=1),
        )


class Reprojection(NamedTuple):
    """Where the points of each pair's first photo land in its second."""

    matrices: NDArray[np.float64]
    projected: NDArray[np.float64]  # (pairs, 2, matches), before the second photo's distortion
    inverse_depths: NDArray[np.float64]
    radial_factors: NDArray[np.float64]
    residuals: NDArray[np.float64]
    squares: NDArray[np.float64]


def adjust(
    model: CameraModel, cameras: Cameras, bundle: Bundle, couplings: NDArray, *, rough: bool
) -> Cameras:
    """Gauss-Newton steps with iteratively reweighted least squares.

    Parameters
    ----------
    couplings : (pairs, P) ndarray
        The precision of a prior that a parameter is equal in a pair's two photos.
    rough : bool
        Use a soft L1 loss, under which large errors still pull and loops close, in place of a Cauchy loss.
    """

    def state_of(cameras: Cameras) -> tuple[float, Reprojection, Prior]:
        reprojection, prior = bundle.reprojection(cameras), model.prior(cameras)
        growth = 1 + reprojection.squares / _LOSS_SCALE**2
        losses = _LOSS_SCALE**2 * (2 * np.sqrt(growth) - 2 if rough else np.log(growth))
        gaps = prior.deviations[bundle.a] - prior.deviations[bundle.b]
        prior_terms = np.vdot(prior.precisions, prior.deviations**2) + np.vdot(couplings, gaps**2)
        return float(np.vdot(bundle.weights, losses) + prior_terms), reprojection, prior

    cost, reprojection, prior = state_of(cameras)
    for _ in range(_MAX_STEPS):
        weights = bundle.weights * (1 + reprojection.squares / _LOSS_SCALE**2) ** (-0.5 if rough else -1)
        steps = _step(bundle, reprojection, weights, model.generators(cameras), prior, couplings)
        for _ in range(_MAX_HALVINGS):
            moved = Cameras(
                model.moved(cameras, steps[:, :-1]),
                (cameras.distortions + steps[:, -1]).clip(*_DISTORTION_RANGE),
            )
            new_cost, reprojection, prior = state_of(moved)
            if new_cost < cost:
                break
            steps /= 2
        else:
            break
        cameras, saving, cost = moved, cost - new_cost, new_cost
        if saving < (_ROUGH_TOLERANCE if rough else _TOLERANCE) * (cost + 1):
            break
    return cameras


def _pair_products(bundle: Bundle, reprojection: Reprojection, weights: NDArray) -> NDArray[np.float64]:
    """(pairs, 12, 12): the weighted products of the residuals and their derivatives by Y and distortion."""
    projected, roots = reprojection.projected, np.sqrt(weights)[:, None]
    gain = PIXELS * roots * reprojection.radial_factors[:, None]
    rows = np.zeros((len(projected), 12, *projected.shape[1:]))
    ray = np.concatenate([projected * gain, gain], axis=1)
    rows[:, 0:3, 0] = rows[:, 3:6, 1] = ray
    np.multiply(ray[:, :, None], -projected[:, None], out=rows[:, 6:9])
    axis = reprojection.matrices[:, :, 2:]
    rows[:, 9] = (axis[:, :2] - axis[:, 2:] * projected) * (
        gain * (bundle.radii[:, 0] * reprojection.inverse_depths)[:, None]
    )
    rows[:, 10] = projected * (PIXELS * roots * bundle.radii[:, 1:])
    rows[:, 11] = reprojection.residuals * roots
    rows = rows.reshape(len(rows), 12, -1)
    return rows @ rows.mT


def _step(
    bundle: Bundle,
    reprojection: Reprojection,
    weights: NDArray,
    generators: NDArray,
    prior: Prior,
    couplings: NDArray,
) -> NDArray:
    count, size = prior.deviations.shape
    matrices, pairs = reprojection.matrices[:, None], len(bundle.a)
    # From the parameters of a pair's two cameras to Y and the distortions.
    chain = np.zeros((pairs, 2, size, 11))
    chain[:, 0, :-1, :9] = (matrices @ generators[bundle.a] @ np.linalg.inv(matrices)).reshape(pairs, -1, 9)
    chain[:, 1, :-1, :9] = -generators[bundle.b].reshape(pairs, -1, 9)
    chain[:, 0, -1, 9] = chain[:, 1, -1, 10] = 1
    products = chain @ _pair_products(bundle, reprojection, weights)[:, None, :11]
    blocks, gradients = products[:, :, None, :, :11] @ chain[:, None].mT, products[..., 11]

    signs, gaps = np.array([1, -1]), prior.deviations[bundle.a] - prior.deviations[bundle.b]
    blocks += np.outer(signs, signs)[..., None, None] * (couplings[:, None] * np.eye(size))[:, None, None]
    gradients = gradients + signs[:, None] * (couplings * gaps)[:, None]

    prior_terms, ends, each = (
        prior.jacobians.mT * prior.precisions[:, None],
        np.c_[bundle.a, bundle.b],
        np.arange(count),
    )
    normal, gradient = (
        np.zeros((count, size, count, size)),
        (prior_terms @ prior.deviations[..., None])[..., 0],
    )
    normal[each, :, each] = prior_terms @ prior.jacobians
    np.add.at(normal.transpose(0, 2, 1, 3), (ends[:, :, None], ends[:, None]), blocks)
    np.add.at(gradient, ends, gradients)
    square = normal.reshape(count * size, -1)
    np.fill_diagonal(square, square.diagonal() * (1 + _DAMPING) + 1e-3)  # This fixes the gauge.
    return -np.linalg.solve(square, gradient.ravel()).reshape(count, size)
