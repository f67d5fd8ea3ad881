"""Making the photos agree in brightness and colour.

Each channel of each photo gets a gain whose logarithm is a polynomial in the centred position:
``1, x, y, x^2, xy, y^2, r^4``. The constant undoes exposure and white balance. A radial part that all photos
share undoes the lens's vignetting. The rest, held small, takes up flare and shading. All come from one
robust least-squares fit to the ratios of the overlaps, so things that moved have no say.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.mosaic.stitching.overlaps import Overlap
from whatwhere.mosaic.stitching.photos import Photo, centring

TERMS = 7

_DARK, _CLIPPED = 6, 248
_ROUNDS = 4
_SOFTNESS = 0.04  # of a log ratio
_OWN_STIFFNESS = np.array([1e-3, 1.5, 1.5, 3, 3, 3, 10])
_SHARED_STIFFNESS = 0.02
_RADIAL = np.array([[0, 0, 0, 1, 0, 1, 0], [0, 0, 0, 0, 0, 0, 1]])
_LARGEST_GAIN = 8


def log_gains(photos: list[Photo], overlaps: list[Overlap]) -> NDArray[np.float64]:
    """The (N, 3, TERMS) coefficients. On average the panorama stays as bright as the photos are."""
    count = len(photos)
    if not overlaps:
        return np.zeros((count, 3, TERMS))
    owners = np.repeat(
        [(each.a, each.b) for each in overlaps], [len(each.in_a) for each in overlaps], axis=0
    ).T
    points = np.concatenate([np.array([each.in_a, each.in_b]) for each in overlaps], axis=1)
    colours = np.empty((*owners.shape, 3))
    for number, photo in enumerate(photos):
        own = owners == number
        colours[own] = _colours(photo, points[own])
    is_sound = (colours.max(axis=2) < _CLIPPED).all(axis=0) & (colours.max(axis=2) > _DARK).all(axis=0)
    trust = is_sound * np.minimum(colours.mean(axis=2).min(axis=0) / 100, 1)  # Dark ratios are noisy.
    ratios = np.subtract(*np.log(colours[::-1] + 1))

    x, y = np.moveaxis(points, -1, 0)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y, (x * x + y * y) ** 2], axis=-1)
    rows = np.hstack([terms[0], -terms[1], ratios])
    ends = np.cumsum([len(each.in_a) for each in overlaps]).tolist()
    spans = list(map(slice, [0, *ends], ends))
    places = np.array([(each.a, each.b) for each in overlaps])[..., None] * TERMS + np.arange(TERMS)
    places = places.reshape(len(overlaps), -1)

    prior, weights = _prior(count), trust
    for _ in range(_ROUNDS):
        weighted = rows[:, :-3] * weights[:, None]
        products = np.array([weighted[span].T @ rows[span] for span in spans])
        normal, pulls = prior.copy(), np.zeros((len(prior), 3))
        np.add.at(normal, (places[:, :, None], places[:, None]), products[..., :-3])
        np.add.at(pulls, places, products[..., -3:])
        solution = np.linalg.solve(normal, pulls)
        fitted = np.concatenate(
            [rows[span, :-3] @ solution[at] for span, at in zip(spans, places, strict=True)]
        )
        weights = trust / (1 + np.square((fitted - ratios) / _SOFTNESS).mean(axis=1))
    gains = solution.reshape(count, TERMS, 3).mT
    gains[..., 0] -= (gains @ [1, 0, 0, 0.2, 0, 0.13, 0.16]).mean(axis=0)  # each term's mean over a photo
    gains[..., 0] = gains[..., 0].clip(-np.log(_LARGEST_GAIN), np.log(_LARGEST_GAIN))
    return gains


def _prior(count: int) -> NDArray[np.float64]:
    """The inverse covariance of all coefficients: their own parts, plus the vignetting that they share."""
    shared = np.tile(_RADIAL, count)
    return np.linalg.inv(np.diag(np.tile(1 / _OWN_STIFFNESS, count)) + shared.T @ shared / _SHARED_STIFFNESS)


def _colours(photo: Photo, points: NDArray) -> NDArray[np.float64]:
    """Interpolated in the icon. Transparent places come out black, and are thus ignored."""
    icon, matrix = photo.icon, centring(photo.icon)
    last = np.array(icon.pixels.shape[1::-1]) - 1
    places = ((points - matrix[:2, 2]) / matrix.diagonal()[:2]).clip(0, last)
    before = places.astype(np.intp)
    (left, top), (right, bottom) = before.T, np.minimum(before + 1, last).T
    across, down = (places - before).T[..., None]
    above, below = (
        icon.pixels[y, left] * (1 - across) + icon.pixels[y, right] * across for y in (top, bottom)
    )
    colours = above + (below - above) * down
    return colours if icon.mask is None else colours * icon.mask[top, left, None]
