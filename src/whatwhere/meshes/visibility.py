"""Hidden-line removal: points on a mesh's edges that pass a z-buffer test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import unit
from whatwhere.meshes.surface import Surface
from whatwhere.results import Pose
from whatwhere.simd import kernel

_DEPTH_SIDE = 256
_DEPTH_SLACK = 0.005  # of the mesh's size
_AROUND = np.indices((3, 3)).reshape(2, -1) - 1


class EdgePoints(NamedTuple):
    """(N, 3) `points` and `directions` in the mesh's coordinates, `spacing` pixels apart.

    A point `is_silhouette` where the surface turns away from the camera.
    """

    points: NDArray[np.float64]
    directions: NDArray[np.float64]
    is_silhouette: NDArray[np.bool_]
    spacing: float


def visible_edges(surface: Surface, pose: Pose, count: int) -> EdgePoints:
    """Spread `count` points over the sharp edges and the silhouette, and keep the visible ones."""
    pixels, edges = pose.project(surface.vertices), surface.edges
    eye = -pose.translation @ pose.rotation
    is_front_facing = np.vecdot(edges.normals, (eye - surface.vertices[edges.ends[:, :1]])) > 0
    is_silhouette = is_front_facing[:, 0] != is_front_facing[:, 1]
    chosen = np.flatnonzero(is_silhouette | (edges.is_sharp & is_front_facing[:, 0]))
    ends = edges.ends[chosen]
    covered = np.cumsum(np.append(0, np.linalg.norm(pixels[ends[:, 1]] - pixels[ends[:, 0]], axis=1)))
    is_in_front = np.isfinite(pixels[surface.faces]).all()
    if not (is_in_front and covered[-1] > 0):
        return EdgePoints(np.empty((0, 3)), np.empty((0, 3)), np.empty(0, bool), 0.0)

    along = (np.arange(count) + 0.5) * (covered[-1] / count)
    owners = np.searchsorted(covered, along) - 1
    first, second = surface.vertices[ends[owners].T]
    points = first + (second - first) * ((along - covered[owners]) / np.diff(covered)[owners])[:, None]
    shown = _depth_test(surface, pose, pixels, points)
    return EdgePoints(
        points[shown],
        unit(second - first)[shown],
        is_silhouette[chosen[owners[shown]]],
        float(covered[-1] / count),
    )


def _depth_test(surface: Surface, pose: Pose, pixels: NDArray, points: NDArray) -> NDArray[np.bool_]:
    """A point on an edge shows unless something is nearer at all the pixels around it."""
    corners = pixels[surface.faces]
    low, zoom = corners.min(axis=(0, 1)), (_DEPTH_SIDE - 5) / np.ptp(corners, axis=(0, 1)).max()
    depths = surface.vertices @ pose.rotation[2] + pose.translation[2]
    inverse_depth = np.zeros((_DEPTH_SIDE, _DEPTH_SIDE))
    _rasterise(np.dstack([(corners - low) * zoom + 2, 1 / depths[surface.faces]]), inverse_depth)
    columns, rows = (
        np.rint((pose.project(points) - low) * zoom + 2).astype(np.intp).T[..., None] + _AROUND[:, None]
    )
    own = points @ pose.rotation[2] + pose.translation[2]
    return inverse_depth[rows, columns].min(axis=1) * (own - _DEPTH_SLACK * surface.size) <= 1


@kernel
def _rasterise(triangles: NDArray, inverse_depth: NDArray) -> None:
    """Draw (F, 3, 3) `triangles` of ``x, y, 1 / depth``, all within its bounds, into the z-buffer."""
    for corners in triangles:
        x0, y0, near = corners[0, 0], corners[0, 1], corners[0, 2]
        x1, y1, x2, y2 = corners[1, 0] - x0, corners[1, 1] - y0, corners[2, 0] - x0, corners[2, 1] - y0
        scale = 1 / (x1 * y2 - x2 * y1)
        for row in range(int(y0 + min(0, y1, y2)), int(y0 + max(0, y1, y2)) + 1):
            for column in range(int(x0 + min(0, x1, x2)), int(x0 + max(0, x1, x2)) + 1):
                x, y = column - x0, row - y0
                first, second = (x * y2 - x2 * y) * scale, (x1 * y - x * y1) * scale
                if first >= 0 and second >= 0 and first + second <= 1:
                    here = near + first * (corners[1, 2] - near) + second * (corners[2, 2] - near)
                    inverse_depth[row, column] = max(inverse_depth[row, column], here)
