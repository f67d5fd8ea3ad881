"""From links to cameras: closing loops, dropping false links, and choosing the model."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.bundle_adjustment import Bundle, adjust
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.planar_model import Flat, squared_up
from whatwhere.stitching.cameras.rotation_model import (
    FOCAL_LENGTH,
    USUAL_FOCAL_LENGTH,
    Rotating,
    focal_lengths,
    straightened,
)
from whatwhere.stitching.graph.pair_verification import Link
from whatwhere.stitching.graph.spanning_tree import spanning_tree
from whatwhere.stitching.inputs import InputImage

ModelName: TypeAlias = Literal["rotation", "flat"]

# Errors in pixels: of a link that the first guess explains, of one that may close a loop, of a false one.
_NEAR, _LOOP_GAP, _FALSE = 40.0, 3000.0, 6.0
_TIE, _SLACK_TIE, _SAME_FOCAL_LENGTH = 1e8, 1e5, 0.005
_NOISE = 0.02  # pixels
_AS_GOOD = 1.15  # a ratio of errors
# In half diagonals. A camera that moves sideways passes for a turning one with a very long lens.
_LONG_LENS, _ENDLESS_LENS = 3.0, 7.0
_LARGEST_LEAD, _EXIF_TOLERANCE = 4.0, 1.5


class Placement(NamedTuple):
    """The cameras, the links that they rest on, and how far those miss, in pixels."""

    model: ModelName
    cameras: Cameras
    links: list[Link]
    error: float


def place(photos: list[InputImage], links: list[Link], model: str) -> Placement:
    """Place connected photos by the `model` of that name, or by the simplest that fits if it is "auto"."""
    if not links:
        name: ModelName = "rotation" if model == "rotation" else "flat"
        alone = np.diag([1, 1, (photos[0].focal_length or USUAL_FOCAL_LENGTH) if name == "rotation" else 1])
        best = Placement(name, Cameras(alone[None], np.zeros(1)), [], 0)
    elif model == "flat":
        best = _flat(photos, _solve(Flat(photos, rigid=True), photos, links), links)
    else:
        best = _solve(Rotating(photos), photos, links)
        best = _unless_flat(photos, best, links) if model == "auto" else best
    level = straightened(best.cameras) if best.model == "rotation" else squared_up(best.cameras, photos)
    return best._replace(cameras=level)


def _unless_flat(photos: list[InputImage], turning: Placement, links: list[Link]) -> Placement:
    """Homographies also absorb parallax. So the wider the lens seems, the greater a lead they need."""
    fitted = float(np.median(focal_lengths(turning.cameras)))
    told = float(np.median([photo.focal_length or 0 for photo in photos]))
    is_confirmed = told / _EXIF_TOLERANCE < fitted < told * _EXIF_TOLERANCE
    lead = _LARGEST_LEAD if is_confirmed else min(max(_ENDLESS_LENS / fitted, 1 / _AS_GOOD), _LARGEST_LEAD)
    could_lead = lead < 1 or lead * _error_apart(links) < turning.error
    if not could_lead and (is_confirmed or fitted < _LONG_LENS):
        return turning
    rigid = _solve(Flat(photos, rigid=True), photos, links)
    if rigid.error < min(turning.error, _FALSE) and not is_confirmed:  # Scans are the simplest of all.
        return _flat(photos, rigid, links)
    flat = _flat(photos, rigid, links) if could_lead else turning
    return flat if lead * flat.error < turning.error else turning


def _error_apart(links: list[Link]) -> float:
    """With a homography for each link, which is about the best that a flat scene can do."""
    bundle, no_lenses = Bundle(links), np.zeros(len(links))
    transfer = bundle.transfer_by(np.array([link.matrix for link in links]), no_lenses, no_lenses)
    return _overall(bundle, bundle.medians(transfer.squares))


def _flat(photos: list[InputImage], rigid: Placement, links: list[Link]) -> Placement:
    supple = _solve(Flat(photos, rigid=False), photos, links, rigid.cameras)
    return rigid if rigid.error < _AS_GOOD * supple.error else supple


def _solve(
    model: Rotating | Flat, photos: list[InputImage], links: list[Link], start: Cameras | None = None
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

    def misfit(cameras: Cameras) -> float:
        return _overall(everything, np.minimum(everything.errors(cameras), _NEAR))

    def adjusted(chosen: list[int], rough: bool) -> Cameras:
        return adjust(model, cameras, Bundle([links[at] for at in chosen]), ties[chosen], rough=rough)

    near = below(_NEAR)
    cameras = adjusted(near, rough=True)
    closing = sorted(set(below(_LOOP_GAP)) - set(near), key=lambda at: -links[at].strength)
    for extra in dict.fromkeys([tuple(closing), tuple(closing[:1])] if closing else []):  # Some may be false.
        if misfit(closed := adjusted([*near, *extra], rough=True)) < misfit(cameras):
            cameras = closed
            break
    kept = below(max(_FALSE, 4 * float(np.median(everything.errors(cameras)))))
    if isinstance(model, Rotating):  # Photos at nearly one zoom were surely taken at one.
        logs = np.log(focal_lengths(cameras))
        ties[alike & (abs(logs[everything.a] - logs[everything.b]) < _SAME_FOCAL_LENGTH), FOCAL_LENGTH] = _TIE
    cameras = adjusted(kept, rough=False)
    error = _overall(everything, np.minimum(everything.errors(cameras), 2 * _FALSE))
    name: ModelName = "rotation" if isinstance(model, Rotating) else "flat"
    return Placement(name, cameras, [links[at] for at in kept], error)


def _overall(bundle: Bundle, errors: NDArray) -> float:
    return float(np.average(errors, weights=bundle.weights.sum(axis=1))) + _NOISE
