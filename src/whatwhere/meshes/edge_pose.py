"""A mesh's pose from a photo's edges: hypotheses are refined on them, and the best must beat chance.

As in RAPiD, each visible point of a model edge searches along its normal for an edge of the photo, and the
pose is fitted to those distances. C. Harris and C. Stennett, "RAPID: a video rate object tracker", BMVC 1990.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.rotations import point_to_plane_step, tukey_weights, unit
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix
from whatwhere.image.resample.resize import resized
from whatwhere.meshes.edge_likelihood import OBSERVATION, OrientedEdgeMap
from whatwhere.meshes.hypotheses import corner_triples, propose
from whatwhere.meshes.surface import Surface
from whatwhere.meshes.visibility import EdgePoints, visible_edges
from whatwhere.results import Pose

_MIN_SIDE = 640  # pixels of the working picture
_MAX_SIDE = 800
_CANDIDATES = 10
_RANGES, _FINAL_RANGES = (6, 3), (3, 3, 2, 2)  # pixels searched along the normals, in each round
_RANGES_FROM_GUESS = 24, 16, 12, 8, 8, 5, 4, 3, 3
_MIN_COVERAGE = 0.8  # the share of the visible edges that the photo shows
_MIN_SCORE = 60.0
_MIN_COVERAGE_OF_GUESS = 0.78  # A guess needs less, because few poses were tried.
_MIN_EVIDENCE_OF_GUESS = 45.0
_MAX_ROTATION_RANGE = 6  # pixels: over a longer range, clutter would rotate a rounded silhouette at random
_INNER_MISS = 0.3  # the weight of a missing edge that is not on the silhouette
_MIN_POINTS = 6
_STEPS = 4


def locate(surface: Surface, image: ImageLike, camera: CameraLike, guess: Pose | None) -> Pose | None:
    """See `Mesh.locate`."""
    if guess is None and not len(corners := corner_triples(surface)):
        raise ArgumentError("this mesh has no sharp corners: give matched points, or a pose to start from")
    picture = load(image, colour=True, max_side=_MAX_SIDE)
    if max(picture.size) < _MIN_SIDE:  # Tolerances and evidence are counted in pixels.
        picture = resized(picture, min(_MIN_SIDE / max(picture.size), 2))
    original = camera_matrix(camera, image, picture.size)
    edges, intrinsics = OrientedEdgeMap(picture), np.linalg.solve(picture.to_original, original).astype(float)
    if guess is None:
        starts = _distinct(surface, *propose(surface, corners, edges, intrinsics), intrinsics)
    else:
        starts = [Pose(guess.rotation, guess.translation, intrinsics, surface.size)]
    if not starts:
        return None
    poses = _refined(surface, edges, starts, _RANGES_FROM_GUESS if guess else _RANGES, 160)
    best = max(poses, key=lambda pose: _score(*_evidence(surface, edges, pose)))
    (best,) = _refined(surface, edges, [best], _FINAL_RANGES, 600)
    evidence, seen = _evidence(surface, edges, best)
    if guess:
        is_there = seen > _MIN_COVERAGE_OF_GUESS and evidence > _MIN_EVIDENCE_OF_GUESS
    else:  # Among so many poses, some piece most of their edges together from unrelated lines.
        is_there = seen > _MIN_COVERAGE and _score(evidence, seen) > _MIN_SCORE
    return replace(best, camera=original) if is_there else None


def _distinct(surface: Surface, rotations: NDArray, translations: NDArray, intrinsics: NDArray) -> list[Pose]:
    poses: list[Pose] = []
    while len(rotations) and len(poses) < _CANDIDATES:
        poses.append(Pose(rotations[0], translations[0], intrinsics, surface.size))
        centres = rotations @ surface.centre + translations
        is_other = np.linalg.norm(centres - centres[0], axis=1) > 0.15 * surface.size
        is_other |= np.linalg.norm(rotations - rotations[0], axis=(1, 2)) > 0.15
        rotations, translations = rotations[is_other], translations[is_other]
    return poses


def _in_picture(surface: Surface, pose: Pose, count: int) -> tuple[EdgePoints, NDArray, NDArray]:
    """Visible points of edges, with their pixels and their directions there."""
    seen = visible_edges(surface, pose, count)
    pixels = pose.project(seen.points)
    return seen, pixels, unit(pose.project(seen.points + seen.directions * surface.size * 1e-4) - pixels)


def _evidence(surface: Surface, edges: OrientedEdgeMap, pose: Pose) -> tuple[float, float]:
    """The log-likelihood ratio against chance, and the share of the visible edges that the photo shows."""
    seen, pixels, directions = _in_picture(surface, pose, 400)
    ratios = edges.evidence(pixels, directions)
    # Two faces that are lit alike show no edge between them.
    weights = np.where(seen.is_silhouette | (ratios > 0), 1, _INNER_MISS)
    share = weights @ (ratios > 0) / max(weights.sum(), 1)
    return float(weights @ ratios) * seen.spacing / OBSERVATION, share


def _score(evidence: float, seen: float) -> float:
    """A whole small object must beat most of a large one, which a door frame may resemble."""
    return evidence * seen**4


def _refined(
    surface: Surface, edges: OrientedEdgeMap, poses: list[Pose], ranges: tuple[int, ...], count: int
) -> list[Pose]:
    """Refine all poses together, each on `count` points, of which the hidden ones have no weight."""
    for search_range in ranges:
        points, pixels, normals = np.zeros((len(poses), count, 3)), *np.zeros((2, len(poses), count, 2))
        for number, pose in enumerate(poses):
            seen, places, directions = _in_picture(surface, pose, count)
            at = number, slice(len(places))
            points[at], pixels[at] = seen.points - surface.centre, places
            normals[at] = directions[:, ::-1] * [-1, 1]
        gaps = edges.gaps(pixels, normals, search_range)
        is_found = np.isfinite(gaps)
        is_found &= is_found.sum(axis=1, keepdims=True) >= _MIN_POINTS
        targets = np.vecdot(pixels, normals) + np.nan_to_num(gaps)
        planes = np.dstack([normals, -targets]) @ poses[0].camera * is_found[..., None]

        rotations = np.array([pose.rotation for pose in poses])
        centres = (rotations @ surface.centre + [pose.translation for pose in poses]) / surface.size
        rotations, centres = _onto_planes(
            points / surface.size, planes, rotations, centres, search_range <= _MAX_ROTATION_RANGE
        )
        poses = [
            replace(pose, rotation=rotation, translation=centre * surface.size - rotation @ surface.centre)
            for pose, rotation, centre in zip(poses, rotations, centres, strict=True)
        ]
    return poses


def _onto_planes(
    points: NDArray, planes: NDArray, rotations: NDArray, centres: NDArray, may_rotate: bool
) -> tuple[NDArray, NDArray]:
    """Move each of (K, N, 3) points towards the plane through the camera and its edge, if it has one."""
    is_found = planes.any(axis=2)
    for step in range(_STEPS):
        offsets = points @ rotations.mT
        # Dividing by the depth keeps the errors in pixels. Otherwise coming nearer would pay.
        depths = np.maximum(offsets[..., 2:] + centres[:, None, 2:], 1e-3)
        errors = -np.vecdot(planes, offsets + centres[:, None]) / depths[..., 0]
        ordered = np.sort(np.where(is_found, abs(errors), np.inf))
        medians = np.take_along_axis(ordered, is_found.sum(axis=1, keepdims=True) // 2, axis=1)
        weights = tukey_weights(errors, np.maximum(5 * medians, 0.5) if step else np.inf)
        normals = (planes + errors[..., None] * [0, 0, 1]) / depths
        updates, shifts = point_to_plane_step(offsets * may_rotate, normals, errors, weights)
        rotations, centres = updates @ rotations, centres + shifts
    return rotations, centres
