"""From verified pairs to cameras: closing loops, dropping false pairs, and choosing the model."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.bundle_adjustment import Bundle, adjust
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.planar_model import PlanarModel, in_typical_frame
from whatwhere.stitching.cameras.rotation_model import (
    FOCAL_LENGTH,
    USUAL_FOCAL_LENGTH,
    RotationModel,
    focal_lengths,
    wave_corrected,
)
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.graph.spanning_tree import spanning_tree
from whatwhere.stitching.inputs import InputImage

ModelName: TypeAlias = Literal["rotation", "flat"]

_MAX_INITIAL_ERROR = 40.0  # pixels, of a pair that the initial cameras explain
_MAX_LOOP_GAP = 3000.0  # pixels, of a pair that may close a loop
_MAX_ERROR = 6.0  # pixels, beyond which a pair is false
_COUPLING, _WEAK_COUPLING = 1e8, 1e5  # precisions that tie photos of one size, and of different sizes
_SAME_FOCAL_LENGTH = 0.005  # a difference of logarithms
_NOISE = 0.02  # pixels
_MIN_ERROR_RATIO = 1.15  # by which a more flexible model must be better
_MAX_ERROR_RATIO = 4.0  # the most that a planar model is ever asked to be better by
# Focal lengths in half diagonals. A camera that moves sideways passes for a rotating one with a long lens.
_LONG_LENS, _VERY_LONG_LENS = 3.0, 7.0
_EXIF_TOLERANCE = 1.5  # a ratio of focal lengths


class CameraEstimate(NamedTuple):
    """The cameras, the pairs that they rest on, and the reprojection error of those in pixels."""

    model: ModelName
    cameras: Cameras
    pairs: list[ImagePair]
    error: float


def estimate_cameras(photos: list[InputImage], pairs: list[ImagePair], model: str) -> CameraEstimate:
    """The cameras of connected photos under the named `model`, or the simplest that fits for "auto"."""
    if not pairs:
        name: ModelName = "rotation" if model == "rotation" else "flat"
        alone = np.diag([1, 1, (photos[0].focal_length or USUAL_FOCAL_LENGTH) if name == "rotation" else 1])
        best = CameraEstimate(name, Cameras(alone[None], np.zeros(1)), [], 0)
    elif model == "flat":
        best = _flat(photos, _solve(PlanarModel(photos, rigid=True), photos, pairs), pairs)
    else:
        best = _solve(RotationModel(photos), photos, pairs)
        best = _select_model(photos, best, pairs) if model == "auto" else best
    level = (
        wave_corrected(best.cameras) if best.model == "rotation" else in_typical_frame(best.cameras, photos)
    )
    return best._replace(cameras=level)


def _select_model(
    photos: list[InputImage], rotating: CameraEstimate, pairs: list[ImagePair]
) -> CameraEstimate:
    """Rotation or a plane. Homographies absorb parallax, so the wider the lens, the better they must fit."""
    fitted = float(np.median(focal_lengths(rotating.cameras)))
    from_exif = float(np.median([photo.focal_length or 0 for photo in photos]))
    is_confirmed = from_exif / _EXIF_TOLERANCE < fitted < from_exif * _EXIF_TOLERANCE
    ratio = (
        _MAX_ERROR_RATIO
        if is_confirmed
        else min(max(_VERY_LONG_LENS / fitted, 1 / _MIN_ERROR_RATIO), _MAX_ERROR_RATIO)
    )
    could_win = ratio < 1 or ratio * _pairwise_error(pairs) < rotating.error
    if not could_win and (is_confirmed or fitted < _LONG_LENS):
        return rotating
    rigid = _solve(PlanarModel(photos, rigid=True), photos, pairs)
    if rigid.error < min(rotating.error, _MAX_ERROR) and not is_confirmed:  # Scans are the simplest of all.
        return _flat(photos, rigid, pairs)
    flat = _flat(photos, rigid, pairs) if could_win else rotating
    return flat if ratio * flat.error < rotating.error else rotating


def _pairwise_error(pairs: list[ImagePair]) -> float:
    """The error with a homography for each pair, which is about the best that a flat scene can do."""
    bundle, no_distortion = Bundle(pairs), np.zeros(len(pairs))
    reprojection = bundle.reprojection_by(
        np.array([pair.matrix for pair in pairs]), no_distortion, no_distortion
    )
    return _mean_error(bundle, bundle.medians(reprojection.squares))


def _flat(photos: list[InputImage], rigid: CameraEstimate, pairs: list[ImagePair]) -> CameraEstimate:
    projective = _solve(PlanarModel(photos, rigid=False), photos, pairs, rigid.cameras)
    return rigid if rigid.error < _MIN_ERROR_RATIO * projective.error else projective


def _solve(
    model: RotationModel | PlanarModel,
    photos: list[InputImage],
    pairs: list[ImagePair],
    start: Cameras | None = None,
) -> CameraEstimate:
    cameras, everything = start or model.initial_cameras(pairs), Bundle(pairs)
    radii = np.array([photo.radius for photo in photos])
    alike = radii[everything.a] == radii[everything.b]
    couplings = np.zeros((len(pairs), model.prior(cameras).deviations.shape[1]))
    couplings[:, -1] = np.where(alike, _COUPLING, _WEAK_COUPLING)

    def below(limit: float) -> list[int]:
        """The pairs within `limit`, and the best of the others that are needed to connect all photos."""
        errors = everything.errors(cameras)
        tree = {
            (pair.a, pair.b) for pair in spanning_tree(len(photos), [pairs[at] for at in errors.argsort()])
        }
        return [at for at, pair in enumerate(pairs) if errors[at] < limit or (pair.a, pair.b) in tree]

    def capped_error(cameras: Cameras) -> float:
        return _mean_error(everything, np.minimum(everything.errors(cameras), _MAX_INITIAL_ERROR))

    def adjusted(chosen: list[int], rough: bool) -> Cameras:
        return adjust(model, cameras, Bundle([pairs[at] for at in chosen]), couplings[chosen], rough=rough)

    near = below(_MAX_INITIAL_ERROR)
    cameras = adjusted(near, rough=True)
    closing = sorted(set(below(_MAX_LOOP_GAP)) - set(near), key=lambda at: -pairs[at].strength)
    for extra in dict.fromkeys([tuple(closing), tuple(closing[:1])] if closing else []):  # Some may be false.
        if capped_error(closed := adjusted([*near, *extra], rough=True)) < capped_error(cameras):
            cameras = closed
            break
    kept = below(max(_MAX_ERROR, 4 * float(np.median(everything.errors(cameras)))))
    if isinstance(model, RotationModel):  # Nearly equal focal lengths are taken to be equal.
        logs = np.log(focal_lengths(cameras))
        couplings[
            alike & (abs(logs[everything.a] - logs[everything.b]) < _SAME_FOCAL_LENGTH), FOCAL_LENGTH
        ] = _COUPLING
    cameras = adjusted(kept, rough=False)
    error = _mean_error(everything, np.minimum(everything.errors(cameras), 2 * _MAX_ERROR))
    name: ModelName = "rotation" if isinstance(model, RotationModel) else "flat"
    return CameraEstimate(name, cameras, [pairs[at] for at in kept], error)


def _mean_error(bundle: Bundle, errors: NDArray) -> float:
    return float(np.average(errors, weights=bundle.weights.sum(axis=1))) + _NOISE
