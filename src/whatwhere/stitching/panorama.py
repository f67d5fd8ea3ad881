"""The result of stitching: the panorama, and each photo's camera."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from whatwhere.geometry.points import as_points
from whatwhere.image import ImageLike, load
from whatwhere.image.draw.notebook import SHOWN_SIDE, SelfShown
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.initialisation import ModelName
from whatwhere.stitching.compositing.canvas import Canvas, ProjectionName
from whatwhere.storage.pictures import format_of, save_16_bits, save_picture


@dataclass(frozen=True, eq=False)
class Camera:
    """Where one photo lies in a panorama. Its pixels are those of the upright original.

    Attributes
    ----------
    size : (width, height)
    rotation : (3, 3) ndarray or None
        From the camera's axes (x right, y down, z ahead) to the panorama's. None in a flat mosaic.
    focal_length : float or None
        In pixels. None in a flat mosaic.
    distortion : float
        A pixel at `r` half diagonals from the middle would lie at ``r / (1 + distortion * r**2)`` without it.
    transform : (3, 3) ndarray or None
        On a plane, from the photo's undistorted pixels to the panorama's.
    """

    size: tuple[int, int]
    rotation: NDArray[np.float64] | None = field(repr=False)
    focal_length: float | None
    distortion: float
    transform: NDArray[np.float64] | None = field(repr=False)
    _to_scene: NDArray[np.float64] = field(repr=False)
    _canvas: Canvas = field(repr=False)

    def to_panorama(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where (N, 2) pixels of the photo lie in the panorama."""
        centred = (as_points(points, "points") - (np.array(self.size) - 1) / 2) * 2 / math.hypot(*self.size)
        camera = Cameras(self._to_scene[None], np.array([self.distortion]))
        return self._canvas.pixels(camera.rays(centred[None])[0])


@dataclass(frozen=True, eq=False)
class Panorama(SelfShown):
    """Stitched photos.

    Attributes
    ----------
    rgba : (H, W, 4) uint8 ndarray
        Transparent black where there is no photo.
    used, left_out : list
        The inputs as they were given, in their order. A folder's are paths.
    reasons : list of str
        Why each of `left_out` is. Each begins with the photo's name.
    cameras : list of Camera
        One for each of `used`.
    model : {"rotation", "flat"}
    projection : {"plane", "cylinder", "sphere"}
    closed : bool
        Whether it spans 360 degrees, so that its right edge continues at its left.
    scale : float
        Its resolution against the photos'.
    explanation : list of str
        Which pairs were joined and how, and the nearest misses of each photo that was not placed.
    """

    rgba: NDArray[np.uint8] = field(repr=False)
    used: list[ImageLike] = field(repr=False)
    left_out: list[ImageLike] = field(repr=False)
    reasons: list[str]
    cameras: list[Camera] = field(repr=False)
    model: ModelName
    projection: ProjectionName
    closed: bool
    scale: float
    explanation: list[str] = field(repr=False)
    _deep: NDArray[np.uint16] | None = field(repr=False)

    @property
    def image16(self) -> NDArray[np.uint16] | None:
        """(H, W) or (H, W, 3): a flat mosaic of 16-bit pictures in their own values. Otherwise None."""
        return self._deep[..., 0] if self._deep is not None and self._deep.shape[2] == 1 else self._deep

    @property
    def image(self) -> NDArray[np.uint8]:
        """(H, W, 3) RGB: a view of `rgba`."""
        return self.rgba[..., :3]

    @property
    def mask(self) -> NDArray[np.bool_]:
        """(H, W): where there is a photo."""
        return self.rgba[..., 3] > 0

    def save(self, path: str | os.PathLike) -> None:
        """Write a JPEG, PNG, TIFF or WebP. Where there is no photo it is transparent, or black in a JPEG.

        PNG and TIFF keep the 16 bits of `image16`, and are then 0 where there is no photo.
        """
        if self.image16 is not None and format_of(Path(path)) in ("PNG", "TIFF"):
            save_16_bits(self.image16, Path(path))
            return
        # Pillow shares the memory in these two modes, and would copy it in any other.
        mode = "RGBX" if format_of(Path(path)) == "JPEG" else "RGBA"
        save_picture(Image.frombuffer(mode, self.rgba.shape[1::-1], self.rgba, "raw", mode, 0, 1), Path(path))

    def _picture(self) -> Image.Image:
        return Image.fromarray(load(self.image, colour=True, max_side=2 * SHOWN_SIDE).pixels)
