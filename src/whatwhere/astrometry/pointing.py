"""Where a camera pointed, and the map between its pixels and the sky."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from whatwhere.astrometry.camera import SkyCamera, ra_and_dec, unit_vectors
from whatwhere.astrometry.drawing import star_chart
from whatwhere.geometry.points import as_points
from whatwhere.image import ImageLike
from whatwhere.image.draw.notebook import Shown


@dataclass(frozen=True, eq=False, repr=False)
class Pointing(Shown):
    """A recognised field of stars. Its angles are degrees, in the star list's own epoch.

    Attributes
    ----------
    size : (width, height)
        Of the photo.
    mirrored : bool
        Whether it shows the sky's mirror image, as through a star diagonal.
    points : (N, 2) ndarray
        The identified stars in the photo.
    stars : (N, 3) ndarray
        Their right ascension, declination and magnitude in the list.
    """

    size: tuple[float, float]
    mirrored: bool
    points: NDArray[np.float64]
    stars: NDArray[np.float64]
    _camera: SkyCamera = field(repr=False)

    @property
    def ra_deg(self) -> float:
        """The right ascension of the photo's middle, from 0 to 360."""
        return float(ra_and_dec(self._camera.rotation[2:])[0, 0])

    @property
    def dec_deg(self) -> float:
        """The declination of the photo's middle."""
        return float(ra_and_dec(self._camera.rotation[2:])[0, 1])

    @property
    def up_angle_deg(self) -> float:
        """The direction of the photo's top, from north through east."""
        east, north = unit_vectors(self.ra_deg + np.array([90, 0]), np.array([0, self.dec_deg + 90]))
        up = -self._camera.rotation[1]
        return math.degrees(math.atan2(up @ east, up @ north)) % 360

    @property
    def fov_deg(self) -> float:
        """The angle between the photo's left and right edges."""
        edge = self.size[0] / math.hypot(*self.size)
        return 2 * math.degrees(
            math.atan2(edge * (1 + self._camera.distortion * edge**2), self._camera.focal)
        )

    @property
    def error(self) -> float:
        """The root mean square distance, in pixels, of the identified stars from where they should be."""
        return math.sqrt(2 * np.square(self.to_pixels(self.stars[:, :2]) - self.points).mean())

    def to_sky(self, points: ArrayLike) -> NDArray[np.float64]:
        """The right ascension and declination of (N, 2) pixels."""
        seen = normalised_points(as_points(points, "points"), self.size) * self._flip
        return ra_and_dec(self._camera.directions(seen))

    def to_pixels(self, positions: ArrayLike) -> NDArray[np.float64]:
        """The pixels of (N, 2) right ascensions and declinations. What lies behind the camera gives NaN."""
        directions = unit_vectors(*as_points(positions, "positions").T)
        seen = self._camera.project(directions) * self._flip
        seen[directions @ self._camera.rotation[2] <= 0] = np.nan
        return seen * math.hypot(*self.size) / 2 + np.subtract(self.size, 1) / 2

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        names = "ra_deg", "dec_deg", "up_angle_deg", "fov_deg"
        angles = {name: round(getattr(self, name), 5) for name in names}
        angles |= {name: angles[name] % 360 for name in ("ra_deg", "up_angle_deg")}  # Rounding may reach 360.
        return angles | {"mirrored": self.mirrored, "stars": len(self.stars), "error": round(self.error, 3)}

    def _picture(self, photo: ImageLike) -> Image.Image:
        return draw_sky(photo, self)

    def __repr__(self) -> str:
        return f"Pointing({', '.join(f'{name}={value}' for name, value in self.to_json().items())})"

    @property
    def _flip(self) -> tuple[int, int]:
        return -1 if self.mirrored else 1, 1


def draw_sky(photo: ImageLike, pointing: Pointing | None) -> Image.Image:
    """The photo, brightened, with the identified stars ringed, and north and east shown from its middle."""
    if pointing is None:
        return star_chart(photo, "no match")
    caption = f"RA {pointing.ra_deg:.3f}   Dec {pointing.dec_deg:+.3f}   field {pointing.fov_deg:.2f} deg"
    return star_chart(photo, caption, pointing.points, math.radians(pointing.up_angle_deg), pointing.mirrored)


def normalised_points(points: NDArray, size: tuple[float, float]) -> NDArray[np.float64]:
    """Pixels in the coordinates of `SkyCamera`."""
    return (points - np.subtract(size, 1) / 2) / (math.hypot(*size) / 2)
