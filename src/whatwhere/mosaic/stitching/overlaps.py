"""The points that placed photos have in common."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.mosaic.stitching.cameras import Cameras
from whatwhere.mosaic.stitching.photos import Photo

GRID = 20  # points along each side of a photo
_MOST_PARTNERS = 10


class Overlap(NamedTuple):
    """Centred points of photo `a`, and where photo `b` shows them."""

    a: int
    b: int
    in_a: NDArray[np.float64]
    in_b: NDArray[np.float64]


def grids(photos: list[Photo], side: int) -> NDArray[np.float64]:
    """(N, side * side, 2) centred points, evenly over each photo."""
    steps = (np.arange(side) + 0.5) * 2 / side - 1
    corners = np.array([photo.corner for photo in photos])
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * corners[:, None]


def overlaps(photos: list[Photo], cameras: Cameras) -> list[Overlap]:
    """Each photo's with the others. Of very many, it takes an even choice from the least to the largest."""
    corners, own = np.array([photo.corner for photo in photos])[:, None], grids(photos, GRID)
    found = []
    for a, rays in enumerate(cameras.rays(own)):
        points = cameras.points(rays[None])
        inside = np.logical_and(*np.moveaxis(abs(points) < corners, -1, 0))
        inside[a] = False
        counts = inside.sum(axis=1)
        partners = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for b in partners[:: len(partners) // _MOST_PARTNERS + 1].tolist():
            found.append(Overlap(a, b, own[a, inside[b]], points[b, inside[b]]))
    return found
