"""The way from a picture to its features, for every descriptor that reads the Gaussian pyramid."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe import orientation
from whatwhere.keypoints.detect.blobs import best_blobs, searched_space, unsearched_space
from whatwhere.keypoints.detect.scale_space import CONTRAST, EDGE_RATIO, Pyramid, ScaleSpace, level_blur
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints, Subject
from whatwhere.keypoints.selection import ranking, within

#: From a pyramid, and the points, scales and angles of keypoints, to a row for each.
Describer: TypeAlias = Callable[[Pyramid, NDArray, NDArray, NDArray], NDArray]

_DOUBLED_BELOW = level_blur(-0.5)  # Smaller scales are nearest to a level of the doubled octave.


def features_of(
    describe: Describer,
    image: ImageLike,
    count: int | None,
    keypoints: Keypoints | None,
    orient: bool,
    mask: ImageLike | None,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Describe `keypoints`, or else the best extrema of the difference of Gaussians. See `sift`."""
    if keypoints is None:
        subject = Subject(image, mask)
        space = searched_space(subject, count, contrast, edge_ratio)
        if orient:
            return subject.outward(describe_best(describe, space, count, subject.allowed))
        chosen = best_blobs(space, subject, count)
    else:
        subject = Subject(image)
        chosen, space = subject.inward(keypoints), unsearched_space(subject)
        if (chosen.scales < _DOUBLED_BELOW).any():
            space.double()
    points, scales = chosen.points, chosen.scales
    angles = orientation.main_angles(space.pyramid, points, scales) if orient else chosen.angles
    return subject.outward(Features(points, scales, angles, describe(space.pyramid, points, scales, angles)))


def describe_best(
    describe: Describer, space: ScaleSpace, count: int | None, allowed: NDArray[np.bool_] | None
) -> Features:
    """At most `count` features of the `allowed` extrema, one for each orientation that an extremum has."""
    extrema = within(space.extrema, allowed)
    count = 4 * len(extrema) if count is None else count
    ranked = ranking(extrema, space.plane.shape, count)

    # The kernels visit keypoints in the order found, row by row, which keeps their pixels in the cache.
    ranks = np.argsort(ranked)
    extrema = extrema.take(ranked[ranks], axis=0)
    owners, angles = orientation.orient(space.pyramid, extrema[:, :2], extrema[:, 2])
    best_first = np.argsort(ranks[owners] * len(owners) + np.arange(len(owners)))[:count]
    kept = np.sort(best_first)
    extrema, angles = extrema.take(owners[kept], axis=0), angles[kept]
    points, scales = extrema[:, :2], extrema[:, 2]
    features = Features(points, scales, angles, describe(space.pyramid, points, scales, angles))
    return features[np.searchsorted(kept, best_first)]
