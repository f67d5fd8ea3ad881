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


def overlaps(photos: list[Photo], cameras: Cameras) -> list[Overlap]:
    """Each photo's with the others. Of very many, it takes an even choice from the least to the largest."""
    steps = (np.arange(GRID) + 0.5) * 2 / GRID - 1
    corners = np.array([photo.corner for photo in photos])[:, None]
    grids = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * corners
    found = []
    for a, rays in enumerate(cameras.rays(grids)):
        points = cameras.points(rays[None])
        inside = (abs(points) < corners).all(axis=-1)
        inside[a] = False
        counts = inside.sum(axis=1)
        partners = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        for b in partners[:: len(partners) // _MOST_PARTNERS + 1].tolist():
            found.append(Overlap(a, b, grids[a, inside[b]], points[b, inside[b]]))
    return found
