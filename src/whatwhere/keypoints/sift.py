"""SIFT, from a picture to its features."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.describing import describe_best, features_of
from whatwhere.keypoints.extrema import CONTRAST, EDGE_RATIO, ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.sift_descriptor import describe_sift
from whatwhere.keypoints.subject import Keypoints


def sift(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    root: bool = True,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Detect and describe scale-invariant keypoints [1]_.

    The smallest keypoints, from the doubled picture, are sought only if the others do not fill the
    budget, and only up to 4 megapixels. A picture with a side above 5,000 pixels is reduced first.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    keypoints : Features or (N, 2) points, optional
        Describe these, one row each, rather than detect any. `max_features` and `mask` then do not apply.
    orient : bool
        Measure each angle, or else keep those of `keypoints`, which are 0 where there are none.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    root : bool
        RootSIFT, which matches better, or else the paper's descriptor.
    contrast : float
        The weakest keypoint kept, as OpenCV's ``contrastThreshold`` but relative to the picture's own
        range of greys.
    edge_ratio : float
        The largest ratio of principal curvatures. A keypoint on an edge has a large one.

    Returns
    -------
    Features
        Best first or as given, with (N, 128) uint8 descriptors.

    References
    ----------
    .. [1] D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
    """
    describe = partial(describe_sift, root=root)
    return features_of(describe, image, max_features, keypoints, orient, mask, contrast, edge_ratio)


def best_features(
    space: ScaleSpace, count: int | None, allowed: NDArray[np.bool_] | None = None, root: bool = True
) -> Features:
    """Describe at most `count` of the extrema that lie where the (H, W) mask `allowed` is set."""
    return describe_best(partial(describe_sift, root=root), space, count, allowed)
