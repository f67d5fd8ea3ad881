"""The 3D model that users hold."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from whatwhere.errors import ArgumentError, ModelError
from whatwhere.geometry.multiview.pnp import pnp_ransac
from whatwhere.geometry.points import as_points
from whatwhere.image import ImageLike, load
from whatwhere.image.camera import CameraLike, camera_matrix
from whatwhere.image.draw.primitives import stroke
from whatwhere.image.drawing import PALETTE, from_original
from whatwhere.lazy import cached_property
from whatwhere.meshes.marching_cubes import Slices, surface_of
from whatwhere.meshes.surface import Surface
from whatwhere.meshes.visibility import visible_edges
from whatwhere.results import Pose, Progress
from whatwhere.storage import whole_file
from whatwhere.storage.models import expect

if TYPE_CHECKING:
    from whatwhere.meshes.icp import SurfaceFit, SurfaceIndex

_FORMATS = "stl", "obj", "ply", "off", "glb"
_STATED_FACES = {
    "ply": re.compile(rb"^element face (\d+)", re.MULTILINE),
    "off": re.compile(rb"^(?:\w*OFF )?\d+ (\d+)", re.MULTILINE),
}
_MAX_COORDINATE = 1e15
_MATCH_NOISE = 0.006  # of the photo's long side
_DRAWN_SIDE, _DRAWN_POINTS = 2048, 1500


class Mesh(Surface):
    """A rigid 3D model: (V, 3) `vertices`, and (F, 3) `faces` that index them."""

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Read an STL, OBJ, PLY, OFF or GLB file. No other file that it may name is opened."""
        import trimesh

        file = Path(path)
        kind = mesh_format(file)
        try:
            content = _normalised_text(file.read_bytes(), kind)
            mesh = trimesh.load_mesh(io.BytesIO(content), kind, process=False, skip_materials=True)
            stated = _STATED_FACES[kind].search(content) if kind in _STATED_FACES else None
            expect(not stated or len(mesh.faces) >= int(stated[1]), "the file is not cut short")
            expect(abs(mesh.vertices).max() < _MAX_COORDINATE, "no area overflows")
            return cls(mesh.vertices, mesh.faces)
        except OSError as error:
            raise ModelError(f"{file}: {error.strerror or error}") from error
        except Exception as error:  # Its readers raise many types for a damaged file.
            problem = "is damaged, has no faces, or has commas in its numbers"
            raise ModelError(f"{file}: this {kind.upper()} file {problem}") from error

    @classmethod
    def from_slices(
        cls,
        slices: Slices,
        spacing: ArrayLike = 1.0,
        level: float | None = None,
        *,
        progress: Progress | None = None,
    ) -> Self:
        """The outer surface of the largest object in a stack of slices, such as a CT scan.

        Parameters
        ----------
        slices : folder, multi-page TIFF, list of images, or (Z, H, W) array
            A folder's files go in the order of the numbers in their names.
        spacing : number or (x, y, z)
            The distance between columns, rows and slices.
        level : float, optional
            The stored value at the surface. The default lies midway between the light and the dark.
        progress : function of ``(done, total)``, optional
            Called for the slices as they are read, and then for the surface's slabs.
        """
        return cls(*surface_of(slices, spacing, level, progress))

    def save(self, path: str | os.PathLike) -> None:
        """Write it, whole or not at all, in the format that the suffix names."""
        import trimesh

        kind = mesh_format(Path(path))
        with whole_file(Path(path)) as file:
            trimesh.Trimesh(self.vertices, self.faces, process=False).export(file, kind)

    def locate(
        self, image: ImageLike, camera: CameraLike = "exif", *, guess: Pose | None = None
    ) -> Pose | None:
        """The pose at which the mesh's edges lie on the photo's, or None if it does not show.

        No matches are needed, but the mesh must have sharp corners. With a `guess` that is right to some
        20 pixels, a smooth one will do. Of a symmetric mesh, any of the equal poses is given.
        """
        from whatwhere.meshes.edge_pose import locate

        return locate(self, image, camera, guess)

    def pose_from_matches(
        self, image: ImageLike, points: ArrayLike, pixels: ArrayLike, camera: CameraLike = "exif"
    ) -> Pose | None:
        """The pose that takes four or more (N, 3) `points` of the mesh to their (N, 2) `pixels` in the photo.

        Wrong matches are left out. None if too few agree to rule out chance.
        """
        on_mesh, in_photo = as_points(points, "points", 3), as_points(pixels, "pixels")
        if len(on_mesh) != len(in_photo):
            raise ArgumentError(f"points and pixels must be as many, got {len(on_mesh)} and {len(in_photo)}")
        size = load(image, max_side=64, min_side=1).size
        matrix = camera_matrix(camera, image, size)
        return pnp_ransac(on_mesh, in_photo, matrix, self.size, max(_MATCH_NOISE * max(size), 2))

    def register(self, points: ArrayLike, start: ArrayLike | None = None) -> "SurfaceFit | None":
        """Lay the mesh onto ten or more (N, 3) points that were measured on it, in its own unit.

        They may cover only a part, and a quarter may be wrong. `start` is a rough (4, 4) answer, such as
        `procrustes` gives from landmarks. Without it, every position is considered. None if nothing fits.
        """
        matrix = None if start is None else np.asarray(start, float)
        if matrix is not None and not (
            matrix.shape == (4, 4)
            and np.isfinite(matrix).all()
            and np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-3)
        ):
            raise ArgumentError("start must be a (4, 4) matrix of a rotation and a shift")
        return self._index.register(as_points(points, "points", 3), matrix)

    def draw(self, image: ImageLike, pose: Pose | None) -> Image.Image:
        """The photo with the mesh's outline and visible sharp edges on it."""
        picture = load(image, colour=True, max_side=_DRAWN_SIDE)
        canvas = picture.pixels.copy()
        if pose is not None:
            points, directions, _, spacing = visible_edges(self, pose, _DRAWN_POINTS)
            distances = np.linalg.norm(points + pose.translation @ pose.rotation, axis=1)
            half = directions * (distances * spacing / (2 * pose.camera[0, 0]))[:, None]
            starts, ends = (from_original(picture, pose.project(points + way * half)) for way in (-1, 1))
            for segment in zip(starts, ends, strict=True):
                stroke(canvas, segment, PALETTE[0], max(1.5, max(canvas.shape) / 600))
        return Image.fromarray(canvas)

    def __repr__(self) -> str:
        return f"Mesh({len(self.vertices)} vertices, {len(self.faces)} faces)"

    @cached_property
    def _index(self) -> "SurfaceIndex":
        from whatwhere.meshes.icp import SurfaceIndex

        return SurfaceIndex(self)


def mesh_format(file: Path) -> str:
    """The format that the file's suffix names. An unknown one is refused."""
    if (kind := file.suffix.lower()[1:]) not in _FORMATS:
        raise ArgumentError(f"{file}: a mesh's name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def _normalised_text(content: bytes, kind: str) -> bytes:
    """Its text in ASCII, with single spaces. After a byte order mark or an indent, trimesh skips a vertex."""
    end = 0
    if kind in ("obj", "off") or (kind == "stl" and b"endsolid" in content[-1024:]):
        end = len(content)
    elif kind == "ply":
        end = max(content.find(b"end_header"), 0)
    lines = content[:end].decode("ascii", "ignore").encode().splitlines()
    return b"".join(b" ".join(line.split()) + b"\n" for line in lines) + content[end:]
