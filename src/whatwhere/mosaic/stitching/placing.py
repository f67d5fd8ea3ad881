"""From links to cameras: closing loops, dropping false links, and choosing the model."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.mosaic.stitching.adjustment import Bundle, adjust
from whatwhere.mosaic.stitching.cameras import Cameras
from whatwhere.mosaic.stitching.flat import Flat, squared_up
from whatwhere.mosaic.stitching.links import Link
from whatwhere.mosaic.stitching.pairing import spanning_tree
from whatwhere.mosaic.stitching.photos import Photo
from whatwhere.mosaic.stitching.rotating import FOCAL_LENGTH, Rotating, focal_lengths, rotations, straightened

ModelName: TypeAlias = Literal["rotation", "flat"]

# Errors in pixels: of a link that the first guess explains, of one that may close a loop, of a false one.
_NEAR, _LOOP_GAP, _FALSE = 40.0, 400.0, 6.0
_TIE, _SLACK_TIE, _SAME_FOCAL_LENGTH = 1e8, 1e5, 0.005
_NOISE = 0.02  # pixels
_AS_GOOD = 1.15  # a ratio of errors
_NARROW = 7.0  # half diagonals: so long a lens hardly shows perspective
_WIDE = 0.0  # the cosine between two views that no flat scene allows


class Placement(NamedTuple):
    """The cameras, the links that they rest on, and how far those miss, in pixels."""

    model: ModelName
    cameras: Cameras
    links: list[Link]
    error: float


def place(photos: list[Photo], links: list[Link], model: str) -> Placement:
    """Place connected photos by the `model` of that name, or by the simplest that fits if it is "auto"."""
    if not links:
        alone = np.diag([1, 1, (photos[0].focal_length or 1.6) if model == "rotation" else 1])
        best = Placement(
            "rotation" if model == "rotation" else "flat", Cameras(alone[None], np.zeros(1)), [], 0
        )
    elif model == "flat":
        best = _flat(photos, links)
    else:
        best = _solve(Rotating(photos), photos, links)
        if model == "auto" and not _surely_rotates(best, photos):
            flat = _flat(photos, links)
            allowance = _AS_GOOD if _is_narrow(best, photos) else 1 / _AS_GOOD**2
            best = flat if flat.error < allowance * best.error else best
    level = straightened(best.cameras) if best.model == "rotation" else squared_up(best.cameras, photos)
    return best._replace(cameras=level)


def _is_narrow(turning: Placement, photos: list[Photo]) -> bool:
    """A camera that moves sideways passes for a very long lens, unless EXIF bears that out."""
    fitted = np.median(focal_lengths(turning.cameras))
    return bool(fitted > max(_NARROW, 1.5 * np.median([photo.focal_length or 0 for photo in photos])))


def _surely_rotates(turning: Placement, photos: list[Photo]) -> bool:
    if _is_narrow(turning, photos):
        return False
    ahead, bundle = rotations(turning.cameras)[..., 2], Bundle(turning.links)
    matrices, no_lenses = np.array([link.matrix for link in turning.links]), np.zeros(len(turning.links))
    apart = _overall(bundle, bundle.medians(bundle.transfer_by(matrices, no_lenses, no_lenses).squares))
    return bool((ahead @ ahead.T).min() < _WIDE or turning.error < _AS_GOOD * apart)


def _flat(photos: list[Photo], links: list[Link]) -> Placement:
    rigid = _solve(Flat(photos, rigid=True), photos, links)
    supple = _solve(Flat(photos, rigid=False), photos, links, rigid.cameras)
    return rigid if rigid.error < _AS_GOOD * supple.error else supple


def _solve(
    model: Rotating | Flat, photos: list[Photo], links: list[Link], start: Cameras | None = None
) -> Placement:
    cameras, everything = start or model.first_guess(links), Bundle(links)
    radii = np.array([photo.radius for photo in photos])
    alike = radii[everything.a] == radii[everything.b]
    ties = np.zeros((len(links), model.belief(cameras).deviations.shape[1]))
    ties[:, -1] = np.where(alike, _TIE, _SLACK_TIE)

    def below(limit: float) -> list[int]:
        """The links within `limit`, and the best of the others that are needed to hold all together."""
        errors = everything.errors(cameras)
        tree = {
            (link.a, link.b) for link in spanning_tree(len(photos), [links[at] for at in errors.argsort()])
        }
        return [at for at, link in enumerate(links) if errors[at] < limit or (link.a, link.b) in tree]

    def adjusted(chosen: list[int], rough: bool) -> Cameras:
        return adjust(model, cameras, Bundle([links[at] for at in chosen]), ties[chosen], rough=rough)

    near = below(_NEAR)
    cameras = adjusted(near, rough=True)
    if (closing := below(_LOOP_GAP)) != near:
        cameras = adjusted(closing, rough=True)
    kept = below(max(_FALSE, 4 * float(np.median(everything.errors(cameras)))))
    if isinstance(model, Rotating):  # Photos at nearly one zoom were surely taken at one.
        logs = np.log(focal_lengths(cameras))
        ties[alike & (abs(logs[everything.a] - logs[everything.b]) < _SAME_FOCAL_LENGTH), FOCAL_LENGTH] = _TIE
    cameras = adjusted(kept, rough=False)
    error = _overall(everything, np.minimum(everything.errors(cameras), _FALSE))
    name: ModelName = "rotation" if isinstance(model, Rotating) else "flat"
    return Placement(name, cameras, [links[at] for at in kept], error)


def _overall(bundle: Bundle, errors: NDArray) -> float:
    return float(np.average(errors, weights=bundle.weights.sum(axis=1))) + _NOISE
