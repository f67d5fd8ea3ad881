"""Shape features beside OpenCV and scikit-image. Like ours, the peers keep the largest outline."""

import cv2
import numpy as np
from skimage.measure import regionprops

from features.contests import Contest
from whatwhere.appearance.shape.chain_code import chain_code
from whatwhere.appearance.shape.context import shape_context
from whatwhere.appearance.shape.inner_distance import inner_distance_shape_context
from whatwhere.appearance.shape.matching import match_shapes, shape_distances
from whatwhere.appearance.shape.measures import shape_measures
from whatwhere.appearance.shape.moments import hu_moments, moments
from whatwhere.appearance.shape.outline import outline
from whatwhere.appearance.shape.signature import shape_signature
from whatwhere.appearance.shape.silhouette import silhouette

_DIRECTIONS = np.array([3, 2, 1, 4, 0, 0, 5, 6, 7], np.uint8)


def _contour(pixels):
    return max(cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)


def _largest_part(pixels):
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(pixels)
    return labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()


def _chain_code(pixels):
    points = _contour(pixels)[:, 0]
    steps = np.diff(points, axis=0, append=points[:1])
    return _DIRECTIONS[4 + steps[:, 0] + 3 * steps[:, 1]]


def _measures(pixels):
    contour = _contour(pixels)
    hull = cv2.contourArea(cv2.convexHull(contour))
    return cv2.moments(contour), cv2.arcLength(contour, True), hull, cv2.boundingRect(contour)


def _region(pixels):
    region = regionprops(pixels)[0]
    return region.area, region.perimeter, region.eccentricity, region.orientation, region.solidity


def opencv_points(pixels):
    contour = _contour(pixels)
    return contour[np.arange(100) * len(contour) // 100]


def _match(pixels):
    return cv2.createShapeContextDistanceExtractor().computeDistance(
        opencv_points(pixels), opencv_points(_other(pixels))
    )


def _other(pixels):
    return pixels[: len(pixels) * 9 // 10]


def _contest(name, ours, peers=None):
    return Contest(name, ours, peers or {}, "silhouette")


CONTESTS = [
    _contest("silhouette", silhouette, {"OpenCV": _largest_part}),
    _contest("outline", outline, {"OpenCV": _contour}),
    _contest("chain_code", chain_code, {"OpenCV, not normalised": _chain_code}),
    _contest("moments", moments, {"OpenCV": lambda pixels: cv2.moments(pixels, True)}),
    _contest("hu_moments", hu_moments, {"OpenCV": lambda pixels: cv2.HuMoments(cv2.moments(pixels, True))}),
    _contest("shape_measures", shape_measures, {"OpenCV": _measures, "scikit-image": _region}),
    _contest("shape_context", shape_context),
    _contest("inner_distance_shape_context", inner_distance_shape_context),
    _contest("shape_signature", shape_signature),
    _contest("shape_distances of 8", lambda pixels: shape_distances([pixels, _other(pixels)] * 4)),
    *(
        _contest(
            f"match_shapes, {method}",
            lambda pixels, m=method: match_shapes(pixels, _other(pixels), m),
            {"OpenCV": _match},
        )
        for method in ("inner_distance", "shape_context")
    ),
]
