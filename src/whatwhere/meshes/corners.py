"""A photo's corners, where straight edges end or meet, and the triples of them that edges join.

Straight edges are connected edgels of one direction. J. Burns, A. Hanson and E. Riseman, "Extracting
straight lines", PAMI 8(4), 1986.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.union_find import union
from whatwhere.image.filters.edges import BORDER, NORMAL_X, NORMAL_Y, X, Y
from whatwhere.meshes.edge_likelihood import BINS, OrientedEdgeMap, direction_bins
from whatwhere.simd import kernel

_MIN_SEGMENT_EDGELS = 9
_MAX_SEGMENT_DEVIATION = 0.6  # pixels from its line, as a root mean square
_MAX_SEGMENTS = 600
_BRIDGE, _ASIDE = BORDER - 1, 0.7  # pixels between two edgels of a segment, along it and across
_MAX_GAP = 11  # pixels between a segment's end and its corner
_MIN_SINE = 0.25  # of a corner's angle
_MAX_CORNERS = 500
_SAME_CORNER = 2.5  # pixels
_MIN_SIDE = 14  # pixels between two joined corners
_PROBES = 12
_MAX_SIDES = 900
_MAX_TRIPLES = 4000


def joined_triples(edges: OrientedEdgeMap) -> NDArray[np.float64]:
    """(N, 3, 2): a corner, and two others that edges join it to. The best first."""
    corners = _corners(_segments(edges))
    corners = corners[((corners > 0) & (corners < np.subtract(edges.tight.shape[::-1], 1))).all(axis=1)]
    one, other = np.triu_indices(len(corners), 1)
    offsets = corners[other] - corners[one]
    lengths, gains = np.hypot(*offsets.T), np.zeros(len(one))
    _probe_sides(corners, one, other, direction_bins(*offsets.T), edges.loose, edges.tight, gains)
    pairs = np.flatnonzero((lengths > _MIN_SIDE) & (gains > 0))
    pairs = pairs[np.argsort(-gains[pairs], kind="stable")[:_MAX_SIDES]]

    # Each side from both of its ends, and then all pairs of sides that start at one corner.
    starts, ends = np.append(one[pairs], other[pairs]), np.append(other[pairs], one[pairs])
    directions = (corners[ends] - corners[starts]) / np.tile(lengths[pairs], 2)[:, None]
    first, second = _close_pairs(corners[starts], _SAME_CORNER / 2)
    is_bent = abs(_cross(directions[first], directions[second])) > _MIN_SINE
    first, second, strengths = first[is_bent], second[is_bent], np.tile(gains[pairs], 2)
    best = np.argsort(-strengths[first] * strengths[second], kind="stable")[:_MAX_TRIPLES]
    return corners[np.column_stack([starts[first], ends[first], ends[second]])[best]]


def _segments(edges: OrientedEdgeMap) -> NDArray[np.float64]:
    """(N, 2, 2) ends, the longest first."""
    # An edgel sets three adjacent direction bits, so the even bits suffice to hold each straight edge.
    parents = np.tile(np.arange(len(edges.bits), dtype=np.int32), (BINS // 2, 1))
    _join_in_line(edges.edgels.table, edges.edgels.numbers, edges.bits, parents)
    parents += np.arange(len(parents), dtype=np.int32)[:, None] * len(edges.bits)
    members = np.flatnonzero(np.bincount(parents.ravel())[parents] >= _MIN_SEGMENT_EDGELS)
    _, owners, counts = np.unique(parents.ravel()[members], return_inverse=True, return_counts=True)
    x, y = edges.edgels.table[members % len(edges.bits)][:, [X, Y]].T.astype(np.float64)
    x, y, xx, xy, yy = (np.bincount(owners, power) / counts for power in (x, y, x * x, x * y, y * y))
    stretch = xx - x * x - yy + y * y + 2j * (xy - x * y)
    is_straight = (xx - x * x + yy - y * y - abs(stretch)) / 2 < _MAX_SEGMENT_DEVIATION**2
    centres = (x + 1j * y)[is_straight]
    halves = np.sqrt(3 * stretch[is_straight])  # of the segments that have these moments
    longest = np.argsort(-abs(halves), kind="stable")[:_MAX_SEGMENTS]
    ends = centres[longest, None] + halves[longest, None] * [-1, 1]
    return np.stack([ends.real, ends.imag], axis=-1)


def _corners(segments: NDArray) -> NDArray[np.float64]:
    """Where two segments cross near an end of each, and then the ends of the longest."""
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).repeat(2)
    ends, inwards = segments.reshape(-1, 2), (segments[:, ::-1] - segments).reshape(-1, 2) / lengths[:, None]
    one, other = _close_pairs(ends, 2 * _MAX_GAP)
    sines = _cross(inwards[one], inwards[other])
    is_bent = abs(sines) > _MIN_SINE
    one, other, sines = one[is_bent], other[is_bent], sines[is_bent]
    gap, other_gap = (_cross(ends[other] - ends[one], inwards[each]) / sines for each in (other, one))
    meets = np.maximum(abs(gap), abs(other_gap)) < _MAX_GAP
    crossings = (ends[one] + gap[:, None] * inwards[one])[meets]
    strengths = np.append(np.sqrt(lengths[one] * lengths[other])[meets], lengths / 4)
    corners = np.concatenate([crossings, ends - inwards])[
        np.argsort(-strengths, kind="stable")[: 3 * _MAX_CORNERS]
    ]
    return np.delete(corners, _close_pairs(corners, _SAME_CORNER)[1], axis=0)[:_MAX_CORNERS]


def _close_pairs(points: NDArray, radius: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The earlier and the later of each two (N, 2) points within `radius`, by a sweep along x."""
    order = np.argsort(points[:, 0], kind="stable")
    x, y = points[order].T
    counts = np.searchsorted(x, x + radius) - np.arange(1, len(x) + 1)
    one = np.repeat(np.arange(len(x)), counts)
    other = one + 1 + np.arange(len(one)) - np.repeat(np.cumsum(counts) - counts, counts)
    is_close = (x[one] - x[other]) ** 2 + (y[one] - y[other]) ** 2 < radius**2
    one, other = order[one[is_close]], order[other[is_close]]
    return np.minimum(one, other), np.maximum(one, other)


def _cross(a: NDArray, b: NDArray) -> NDArray[np.float64]:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


@kernel
def _join_in_line(table: NDArray, numbers: NDArray, bits: NDArray, parents: NDArray) -> None:
    """For each of every other direction, give each edgel the first of those that it is connected with."""
    for one in range(len(table)):
        edgel = table[one]
        column, row = int(edgel[X] + 0.5), int(edgel[Y] + 0.5)
        for y in range(row - _BRIDGE, row + 1):
            for x in range(column - _BRIDGE, column + _BRIDGE + 1):
                other = int(numbers[y, x])
                if 0 <= other < one and bits[one] & bits[other]:
                    dx, dy = table[other, X] - edgel[X], table[other, Y] - edgel[Y]
                    is_in_line = abs(dx * edgel[NORMAL_X] + dy * edgel[NORMAL_Y]) < _ASIDE
                    for turn in range(len(parents) * is_in_line):
                        if (bits[one] & bits[other]) >> 2 * turn & 1:
                            union(parents[turn], one, other)
    for forest in parents:
        for one in range(len(forest)):
            forest[one] = forest[forest[one]]


@kernel
def _probe_sides(
    corners: NDArray,
    one: NDArray,
    other: NDArray,
    bins: NDArray,
    loose: NDArray,
    tight: NDArray,
    gains: NDArray,
) -> None:
    """Probe the edge maps between corners `one` and `other`, in direction `bins`, and sum into `gains`.

    A pair's gain stays 0 if more than two probes find no edge.
    """
    for pair in range(len(gains)):
        start, end, misses, gain = corners[one[pair]], corners[other[pair]], 0, 0
        for probe in range(_PROBES):
            share = 0.12 + probe * 5 % _PROBES * (0.76 / (_PROBES - 1))  # Far apart, they miss sooner.
            x, y = (
                int(start[0] + share * (end[0] - start[0]) + 0.5),
                int(start[1] + share * (end[1] - start[1]) + 0.5),
            )
            is_seen = loose[y, x] >> bins[pair] & 1
            misses += 1 - is_seen
            if misses > 2:
                break
            gain += is_seen * (loose[y, x] >> BINS) + (tight[y, x] >> bins[pair] & 1) * (tight[y, x] >> BINS)
        else:
            gains[pair] = gain
