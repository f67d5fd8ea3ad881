"""Whether two photos overlap: matches propose a homography, and the pixels have to bear it out.

The pixels refuse what a count of matches would accept, such as a date stamp on unrelated photos. Where two
homographies both fit them, the scene repeats, and neither is believed.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.image import Picture
from whatwhere.image.resample.warp import warp
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.stitching.inputs import PIXELS, InputImage, centring

_MOST_MATCHES, _FINE_SCALE = 256, 3.0
_FEWEST_MATCHES, _MANY_MATCHES = 6, 20
_RATIO, _LOOSE_RATIO = 0.8, 0.92
_THRESHOLD, _LOOSE_THRESHOLD = 3 / PIXELS, 8 / PIXELS  # The lens bends true matches off a homography.
_TRIALS = 600
_RIVAL_SHARE, _RIVAL_DISTANCE, _CLEAR_LEAD = 0.25, 16 / PIXELS, 0.1
_LEAST_AGREEMENT, _GOOD_AGREEMENT = 0.25, 0.6  # with many matches, and with few
_FEWEST_PIXELS = 60
_LARGEST_ZOOM = 5
_AS_ALIKE = 2  # times the squared distance of a usual match

Icons: TypeAlias = tuple[Picture, Picture]


class Link(NamedTuple):
    """Photos `a` and `b` overlap, and `matrix` maps the centred points of one to the other's."""

    a: int
    b: int
    matrix: NDArray[np.float64]
    points: NDArray[np.float64]  # (N, 4): in a, and in b
    weights: NDArray[np.float64]  # Large keypoints are placed less exactly.
    strength: float


class _Guess(NamedTuple):
    agreement: float
    matrix: NDArray[np.float64]
    support: int


def link(photos: list[InputImage], a: int, b: int) -> Link | None:
    """None if the two have nothing in common, or leave their position open."""
    first, second = photos[a].features, photos[b].features
    if min(len(first), len(second)) < _FEWEST_MATCHES:
        return None
    index, nearest, runner_up = two_nearest(first.descriptors, second.descriptors)
    ratios = np.sqrt((nearest + 1) / (runner_up + 1))
    order = np.argsort(ratios, kind="stable")
    points = np.hstack([first.points[order], second.points[index[order]]], dtype=np.float64)
    clear, likely = (points[: np.count_nonzero(ratios < ratio)] for ratio in (_RATIO, _LOOSE_RATIO))
    icons = photos[a].icon, photos[b].icon
    guess = _best_guess(clear, likely, icons)
    if guess is None:
        return None
    near = np.flatnonzero(_errors(guess.matrix, likely) < _LOOSE_THRESHOLD)
    as_alike = points[nearest[order] <= _AS_ALIKE * np.median(nearest[order[near]])]
    if _fits_elsewhere(guess, int(np.count_nonzero(near < len(clear))), as_alike, icons):
        return None

    scales = np.maximum(first.scales[order[near]], second.scales[index[order[near]]])
    finest = np.argsort(scales, kind="stable")[:_MOST_MATCHES]
    weights = np.minimum(_FINE_SCALE / scales[finest], 1, dtype=np.float64)
    return Link(a, b, guess.matrix, points[near[finest]], weights, guess.support * guess.agreement**2)


def _best_guess(clear: NDArray, likely: NDArray, icons: Icons) -> _Guess | None:
    guess = _guess("projective", clear, _THRESHOLD, icons)
    if guess is None or guess.support < _MANY_MATCHES:  # A narrow overlap holds no perspective.
        guess = _better(guess, _guess("similarity", likely, _LOOSE_THRESHOLD, icons))
    if guess is not None and not _is_believable(guess):  # The most matches may lie on a stamp.
        guess = _guess(
            "projective", clear[_errors(guess.matrix, clear) > _LOOSE_THRESHOLD], _THRESHOLD, icons
        )
    return guess if guess is not None and _is_believable(guess) else None


def _fits_elsewhere(guess: _Guess, clear_count: int, points: NDArray, icons: Icons) -> bool:
    """Whether close descriptors, however ambiguous, give a shifted guess that the pixels like as well."""
    others = points[_errors(guess.matrix, points) > _RIVAL_DISTANCE]
    if len(others) < max(clear_count, _FEWEST_MATCHES):
        return False
    landed = np.nan_to_num(transform_points(guess.matrix, others[:, :2])).clip(-9, 9)
    shift = fit_robustly("translation", landed, others[:, 2:], threshold=_LOOSE_THRESHOLD, max_trials=_TRIALS)
    if shift is None or shift.inliers.sum() < max(_RIVAL_SHARE * clear_count, _FEWEST_MATCHES):
        return False
    return _agreement(*icons, shift.matrix @ guess.matrix) > max(
        guess.agreement - _CLEAR_LEAD, _GOOD_AGREEMENT
    )


def _errors(matrix: NDArray, points: NDArray) -> NDArray:
    return np.hypot(*(transform_points(matrix, points[:, :2]) - points[:, 2:]).T)


def _better(*guesses: _Guess | None) -> _Guess | None:
    return max(filter(None, guesses), key=lambda guess: guess.agreement, default=None)


def _is_believable(guess: _Guess) -> bool:
    return guess.agreement > (_LEAST_AGREEMENT if guess.support >= _MANY_MATCHES else _GOOD_AGREEMENT)


def _guess(model: str, points: NDArray, threshold: float, icons: Icons) -> _Guess | None:
    if len(points) < _FEWEST_MATCHES:
        return None
    fit = fit_robustly(model, points[:, :2], points[:, 2:], threshold=threshold, max_trials=_TRIALS)
    if fit is None or (support := int(fit.inliers.sum())) < _FEWEST_MATCHES:
        return None
    matrix = fit.matrix / (fit.matrix[2] @ [*points[fit.inliers, :2].mean(axis=0), 1])
    if not _LARGEST_ZOOM**-2 < np.linalg.det(matrix) < _LARGEST_ZOOM**2:
        return None
    return _Guess(_agreement(*icons, matrix), matrix, support)


def _agreement(a: Picture, b: Picture, matrix: NDArray) -> float:
    """The correlation of the gradients over the overlap, each damped so that no strong edge decides it."""
    to_b, size = np.linalg.solve(centring(b), matrix @ centring(a)), a.pixels.shape[1::-1]
    warped, shared = warp(b.pixels[..., 1].astype(np.int16) << 4, to_b, size)
    if b.mask is not None:
        shared = shared & (warp(b.mask.astype(np.int16), to_b, size)[0] > 0)
    if a.mask is not None:
        shared = shared & a.mask
    shared = shared[:-1, :-1] & shared[1:, :-1] & shared[:-1, 1:]
    if np.count_nonzero(shared) < _FEWEST_PIXELS:
        return 0.0
    first, second = _directions(a.pixels[..., 1], shared), _directions(warped, shared)
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def _directions(grey: NDArray, shared: NDArray) -> NDArray:
    here = grey[:-1, :-1][shared].astype(np.float32)
    gradients = np.array([grey[:-1, 1:][shared] - here, grey[1:, :-1][shared] - here])
    lengths = np.sqrt(np.square(gradients).sum(axis=0))
    return gradients / (lengths + lengths.mean() / 2 + 1e-3)
