"""Bundle adjustment: all cameras at once, to the least robust distance between matched points.

Errors are measured in the photos, where shrinking the panorama gains nothing (M. Brown and D. Lowe,
"Automatic panoramic image stitching using invariant features", IJCV 74(1), 2007). A step turns a camera's
matrix M into ``M (I + X)``, and so a link's homography ``H = inv(M_b) M_a`` into ``(I + Y) H``, where
``Y = H X_a inv(H) - X_b``. One Jacobian, by Y and the two lenses, therefore serves every `Model`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.graph.pair_verification import Link
from whatwhere.stitching.inputs import PIXELS

_MOST_STEPS, _MOST_HALVINGS = 30, 6
_SETTLED, _ROUGHLY_SETTLED = 3e-3, 1e-2  # the share of the cost that a step has to save
_DAMPING = 1e-9
_SOFTNESS = 1.0  # pixels: errors beyond this count less and less
_LEAST_DEPTH = 1e-3
_LENSES = -0.4, 0.2


class Belief(NamedTuple):
    """What is expected of the cameras beside the matches. Each of P `deviations` is tied to 0 by a spring."""

    deviations: NDArray[np.float64]  # (N, P)
    slopes: NDArray[np.float64]  # (N, P, P): by the camera's parameters
    stiffness: NDArray[np.float64]  # (N, P)


class Model(Protocol):
    """A kind of camera with P parameters, the last of which is the lens."""

    def generators(self, cameras: Cameras) -> NDArray[np.float64]:
        """(N, P - 1, 3, 3): the X of each of the others."""

    def moved(self, cameras: Cameras, steps: NDArray) -> NDArray[np.float64]:
        """The matrices after (N, P - 1) steps."""

    def belief(self, cameras: Cameras) -> Belief: ...


class Bundle:
    """The matches of some links, padded to one length."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.a, self.b = np.array([(link.a, link.b) for link in links]).T
        length = max(len(link.points) for link in links)
        points, self.weights = np.zeros((len(links), 4, length)), np.zeros((len(links), length))
        for row, link in enumerate(links):
            points[row, :, : len(link.points)] = link.points.T
            self.weights[row, : len(link.points)] = link.weights
        self.points = points.reshape(len(links), 2, 2, length)  # link, photo, axis, match
        self.radii = np.square(self.points).sum(axis=2)  # squared

    def errors(self, cameras: Cameras) -> NDArray[np.float64]:
        """Each link's median, in pixels."""
        return self.medians(self.transfer(cameras).squares)

    def medians(self, squares: NDArray) -> NDArray[np.float64]:
        ordered = np.sort(np.where(self.weights > 0, squares, np.inf))
        return np.sqrt(ordered[np.arange(len(ordered)), np.count_nonzero(self.weights, axis=1) // 2])

    def transfer(self, cameras: Cameras) -> "Transfer":
        matrices = np.linalg.solve(cameras.to_scene[self.b], cameras.to_scene[self.a])
        return self.transfer_by(matrices, cameras.lenses[self.a], cameras.lenses[self.b])

    def transfer_by(self, matrices: NDArray, lenses_a: NDArray, lenses_b: NDArray) -> "Transfer":
        bulges = 1 + lenses_a[:, None] * self.radii[:, 0], 1 + lenses_b[:, None] * self.radii[:, 1]
        rays = matrices @ np.concatenate([self.points[:, 0], bulges[0][:, None]], axis=1)
        nearness = 1 / np.maximum(rays[:, 2], _LEAST_DEPTH)
        landed = rays[:, :2] * nearness[:, None]
        misses = (landed * bulges[1][:, None] - self.points[:, 1]) * PIXELS
        return Transfer(matrices, landed, nearness, bulges[1], misses, np.square(misses).sum(axis=1))


class Transfer(NamedTuple):
    """Where the points of each link's first photo land in its second."""

    matrices: NDArray[np.float64]
    landed: NDArray[np.float64]  # (links, 2, matches), before the second lens
    nearness: NDArray[np.float64]
    bulges: NDArray[np.float64]
    misses: NDArray[np.float64]
    squares: NDArray[np.float64]


def adjust(model: Model, cameras: Cameras, bundle: Bundle, ties: NDArray, *, rough: bool) -> Cameras:
    """Gauss-Newton steps on reweighted squares.

    Parameters
    ----------
    ties : (links, P) ndarray
        The stiffness of springs that keep a parameter alike in the two photos of a link.
    rough : bool
        Let distant matches pull as hard as near ones, which closes loops. Otherwise they fade (Cauchy).
    """

    def state_of(cameras: Cameras) -> tuple[float, Transfer, Belief]:
        transfer, belief = bundle.transfer(cameras), model.belief(cameras)
        growth = 1 + transfer.squares / _SOFTNESS**2
        losses = _SOFTNESS**2 * (2 * np.sqrt(growth) - 2 if rough else np.log(growth))
        gaps = belief.deviations[bundle.a] - belief.deviations[bundle.b]
        springs = np.vdot(belief.stiffness, belief.deviations**2) + np.vdot(ties, gaps**2)
        return float(np.vdot(bundle.weights, losses) + springs), transfer, belief

    cost, transfer, belief = state_of(cameras)
    for _ in range(_MOST_STEPS):
        weights = bundle.weights * (1 + transfer.squares / _SOFTNESS**2) ** (-0.5 if rough else -1)
        steps = _step(bundle, transfer, weights, model.generators(cameras), belief, ties)
        for _ in range(_MOST_HALVINGS):
            moved = Cameras(
                model.moved(cameras, steps[:, :-1]), (cameras.lenses + steps[:, -1]).clip(*_LENSES)
            )
            new_cost, transfer, belief = state_of(moved)
            if new_cost < cost:
                break
            steps /= 2
        else:
            break
        cameras, saving, cost = moved, cost - new_cost, new_cost
        if saving < (_ROUGHLY_SETTLED if rough else _SETTLED) * (cost + 1):
            break
    return cameras


def _link_products(bundle: Bundle, transfer: Transfer, weights: NDArray) -> NDArray[np.float64]:
    """(links, 12, 12): the weighted products of the derivatives by Y and by the lenses, and of the misses."""
    landed, roots = transfer.landed, np.sqrt(weights)[:, None]
    gain = PIXELS * roots * transfer.bulges[:, None]
    rows = np.zeros((len(landed), 12, *landed.shape[1:]))
    ray = np.concatenate([landed * gain, gain], axis=1)
    rows[:, 0:3, 0] = rows[:, 3:6, 1] = ray
    np.multiply(ray[:, :, None], -landed[:, None], out=rows[:, 6:9])
    axis = transfer.matrices[:, :, 2:]
    rows[:, 9] = (axis[:, :2] - axis[:, 2:] * landed) * (
        gain * (bundle.radii[:, 0] * transfer.nearness)[:, None]
    )
    rows[:, 10] = landed * (PIXELS * roots * bundle.radii[:, 1:])
    rows[:, 11] = transfer.misses * roots
    rows = rows.reshape(len(rows), 12, -1)
    return rows @ rows.mT


def _step(
    bundle: Bundle, transfer: Transfer, weights: NDArray, generators: NDArray, belief: Belief, ties: NDArray
) -> NDArray:
    count, size = belief.deviations.shape
    matrices, links = transfer.matrices[:, None], len(bundle.a)
    # From the parameters of a link's two cameras to Y and the lenses.
    chain = np.zeros((links, 2, size, 11))
    chain[:, 0, :-1, :9] = (matrices @ generators[bundle.a] @ np.linalg.inv(matrices)).reshape(links, -1, 9)
    chain[:, 1, :-1, :9] = -generators[bundle.b].reshape(links, -1, 9)
    chain[:, 0, -1, 9] = chain[:, 1, -1, 10] = 1
    products = chain @ _link_products(bundle, transfer, weights)[:, None, :11]
    blocks, pulls = products[:, :, None, :, :11] @ chain[:, None].mT, products[..., 11]

    signs, gaps = np.array([1, -1]), belief.deviations[bundle.a] - belief.deviations[bundle.b]
    blocks += np.outer(signs, signs)[..., None, None] * (ties[:, None] * np.eye(size))[:, None, None]
    pulls = pulls + signs[:, None] * (ties * gaps)[:, None]

    springs, ends, each = (
        belief.slopes.mT * belief.stiffness[:, None],
        np.c_[bundle.a, bundle.b],
        np.arange(count),
    )
    normal, gradient = np.zeros((count, size, count, size)), (springs @ belief.deviations[..., None])[..., 0]
    normal[each, :, each] = springs @ belief.slopes
    np.add.at(normal.transpose(0, 2, 1, 3), (ends[:, :, None], ends[:, None]), blocks)
    np.add.at(gradient, ends, pulls)
    square = normal.reshape(count * size, -1)
    np.fill_diagonal(square, square.diagonal() * (1 + _DAMPING) + 1e-3)  # The whole is free to move.
    return -np.linalg.solve(square, gradient.ravel()).reshape(count, size)
