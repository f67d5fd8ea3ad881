"""Blob detectors: the Laplacian of Gaussian, and the difference of Gaussians that approximates it.

With ``L`` the picture under a blur of deviation ``s``, ``s^2 (Lxx + Lyy)`` peaks over position and scale
at the centre of a Gaussian blob of deviation ``s``, or of a disc of radius ``s * sqrt(2)``. `scale_space`
finds and refines those peaks, and drops the ones along edges.

T. Lindeberg, "Feature detection with automatic scale selection", IJCV 30(2), 1998.
D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
"""

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.keypoints.detect.scale_space import CONTRAST, EDGE_RATIO, ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import WorkingImage, at_least_two_by_two, check_max_features
from whatwhere.keypoints.selection import best_keypoints, within

_MAX_PIXELS_TO_DOUBLE = 4_000_000


def difference_of_gaussians(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Find bright and dark blobs of every size: the keypoints of `sift`, each once.

    The arguments are those of `sift`.

    Returns
    -------
    Features
        Best first, with angles of 0 and no descriptors.
    """
    working = WorkingImage(image, mask)
    space = find_extrema(working, max_features, contrast, edge_ratio)
    return working.to_original(best_blobs(space, working, max_features))


def laplacian_of_gaussian(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Find bright and dark blobs, each with its size. A disc has a radius of ``sqrt(2)`` scales.

    The arguments and the result are those of `difference_of_gaussians`.
    """
    working = WorkingImage(image, mask)
    space = find_extrema(working, max_features, contrast, edge_ratio, laplacian=True)
    return working.to_original(best_blobs(space, working, max_features))


def find_extrema(
    working: WorkingImage, count: int | None, contrast: float, edge_ratio: float, laplacian: bool = False
) -> ScaleSpace:
    """The scale space, with the doubled octave if the others have fewer than `count` extrema."""
    check_max_features(count)
    if not (0 <= contrast <= 1 and edge_ratio >= 1):
        raise ArgumentError(
            f"contrast must be in 0..1 and edge_ratio at least 1, got {contrast}, {edge_ratio}"
        )
    may_double = working.pixels.size <= _MAX_PIXELS_TO_DOUBLE
    space = ScaleSpace(working.pixels, contrast, edge_ratio, may_double, laplacian)
    if count is None or len(within(space.extrema, working.mask)) < count:
        space.double()
    return space


def build_pyramid(working: WorkingImage) -> ScaleSpace:
    """A scale space that is only to be sampled, so its threshold lets hardly any extremum pass."""
    pixels = at_least_two_by_two(working.pixels)
    return ScaleSpace(pixels, contrast=1, may_double=pixels.size <= _MAX_PIXELS_TO_DOUBLE)


def best_blobs(space: ScaleSpace, working: WorkingImage, count: int | None) -> Features:
    """The best extrema within the mask, as upright keypoints."""
    return best_keypoints(within(space.extrema, working.mask), working.pixels.shape, count)
