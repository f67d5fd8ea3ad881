"""Detection, orientation and description, for every descriptor that samples the Gaussian pyramid."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe import orientation
from whatwhere.keypoints.detect.blobs import best_blobs, build_pyramid, find_extrema
from whatwhere.keypoints.detect.scale_space import CONTRAST, EDGE_RATIO, Pyramid, ScaleSpace, level_blur
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints, WorkingImage
from whatwhere.keypoints.selection import rank_keypoints, within

#: Takes a pyramid and the points, scales and angles of keypoints, and returns a descriptor for each.
DescriptorFunction: TypeAlias = Callable[[Pyramid, NDArray, NDArray, NDArray], NDArray]

_DOUBLED_BELOW = level_blur(-0.5)  # Smaller scales are nearest to a level of the doubled octave.


def detect_and_describe(
    describe: DescriptorFunction,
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
        working = WorkingImage(image, mask)
        space = find_extrema(working, count, contrast, edge_ratio)
        if orient:
            return working.to_original(describe_best(describe, space, count, working.mask))
        chosen = best_blobs(space, working, count)
    else:
        working = WorkingImage(image)
        chosen, space = working.to_working(keypoints), build_pyramid(working)
        if (chosen.scales < _DOUBLED_BELOW).any():
            space.double()
    points, scales = chosen.points, chosen.scales
    angles = orientation.dominant_angles(space.pyramid, points, scales) if orient else chosen.angles
    return working.to_original(
        Features(points, scales, angles, describe(space.pyramid, points, scales, angles))
    )


def describe_best(
    describe: DescriptorFunction, space: ScaleSpace, count: int | None, mask: NDArray[np.bool_] | None
) -> Features:
    """At most `count` features of the extrema within `mask`, one for each orientation of an extremum."""
    extrema = within(space.extrema, mask)
    count = 4 * len(extrema) if count is None else count
    ranked = rank_keypoints(extrema, space.plane.shape, count)

    # The kernels visit keypoints in the order found, row by row, which keeps their pixels in the cache.
    ranks = np.argsort(ranked)
    extrema = extrema.take(ranked[ranks], axis=0)
    parents, angles = orientation.orient(space.pyramid, extrema[:, :2], extrema[:, 2])
    best_first = np.argsort(ranks[parents] * len(parents) + np.arange(len(parents)))[:count]
    kept = np.sort(best_first)
    extrema, angles = extrema.take(parents[kept], axis=0), angles[kept]
    points, scales = extrema[:, :2], extrema[:, 2]
    features = Features(points, scales, angles, describe(space.pyramid, points, scales, angles))
    return features[np.searchsorted(kept, best_first)]
