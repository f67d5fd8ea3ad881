"""Whether two photos overlap: matches propose a homography, and the pixels have to confirm it.

The pixels refuse what a count of matches would accept, such as a date stamp on unrelated photos. Where two
homographies both fit them, the scene repeats, and neither is believed. The comparison is that of `align`, on
thumbnails. The pose is not corrected on the pixels, as bundle adjustment follows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.image.resample.mipmap import channels_of
from whatwhere.keypoints.describe.sift import mirrored_sift
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.stitching.inputs import PIXELS, InputImage
from whatwhere.verification.colour import block_colours, correlation
from whatwhere.verification.mirrors import mirrored_matches
from whatwhere.verification.overlap import Overlap, overlap_of
from whatwhere.verification.repeats import is_ambiguous
from whatwhere.verification.symmetric_comparison import MANY_MATCHES, MIRROR_RATIO, SymmetricComparison
from whatwhere.verification.watermarks import may_be_watermark

_MIN_MATCHES = 6
_MAX_MATCHES = 256  # that bundle adjustment gets of one pair
_FINE_SCALE = 3.0  # pixels. A larger keypoint is located less exactly, and has less weight.
_RATIO, _LOOSE_RATIO = 0.8, 0.92  # of the ratio test
_THRESHOLD, _LOOSE_THRESHOLD = 3 / PIXELS, 8 / PIXELS  # Distortion bends true matches off a homography.
_MAX_TRIALS = 600
_MAX_ZOOM = 5
_RESOLUTION = 0.5  # of the thumbnails, at which distortion and slight parallax stay within a pixel
_MAX_WATERMARK_SHARE = 0.5  # less than for `align`, as things move between the shots of a panorama
# An overlap of the whole frame needs so many matches, or this share of the keypoints if that is fewer.
_MATCHES_A_FRAME, _MIN_MATCHED_SHARE = 25, 0.2
_MIN_MIRRORED_SHARE = 1 / 3  # of the keypoints, which the two wings of a symmetric building do not reach
_MIN_SHARE_FOR_COLOUR = 0.8  # Look-alikes lie on one another, and a panorama's photos do not.
_COLOUR_SIDE, _COLOUR_BLOCK = 64, 4  # pixels
_MIN_HUE_CORRELATION = -0.1
_MIN_REPEAT_MATCHES = 0.25  # as a share of the pose's own
_MIN_REPEAT_DISTANCE = 16 / PIXELS
_MAX_REPEAT_DESCRIPTOR_DISTANCE = 2  # times the squared distance of the median inlier


class ImagePair(NamedTuple):
    """Photos `a` and `b` overlap, and `matrix` maps the centred points of one to the other's."""

    a: int
    b: int
    matrix: NDArray[np.float64]
    points: NDArray[np.float64]  # (N, 4): in a, and in b
    weights: NDArray[np.float64]
    strength: float


class PairRefusal(NamedTuple):
    """Why two photos were not paired, and how close they came, in 0..1."""

    reason: str
    closeness: float = 0.0


class _Fitted(NamedTuple):
    """A homography between centred points, how many matches fit it, and the pixels compared there."""

    matrix: NDArray[np.float64]
    inliers: int
    comparison: SymmetricComparison

    @property
    def is_confirmed(self) -> bool:
        is_enough = self.comparison.confirms(self.inliers)
        return is_enough and not may_be_watermark(self.comparison, _MAX_WATERMARK_SHARE)

    @property
    def refusal(self) -> PairRefusal:
        agreement = self.comparison.agreement
        doubt = "could be a watermark" if self.comparison.confirms(self.inliers) else "is too little"
        return PairRefusal(
            f"{self.inliers} matches fit, and {agreement:.0%} of the detail agrees, which {doubt}", agreement
        )


def verify_pair(photos: list[InputImage], a: int, b: int) -> ImagePair | PairRefusal:
    """They are refused if they have nothing in common, or leave their position open."""
    first, second = photos[a].features, photos[b].features
    if min(len(first), len(second)) < _MIN_MATCHES:
        return PairRefusal("one has next to no keypoints")
    index, nearest, runner_up = two_nearest(first.descriptors, second.descriptors)
    ratios = np.sqrt((nearest + 1) / (runner_up + 1))
    order = np.argsort(ratios, kind="stable")
    points = np.hstack([first.points[order], second.points[index[order]]], dtype=np.float64)
    strict, loose = (points[: np.count_nonzero(ratios < ratio)] for ratio in (_RATIO, _LOOSE_RATIO))
    if (fitted := _best_fit(photos[a], photos[b], strict, loose)) is None:
        return PairRefusal(f"no transform fits {_MIN_MATCHES} of their {len(strict)} matches")
    if not fitted.is_confirmed:
        return fitted.refusal
    if doubt := _look_alike_doubt(photos[a], photos[b], fitted):
        return PairRefusal(doubt, fitted.comparison.agreement)
    near = np.flatnonzero(_errors(fitted.matrix, loose) < _LOOSE_THRESHOLD)
    alike = points[nearest[order] <= _MAX_REPEAT_DESCRIPTOR_DISTANCE * np.median(nearest[order[near]])]
    if _fits_elsewhere(photos[a], photos[b], fitted, int(np.count_nonzero(near < len(strict))), alike):
        return PairRefusal("what they share repeats, and fits as well at another shift", 1)

    scales = np.maximum(first.scales[order[near]], second.scales[index[order[near]]])
    finest = np.argsort(scales, kind="stable")[:_MAX_MATCHES]
    weights = np.minimum(_FINE_SCALE / scales[finest], 1, dtype=np.float64)
    strength = fitted.inliers * fitted.comparison.agreement**2
    return ImagePair(a, b, fitted.matrix, points[near[finest]], weights, strength)


def _best_fit(a: InputImage, b: InputImage, strict: NDArray, loose: NDArray) -> _Fitted | None:
    """From the (N, 4) matches that pass the `strict` ratio test, and those that pass the `loose` one."""
    best = _fit(a, b, "projective", strict, _THRESHOLD)
    if best is None or best.inliers < MANY_MATCHES:  # A narrow overlap does not constrain perspective.
        both = _fit(a, b, "similarity", loose, _LOOSE_THRESHOLD), best
        best = max(filter(None, both), key=lambda each: each.comparison.agreement, default=None)
    if best is not None and not best.is_confirmed:  # The most matches may lie on a watermark.
        other = _fit(a, b, "projective", strict[_errors(best.matrix, strict) > _LOOSE_THRESHOLD], _THRESHOLD)
        best = other if other is not None and other.is_confirmed else best
    return best


def _fit(a: InputImage, b: InputImage, model: str, points: NDArray, threshold: float) -> _Fitted | None:
    if len(points) < _MIN_MATCHES:
        return None
    fit = fit_robustly(model, points[:, :2], points[:, 2:], threshold=threshold, max_trials=_MAX_TRIALS)
    if fit is None or (inliers := int(fit.inliers.sum())) < _MIN_MATCHES:
        return None
    matrix = fit.matrix / (fit.matrix[2] @ [*points[fit.inliers, :2].mean(axis=0), 1])
    if not _MAX_ZOOM**-2 < np.linalg.det(matrix) < _MAX_ZOOM**2:
        return None
    if (overlap := overlap_of(a.greys, b.greys, _in_pixels(a, b, matrix))) is None:
        return None
    return _Fitted(matrix, inliers, SymmetricComparison(overlap, _RESOLUTION * overlap.side))


def _look_alike_doubt(a: InputImage, b: InputImage, fitted: _Fitted) -> str | None:
    """Things with one layout, such as pages of text or one brand's cartons, agree in a thumbnail."""
    overlap, keypoints = fitted.comparison.overlap, min(len(a.features), len(b.features))
    share = min(overlap.shares)
    if fitted.inliers < min(share * min(_MIN_MATCHED_SHARE * keypoints, _MATCHES_A_FRAME), MANY_MATCHES):
        return f"{fitted.inliers} matches are too few for an overlap of {share:.0%}"
    if _is_mirror_image(a, b, fitted.inliers):
        return "one is a mirror image of the other, so what fits is only something symmetric"
    return "their edges agree, but their colours differ" if colours_differ(a, b, overlap) else None


def _is_mirror_image(a: InputImage, b: InputImage, inliers: int) -> bool:
    """Whether they match far better flipped. A well-matched pair must then be nearly a flipped copy."""
    as_a_copy = _MIN_MIRRORED_SHARE * min(len(a.features), len(b.features))
    if inliers >= MANY_MATCHES and MIRROR_RATIO * inliers > as_a_copy:
        return False  # This spares most pairs of a panorama a second matching.
    both = a.features, mirrored_sift(b.features, width=1)  # This width flips centred points about 0.
    flipped = mirrored_matches(*(replace(each, points=each.points * PIXELS) for each in both))
    return flipped > (MIRROR_RATIO * inliers if inliers < MANY_MATCHES else as_a_copy)


def colours_differ(a: InputImage, b: InputImage, overlap: Overlap) -> bool:
    """Whether two photos that nearly lie on one another have opposite hues."""
    if min(overlap.shares) < _MIN_SHARE_FOR_COLOUR:
        return False
    to_frame, size = overlap.frame(_COLOUR_SIDE)
    to_a, to_b = overlap.to_a @ to_frame, overlap.matrix @ overlap.to_a @ to_frame
    shared = overlap.a.view(to_a, size)[1] & overlap.b.view(to_b, size)[1]
    hues = (
        block_colours(channels_of(photo.thumbnail), matrix, shared, _COLOUR_BLOCK)[1:]
        for photo, matrix in ((a, to_a), (b, to_b))
    )
    return correlation(*hues) < _MIN_HUE_CORRELATION


def _fits_elsewhere(a: InputImage, b: InputImage, fitted: _Fitted, own_matches: int, points: NDArray) -> bool:
    """Whether matches that are close but fail the ratio test give a shifted pose which fits as well."""
    others = points[_errors(fitted.matrix, points) > _MIN_REPEAT_DISTANCE]
    if len(others) < max(own_matches, _MIN_MATCHES):
        return False
    mapped = np.nan_to_num(transform_points(fitted.matrix, others[:, :2])).clip(-9, 9)
    shift = fit_robustly(
        "translation", mapped, others[:, 2:], threshold=_LOOSE_THRESHOLD, max_trials=_MAX_TRIALS
    )
    if shift is None or shift.inliers.sum() < max(_MIN_REPEAT_MATCHES * own_matches, _MIN_MATCHES):
        return False
    in_a = transform_points(np.linalg.inv(a.to_centred), others[shift.inliers, :2])
    shifted = _in_pixels(a, b, shift.matrix @ fitted.matrix)
    return is_ambiguous(fitted.comparison, in_a, "projective", other_poses=[shifted])


def _in_pixels(a: InputImage, b: InputImage, matrix: NDArray) -> NDArray[np.float64]:
    """A matrix between centred points, as one between the originals' pixels."""
    return np.linalg.solve(b.to_centred, matrix @ a.to_centred)


def _errors(matrix: NDArray, points: NDArray) -> NDArray:
    return np.hypot(*(transform_points(matrix, points[:, :2]) - points[:, 2:]).T)
