"""A plain reference as a shape: its edges at several sizes, as a photo would show them at each.

A shape has a frame of its own, with the middle of the object's box at 0 and its longer side from -1 to 1.
Points and normals are numbers ``x + iy``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import SLOPE, Edgels
from whatwhere.image.filters.foreground import Figure, colour_distance
from whatwhere.lazy import cached_property
from whatwhere.outlines.edge_linking import chains_of
from whatwhere.outlines.fragments import Fragments, fragments_of, joined

#: The longer side of the object in each sketch, in pixels.
EXTENTS = 48, 80, 128, 208
POINTS = 256
#: How far from an edge its colours are read, in pixels.
BESIDE = 2.0

_MARGIN = 8
_WEAKEST, _FAINTEST = 0.18, 1.5  # of an edge: a share of the steepest, and a slope
_SHORTEST_CHAIN = 8
_SHORTEST_FRAGMENTS = {1: 22, 3: 52}  # in pixels, by the sketch that they are taken from
_LENGTH_STEP, _OVERLAP = 1.18, 8
_GENTLE = 2.0  # a curvature, in that of a circle as large as the shape
_JITTER = 0.01  # of the points along a smooth edge
_TONE_STEP = 110  # grey levels


class Sketch(NamedTuple):
    """A shape at one size: `POINTS` points in their order along its edges."""

    points: NDArray[np.complex64]
    normals: NDArray[np.complex64]  # towards the object, and away from its ground
    turns: NDArray[np.float32]  # radians beyond a gentle curve: corners tell, and arcs do not
    tones: NDArray[np.intp]  # equal where the object has one colour beside the points
    colour: NDArray[np.float32]  # the mean beside its points
    length: float  # of all edges
    depths: NDArray[np.float32]  # from each point along its normal to the middle of the object

    def beside(self, radius: float) -> NDArray[np.complex64]:
        """Where to read colours on the object's side of its edges. `radius` is in pixels."""
        return self.points + self.normals * (BESIDE / radius)


class Shape:
    """The edges of what stands on a plain ground.

    Attributes
    ----------
    to_reference : (3, 3) ndarray
        Maps the shape's frame to the picture's pixels.
    sketches : list of Sketch
        One for each of `EXTENTS`, or none if it has no clear edges.
    fragments : Fragments
    sharpness : float
        The slope of its edges over its contrast: about 0.3 if they are crisp.
    """

    def __init__(self, figure: Figure) -> None:
        left, top, right, bottom = figure.box
        radius = figure.extent / 2
        self.to_reference = np.array(
            [[radius, 0, (left + right - 1) / 2], [0, radius, (top + bottom - 1) / 2], [0, 0, 1]]
        )
        self.sketches: list[Sketch] = []
        self.sharpness, parts = 0.0, []
        for number, extent in enumerate(EXTENTS):
            unit = min(extent / 2, max(radius, EXTENTS[0] / 2))  # Enlarging would only blur it.
            picture = figure.drawn(unit / radius, _MARGIN)
            middle = complex(picture.width - 1, picture.height - 1) / 2
            steepest = float(Edgels(picture, _FAINTEST).table[:, SLOPE].max(initial=0))
            edgels = Edgels(picture, max(_WEAKEST * steepest, _FAINTEST))
            chains = chains_of(edgels, _SHORTEST_CHAIN)
            if not len(chains.members):
                self.sketches.clear()
                return
            stops = chains.starts + (chains.stops - chains.starts) // chains.laps
            members = np.concatenate([chains.members[a:b] for a, b in zip(chains.starts, stops, strict=True)])
            self.sketches.append(_sketch(edgels, members, figure.ground, middle, unit))
            if shortest := _SHORTEST_FRAGMENTS.get(number):
                lengths = shortest * (2 * unit / extent) * _LENGTH_STEP ** np.arange(20)
                parts.append(fragments_of(edgels, chains, lengths, _OVERLAP).moved(1 / unit, -middle / unit))
        self.sharpness = steepest / figure.contrast
        self.fragments: Fragments = joined(parts)

    @cached_property
    def turning(self) -> float:
        """Its corners and sharp bends added up, in whole turns: 0 for a disc, and nearly 1 for a square."""
        return float(self.sketches[2].turns.sum()) / math.tau


def _sketch(
    edgels: Edgels, members: NDArray[np.int32], ground: NDArray, middle: complex, unit: float
) -> Sketch:
    points, normals = edgels.points[members], edgels.normals[members]
    steps = abs(np.diff(points, append=points[-1]))
    arcs = np.cumsum(np.where(steps < 3, steps, 1))
    chosen = np.searchsorted(arcs, (np.arange(POINTS) + 0.5) * arcs[-1] / POINTS)
    # Bends are measured over a few pixels, or the noise of a straight edge would add up.
    ahead, behind = np.roll(np.arange(len(points)), -2), np.roll(np.arange(len(points)), 2)
    bends = abs(np.angle((normals[ahead] * normals[behind].conj()) ** 2)) / 8
    bends *= abs(points[ahead] - points[behind]) < 8
    turns = ((bends[chosen] - _GENTLE / unit).clip(0) * len(points) / POINTS).astype(np.float32)
    points, normals = points[chosen], normals[chosen]

    def stands_out(at: NDArray) -> NDArray:
        return colour_distance(edgels.colours_at(at), ground - 128)

    normals = np.where(
        stands_out(points + BESIDE * normals) >= stands_out(points - BESIDE * normals), normals, -normals
    )
    colours = edgels.colours_at(points + BESIDE * normals)
    tones = np.rint((colours - np.median(colours, axis=0)) / _TONE_STEP) @ (1, 8, 64)
    points = ((points - middle) / unit).astype(np.complex64)
    return Sketch(
        points,
        normals,
        turns,
        np.unique(tones, return_inverse=True)[1],
        colours.mean(axis=0),
        float(arcs[-1]) / unit,
        _depths(points, normals),
    )


def _depths(points: NDArray[np.complex64], normals: NDArray[np.complex64]) -> NDArray[np.float32]:
    """The radius of the largest circle that touches the edge at each point and holds no other."""
    chords = points - points[:, None]
    rises = (chords * normals[:, None].conj()).real - _JITTER
    return 1 / (2 * rises / (chords.real**2 + chords.imag**2 + 1e-9)).max(axis=1).clip(1)
