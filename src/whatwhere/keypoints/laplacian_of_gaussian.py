"""Blobs as extrema of the scale-normalised Laplacian of Gaussian (Lindeberg 1998).

With ``L`` the picture under a blur of deviation ``s``, ``s^2 (Lxx + Lyy)`` peaks over position and scale
at the centre of a Gaussian blob of deviation ``s``, or of a disc of radius ``s * sqrt(2)``. `extrema`
finds and refines those peaks, and drops the ones along edges.

T. Lindeberg, "Feature detection with automatic scale selection", IJCV 30(2), 1998.
"""

from whatwhere.image import ImageLike
from whatwhere.keypoints.blobs import best_blobs, searched_space
from whatwhere.keypoints.extrema import CONTRAST, EDGE_RATIO
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.subject import Subject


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
