"""The shape model of a textureless reference: edge templates at several scales, and contour fragments.

A shape has its own frame, in which the centre of the object's box is 0 and its longer side runs from -1 to 1.
Points and normals are complex numbers ``x + iy``.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import SLOPE, Edgels
from whatwhere.image.filters.foreground import SegmentedObject, colour_distance
from whatwhere.lazy import cached_property
from whatwhere.outlines.edge_linking import chains_of
from whatwhere.outlines.fragments import NO_FRAGMENTS, Fragments, concatenate_fragments, fragments_of
from whatwhere.storage import decode_arrays, encode_arrays

#: The longer side of the object in each template, in pixels.
EXTENTS = 48, 80, 128, 208
POINTS = 256
#: How far from an edge its colours are read, in pixels.
COLOUR_OFFSET = 2.0

_MARGIN = 8
_MIN_RELATIVE_GRADIENT = 0.18  # a share of the strongest edge's magnitude
_MIN_GRADIENT = 1.5  # grey levels per pixel
_MIN_CHAIN_POINTS = 8
_MIN_FRAGMENT_LENGTHS = {1: 22, 3: 52}  # pixels, by the template that they are taken from
_LENGTH_STEP, _OVERLAP = 1.18, 8
_GENTLE_CURVATURE = 2.0  # relative to that of a circle as large as the shape
_JITTER = 0.01  # the noise of points along a smooth edge, in radii of the shape
_COLOUR_BIN = 110  # grey levels
_COMPLEX = "points", "normals", "centres", "coefficients"


class EdgeTemplate(NamedTuple):
    """A shape at one scale, as `POINTS` points in order along its edges."""

    points: NDArray[np.complex64]
    normals: NDArray[np.complex64]  # towards the object, and away from the background
    turns: NDArray[np.float32]  # radians in excess of a gentle curve, so corners count and arcs do not
    colour_labels: NDArray[np.intp]  # the quantised colour of the object beside each point
    colour: NDArray[np.float32]  # the mean beside its points
    length: float  # of all edges
    medial_radii: NDArray[np.float32]  # the distance along each normal to the medial axis

    def colour_points(self, radius: float) -> NDArray[np.complex64]:
        """Where to read colours on the object's side of its edges. `radius` is in pixels."""
        return self.points + self.normals * (COLOUR_OFFSET / radius)


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """The edges of an object on a uniform background.

    Attributes
    ----------
    to_reference : (3, 3) ndarray
        Maps the shape's frame to the picture's pixels.
    templates : list of EdgeTemplate
        One for each of `EXTENTS`, or none if it has no clear edges.
    fragments : Fragments
    sharpness : float
        The largest gradient divided by the contrast: about 0.3 if the edges are crisp.
    """

    to_reference: NDArray[np.float64]
    templates: list[EdgeTemplate]
    fragments: Fragments
    sharpness: float

    @classmethod
    def of(cls, figure: SegmentedObject) -> Self:
        left, top, right, bottom = figure.box
        radius = figure.extent / 2
        to_reference = np.array(
            [[radius, 0, (left + right - 1) / 2], [0, radius, (top + bottom - 1) / 2], [0, 0, 1]]
        )
        templates, parts = [], []
        for number, extent in enumerate(EXTENTS):
            unit = min(extent / 2, max(radius, EXTENTS[0] / 2))  # Enlarging would only blur it.
            picture = figure.drawn(unit / radius, _MARGIN)
            centre = complex(picture.width - 1, picture.height - 1) / 2
            steepest = float(Edgels(picture, _MIN_GRADIENT).table[:, SLOPE].max(initial=0))
            edgels = Edgels(picture, max(_MIN_RELATIVE_GRADIENT * steepest, _MIN_GRADIENT))
            chains = chains_of(edgels, _MIN_CHAIN_POINTS)
            if not len(chains.members):
                return cls(to_reference, [], NO_FRAGMENTS, 0)
            stops = chains.starts + (chains.stops - chains.starts) // chains.laps
            members = np.concatenate([chains.members[a:b] for a, b in zip(chains.starts, stops, strict=True)])
            templates.append(_edge_template(edgels, members, figure.background, centre, unit))
            if shortest := _MIN_FRAGMENT_LENGTHS.get(number):
                lengths = shortest * (2 * unit / extent) * _LENGTH_STEP ** np.arange(20)
                parts.append(fragments_of(edgels, chains, lengths, _OVERLAP).moved(1 / unit, -centre / unit))
        return cls(to_reference, templates, concatenate_fragments(parts), steepest / figure.contrast)

    def to_bytes(self) -> bytes:
        columns = dict(
            zip(EdgeTemplate._fields, map(np.array, zip(*self.templates, strict=True)), strict=True)
        )
        others = {"to_reference": self.to_reference, "sharpness": np.array(self.sharpness)}
        arrays = columns | self.fragments._asdict() | others
        # Arrays are stored as plain numbers, so a complex one becomes pairs.
        return b"".join(
            encode_arrays(
                {name: each.view(np.float32) if name in _COMPLEX else each for name, each in arrays.items()}
            )
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = decode_arrays(content)
        arrays |= {name: arrays[name].view(np.complex64) for name in _COMPLEX}
        columns = (
            arrays[name].tolist() if name == "length" else arrays[name] for name in EdgeTemplate._fields
        )
        templates = list(map(EdgeTemplate._make, zip(*columns, strict=True)))
        fragments = Fragments._make(arrays[name] for name in Fragments._fields)
        return cls(arrays["to_reference"], templates, fragments, float(arrays["sharpness"]))

    @cached_property
    def turning(self) -> float:
        """Its corners and sharp bends added up, in whole turns: 0 for a disc, and nearly 1 for a square."""
        return float(self.templates[2].turns.sum()) / math.tau


def _edge_template(
    edgels: Edgels, members: NDArray[np.int32], ground: NDArray, centre: complex, unit: float
) -> EdgeTemplate:
    points, normals = edgels.points[members], edgels.normals[members]
    steps = abs(np.diff(points, append=points[-1]))
    arcs = np.cumsum(np.where(steps < 3, steps, 1))
    chosen = np.searchsorted(arcs, (np.arange(POINTS) + 0.5) * arcs[-1] / POINTS)
    # Bends are measured over a few pixels, or the noise of a straight edge would add up.
    ahead, behind = np.roll(np.arange(len(points)), -2), np.roll(np.arange(len(points)), 2)
    bends = abs(np.angle((normals[ahead] * normals[behind].conj()) ** 2)) / 8
    bends *= abs(points[ahead] - points[behind]) < 8
    turns = ((bends[chosen] - _GENTLE_CURVATURE / unit).clip(0) * len(points) / POINTS).astype(np.float32)
    points, normals = points[chosen], normals[chosen]

    def stands_out(at: NDArray) -> NDArray:
        return colour_distance(edgels.colours_at(at), ground - 128)

    normals = np.where(
        stands_out(points + COLOUR_OFFSET * normals) >= stands_out(points - COLOUR_OFFSET * normals),
        normals,
        -normals,
    )
    colours = edgels.colours_at(points + COLOUR_OFFSET * normals)
    colour_labels = np.rint((colours - np.median(colours, axis=0)) / _COLOUR_BIN) @ (1, 8, 64)
    points = ((points - centre) / unit).astype(np.complex64)
    return EdgeTemplate(
        points,
        normals,
        turns,
        np.unique(colour_labels, return_inverse=True)[1],
        colours.mean(axis=0),
        float(arcs[-1]) / unit,
        _medial_radii(points, normals),
    )


def _medial_radii(points: NDArray[np.complex64], normals: NDArray[np.complex64]) -> NDArray[np.float32]:
    """The radius of the largest circle that touches the edge at each point and holds no other."""
    chords = points - points[:, None]
    rises = (chords * normals[:, None].conj()).real - _JITTER
    return 1 / (2 * rises / (chords.real**2 + chords.imag**2 + 1e-9)).max(axis=1).clip(1)
