"""A mesh's pose from a photo's edges: hypotheses are moved onto them, and the best must beat chance.

Each visible point of an edge looks across itself for the photo's edge, and the pose is fitted to those gaps.
C. Harris and C. Stennett, "RAPID: a video rate object tracker", BMVC 1990.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.rotations import step_along, tukey, unit
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix
from whatwhere.image.resample.resize import resized
from whatwhere.meshes.edge_likelihood import OBSERVATION, EdgePicture
from whatwhere.meshes.hypotheses import corner_triples, propose
from whatwhere.meshes.surface import Surface
from whatwhere.meshes.visibility import EdgePoints, visible_edges
from whatwhere.results import Pose

_LEAST_SIDE, _SIDE = 640, 800
_CANDIDATES = 10
_REACHES, _FINAL_REACHES = (6, 3), (3, 3, 2, 2)  # pixels
_REACHES_FROM_A_GUESS = 24, 16, 12, 8, 8, 5, 4, 3, 3
_LEAST_SEEN, _LEAST_MERIT = 0.8, 60.0
_LEAST_SEEN_OF_A_GUESS, _LEAST_EVIDENCE_OF_A_GUESS = 0.78, 45.0  # Few poses were tried.
_TURNING_REACH = 6  # From further off, clutter would turn a rounded outline any way.
_INNER_MISS = 0.3
_FEWEST_POINTS, _STEPS = 6, 4


def locate(surface: Surface, image: ImageLike, camera: CameraLike, guess: Pose | None) -> Pose | None:
    """See `Mesh.locate`."""
    if guess is None and not len(corners := corner_triples(surface)):
        raise ArgumentError("this mesh has no sharp corners: give matched points, or a pose to start from")
    picture = load(image, colour=True, max_side=_SIDE)
    if max(picture.size) < _LEAST_SIDE:  # Tolerances and evidence are counted in pixels.
        picture = resized(picture, min(_LEAST_SIDE / max(picture.size), 2))
    original = camera_matrix(camera, image, picture.size)
    edges, lens = EdgePicture(picture), np.linalg.solve(picture.to_original, original).astype(float)
    if guess is None:
        starts = _distinct(surface, *propose(surface, corners, edges, lens), lens)
    else:
        starts = [Pose(guess.rotation, guess.translation, lens, surface.size)]
    if not starts:
        return None
    poses = _fitted(surface, edges, starts, _REACHES_FROM_A_GUESS if guess else _REACHES, 160)
    best = max(poses, key=lambda pose: _merit(*_evidence(surface, edges, pose)))
    (best,) = _fitted(surface, edges, [best], _FINAL_REACHES, 600)
    evidence, seen = _evidence(surface, edges, best)
    if guess:
        is_there = seen > _LEAST_SEEN_OF_A_GUESS and evidence > _LEAST_EVIDENCE_OF_A_GUESS
    else:  # Among so many poses, some piece most of their edges together from unrelated lines.
        is_there = seen > _LEAST_SEEN and _merit(evidence, seen) > _LEAST_MERIT
    return replace(best, camera=original) if is_there else None


def _distinct(surface: Surface, rotations: NDArray, translations: NDArray, lens: NDArray) -> list[Pose]:
    poses: list[Pose] = []
    while len(rotations) and len(poses) < _CANDIDATES:
        poses.append(Pose(rotations[0], translations[0], lens, surface.size))
        middles = rotations @ surface.centre + translations
        is_other = np.linalg.norm(middles - middles[0], axis=1) > 0.15 * surface.size
        is_other |= np.linalg.norm(rotations - rotations[0], axis=(1, 2)) > 0.15
        rotations, translations = rotations[is_other], translations[is_other]
    return poses


def _in_picture(surface: Surface, pose: Pose, count: int) -> tuple[EdgePoints, NDArray, NDArray]:
    """Visible points of edges, with their pixels and their directions there."""
    seen = visible_edges(surface, pose, count)
    pixels = pose.project(seen.points)
    return seen, pixels, unit(pose.project(seen.points + seen.directions * surface.size * 1e-4) - pixels)


def _evidence(surface: Surface, edges: EdgePicture, pose: Pose) -> tuple[float, float]:
    """The log-likelihood ratio against chance, and the share of the visible edges that the photo shows."""
    seen, pixels, directions = _in_picture(surface, pose, 400)
    ratios = edges.evidence(pixels, directions)
    # Two faces that are lit alike show no edge between them.
    weights = np.where(seen.is_outline | (ratios > 0), 1, _INNER_MISS)
    share = weights @ (ratios > 0) / max(weights.sum(), 1)
    return float(weights @ ratios) * seen.spacing / OBSERVATION, share


def _merit(evidence: float, seen: float) -> float:
    """A whole small object beats the most part of a large one, such as a door frame may give."""
    return evidence * seen**4


def _fitted(
    surface: Surface, edges: EdgePicture, poses: list[Pose], reaches: tuple[int, ...], count: int
) -> list[Pose]:
    """All poses move in step, each with `count` points, of which the hidden ones have no weight."""
    for reach in reaches:
        points, pixels, normals = np.zeros((len(poses), count, 3)), *np.zeros((2, len(poses), count, 2))
        for number, pose in enumerate(poses):
            seen, places, directions = _in_picture(surface, pose, count)
            at = number, slice(len(places))
            points[at], pixels[at] = seen.points - surface.centre, places
            normals[at] = directions[:, ::-1] * [-1, 1]
        gaps = edges.gaps(pixels, normals, reach)
        is_found = np.isfinite(gaps)
        is_found &= is_found.sum(axis=1, keepdims=True) >= _FEWEST_POINTS
        targets = np.vecdot(pixels, normals) + np.nan_to_num(gaps)
        planes = np.dstack([normals, -targets]) @ poses[0].camera * is_found[..., None]

        rotations = np.array([pose.rotation for pose in poses])
        middles = (rotations @ surface.centre + [pose.translation for pose in poses]) / surface.size
        rotations, middles = _onto_planes(
            points / surface.size, planes, rotations, middles, reach <= _TURNING_REACH
        )
        poses = [
            replace(pose, rotation=rotation, translation=middle * surface.size - rotation @ surface.centre)
            for pose, rotation, middle in zip(poses, rotations, middles, strict=True)
        ]
    return poses


def _onto_planes(
    points: NDArray, planes: NDArray, rotations: NDArray, middles: NDArray, may_turn: bool
) -> tuple[NDArray, NDArray]:
    """Move each of (K, N, 3) points towards the plane of the camera and its edge, unless that is zero."""
    is_found = planes.any(axis=2)
    for step in range(_STEPS):
        offsets = points @ rotations.mT
        # Dividing by the depth keeps the errors in pixels. Otherwise coming nearer would pay.
        depths = np.maximum(offsets[..., 2:] + middles[:, None, 2:], 1e-3)
        errors = -np.vecdot(planes, offsets + middles[:, None]) / depths[..., 0]
        ordered = np.sort(np.where(is_found, abs(errors), np.inf))
        medians = np.take_along_axis(ordered, is_found.sum(axis=1, keepdims=True) // 2, axis=1)
        weights = tukey(errors, np.maximum(5 * medians, 0.5) if step else np.inf)
        normals = (planes + errors[..., None] * [0, 0, 1]) / depths
        turns, shifts = step_along(offsets * may_turn, normals, errors, weights)
        rotations, middles = turns @ rotations, middles + shifts
    return rotations, middles
