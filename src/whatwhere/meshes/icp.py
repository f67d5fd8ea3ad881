"""Global registration of a mesh to measured points, by multi-start point-to-plane ICP.

Iterative closest point (Besl and McKay, PAMI 14(2), 1992) with point-to-plane steps (Chen and Medioni, 1992)
runs from thousands of starts at once. Every few steps the worse ones are dropped. Tukey's weights, scaled by
the median distance, discount outliers.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh.triangles import closest_point

from whatwhere.errors import ArgumentError
from whatwhere.geometry.rotations import (
    homogeneous_matrix,
    point_to_plane_step,
    rotations_by,
    tukey_weights,
    unit,
)
from whatwhere.meshes.surface import Surface

_MIN_POINTS = 10
_SAMPLES, _GRID, _NEAREST_FACES = 40_000, 48, 6
_ANCHORS, _SPINS, _RANDOM_ROTATIONS = 160, 10, 400
#: Of each round: the starts that enter it, the points that it uses, and its steps.
_ROUNDS = (None, 24, 3), (600, 48, 5), (80, 100, 3), (30, 200, 5)
_FINALISTS = 6
_MAX_POINTS = 2000
_LIMIT_IN_MEDIANS = 7  # Tukey's 4.7 deviations
_MAX_MEDIAN = 0.01  # of the points' own extent
_SAME_PLACE = 0.03  # of the mesh's size
_MAX_COST_RATIO = 1.3  # Another pose within this factor of the best cost makes the fit ambiguous.


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """How a mesh lies on measured points. Lengths have their unit.

    Attributes
    ----------
    matrix : (4, 4) ndarray
        Maps the mesh's coordinates to those of the measurement.
    distances : (N,) ndarray
        From each point to the surface.
    inliers : (N,) bool ndarray
    is_ambiguous : bool
        Whether another position fits about as well, as on a symmetric or featureless part.
    """

    matrix: NDArray[np.float64]
    distances: NDArray[np.float64] = field(repr=False)
    inliers: NDArray[np.bool_] = field(repr=False)
    is_ambiguous: bool

    @property
    def error(self) -> float:
        """The inliers' root mean square distance."""
        return math.sqrt(np.mean(self.distances[self.inliers] ** 2))

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        figures = {"rms": self.error, "inliers": int(self.inliers.sum()), "ambiguous": self.is_ambiguous}
        return {"matrix": self.matrix.tolist()} | figures


class SurfaceIndex:
    """A mesh indexed for closest-point queries. Internally it is centred and scaled to a size of 1."""

    def __init__(self, surface: Surface) -> None:
        samples, self._faces = surface.samples(_SAMPLES)
        self._centre, self._size, self._face_normals = surface.centre, surface.size, surface.normals
        self._samples, self._triangles = (
            (each - self._centre) / self._size for each in (samples, surface.triangles)
        )
        self._normals, self._tree = surface.normals[self._faces], KDTree(self._samples)
        owners = np.full((_GRID,) * 3, -1)
        owners[_cells(self._samples)] = np.arange(_SAMPLES)
        self._owners = owners[
            *distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        ]

    def register(self, measured: NDArray, start: NDArray | None) -> SurfaceFit | None:
        """See `Mesh.register`."""
        if len(measured) < _MIN_POINTS:
            raise ArgumentError(f"a surface fit needs {_MIN_POINTS} points or more, got {len(measured)}")
        centre = np.median(measured, axis=0)
        everything = (measured - centre) / self._size
        points = np.random.default_rng(0).permutation(everything)[:_MAX_POINTS]
        # From here on, rotations and shifts take the points to the mesh.
        if start is None:
            rotations, shifts = self._search(points)
        else:
            rotations = start[None, :3, :3].swapaxes(1, 2)
            shifts = (rotations @ (centre - start[:3, 3]) - self._centre) / self._size
        rotations, shifts, costs = _icp(self._closest_on_faces, points[:300], rotations, shifts, steps=12)
        best = int(costs.argmin())
        is_close = costs < _MAX_COST_RATIO * costs[best] + 1e-5
        is_ambiguous = bool((is_close & _apart(points, rotations, shifts, best)).any())
        (rotation,), (shift,), _ = _icp(self._closest_on_faces, points, rotations[[best]], shifts[[best]], 6)

        moved = everything @ rotation.T + shift
        distances = np.concatenate(
            [self._closest_on_faces(part)[2] for part in np.array_split(moved, len(moved) // 20_000 + 1)]
        )
        extent = 2 * np.quantile(np.linalg.norm(points, axis=1), 0.6)
        if np.median(distances) > _MAX_MEDIAN * extent:
            return None
        matrix = homogeneous_matrix(rotation.T, centre - rotation.T @ (shift * self._size + self._centre))
        return SurfaceFit(matrix, distances * self._size, distances < _limit(distances), is_ambiguous)

    def _search(self, points: NDArray) -> tuple[NDArray, NDArray]:
        rotations, shifts = self._starts(points)
        costs = np.zeros(len(rotations))
        for kept_count, count, steps in _ROUNDS:
            kept = np.argsort(costs, kind="stable")[:kept_count]
            closest = self._closest_by_grid if count < 100 else self._closest_by_tree
            rotations, shifts, costs = _icp(closest, points[:count], rotations[kept], shifts[kept], steps)
        finalists: list[int] = []
        while len(finalists) < _FINALISTS and np.isfinite(costs).any():
            finalists.append(int(costs.argmin()))
            costs[~_apart(points, rotations, shifts, finalists[-1])] = np.inf
        return rotations[finalists], shifts[finalists]

    def _starts(self, points: NDArray) -> tuple[NDArray, NDArray]:
        """Random rotations about the centres, for a full scan, and patch alignments, for a partial one."""
        whole = Rotation.random(_RANDOM_ROTATIONS, np.random.default_rng(0)).as_matrix()
        centre = points[np.linalg.norm(points, axis=1).argmin()]
        near = points[np.argsort(np.linalg.norm(points - centre, axis=1))[: max(6, len(points) // 8)]]
        axes = np.linalg.svd(near - near.mean(axis=0), full_matrices=False)[2]
        frames = np.array([[axes[0], side * np.cross(axes[2], axes[0]), side * axes[2]] for side in (1, -1)])
        spun = rotations_by(np.outer(np.arange(_SPINS) * math.tau / _SPINS, [0, 0, 1]))[:, None] @ frames

        anchors = _farthest_point_sampling(self._samples[::10], _ANCHORS) * 10
        normals = self._normals[anchors]
        across = unit(np.cross(normals, np.eye(3)[abs(normals).argmin(axis=1)]))
        on_mesh = np.stack([across, np.cross(normals, across), normals], axis=-1)
        patch = on_mesh[:, None] @ spun.reshape(-1, 3, 3)
        shifts = (self._samples[anchors, None] - patch @ centre).reshape(-1, 3)
        centred = np.tile(np.median(self._samples, axis=0), (_RANDOM_ROTATIONS, 1))
        return np.concatenate([whole, patch.reshape(-1, 3, 3)]), np.concatenate([centred, shifts])

    def _closest_by_grid(self, points: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        return self._to_samples(points, self._owners[_cells(points)], slack=2 / _GRID)

    def _closest_by_tree(self, points: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        return self._to_samples(points, self._tree.query(points, eps=1)[1], slack=0.02)

    def _to_samples(self, points: NDArray, owners: NDArray, slack: float) -> tuple[NDArray, NDArray, NDArray]:
        """Normals, gaps along them, and distances to discs of radius `slack` around the samples."""
        normals, offsets = self._normals[owners], self._samples[owners] - points
        gaps = np.vecdot(normals, offsets)
        return normals, gaps, np.maximum(abs(gaps), np.sqrt(np.vecdot(offsets, offsets)) - slack)

    def _closest_on_faces(self, points: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        faces = self._faces[self._tree.query(points, _NEAREST_FACES, eps=0.5)[1]]
        repeated = np.repeat(points.reshape(-1, 3), _NEAREST_FACES, axis=0)
        offsets = (closest_point(self._triangles[faces.ravel()], repeated) - repeated).reshape(
            *faces.shape, 3
        )
        nearest = *np.indices(faces.shape[:-1]), np.vecdot(offsets, offsets).argmin(axis=-1)
        normals = self._face_normals[faces[nearest]]
        return normals, np.vecdot(normals, offsets[nearest]), np.linalg.norm(offsets[nearest], axis=-1)


def _icp(
    closest: Any, points: NDArray, rotations: NDArray, shifts: NDArray, steps: int
) -> tuple[NDArray, ...]:
    """Run ICP from every start. The cost is the mean distance of the nearest three quarters of the points."""
    for step in range(steps + 1):
        moved = points @ rotations.swapaxes(1, 2) + shifts[:, None]
        normals, gaps, distances = closest(moved)
        if step < steps:
            rotation, shift = point_to_plane_step(
                moved - shifts[:, None], normals, gaps, tukey_weights(distances, _limit(distances))
            )
            rotations, shifts = rotation @ rotations, shifts + shift
    return rotations, shifts, np.sort(distances)[:, : len(points) * 3 // 4].mean(axis=1)


def _limit(distances: NDArray) -> NDArray:
    return _LIMIT_IN_MEDIANS * np.median(distances, axis=-1, keepdims=True) + 1e-6


def _apart(points: NDArray, rotations: NDArray, shifts: NDArray, chosen: int) -> NDArray[np.bool_]:
    moved = points[:50] @ rotations.swapaxes(1, 2) + shifts[:, None]
    return np.median(np.linalg.norm(moved - moved[chosen], axis=2), axis=1) > _SAME_PLACE


def _cells(points: NDArray) -> tuple[NDArray, ...]:
    return tuple(np.moveaxis(((points + 0.5) * _GRID).clip(0, _GRID - 1).astype(np.intp), -1, 0))


def _farthest_point_sampling(points: NDArray, count: int) -> NDArray[np.intp]:
    chosen, distances = np.zeros(count, np.intp), np.full(len(points), np.inf)
    for number in range(1, count):
        distances = np.minimum(distances, np.square(points - points[chosen[number - 1]]).sum(axis=1))
        chosen[number] = distances.argmax()
    return chosen
