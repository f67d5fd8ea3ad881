"""What the two blob detectors share: a scale space that is fine enough to fill the budget."""

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.budget import best_keypoints, within
from whatwhere.keypoints.extrema import ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.subject import Subject, at_least_two_by_two, check_budget

MAX_PIXELS_TO_DOUBLE = 4_000_000


def searched_space(
    subject: Subject, count: int | None, contrast: float, edge_ratio: float, laplacian: bool = False
) -> ScaleSpace:
    """The subject's scale space, with the doubled octave if the others have under `count` extrema."""
    check_budget(count)
    if not (0 <= contrast <= 1 and edge_ratio >= 1):
        raise ArgumentError(
            f"contrast must be in 0..1 and edge_ratio at least 1, got {contrast}, {edge_ratio}"
        )
    may_double = subject.pixels.size <= MAX_PIXELS_TO_DOUBLE
    space = ScaleSpace(subject.pixels, contrast, edge_ratio, may_double, laplacian)
    if count is None or len(within(space.extrema, subject.allowed)) < count:
        space.double()
    return space


def unsearched_space(subject: Subject) -> ScaleSpace:
    """The subject's scale space for the sake of its pyramid, which can be sampled however thin it is."""
    pixels = at_least_two_by_two(subject.pixels)
    return ScaleSpace(pixels, contrast=1, may_double=pixels.size <= MAX_PIXELS_TO_DOUBLE)


def best_blobs(space: ScaleSpace, subject: Subject, count: int | None) -> Features:
    """The best extrema that the subject's mask allows, as upright keypoints."""
    return best_keypoints(within(space.extrema, subject.allowed), subject.pixels.shape, count)
