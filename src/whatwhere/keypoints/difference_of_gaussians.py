"""SIFT's detector on its own. `extrema` has the method.

D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
"""

from whatwhere.image import ImageLike
from whatwhere.keypoints.blobs import best_blobs, searched_space
from whatwhere.keypoints.extrema import CONTRAST, EDGE_RATIO
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.subject import Subject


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
