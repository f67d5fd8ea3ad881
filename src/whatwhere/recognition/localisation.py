"""Spatial verification of a search's hit: whether the query really lies in a stored picture, and where."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline
from whatwhere.geometry.points import box_of
from whatwhere.image import load
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.shortlist import CandidateView, poses_of
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Box
from whatwhere.verification.overlap import GreyImage
from whatwhere.verification.symmetric_comparison import compare_pictures

#: So many matches beyond chance verify a view without a look at its pixels.
VERIFIED_SUPPORT = 10
MIN_INLIERS = 4


def verified_pose(
    store: ReferenceStore, candidate: CandidateView, photo: QueryImage, to_photo: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    """The map from a stored picture to the photo, if many matches or else its edges confirm one.

    `to_photo` leads there from the frame of the candidate's matches.
    """
    if candidate.cluster < MIN_INLIERS or not (poses := poses_of(store, candidate, MIN_INLIERS)):
        return None
    matrix = to_photo @ poses[0].matrix
    inliers = len(candidate.in_query.points[poses[0].inliers])
    if (
        candidate.support >= VERIFIED_SUPPORT and inliers >= VERIFIED_SUPPORT // 2
    ):  # A solid has other planes.
        return matrix
    stored = GreyImage(load(store.reference(candidate.view).stored.jpeg))
    comparison = compare_pictures(stored, GreyImage(photo.grey_picture), matrix)
    return comparison.overlap.matrix if comparison is not None and comparison.confirms(inliers) else None


def box_in_reference(reference: Reference, to_query: NDArray[np.float64], size: tuple[int, int]) -> Box:
    """The box around what a query of `size` shows of a stored picture, in the pixels of its original."""
    own, seen = outline(np.eye(3), reference.stored.size), outline(np.eye(3), size)
    # Each side of the query cuts the picture. Cutting there, not in the query, is safe from the horizon.
    from_original = to_query @ reference.from_original
    from_original *= np.sign(from_original[2] @ (*own.mean(axis=0), 1)) or 1
    (left, top), (right, bottom) = seen.min(axis=0), seen.max(axis=0)
    polygon = own
    for side in (1, 0, -left), (-1, 0, right), (0, 1, -top), (0, -1, bottom):
        polygon = _clipped(polygon, np.array(side) @ from_original)
    return box_of(polygon if len(polygon) else own)


def _clipped(polygon: NDArray[np.float64], line: NDArray[np.float64]) -> NDArray[np.float64]:
    """The part of a convex polygon on the positive side of a line (Sutherland and Hodgman, 1974)."""
    heights, points = polygon @ line[:2] + line[2], []
    for at, (start, height) in enumerate(zip(polygon, heights, strict=True)):
        end, next_height = polygon[(at + 1) % len(polygon)], heights[(at + 1) % len(polygon)]
        if height >= 0:
            points.append(start)
        if height * next_height < 0:
            points.append(start + (end - start) * height / (height - next_height))
    return np.reshape(points, (-1, 2))
