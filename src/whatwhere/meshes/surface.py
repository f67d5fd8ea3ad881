"""A triangle mesh, and the edges of it that a camera would see."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.points import as_points
from whatwhere.geometry.rotations import unit
from whatwhere.geometry.union_find import components
from whatwhere.lazy import cached_property

_SHARP = math.cos(math.radians(25))
_STRAIGHT = math.cos(math.radians(2))


class Edges(NamedTuple):
    """Each has two `ends`, which are vertices, and the outward `normals` of its two faces."""

    ends: NDArray[np.intp]
    normals: NDArray[np.float64]
    is_sharp: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Surface:
    """(V, 3) `vertices`, and (F, 3) `faces` that index them. Faces without area are dropped."""

    vertices: NDArray[np.float64] = field(repr=False)
    faces: NDArray[np.intp] = field(repr=False)

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        points, indices = as_points(vertices, "vertices", 3).copy(), np.asarray(faces)
        is_sound = indices.dtype.kind in "iu" and indices.shape[1:] == (3,)
        if not (is_sound and ((indices >= 0) & (indices < len(points))).all()):
            raise ArgumentError("faces must be (F, 3) indices into the vertices")
        corners = points[indices]
        indices = indices[np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).any(axis=1)]
        if not len(indices):
            raise ArgumentError("a mesh needs a face with some area")
        object.__setattr__(self, "vertices", points)
        object.__setattr__(self, "faces", indices.astype(np.intp))

    @cached_property
    def triangles(self) -> NDArray[np.float64]:
        """The (F, 3, 3) corners of each face."""
        return self.vertices[self.faces]

    @cached_property
    def centre(self) -> NDArray[np.float64]:
        """The middle of the box around it."""
        return (self.triangles.min(axis=(0, 1)) + self.triangles.max(axis=(0, 1))) / 2

    @cached_property
    def size(self) -> float:
        """The diagonal of the box around it."""
        return float(np.linalg.norm(np.ptp(self.triangles, axis=(0, 1))))

    @cached_property
    def area_vectors(self) -> NDArray[np.float64]:
        """Each face's normal times its area, turned outwards if the mesh is inside out."""
        first, second, third = (self.triangles - self.centre).transpose(1, 0, 2)
        vectors = np.cross(second - first, third - first) / 2
        return vectors if np.vdot(vectors, first) >= 0 else -vectors

    @cached_property
    def normals(self) -> NDArray[np.float64]:
        """Each face's outward unit normal."""
        return unit(self.area_vectors)

    @cached_property
    def edges(self) -> Edges:
        """An edge of one face alone is sharp, and has that face's normal and its opposite."""
        # STL files repeat a vertex for every face that has it.
        places = np.rint((self.vertices - self.centre) * (2**20 / self.size)).astype(np.int64) + 2**20
        _, first, welded = np.unique(places @ [1, 2**21, 2**42], return_index=True, return_inverse=True)
        sides = np.sort(first[welded][self.faces[:, [[0, 1], [1, 2], [2, 0]]]].reshape(-1, 2))
        keys = sides[:, 0] * len(self.vertices) + sides[:, 1]
        order = np.argsort(keys, kind="stable")
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        normals = self.normals[order[np.column_stack([starts, starts + counts - 1])] // 3]
        normals[counts == 1, 1] *= -1
        return Edges(sides[order[starts]], normals, np.vecdot(normals[:, 0], normals[:, 1]) < _SHARP)

    @cached_property
    def creases(self) -> Edges:
        """The sharp edges, longest first. Those that continue one another in a straight line are one."""
        ends, normals = self.edges.ends[self.edges.is_sharp], self.edges.normals[self.edges.is_sharp]
        directions = unit(np.diff(self.vertices[ends], axis=1)[:, 0])
        order = np.argsort(ends.ravel(), kind="stable")
        _, starts, counts = np.unique(ends.ravel()[order], return_index=True, return_counts=True)
        one, other = (order[starts[counts == 2] + step] // 2 for step in (0, 1))
        joined = abs(np.vecdot(directions[one], directions[other])) > _STRAIGHT
        lines, _ = components(len(ends), np.column_stack([one, other])[joined])

        # The ends of a line are those that only one of its pieces has. A gently curved ring has none.
        tips, uses = np.unique(np.column_stack([lines.repeat(2), ends.ravel()]), axis=0, return_counts=True)
        tips = tips[uses == 1]
        ends, normals = tips[:, 1].reshape(-1, 2), normals[tips[::2, 0]]
        lengths = np.linalg.norm(np.diff(self.vertices[ends], axis=1)[:, 0], axis=1)
        longest = np.argsort(-lengths, kind="stable")
        return Edges(ends[longest], normals[longest], np.ones(len(ends), bool))

    def samples(self, count: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Points spread over the surface, always the same ones, and the face of each."""
        covered = np.cumsum(np.linalg.norm(self.area_vectors, axis=1))
        faces = np.searchsorted(covered, (np.arange(count) + 0.5) * (covered[-1] / count))
        weights = np.random.default_rng(0).dirichlet([1, 1, 1], count)
        return np.einsum("nc,ncd->nd", weights, self.triangles[faces]), faces
