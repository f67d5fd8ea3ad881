"""Making the photos agree in brightness and colour.

A pixel of value ``v`` in 0..1 stands for the light ``v / (1 - shoulder * v)``: cameras compress highlights,
and scanners do not. That light gets a gain, whose logarithm is, for each channel of each photo, a polynomial
in the centred position. Its constant undoes exposure and white balance. A radial part that all photos share
undoes the lens's vignetting. The rest, held small, takes up flare and shading. All come from one robust
least-squares fit to the overlaps, so things that moved have no say.

The points that placed photos have in common.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import unit
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.initialisation import Placement
from whatwhere.stitching.inputs import InputImage, centring

GRID = 20  # points along each side of a photo
_MOST_PARTNERS = 10


class Overlap(NamedTuple):
    """Centred points of photo `a`, and where photo `b` shows them."""

    a: int
    b: int
    in_a: NDArray[np.float64]
    in_b: NDArray[np.float64]


def grids(photos: list[InputImage], side: int) -> NDArray[np.float64]:
    """(N, side * side, 2) centred points, evenly over each photo."""
    steps = (np.arange(side) + 0.5) * 2 / side - 1
    corners = np.array([photo.corner for photo in photos])
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * corners[:, None]


def overlaps(photos: list[InputImage], cameras: Cameras) -> list[Overlap]:
    """Each photo's with the others. Of very many, it takes an even choice from the least to the largest."""
    corners, own = np.array([photo.corner for photo in photos])[:, None], grids(photos, GRID)
    found = []
    for a, rays in enumerate(cameras.rays(own)):
        points = cameras.points(rays[None])
        inside = np.logical_and(*np.moveaxis(abs(points) < corners, -1, 0))
        inside[a] = False
        counts = inside.sum(axis=1)
        partners = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for b in partners[:: len(partners) // _MOST_PARTNERS + 1].tolist():
            found.append(Overlap(a, b, own[a, inside[b]], points[b, inside[b]]))
    return found


TERMS = 7

_DARK, _CLIPPED, _WELL_LIT = 0.025, 0.97, 0.4
_ROUNDS = 4
_SOFTNESS = 0.04  # of a log ratio
_SHOULDERS, _CLEARLY_LESS = (0.5, 0.75, 0.9), 0.97
_OWN_STIFFNESS = np.array([1e-4, 1, 1, 2, 2, 2, 10])
_SHARED_STIFFNESS = 0.02
_RADIAL = np.array([[0, 0, 0, 1, 0, 1, 0], [0, 0, 0, 0, 0, 0, 1]])
_EVEN_RANGE, _RESTORED = 0.3, 0.85
_TREND_GRID = 6


class Exposure(NamedTuple):
    """The (N, 3, TERMS) coefficients of ``1, x, y, x^2, xy, y^2, r^4``, and the shoulder."""

    log_gains: NDArray[np.float64]
    shoulder: float


def match_exposures(photos: list[InputImage], placement: Placement, overlaps: list[Overlap]) -> Exposure:
    """On average the panorama stays as bright as the photos are."""
    if not overlaps:
        return Exposure(np.zeros((len(photos), 3, TERMS)), 0.0)
    pairs, counts = np.array([each[:2] for each in overlaps]), [len(each.in_a) for each in overlaps]
    points = np.concatenate([np.array([each.in_a, each.in_b]) for each in overlaps], axis=1)
    owners, colours = np.repeat(pairs, counts, axis=0).T, np.empty((*points.shape[:2], 3))
    for number, photo in enumerate(photos):
        colours[owners == number] = _colours(photo, points[owners == number])
    peaks = np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])
    trust = (peaks.max(axis=0) < _CLIPPED) * np.clip((peaks.min(axis=0) - _DARK) / _WELL_LIT, 0, 1)

    starts = np.cumsum([0, *counts])
    shoulder = _shoulder(colours[..., 1], trust, starts)
    ratios, leverage = _log_ratios(colours, shoulder)
    terms = _terms(points)
    rows = np.hstack([terms[0], -terms[1], ratios]) * leverage[:, 1:2]
    gains = _fit(rows, trust, pairs, starts, len(photos))
    return Exposure(_without_trend(gains, photos, placement), shoulder)


def _terms(points: NDArray) -> NDArray[np.float64]:
    x, y = points[..., 0], points[..., 1]
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y, (x * x + y * y) ** 2], axis=-1)


def _log_ratios(values: NDArray, shoulder: float) -> tuple[NDArray, NDArray]:
    """Of the second photo's light to the first's, and how much of a change in that shows in the values."""
    first, second = 1 - shoulder * values
    return np.log((values[1] + 1 / 255) * first / ((values[0] + 1 / 255) * second)), (first + second) / 2


def _shoulder(values: NDArray, trust: NDArray, starts: NDArray) -> float:
    """The one under which a single gain explains each overlap best."""

    def misfit(shoulder: float) -> float:
        ratios, leverage = _log_ratios(values, shoulder)
        weights = trust * leverage**2 + 1e-9
        means = np.add.reduceat(ratios * weights, starts[:-1]) / np.add.reduceat(weights, starts[:-1])
        return float(trust @ np.minimum(abs(ratios - means.repeat(np.diff(starts))) * leverage, 0.3))

    least, best = min((misfit(shoulder), shoulder) for shoulder in _SHOULDERS)
    return best if least < _CLEARLY_LESS * misfit(0) else 0.0


def _fit(rows: NDArray, trust: NDArray, pairs: NDArray, starts: NDArray, count: int) -> NDArray:
    """Each row holds the factors of two photos' coefficients, then the three sums that they should give."""
    spans = list(map(slice, starts[:-1], starts[1:]))
    places = (pairs[..., None] * TERMS + np.arange(TERMS)).reshape(len(pairs), -1)
    shared = np.tile(_RADIAL, count)  # The prior's covariance: each photo's own part, plus the vignetting.
    prior = np.linalg.inv(np.diag(np.tile(1 / _OWN_STIFFNESS, count)) + shared.T @ shared / _SHARED_STIFFNESS)
    weights = trust
    for _ in range(_ROUNDS):
        weighted = rows[:, :-3] * weights[:, None]
        products = np.array([weighted[span].T @ rows[span] for span in spans])
        normal, pulls = prior.copy(), np.zeros((len(prior), 3))
        np.add.at(normal, (places[:, :, None], places[:, None]), products[..., :-3])
        np.add.at(pulls, places, products[..., -3:])
        solution = np.linalg.solve(normal, pulls)
        fitted = [rows[span, :-3] @ solution[at] for span, at in zip(spans, places, strict=True)]
        weights = trust / (
            1 + np.square(np.concatenate(fitted) - rows[:, -3:]) @ np.full(3, _SOFTNESS**-2 / 3)
        )
    return solution.reshape(count, TERMS, 3).mT


def _without_trend(gains: NDArray, photos: list[InputImage], placement: Placement) -> NDArray[np.float64]:
    """One exposure cannot hold both the sunny and the shady side of a scene.

    So where the gains are large over a wide region, most of them is given back. That is one smooth function
    of the place in the scene, which therefore makes no step.
    """
    points = grids(photos, _TREND_GRID)
    terms, rays = _terms(points), placement.cameras.rays(points)
    means = (gains @ terms.mean(axis=1)[..., None])[..., 0]
    gains[..., 0] -= means.mean(axis=0)
    means -= means.mean(axis=0)

    places = unit(rays) if placement.model == "rotation" else rays / rays[..., 2:]
    middles, reach = places.mean(axis=1), np.median(np.square(places[:, 0] - places[:, -1]).sum(axis=1)) / 2
    for number, own in enumerate(places):
        distances = np.square(own[:, None] - middles).sum(axis=2)
        nearness = np.exp((distances.min(axis=1, keepdims=True) - distances) / reach)
        trend = nearness @ means / nearness.sum(axis=1, keepdims=True)
        excess = _RESTORED * (trend - _EVEN_RANGE * np.tanh(trend / _EVEN_RANGE))
        gains[number] -= np.linalg.lstsq(terms[number], excess, rcond=1e-3)[0].T
    return gains


def _colours(photo: InputImage, points: NDArray) -> NDArray[np.float64]:
    """In 0..1, interpolated in the icon. Transparent places come out black, and are thus ignored."""
    icon, matrix = photo.icon, centring(photo.icon)
    last = np.array(icon.pixels.shape[1::-1]) - 1
    places = ((points - matrix[:2, 2]) / matrix.diagonal()[:2]).clip(0, last)
    before = places.astype(np.intp)
    (left, top), (right, bottom) = before.T, np.minimum(before + 1, last).T
    across, down = (places - before).T[..., None]
    above, below = (
        icon.pixels[y, left] * (1 - across) + icon.pixels[y, right] * across for y in (top, bottom)
    )
    colours = (above + (below - above) * down) / 255
    return colours if icon.mask is None else colours * icon.mask[top, left, None]
