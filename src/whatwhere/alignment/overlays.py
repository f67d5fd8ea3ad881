"""Telling two pictures that lie on one another from two whose scene moves behind something fixed."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.hypothesis import PairHypothesis
from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.alignment.proposals import Proposal
from whatwhere.image.filters.gaussian import to_pixels
from whatwhere.verification.static_regions import static_bars, static_mask
from whatwhere.verification.watermarks import MAX_WATERMARK_SHARE

_SIDE = 600  # pixels: the side of a square as large as the pictures that are compared
_MAX_STILL_DISTANCE = 1.0  # pixels at that size
_MAX_STATIC_SHARE = 0.6  # of the picture
_MIN_SPREAD = 0.6  # of what agrees, against the whole overlap


def is_still(a: AlignmentInput, b: AlignmentInput, proposal: Proposal) -> bool:
    """Whether the pictures have one size, and most matches lie at the same place in both."""
    if a.size != b.size:
        return False
    distances = np.hypot(*(proposal.points_b - proposal.points_a).T)
    return bool(np.median(distances) < _MAX_STILL_DISTANCE * _step(a))


def overlay_of(
    a: AlignmentInput, b: AlignmentInput, proposals: Iterable[Proposal]
) -> NDArray[np.bool_] | None:
    """What is fixed to the frame, as a mask at a reduced size. None if nothing is, or most of the picture."""
    if a.size != b.size:
        return None
    step = _step(a)
    width, height = (max(round(side / step), 1) for side in a.size)
    across, down = a.size[0] / width, a.size[1] / height
    to_original = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    pictures = [to_pixels(image.view(to_original, (width, height))[0]) for image in (a, b)]
    # Any two pictures agree somewhere by chance, but they then have neither bars nor still keypoints.
    if not (any(is_still(a, b, proposal) for proposal in proposals) or any(static_bars(pictures))):
        return None
    mask = static_mask(pictures)
    return mask if mask is not None and mask.mean() < _MAX_STATIC_SHARE else None


def is_the_scene(moved: PairHypothesis) -> bool:
    """Whether what moves fills the frame behind the overlay, unlike a car that passes a fixed camera."""
    comparison = moved.comparison
    return comparison.agreement >= MAX_WATERMARK_SHARE and comparison.spread >= _MIN_SPREAD


def _step(image: AlignmentInput) -> float:
    return max(math.sqrt(math.prod(image.size)) / _SIDE, 1)
