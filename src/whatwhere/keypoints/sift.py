"""SIFT, from a picture to its features."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.keypoints.budget import spread
from whatwhere.keypoints.extrema import CONTRAST, EDGE_RATIO, ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.orientation import orient
from whatwhere.keypoints.sift_descriptor import describe_sift
from whatwhere.keypoints.subject import Subject, check_budget

_MAX_PIXELS_TO_DOUBLE = 4_000_000
_SCALE_PREFERENCE = 0.3  # Larger keypoints survive blur and distance, so they count as stronger.


def sift(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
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
        Best first, with (N, 128) uint8 descriptors.

    References
    ----------
    .. [1] D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
    """
    check_budget(max_features)
    if not (0 <= contrast <= 1 and edge_ratio >= 1):
        raise ArgumentError(
            f"contrast must be in 0..1 and edge_ratio at least 1, got {contrast}, {edge_ratio}"
        )
    subject = Subject(image, mask)
    space = ScaleSpace(subject.pixels, contrast, edge_ratio, subject.pixels.size <= _MAX_PIXELS_TO_DOUBLE)
    return subject.outward(fill_budget(space, max_features, subject.allowed, root))


def fill_budget(
    space: ScaleSpace, count: int | None, allowed: NDArray[np.bool_] | None = None, root: bool = True
) -> Features:
    """As `best_features`, but with the doubled octave if the others have too few keypoints."""
    if count is None or len(_extrema_within(space, allowed)) < count:
        space.double()
    return best_features(space, count, allowed, root)


def best_features(
    space: ScaleSpace, count: int | None, allowed: NDArray[np.bool_] | None = None, root: bool = True
) -> Features:
    """Describe at most `count` of the extrema that lie where the (H, W) mask `allowed` is set."""
    extrema = _extrema_within(space, allowed)
    count = 4 * len(extrema) if count is None else count
    strengths = extrema[:, 3] * extrema[:, 2] ** _SCALE_PREFERENCE
    ranked = spread(extrema[:, :2], strengths, space.plane.shape, count)
    if not len(ranked):
        return Features(extrema[:0, :2], extrema[:0, 2], extrema[:0, 2], np.empty((0, 128), np.uint8))

    # The kernels visit keypoints in the order found, row by row, which keeps their pixels in the cache.
    ranks = np.argsort(ranked)
    extrema = extrema.take(ranked[ranks], axis=0)
    owners, angles = orient(space.pyramid, extrema[:, :2], extrema[:, 2])
    best_first = np.argsort(ranks[owners] * len(owners) + np.arange(len(owners)))[:count]
    kept = np.sort(best_first)
    extrema, angles = extrema.take(owners[kept], axis=0), angles[kept]
    points, scales = extrema[:, :2], extrema[:, 2]
    features = Features(points, scales, angles, describe_sift(space.pyramid, points, scales, angles, root))
    return features[np.searchsorted(kept, best_first)]


def _extrema_within(space: ScaleSpace, allowed: NDArray[np.bool_] | None) -> NDArray[np.float32]:
    if allowed is None:
        return space.extrema
    columns, rows = np.rint(space.extrema[:, :2].T).astype(np.intp)
    return space.extrema[allowed[rows, columns]]
