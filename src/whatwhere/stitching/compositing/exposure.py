"""Exposure compensation: making the photos agree in brightness and colour.

A pixel of value ``v`` in 0..1 stands for the light ``v / (1 - shoulder * v)``: cameras compress highlights,
and scanners do not. That light gets a gain, whose logarithm is, for each channel of each photo, a polynomial
in the centred position. Its constant undoes exposure and white balance. A radial part that all photos share
undoes the lens's vignetting. The rest, held small, takes up flare and shading. All come from one robust
least-squares fit to the overlaps, so things that moved are ignored.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import unit
from whatwhere.stitching.cameras.initialisation import CameraEstimate
from whatwhere.stitching.cameras.shared_points import SharedPoints, grids
from whatwhere.stitching.inputs import InputImage, centring

TERMS = 7  # of the polynomial

_DARK, _WELL_LIT, _CLIPPED = 0.025, 0.4, 0.97  # values at which a point's weight starts, is full, and ends
_SAME_EXPOSURE, _MAX_SAMPLING_ERROR = 1 / 255, 6 / 255
_MIN_SAMPLES = 8
_STANDARD_ERRORS = 5.5  # Three of a median, in median absolute deviations.
_ROUNDS = 4  # of reweighting
_LOSS_SCALE = 0.04  # of a log ratio
_SHOULDERS = 0.5, 0.75, 0.9
_MAX_SHOULDER_COST = 0.97  # of the cost without one
_OWN_PRECISION = np.array([1e-4, 1, 1, 2, 2, 2, 10])
_SHARED_PRECISION = 0.02
_RADIAL = np.array([[0, 0, 0, 1, 0, 1, 0], [0, 0, 0, 0, 0, 0, 1]])
_EVEN_RANGE = 0.3  # A trend of log gains within this is fully compensated.
_RESTORED = 0.85  # the share of the excess that is given back
_TREND_GRID = 6


class Exposure(NamedTuple):
    """The (N, 3, TERMS) coefficients of ``1, x, y, x^2, xy, y^2, r^4``, and the shoulder."""

    log_gains: NDArray[np.float64]
    shoulder: float


def match_exposures(
    photos: list[InputImage],
    estimate: CameraEstimate,
    shared_points: list[SharedPoints],
    bars: list[NDArray[np.bool_] | None],
) -> Exposure:
    """Photos that agree get no gain. Otherwise, on average the panorama stays as bright as the photos are."""
    outside = (_outside_bars(photos, bars, each) for each in shared_points)
    if not (shared_points := [each for each in outside if len(each.in_a)]):
        return Exposure(np.zeros((len(photos), 3, TERMS)), 0.0)
    pairs, counts = np.array([each[:2] for each in shared_points]), [len(each.in_a) for each in shared_points]
    points = np.concatenate([np.array([each.in_a, each.in_b]) for each in shared_points], axis=1)
    owners, colours = np.repeat(pairs, counts, axis=0).T, np.empty((*points.shape[:2], 3))
    for number, photo in enumerate(photos):
        colours[owners == number] = _colours(photo, points[owners == number])
    starts = np.cumsum([0, *counts])
    if all(agree(points[0, span], colours[:, span]) for span in map(slice, starts[:-1], starts[1:])):
        return Exposure(np.zeros((len(photos), 3, TERMS)), 0.0)
    peaks = np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])
    reliability = (peaks.max(axis=0) < _CLIPPED) * np.clip((peaks.min(axis=0) - _DARK) / _WELL_LIT, 0, 1)

    shoulder = _shoulder(colours[..., 1], reliability, starts)
    ratios, sensitivity = _log_ratios(colours, shoulder)
    terms = _terms(points)
    rows = np.hstack([terms[0], -terms[1], ratios]) * sensitivity[:, 1:2]
    gains = _fit(rows, reliability, pairs, starts, len(photos))
    return Exposure(_without_trend(gains, photos, estimate), shoulder)


def gained(values: NDArray, points: NDArray, log_gains: NDArray, shoulder: float) -> NDArray[np.float64]:
    """The (..., channels) `values` in 0..1 at (..., 2) centred points, under one photo's `log_gains`."""
    gains = np.exp(_terms(np.nan_to_num(points).clip(-1, 1)) @ log_gains.T)
    return values * gains / ((gains - 1) * values * shoulder + 1)


def _outside_bars(
    photos: list[InputImage], bars: list[NDArray[np.bool_] | None], shared: SharedPoints
) -> SharedPoints:
    """The points that neither photo's mask over its frame covers."""
    for side, number in enumerate(shared[:2]):
        if (mask := bars[number]) is not None:
            shares = ((shared.in_b if side else shared.in_a) / photos[number].corner + 1) / 2
            columns, rows = (shares * (np.array(mask.shape[::-1]) - 1e-6)).astype(int).T
            is_kept = ~mask[rows, columns]
            shared = shared._replace(in_a=shared.in_a[is_kept], in_b=shared.in_b[is_kept])
    return shared


def agree(points: NDArray, colours: NDArray) -> bool:
    """Whether neither photo is brighter in any half of their overlap, beyond what sampling explains.

    The two have (2, N, channels) `colours` in 0..1 at the (N, 2) `points`.
    """
    differences = colours[0] - colours[1]
    for half in (points <= np.median(points, axis=0)).T:
        for part in differences[half], differences[~half]:
            if len(part) >= _MIN_SAMPLES:
                middle = np.median(part, axis=0)
                error = _STANDARD_ERRORS * np.median(abs(part - middle), axis=0) / math.sqrt(len(part))
                if (abs(middle) > _SAME_EXPOSURE + np.minimum(error, _MAX_SAMPLING_ERROR)).any():
                    return False
    return True


def _terms(points: NDArray) -> NDArray[np.float64]:
    x, y = points[..., 0], points[..., 1]
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y, (x * x + y * y) ** 2], axis=-1)


def _log_ratios(values: NDArray, shoulder: float) -> tuple[NDArray, NDArray]:
    """The log ratios of the second photo's light to the first's, and the values' sensitivity to them."""
    first, second = 1 - shoulder * values
    return np.log((values[1] + 1 / 255) * first / ((values[0] + 1 / 255) * second)), (first + second) / 2


def _shoulder(values: NDArray, reliability: NDArray, starts: NDArray) -> float:
    """The shoulder under which a single gain explains each overlap best."""

    def cost(shoulder: float) -> float:
        ratios, sensitivity = _log_ratios(values, shoulder)
        weights = reliability * sensitivity**2 + 1e-9
        means = np.add.reduceat(ratios * weights, starts[:-1]) / np.add.reduceat(weights, starts[:-1])
        return float(reliability @ np.minimum(abs(ratios - means.repeat(np.diff(starts))) * sensitivity, 0.3))

    least, best = min((cost(shoulder), shoulder) for shoulder in _SHOULDERS)
    return best if least < _MAX_SHOULDER_COST * cost(0) else 0.0


def _fit(rows: NDArray, reliability: NDArray, pairs: NDArray, starts: NDArray, count: int) -> NDArray:
    """Each row holds the factors of two photos' coefficients, then the three sums that they should give."""
    spans = list(map(slice, starts[:-1], starts[1:]))
    places = (pairs[..., None] * TERMS + np.arange(TERMS)).reshape(len(pairs), -1)
    shared = np.tile(_RADIAL, count)  # The prior's covariance: each photo's own part, plus the vignetting.
    prior = np.linalg.inv(np.diag(np.tile(1 / _OWN_PRECISION, count)) + shared.T @ shared / _SHARED_PRECISION)
    weights = reliability
    for _ in range(_ROUNDS):
        weighted = rows[:, :-3] * weights[:, None]
        products = np.array([weighted[span].T @ rows[span] for span in spans])
        normal, gradients = prior.copy(), np.zeros((len(prior), 3))
        np.add.at(normal, (places[:, :, None], places[:, None]), products[..., :-3])
        np.add.at(gradients, places, products[..., -3:])
        solution = np.linalg.solve(normal, gradients)
        fitted = [rows[span, :-3] @ solution[at] for span, at in zip(spans, places, strict=True)]
        weights = reliability / (
            1 + np.square(np.concatenate(fitted) - rows[:, -3:]) @ np.full(3, _LOSS_SCALE**-2 / 3)
        )
    return solution.reshape(count, TERMS, 3).mT


def _without_trend(gains: NDArray, photos: list[InputImage], estimate: CameraEstimate) -> NDArray[np.float64]:
    """One exposure cannot hold both the sunny and the shady side of a scene.

    So where the gains are large over a wide region, most of them is given back. That is one smooth function
    of the place in the scene, which therefore makes no step.
    """
    points = grids(photos, _TREND_GRID)
    terms, rays = _terms(points), estimate.cameras.rays(points)
    means = (gains @ terms.mean(axis=1)[..., None])[..., 0]
    gains[..., 0] -= means.mean(axis=0)
    means -= means.mean(axis=0)

    places = unit(rays) if estimate.model == "rotation" else rays / rays[..., 2:]
    middles, reach = places.mean(axis=1), np.median(np.square(places[:, 0] - places[:, -1]).sum(axis=1)) / 2
    for number, own in enumerate(places):
        distances = np.square(own[:, None] - middles).sum(axis=2)
        nearness = np.exp((distances.min(axis=1, keepdims=True) - distances) / reach)
        trend = nearness @ means / nearness.sum(axis=1, keepdims=True)
        excess = _RESTORED * (trend - _EVEN_RANGE * np.tanh(trend / _EVEN_RANGE))
        gains[number] -= np.linalg.lstsq(terms[number], excess, rcond=1e-3)[0].T
    return gains


def _colours(photo: InputImage, points: NDArray) -> NDArray[np.float64]:
    """In 0..1, interpolated in the small thumbnail. Transparent places come out black, and are ignored."""
    small_thumbnail, matrix = photo.small_thumbnail, centring(photo.small_thumbnail)
    last = np.array(small_thumbnail.pixels.shape[1::-1]) - 1
    places = ((points - matrix[:2, 2]) / matrix.diagonal()[:2]).clip(0, last)
    before = places.astype(np.intp)
    (left, top), (right, bottom) = before.T, np.minimum(before + 1, last).T
    across, down = (places - before).T[..., None]
    above, below = (
        small_thumbnail.pixels[y, left] * (1 - across) + small_thumbnail.pixels[y, right] * across
        for y in (top, bottom)
    )
    colours = (above + (below - above) * down) / 255
    return colours if small_thumbnail.mask is None else colours * small_thumbnail.mask[top, left, None]
