"""Fitting a pose to the whole correlation surfaces of blocks, rather than to their highest peaks.

Across sensors the true shift is often a block's second or third best, and along an edge it is open. So each
surface is read as the likelihood of each shift. Newton steps raise the product of these likelihoods, blurred
first widely and then narrowly (graduated non-convexity; A. Blake and A. Zisserman, 1987).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.generators import GENERATORS, exponential, velocities
from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.verification.orientation_blocks import INLIER_DISTANCE, BlockComparison

_SHARPNESS = 2.0  # log likelihood for each standard deviation of a surface
_OUTLIER_SHARE = 0.5
_SETTLED_SHARE = 0.3  # of the blocks
_MAX_TRIALS = 300
_MIN_PERSPECTIVE_GAIN = 12  # in log likelihood
_RIDGE = 1e-4  # Blocks along one line leave the transform open.
_DAMPING = 2.0  # the weight of a block's covariance, which shortens the steps if it is small


class BlockFit(NamedTuple):
    """A correction in the frame of a `BlockComparison`, and its log likelihood over that of chance."""

    correction: NDArray[np.float64]
    log_likelihood: float
    model: str


def fit_blocks(
    comparison: BlockComparison, model: str, blurs: Sequence[float], *, may_add_perspective: bool
) -> BlockFit:
    """The likeliest correction of a model. Perspective is added only where it explains much more."""
    likelihoods, centres = _Likelihoods(comparison), comparison.centres
    best = likelihoods.fit(model, np.eye(3), blurs)
    if comparison.inliers(best.correction).mean() < _SETTLED_SHARE:
        # The steps reach only a few pixels, and the highest peaks may agree on a pose farther off.
        simple = "affine" if model == "projective" else model
        fit = fit_robustly(
            simple, centres, centres + comparison.shifts, threshold=INLIER_DISTANCE, max_trials=_MAX_TRIALS
        )
        if fit is not None:
            best = max(
                best, likelihoods.fit(model, fit.matrix, blurs[-3:]), key=lambda each: each.log_likelihood
            )
    if may_add_perspective and model != "projective":
        projective = likelihoods.fit("projective", best.correction, blurs[-3:])
        if projective.log_likelihood > best.log_likelihood + _MIN_PERSPECTIVE_GAIN:
            return projective
    return best


class _Likelihoods:
    """How much likelier than chance each shift of each block is."""

    def __init__(self, comparison: BlockComparison) -> None:
        surfaces, self._centres = comparison.surfaces, comparison.centres
        heights = surfaces - surfaces.max(axis=(1, 2), keepdims=True)
        odds = np.exp(heights * (_SHARPNESS / (surfaces.std(axis=(1, 2), keepdims=True) + 1e-9)))
        self._odds = odds * ((1 - _OUTLIER_SHARE) / odds.mean(axis=(1, 2), keepdims=True))
        self._shifts = np.arange(-comparison.sizes.reach, comparison.sizes.reach + 1)
        self._to_unit = np.diag([1 / comparison.side, 1 / comparison.side, 1])
        self._to_unit[:2, 2] = -self._centres.mean(axis=0) / comparison.side
        self._side = comparison.side

    def fit(self, model: str, start: NDArray[np.float64], blurs: Sequence[float]) -> BlockFit:
        """Take one step from the correction `start` for each of `blurs`, which are in pixels."""
        generators, correction = GENERATORS[model], start
        from_unit = np.linalg.inv(self._to_unit)
        for blur in blurs:
            places = transform_points(correction, self._centres)
            _, gradients, information = self._derivatives(places - self._centres, blur)
            moves = velocities(generators, np.column_stack([places, np.ones(len(places))]) @ self._to_unit.T)
            flat = moves.reshape(-1, len(generators))
            normal = flat.T @ (information @ moves).reshape(flat.shape)
            amounts = (
                np.linalg.solve(normal + _RIDGE * np.eye(len(normal)), flat.T @ gradients.ravel())
                / self._side
            )
            correction = from_unit @ exponential((generators.T @ amounts).T) @ self._to_unit @ correction
        shifts = transform_points(correction, self._centres) - self._centres
        return BlockFit(correction, self._derivatives(shifts, blurs[-1])[0], model)

    def _derivatives(self, shifts: NDArray, blur: float) -> tuple[float, NDArray, NDArray]:
        """The log likelihood of (N, 2) shifts, and its (N, 2) gradients and (N, 2, 2) information."""
        offsets = ((self._shifts - shifts[..., None]) / blur).clip(-9, 9).astype(np.float32)
        weights = np.exp(-0.5 * offsets**2) / np.float32(blur * np.sqrt(2 * np.pi))
        powers = np.stack([weights, weights * offsets, weights * offsets**2], axis=2)
        moments = powers[:, 1] @ self._odds @ powers[:, 0].swapaxes(1, 2)  # by the powers of y and of x
        mass = moments[:, 0, 0] + 1e-9
        x, xx, y, xy, yy = moments.reshape(-1, 9).T[[1, 2, 3, 4, 6]] / mass
        xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
        share = mass / (mass + _OUTLIER_SHARE)
        # The Hessian may not be positive. The inverse of the covariance, plus 1, is, and
        # is likewise small along a ridge.
        xx, xy, yy = 1 + _DAMPING * xx, _DAMPING * xy, 1 + _DAMPING * yy
        inverse = np.array([yy, -xy, -xy, xx]) / (xx * yy - xy * xy)
        information = (inverse * (share / blur**2)).T.reshape(-1, 2, 2)
        return float(np.log(mass + _OUTLIER_SHARE).sum()), (np.array([x, y]) * (share / blur)).T, information
