"""Telling a mirror image from another view. What is symmetric matches in both, and the rest only flipped."""

from dataclasses import replace

from whatwhere.geometry import find_poses
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.match.ratio_test import match

_RATIO = 0.85  # of the ratio test
_MIN_MATCHES = 4


def mirrored_matches(a: Features, flipped_b: Features) -> int:
    """How many matches between one picture and the other's mirror image agree on one pose."""
    in_a, in_b = match(a, flipped_b, ratio=_RATIO).T
    if len(in_a) < _MIN_MATCHES:
        return 0
    source, target = a.without_descriptors()[in_a], flipped_b.without_descriptors()[in_b]
    low, high = a.points.min(axis=0), a.points.max(axis=0)
    poses = find_poses(replace(source, points=source.points - low), target, high - low + 1)
    return int(poses[0].inliers.sum()) if poses else 0
