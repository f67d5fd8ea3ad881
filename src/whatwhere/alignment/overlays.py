"""Telling two pictures that lie on one another from two whose scene moves behind something fixed."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.alignment.proposals import Proposal
from whatwhere.geometry import transform_points
from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import blurred, to_pixels
from whatwhere.verification.overlap import GreyImage, Overlap
from whatwhere.verification.static_layer import share_stripes, without_static_layer
from whatwhere.verification.static_regions import static_bars, static_mask
from whatwhere.verification.symmetric_comparison import SymmetricComparison

_SIDE = 600  # pixels: the side of a square as large as the pictures that are compared
_MIN_SIDE = 32
_MAX_STILL_DISTANCE = 1.0  # pixels at that size
_MIN_CHANGE = 0.2  # of coarse detail, as a share of that of fine detail. Noise alone gives 0.13.
_MIN_FINE_CORRELATION = 0.1  # of the finest detail, unaligned. Chance gives a few hundredths.
_MAX_STATIC_SHARE = 0.6  # of the picture
_MIN_AGREEMENT = 0.6
_MIN_SPREAD = 0.7


def is_still(overlap: Overlap, proposal: Proposal) -> bool:
    """Whether the pictures have one size, and the pose leaves most matches where they are."""
    distances = np.hypot(*(transform_points(overlap.matrix, proposal.points_a) - proposal.points_a).T)
    return overlap.a.size == overlap.b.size and bool(
        np.median(distances) < _MAX_STILL_DISTANCE * _step(overlap.a)
    )


def follows_stripes(overlap: Overlap, proposal: Proposal) -> bool:
    """Whether the pose moves matches only along a sensor's stripes, which fit at any such shift."""
    if overlap.a.size != overlap.b.size:
        return False
    moves = abs(transform_points(overlap.matrix, proposal.points_a) - proposal.points_a)
    unmoved = np.flatnonzero(np.median(moves, axis=0) < _MAX_STILL_DISTANCE * _step(overlap.a))
    to_original, size = _working_frame(overlap.a)
    return min(size) >= _MIN_SIDE and any(
        share_stripes(overlap.a.view(to_original, size)[0], overlap.b.view(to_original, size)[0], along)
        for along in unmoved.tolist()
    )


def without_overlay(a: AlignmentInput, b: AlignmentInput) -> Iterator[tuple[AlignmentInput, AlignmentInput]]:
    """Both pictures without what is fixed to the frame, if anything is: first masked, and then filtered.

    A mask suits bars, captions and dust. Hot pixels, pattern noise and watermarks lie all over the scene.
    """
    to_original, size = _working_frame(a)
    if a.size != b.size or min(size) < _MIN_SIDE:
        return
    planes, insides = zip(*(image.view(to_original, size) for image in (a, b)), strict=True)
    pictures = [to_pixels(plane) for plane in planes]
    fine_a, fine_b = ((plane - blurred(plane, 1)).ravel().astype(np.float32) for plane in planes)
    shares_detail = np.vdot(fine_a, fine_b) > _MIN_FINE_CORRELATION * np.linalg.norm(fine_a) * np.linalg.norm(
        fine_b
    )
    if not (shares_detail or any(static_bars(pictures))):
        return
    difference = planes[0] // 2 - planes[1] // 2  # Whatever is fixed cancels here.
    coarse, fine = blurred(difference, 2) - blurred(difference, 5), difference - blurred(difference, 1)
    if abs(coarse).mean() <= _MIN_CHANGE * abs(fine).mean():
        return

    mask = static_mask(pictures)
    if mask is not None and mask.mean() < _MAX_STATIC_SHARE:
        yield a.without(mask), b.without(mask)
    if shares_detail:
        first, second = (
            image.redrawn(Picture(pixels, None if inside.all() else inside, image.size, to_original))
            for image, pixels, inside in zip((a, b), without_static_layer(*pictures), insides, strict=True)
        )
        yield first, second


def is_the_scene(moved: Overlap) -> bool:
    """Whether what moves fills the frame behind the overlay, unlike a car that passes a fixed camera."""
    comparison = SymmetricComparison(moved)
    return comparison.agreement >= _MIN_AGREEMENT and comparison.spread >= _MIN_SPREAD


def _working_frame(image: GreyImage) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """The matrix from the size at which pictures are compared to the original, and that size."""
    width, height = (max(round(side / _step(image)), 1) for side in image.size)
    across, down = image.size[0] / width, image.size[1] / height
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]), (width, height)


def _step(image: GreyImage) -> float:
    return max(math.sqrt(math.prod(image.size)) / _SIDE, 1)
