"""The surface that the panorama is drawn on: its kind, its size, and where each photo lies on it."""

import logging
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ImageError
from whatwhere.geometry.rotations import unit
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.initialisation import CameraEstimate
from whatwhere.stitching.cameras.rotation_model import focal_lengths, reoriented
from whatwhere.stitching.inputs import InputImage

ProjectionName: TypeAlias = Literal["plane", "cylinder", "sphere"]

_MAX_SIDE = 65_000  # pixels. A JPEG holds no more.
_MAX_STRETCH = 16  # times as many pixels as the photos have
_PLANE_ANGLE, _CYLINDER_ANGLE, _STEEPEST_ANGLE = np.radians([42, 50, 86])
_OUTLINE_STEPS = 32
_MAX_LEVELS = 6
_COARSEST_SIDE = 24  # The coarsest band spans a photo in about so many pixels.
_SEAM_CELLS = 200  # Seams are found where a photo spans about so many pixels.


class CanvasBox(NamedTuple):
    """Pixels from `left` and `top` up to, but not including, `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int, multiple: int) -> "CanvasBox":
        """The box with a margin added, and its edges then moved outward to multiples."""
        starts = ((edge - margin) // multiple * multiple for edge in self[:2])
        return CanvasBox(*starts, *(-(-(edge + margin) // multiple) * multiple for edge in self[2:]))

    def intersection(self, other: "CanvasBox") -> "CanvasBox | None":
        box = CanvasBox(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return box if min(box.shape) > 0 else None


@dataclass(frozen=True, eq=False)
class Canvas:
    """Pixel ``(x, y)`` lies at ``(origin + (x, y)) / density`` on the surface.

    Those are longitude and latitude on a sphere, longitude and height on a cylinder, and x and y on the
    plane z = 1.
    """

    projection: ProjectionName
    size: tuple[int, int]
    origin: NDArray[np.float64]
    density: float
    wraps: bool  # whether the right edge meets the left
    scale: float  # of the photos
    levels: int  # how often blending halves it
    seam_level: int  # at which of those sizes the seams are chosen

    def columns(self, x: NDArray) -> NDArray[np.float64]:
        """With `rows`, the ray of a pixel is ``(column[0] * row[0], row[1], column[1] * row[0])``."""
        along = (self.origin[0] + x) / self.density
        return np.array(
            [along, np.ones_like(along)] if self.projection == "plane" else [np.sin(along), np.cos(along)]
        )

    def rows(self, y: NDArray) -> NDArray[np.float64]:
        down = (self.origin[1] + y) / self.density
        return np.array(
            [np.cos(down), np.sin(down)] if self.projection == "sphere" else [np.ones_like(down), down]
        )

    def pixels(self, rays: NDArray) -> NDArray[np.float64]:
        """Where (..., 3) rays meet it."""
        pixels = _on_surface(self.projection, rays) * self.density - self.origin
        if self.projection != "plane":  # to the turn that is nearest to the middle
            turn = math.tau * self.density
            pixels[..., 0] -= turn * np.round((pixels[..., 0] - (self.size[0] - 1) / 2) / turn)
        return pixels


class CanvasLimits(NamedTuple):
    """The size that was asked for, and the most pixels that memory allows."""

    scale: float
    max_side: int | None
    max_pixels: float


def lay_out(
    photos: list[InputImage], estimate: CameraEstimate, projection: str, limits: CanvasLimits
) -> tuple[Canvas, Cameras, list[CanvasBox]]:
    """The canvas, the cameras as it sees them, and each photo's box. Where it wraps, those may overhang."""
    cameras, density = estimate.cameras, 1.0
    name: ProjectionName = "plane"
    if estimate.model == "rotation":
        name, cameras = _facing(photos, cameras, projection)
        density = float(np.median(focal_lengths(cameras) * [photo.radius for photo in photos]))
    lows, highs, wraps = _extents(photos, cameras, name)
    low, high = lows.min(axis=0), highs.max(axis=0)
    if wraps:
        low[0], high[0] = -math.pi, math.pi
    scale = _scale((high - low) * density, sum(math.prod(photo.size) for photo in photos), limits)
    density *= scale

    side = max(scale * float(np.median([max(photo.size) for photo in photos])), 1)
    levels = min(max(round(math.log2(side / _COARSEST_SIDE)), 1), _MAX_LEVELS)
    seam_level = min(max(round(math.log2(side / _SEAM_CELLS)), 0), levels)
    if wraps:  # Every band must close too.
        levels = min(levels, max(int(math.log2(math.tau * density / 16)), 0))
        closing = max(math.tau * density // 2**levels, 1) * 2**levels / math.tau
        scale, density = scale * closing / density, closing
    origin = np.ceil(low * density - 1e-6)
    size = np.maximum(np.ceil(high * density - 1e-6) - origin, 1).clip(max=limits.max_side).astype(int)
    canvas = Canvas(
        name, tuple(size.tolist()), origin, density, wraps, scale, levels, min(seam_level, levels)
    )
    edges = np.hstack([lows * density - origin - 1, highs * density - origin + 2])
    return canvas, cameras, [CanvasBox(*each) for each in np.floor(edges).astype(int).tolist()]


def _outlines(photos: list[InputImage], cameras: Cameras) -> NDArray[np.float64]:
    """(N, M, 3) rays around each photo, in order."""
    along, ones = np.linspace(-1, 1, _OUTLINE_STEPS, endpoint=False), np.ones(_OUTLINE_STEPS)
    square = np.c_[np.r_[along, ones, -along, -ones], np.r_[-ones, along, ones, -along]]
    return cameras.rays(square * np.array([photo.corner for photo in photos])[:, None])


def _on_surface(projection: str, rays: NDArray) -> NDArray[np.float64]:
    x, y, z = np.moveaxis(rays, -1, 0)
    if projection == "plane":
        return np.stack([x / z, y / z], axis=-1)
    down = np.arctan2(y, np.hypot(x, z))
    return np.stack([np.arctan2(x, z), down if projection == "sphere" else np.tan(down)], axis=-1)


def _poles(photos: list[InputImage], cameras: Cameras) -> NDArray[np.bool_]:
    """(N, 2): whether each photo shows the zenith, and the nadir."""
    points = cameras.points(np.array([[[0, -1, 0], [0, 1, 0]]]))
    return (abs(points) / np.array([photo.corner for photo in photos])[:, None]).max(axis=-1) < 1


def _facing(photos: list[InputImage], cameras: Cameras, asked: str) -> tuple[ProjectionName, Cameras]:
    """The flattest projection that stretches nothing much. A plane faces the middle of the views."""
    rays = unit(_outlines(photos, cameras))
    middle = unit(rays.mean(axis=(0, 1)) + np.array([0, 0, 1e-9]))
    facing = reoriented(cameras, middle, np.array([0, 1, 0]))
    ahead = _outlines(photos, facing)
    if asked == "plane" or (
        asked == "auto" and np.arctan2(abs(ahead[..., :2]), ahead[..., 2:]).max() < _PLANE_ANGLE
    ):
        return "plane", facing
    is_low = abs(rays[..., 1]).max() < np.sin(_CYLINDER_ANGLE) and not _poles(photos, cameras).any()
    return "cylinder" if asked == "cylinder" or (asked == "auto" and is_low) else "sphere", cameras


def _extents(photos: list[InputImage], cameras: Cameras, projection: str) -> tuple[NDArray, NDArray, bool]:
    """The (N, 2) least and greatest surface coordinates of the photos, and whether they close a circle."""
    rays = _outlines(photos, cameras)
    if projection == "plane":
        depths = rays[..., 2]  # A photo on the horizon has no end.
        if (depths.min(axis=1) <= depths.max(axis=1) * np.cos(_STEEPEST_ANGLE) ** 2).any():
            raise ImageError(
                "these photos span too wide a view for a plane: choose the cylinder or the sphere"
            )
        points = _on_surface(projection, rays)
        return points.min(axis=1), points.max(axis=1), False

    poles = _poles(photos, cameras)
    if projection == "cylinder" and (poles.any() or abs(unit(rays)[..., 1]).max() > np.sin(_STEEPEST_ANGLE)):
        raise ImageError("these photos look too far up or down for a cylinder: choose the sphere")
    points = _on_surface(projection, rays)
    points[..., 0] = np.unwrap(points[..., 0])
    lows, highs = points.min(axis=1), points.max(axis=1)
    lows[poles[:, 0], 1], highs[poles[:, 1], 1] = -math.pi / 2, math.pi / 2
    lows[poles.any(axis=1), 0], highs[poles.any(axis=1), 0] = -math.pi, math.pi

    # An open panorama begins at a photo whose left edge no other covers.
    begun = (lows[:, None, 0] - lows[:, 0] - 1e-9) % math.tau < highs[:, 0] - lows[:, 0]
    wraps = bool(begun.any(axis=1).all())
    start = -math.pi if wraps else lows[begun.any(axis=1).argmin(), 0] - 1e-9
    turns = np.c_[(lows[:, 0] - start) // math.tau * math.tau, np.zeros(len(lows))]
    return lows - turns, highs - turns, wraps


def _scale(size: NDArray, photo_pixels: int, limits: CanvasLimits) -> float:
    asked = min(limits.scale, (limits.max_side or math.inf) / size.max())
    most = min(limits.max_pixels, _MAX_STRETCH * photo_pixels * max(asked, 1) ** 2)
    allowed = min(math.sqrt(most / size.prod()), _MAX_SIDE / size.max())
    if allowed < asked:
        message = "the panorama would be too large at %d x %d pixels, so it is scaled down to %d x %d"
        logging.getLogger("whatwhere").warning(message, *size * asked, *size * allowed)
    return float(min(asked, allowed))
