"""Finding plain shapes in a photo by alignment [1]_.

1. The photo's edges are linked into curves, at every halving of its size.
2. Bent stretches of them match those of the shapes, and vote for poses.
3. The best poses are aligned with the edges at a small size, from the matched stretch outwards.
4. Those that fit are aligned at a larger size, as homographies, and scored.
5. Shapes that claim the same edges compete.

References
----------
.. [1] D. Huttenlocher and S. Ullman, "Recognizing solid objects by alignment with an image", International
   Journal of Computer Vision 5(2), 1990.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry.fragments import Fragments, fragments_of, joined
from whatwhere.geometry.scores import ACCEPTED
from whatwhere.geometry.shape_alignment import Contacts, Step, align, linear_parts
from whatwhere.geometry.shape_scores import ShapeEvidence, placed, shape_evidence, shape_score
from whatwhere.geometry.shape_votes import Guesses, ShapeIndex, pose_bins
from whatwhere.geometry.shapes import EXTENTS, POINTS
from whatwhere.image import Picture
from whatwhere.image.edge_chains import chains_of
from whatwhere.image.edgels import Edgels
from whatwhere.image.grounds import colour_distance
from whatwhere.simd import in_parallel

_SMALLEST_EXTENT, _SMALLEST_LEVEL = 32, 64  # pixels
_LENGTHS, _OVERLAP = 25 * 1.45 ** np.arange(7), 4
_USUAL_PIXELS, _MOST_EFFORT = 300_000, 5
_FRAGMENTS, _GUESSES, _PROMISING, _FINALISTS, _SHAKEN = (
    2500,
    2500,
    300,
    24,
    8,
)  # for a photo of the usual size
_BY_CHANCE, _LEAST_AGREEMENT = 0.3, 0.45
_LEAST_SLOPE = 2.5
_MOST_STRETCH, _MOST_PERSPECTIVE = 0.3, 0.3
_MISS_COST = 0.5  # of a pixel of outline without an edge, beside the gain of one with
_UPRIGHT = 0.01  # Of the poses of a symmetric shape, the least turned wins.
_OWN_COLOUR, _SAME_COLOUR = 0.05, 90  # Of shapes that differ in colour only, the nearer wins.
_SHARED = 0.35
_TURNS_A_PLACE = 3  # Every turn of a round shape fits a disc, and they would crowd out all else.
# Small shifts, turns, scalings and stretches, in the shape's frame.
_NUDGES = np.array(
    [
        [0, 0, 1, 0, 0, 0],
        [0, 0, 0, 0, 0, 1],
        [0, -1.5, 0, 1.5, 0, 0],
        [1, 0, 0, 0, 1, 0],
        [1, 0, 0, 0, -1, 0],
        [0, 1, 0, 1, 0, 0],
    ]
)
_SHAKES = np.eye(3) + 0.08 * np.pad(np.vstack([_NUDGES, -_NUDGES]), [(0, 0), (0, 3)]).reshape(-1, 3, 3)


class _Stage(NamedTuple):
    extent: int  # A shape is aligned at the level where it has from so many pixels to twice as many.
    points: int
    steps: tuple[Step, ...]
    tolerance: float = 1.2  # pixels, within which a point then agrees


_RIGID, _AFFINE, _FREE, _EVERYWHERE = (0.05, 1.0), (0.003, 0.05), (3e-4, 1e-3), 100.0
_ROUGH = _Stage(
    56,
    64,
    (
        Step(3, 2.5, 0.7, _RIGID),
        Step(4, 2.5, 1.2, _AFFINE),
        Step(4, 2.5, 2.5, _AFFINE),
        Step(3, 2.0, _EVERYWHERE, _AFFINE),
        Step(2, 1.5, _EVERYWHERE, _AFFINE),
        Step(1, 1.0, _EVERYWHERE, _AFFINE),
    ),
)
_GLANCE = _Stage(56, 32, (Step(2, 2.5, 0.7, _RIGID),), 3.0)
_SETTLING = _ROUGH._replace(steps=_ROUGH.steps[-4:])
_FINE = _Stage(
    120,
    POINTS,
    tuple(Step(reach, 0.6 * reach, _EVERYWHERE, _FREE) for reach in (5, 4, 3, 3, 2, 2, 2)),
)


class Placement(NamedTuple):
    """A tested pose of a shape. Points are ``x + iy``."""

    shape: int
    matrix: NDArray[np.float64]  # from the shape's frame to the photo's original pixels
    in_shape: NDArray[np.complex64]  # the points that lie on edges
    in_photo: NDArray[np.complex128]
    reach: float  # Points of the photo within this distance of one of those are on the same edge.
    merit: float  # about how many pixels of edge it explains, less those that it lacks
    evidence: ShapeEvidence
    score: float

    def explains(self, points: NDArray[np.complexfloating]) -> float:
        """The share of these points of the photo that lie on its edges."""
        return float((abs(points[:, None] - self.in_photo).min(axis=1) < self.reach).mean())

    def shares_edges(self, other: "Placement") -> bool:
        return (
            self.explains(other.in_photo[::4]) > _SHARED or other.explains(self.in_photo[::4]) > 2 * _SHARED
        )


def place_shapes(
    index: ShapeIndex, picture: Picture, mask: NDArray[np.bool_] | None = None
) -> list[Placement]:
    """Every pose in an RGB picture, where `mask` is set, that came near to fitting, best score first."""
    levels, fragments = _edges_of(picture, mask)
    effort = min(max(picture.pixels[..., 0].size / _USUAL_PIXELS, 1), _MOST_EFFORT)
    merits = fragments.slopes * np.sqrt(fragments.lengths)
    fragments = fragments.take(np.argsort(-merits, kind="stable")[: int(_FRAGMENTS * effort)])
    radii = _SMALLEST_EXTENT / 2, max(picture.pixels.shape)
    guesses = index.guess(fragments, radii, int(_GUESSES * effort))

    guesses = _best(index, levels, guesses, _GLANCE, int(_PROMISING * effort))
    guesses = _best(index, levels, guesses, _ROUGH, int(_FINALISTS * effort))
    guesses = _best(
        index, levels, _shaken(guesses, int(_SHAKEN * effort)), _SETTLING, int(_FINALISTS * effort)
    )
    guesses, contacts, heights, sizes = _aligned(index, levels, guesses, _FINE)
    closeness, factors = contacts.closeness(_FINE.tolerance), linear_parts(guesses.matrices)[0]
    placements = []
    for at in np.flatnonzero((closeness.mean(axis=1) > _LEAST_AGREEMENT) & _is_plausible(guesses)):
        shape, matrix, radius = int(guesses.shapes[at]), guesses.matrices[at], float(abs(factors[at]))
        sketch, to_level = index.shapes[shape].sketches[sizes[at]], _to_level(heights[at])
        evidence = shape_evidence(
            sketch, levels[heights[at]], to_level @ matrix, contacts.offsets[at], closeness[at]
        )
        matrix, points = picture.to_original @ matrix, sketch.points[closeness[at] > 0.3]
        pixel = float(picture.to_original[0, 0])
        length = sketch.length * radius * pixel
        merit = length * (evidence.agreement - _MISS_COST * (1 - evidence.agreement))
        colours = levels[heights[at]].colours_at(
            placed(to_level @ guesses.matrices[at], sketch.beside(radius * to_level[0, 0]))
        )
        is_own_colour = (
            colour_distance(colours[closeness[at] > 0.3].mean(axis=0), sketch.colour) < _SAME_COLOUR
        )
        merit *= 1 + _UPRIGHT * factors[at].real / radius + _OWN_COLOUR * is_own_colour
        reach = 1.5 * pixel / to_level[0, 0] + length / POINTS / 2
        score = shape_score(evidence, 2 * radius)
        placements.append(
            Placement(shape, matrix, points, placed(matrix, points), reach, merit, evidence, score)
        )
    return sorted(placements, key=lambda each: -each.score)


def victors(placements: list[Placement]) -> list[Placement]:
    """Of the accepted placements that claim the same edges, the one that explains most of them."""
    found: list[Placement] = []
    for each in sorted(placements, key=lambda each: -each.merit):
        if each.score >= ACCEPTED and not any(other.shares_edges(each) for other in found):
            found.append(each)
    return found


def _edges_of(picture: Picture, mask: NDArray[np.bool_] | None) -> tuple[list[Edgels], Fragments]:
    """The edges at each halving, and the stretches of them all, in the pixels of the picture."""
    images = [Image.fromarray(picture.pixels)]
    while min(images[-1].size) >= 2 * _SMALLEST_LEVEL:
        images.append(images[-1].reduce(2))
    least_slope = float(
        np.clip(picture.pixels[::8, ::8].std() / 20, 0.8, _LEAST_SLOPE)
    )  # less in a dim photo
    levels, parts = zip(
        *in_parallel(partial(_level, images, mask, least_slope), range(len(images))), strict=True
    )
    return list(levels), joined(list(parts))


def _level(
    images: list[Image.Image], mask: NDArray | None, least_slope: float, height: int
) -> tuple[Edgels, Fragments]:
    step = 2**height
    edgels = Edgels(images[height], least_slope, None if mask is None else mask[::step, ::step])
    fragments = fragments_of(edgels, chains_of(edgels, int(0.7 * _LENGTHS[0])), _LENGTHS, _OVERLAP)
    return edgels, fragments.moved(step, (step - 1) / 2 * (1 + 1j))


def _to_level(height: int) -> NDArray[np.float64]:
    zoom = 0.5**height
    return np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2], [0, 0, 1]])


def _aligned(
    index: ShapeIndex, levels: list[Edgels], guesses: Guesses, stage: _Stage
) -> tuple[Guesses, Contacts, NDArray[np.intp], NDArray[np.intp]]:
    """Better guesses and their contacts, with the level and the sketch at which each was aligned."""
    extents = 2 * abs(linear_parts(guesses.matrices)[0])
    heights = np.log2(extents / stage.extent).clip(0, len(levels) - 1).astype(np.intp)
    sizes = abs(np.log((extents / 2**heights)[:, None] / EXTENTS)).argmin(axis=1)
    outlines = index.outlines[..., :: POINTS // stage.points]
    matrices, contacts = (
        np.empty_like(guesses.matrices),
        np.empty((2, len(extents), stage.points), np.float32),
    )

    def align_at(height: int) -> None:
        rows, to_level = np.flatnonzero(heights == height), _to_level(height)
        shapes, starts, foci = guesses.take(rows)
        chosen = np.ascontiguousarray(outlines[shapes, sizes[rows]])
        moved, contacts[:, rows] = align(levels[height].marks, chosen, to_level @ starts, foci, stage.steps)
        matrices[rows] = np.linalg.inv(to_level) @ moved

    in_parallel(align_at, np.unique(heights).tolist())
    return guesses._replace(matrices=matrices), Contacts(*contacts), heights, sizes


def _is_plausible(guesses: Guesses) -> NDArray[np.bool_]:
    factors, stretches = linear_parts(guesses.matrices)
    is_flat = np.linalg.norm(guesses.matrices[:, 2, :2], axis=1) < _MOST_PERSPECTIVE
    return is_flat & (abs(stretches) < _MOST_STRETCH) & (2 * abs(factors) >= _SMALLEST_EXTENT)


def _best(index: ShapeIndex, levels: list[Edgels], guesses: Guesses, stage: _Stage, most: int) -> Guesses:
    """The guesses that agree best after a stage, each pose once."""
    guesses, contacts, heights, _ = _aligned(index, levels, guesses, stage)
    lengths = index.lengths[guesses.shapes] * abs(linear_parts(guesses.matrices)[0]) / 2**heights
    surprises = (contacts.closeness(stage.tolerance).mean(axis=1) - _BY_CHANCE) * np.sqrt(lengths)
    order = np.argsort(-surprises, kind="stable")
    guesses = guesses.take(order[_is_plausible(guesses)[order]])
    if len(stage.steps) > 1:  # Poses that have moved may have met.
        shapes, matrices, _ = guesses
        factors, middles = linear_parts(matrices)[0], matrices[:, 0, 2] + 1j * matrices[:, 1, 2]
        rows = np.flatnonzero(_ranks(pose_bins(shapes, factors, middles)) == 0)
        guesses = guesses.take(rows[_ranks(pose_bins(shapes, abs(factors), middles)[rows]) < _TURNS_A_PLACE])
    return guesses.take(np.arange(min(most, len(guesses.shapes))))


def _ranks(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each key, how often it has occurred before."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), np.intp)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _shaken(guesses: Guesses, count: int) -> Guesses:
    """With variants of the first `count`, since a pose may have caught on a parallel edge or on clutter."""
    firsts = np.repeat(np.arange(len(guesses.shapes))[:count], len(_SHAKES))
    shaken = guesses.take(np.concatenate([firsts, np.arange(len(guesses.shapes))]))
    shaken.matrices[: len(firsts)] = (guesses.matrices[:count, None] @ _SHAKES).reshape(-1, 3, 3)
    return shaken._replace(matrices=shaken.matrices / shaken.matrices[:, 2:, 2:])
