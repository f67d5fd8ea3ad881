"""From a photo of the night sky to where the camera pointed."""

import os

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.astrometry.camera import unit_vectors
from whatwhere.astrometry.index import StarIndex
from whatwhere.astrometry.pointing import Pointing, normalised_points
from whatwhere.astrometry.star_catalog import star_list
from whatwhere.astrometry.star_detection import MAX_STARS, find_stars
from whatwhere.errors import ArgumentError
from whatwhere.geometry.points import as_points, as_size
from whatwhere.image import ImageLike
from whatwhere.results import Progress


class Sky:
    """A star list, indexed so that any part of it is recognised. ``docs/geometry/sky.md`` is the guide.

    Parameters
    ----------
    stars : path, or (N, 3) array_like
        A CSV file, or rows of right ascension and declination in degrees, and magnitude.
    progress : function, optional
        Is told ``(done, total)`` of the steps of indexing.

    Raises
    ------
    DatasetError
        With the line and the cause, if the file cannot be read, or could be read in several ways.
    """

    def __init__(self, stars: str | os.PathLike | ArrayLike, *, progress: Progress | None = None) -> None:
        rows = star_list(stars)
        rows = rows[np.lexsort(rows.T)]  # by magnitude, and whatever the order of the rows
        self._stars = rows[np.sort(np.unique(rows[:, :2] @ (1, 1j), return_index=True)[1])]  # each place once
        self._index = StarIndex(unit_vectors(self._stars[:, 0], self._stars[:, 1]), progress)

    def __len__(self) -> int:
        return len(self._stars)

    def locate(self, photo: ImageLike | ArrayLike, size: tuple[int, int] | None = None) -> Pointing | None:
        """Find the pointing, rotation and field of view of a photo, with no first guess.

        Parameters
        ----------
        photo : path, bytes, Pillow image or array
            Or, with `size`, the (N, 2) positions of its stars, roughly from the brightest to the faintest.
        size : (width, height), optional
            Of the photo that those positions are from.

        Returns
        -------
        Pointing or None
            None unless more stars match, and more closely, than chance can explain.
        """
        if size is not None:
            points, extent = as_points(photo, "points")[:MAX_STARS], as_size(size)  # type: ignore[arg-type]
        elif isinstance(photo, list | tuple) or (isinstance(photo, np.ndarray) and photo.shape[1:] == (2,)):
            raise ArgumentError("points need the size of their photo: locate(points, (width, height))")
        else:
            points, extent = find_stars(photo)  # type: ignore[arg-type]
        solution = self._index.solve(normalised_points(points, extent), np.divide(extent, np.hypot(*extent)))
        if solution is None:
            return None
        camera, mirrored, pairs = solution
        pointing = Pointing(extent, mirrored, points[pairs[:, 0]], self._stars[pairs[:, 1]], camera)
        return pointing.shown_with(photo) if size is None else pointing
