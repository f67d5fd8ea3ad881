"""A mesh's pose from a photo's edges: hypotheses are moved onto them, and the best must beat chance.

Each visible point of an edge looks across itself for the photo's edge, and the pose is fitted to those gaps.
C. Harris and C. Stennett, "RAPID: a video rate object tracker", BMVC 1990.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.bearings import unit
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix
from whatwhere.results import Pose
from whatwhere.solids.edge_picture import OBSERVATION, EdgePicture
from whatwhere.solids.hypotheses import corner_triples, propose
from whatwhere.solids.rigid import step_along, tukey
from whatwhere.solids.surface import Surface
from whatwhere.solids.visibility import EdgePoints, visible_edges

_SIDE = 800
_CANDIDATES = 10
_REACHES, _REACHES_FROM_A_GUESS, _FINAL_REACHES = (6, 3), (24, 16, 12, 8, 8, 5, 4, 3, 3), (3, 2, 2)  # pixels
_LEAST_EVIDENCE, _LEAST_SEEN = 60.0, 0.84
_LEAST_SEEN_FROM_A_GUESS = 0.78  # Few poses were tried, so chance has less room.
_TURNING_REACH = 6  # From further off, clutter would turn a rounded outline any way.
_INNER_MISS = 0.3


def locate(surface: Surface, image: ImageLike, camera: CameraLike, guess: Pose | None) -> Pose | None:
    """See `Mesh.locate`."""
    if guess is None and not len(corners := corner_triples(surface)):
        raise ArgumentError("this mesh has no sharp corners: give matched points, or a pose to start from")
    picture = load(image, colour=True, max_side=_SIDE)
    original = camera_matrix(camera, image, picture.size)
    if min(picture.pixels.shape[:2]) < 8:
        return None
    edges, lens = EdgePicture(picture), np.linalg.solve(picture.to_original, original).astype(float)
    if guess is None:
        starts = _distinct(surface, *propose(surface, corners, edges, lens), lens)
    else:
        starts = [Pose(guess.rotation, guess.translation, lens, surface.size)]
    poses = [_fit(surface, edges, each, _REACHES_FROM_A_GUESS if guess else _REACHES, 160) for each in starts]
    if not poses:
        return None
    best = max(poses, key=lambda pose: _merit(*_evidence(surface, edges, pose)))
    best = _fit(surface, edges, best, _FINAL_REACHES, 600)
    evidence, seen = _evidence(surface, edges, best)
    is_there = evidence > _LEAST_EVIDENCE and seen > (_LEAST_SEEN_FROM_A_GUESS if guess else _LEAST_SEEN)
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
    return float(weights @ ratios) * seen.spacing / OBSERVATION, weights @ (ratios > 0) / max(
        weights.sum(), 1
    )


def _merit(evidence: float, seen: float) -> float:
    """A whole small object beats the most part of a large one, such as a door frame may give."""
    return evidence * seen**4


def _fit(surface: Surface, edges: EdgePicture, pose: Pose, reaches: tuple[int, ...], count: int) -> Pose:
    for reach in reaches:
        (points, *_), pixels, directions = _in_picture(surface, pose, count)
        normals = directions[:, ::-1] * [-1, 1]
        gaps, is_found = _gaps(edges, pixels, normals, reach)
        targets, weights = np.vecdot(pixels, normals) + gaps, is_found.astype(float)
        for _ in range(4 * (is_found.sum() >= 6)):
            pose = _step(surface, pose, points, normals, targets, weights, may_turn=reach <= _TURNING_REACH)
            errors = abs(targets - np.vecdot(np.nan_to_num(pose.project(points)), normals))
            weights = is_found * tukey(errors, max(5 * np.median(errors[is_found]), 0.5))
    return pose


def _gaps(edges: EdgePicture, pixels: NDArray, normals: NDArray, reach: int) -> tuple[NDArray, NDArray]:
    """How far along each normal the best edge lies, and whether there is one. Nearness counts for much."""
    offsets, rows = np.arange(-reach - 1, reach + 2), np.arange(len(pixels))
    slopes = edges.slopes(pixels[:, None] + offsets[:, None] * normals[:, None], normals)
    before, here, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
    merits = (
        ((here > before) & (here >= after) & (here > 1))
        * here**0.25
        * np.exp(-((offsets[1:-1] / reach) ** 2))
    )
    best = rows, merits.argmax(axis=1)
    bend = np.maximum(2 * here[best] - before[best] - after[best], 1e-9)
    return offsets[best[1] + 1] + ((after[best] - before[best]) / (2 * bend)).clip(-1, 1), merits[best] > 0


def _step(
    surface: Surface,
    pose: Pose,
    points: NDArray,
    normals: NDArray,
    targets: NDArray,
    weights: NDArray,
    may_turn: bool,
) -> Pose:
    """Move each point towards the plane of the camera and the line ``normal . pixel = target``."""
    planes = np.column_stack([normals, -targets]) @ pose.camera
    middle = pose.rotation @ surface.centre + pose.translation
    offsets = (points - surface.centre) @ pose.rotation.T
    gaps = -np.vecdot(planes, offsets + middle)
    # Dividing by the depth keeps the errors in pixels. Otherwise coming nearer would pay.
    depths = (offsets + middle)[:, 2:]
    planes = (planes + gaps[:, None] / depths * [0, 0, 1]) / depths
    turn, shift = step_along(
        offsets * may_turn / surface.size, planes * surface.size, gaps / depths[:, 0], weights
    )
    rotation = turn @ pose.rotation
    return replace(
        pose, rotation=rotation, translation=middle + shift * surface.size - rotation @ surface.centre
    )
