"""The points that photos have in common under their cameras, sampled on a grid over each photo."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.inputs import InputImage

GRID = 20  # points along each side of a photo
_MAX_PARTNERS = 10


class SharedPoints(NamedTuple):
    """Centred points of photo `a`, and where photo `b` shows them."""

    a: int
    b: int
    in_a: NDArray[np.float64]
    in_b: NDArray[np.float64]


def grids(photos: list[InputImage], side: int) -> NDArray[np.float64]:
    """(N, side * side, 2) centred points, evenly over each photo."""
    steps = (np.arange(side) + 0.5) * 2 / side - 1
    corners = np.array([photo.corner for photo in photos])
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * corners[:, None]


def shared_points(photos: list[InputImage], cameras: Cameras) -> list[SharedPoints]:
    """Each photo's overlaps, the largest first. Of very many, an evenly spaced choice is taken."""
    corners, own = np.array([photo.corner for photo in photos])[:, None], grids(photos, GRID)
    found = []
    for a, rays in enumerate(cameras.rays(own)):
        points = cameras.points(rays[None])
        inside = np.logical_and(*np.moveaxis(abs(points) < corners, -1, 0))
        inside[a] = False
        counts = inside.sum(axis=1)
        partners = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for b in partners[:: len(partners) // _MAX_PARTNERS + 1].tolist():
            found.append(SharedPoints(a, b, own[a, inside[b]], points[b, inside[b]]))
    return found
