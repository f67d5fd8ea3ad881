"""What the two blob detectors share: a scale space that is fine enough to fill the budget.

SIFT's detector on its own. `extrema` has the method.

D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.

Blobs as extrema of the scale-normalised Laplacian of Gaussian (Lindeberg 1998).

With ``L`` the picture under a blur of deviation ``s``, ``s^2 (Lxx + Lyy)`` peaks over position and scale
at the centre of a Gaussian blob of deviation ``s``, or of a disc of radius ``s * sqrt(2)``. `extrema`
finds and refines those peaks, and drops the ones along edges.

T. Lindeberg, "Feature detection with automatic scale selection", IJCV 30(2), 1998.
"""

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.keypoints.detect.scale_space import CONTRAST, EDGE_RATIO, ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Subject, at_least_two_by_two, check_budget
from whatwhere.keypoints.selection import best_keypoints, within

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


def difference_of_gaussians(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Find bright and dark blobs of every size: the keypoints of `sift`, each once.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    contrast, edge_ratio : float
        The weakest and the most elongated blob kept, as for `sift`.

    Returns
    -------
    Features
        Best first, with angles of 0 and no descriptors.
    """
    subject = Subject(image, mask)
    space = searched_space(subject, max_features, contrast, edge_ratio)
    return subject.outward(best_blobs(space, subject, max_features))


def laplacian_of_gaussian(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Find bright and dark blobs, each with its size. A disc has a radius of ``sqrt(2)`` scales.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    contrast, edge_ratio : float
        The weakest and the most elongated blob kept, as for `sift`.

    Returns
    -------
    Features
        Best first, with angles of 0 and no descriptors.
    """
    subject = Subject(image, mask)
    space = searched_space(subject, max_features, contrast, edge_ratio, laplacian=True)
    return subject.outward(best_blobs(space, subject, max_features))
