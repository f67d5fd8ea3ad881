"""A photo's corners, where straight edges end or meet, and the triples of them that edges join.

Straight edges are connected edgels of one direction. J. Burns, A. Hanson and E. Riseman, "Extracting
straight lines", PAMI 8(4), 1986.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import BORDER, NORMAL_X, NORMAL_Y, X, Y
from whatwhere.meshes.edge_likelihood import BINS, EdgePicture, direction_bins
from whatwhere.simd import inline, kernel

_SHORTEST_SEGMENT, _THICKEST_SEGMENT, _MOST_SEGMENTS = 9, 0.6, 600
_BRIDGE, _ASIDE = BORDER - 1, 0.7  # pixels between two edgels of a segment, along it and across
_LONGEST_GAP, _LEAST_SINE = 11, 0.25
_MOST_CORNERS, _SAME_CORNER = 500, 2.5
_SHORTEST_SIDE, _PROBES = 14, 12
_MOST_SIDES, _MOST_TRIPLES = 900, 4000


def joined_triples(edges: EdgePicture) -> NDArray[np.float64]:
    """(N, 3, 2): a corner, and two others that edges join it to. The best first."""
    corners = _corners(_segments(edges))
    corners = corners[((corners > 0) & (corners < np.subtract(edges.tight.shape[::-1], 1))).all(axis=1)]
    one, other = np.triu_indices(len(corners), 1)
    offsets = corners[other] - corners[one]
    lengths, gains = np.hypot(*offsets.T), np.zeros(len(one))
    _probe_sides(corners, one, other, direction_bins(*offsets.T), edges.loose, edges.tight, gains)
    pairs = np.flatnonzero((lengths > _SHORTEST_SIDE) & (gains > 0))
    pairs = pairs[np.argsort(-gains[pairs], kind="stable")[:_MOST_SIDES]]

    # Each side from both of its ends, and then all pairs of sides that start at one corner.
    starts, ends = np.append(one[pairs], other[pairs]), np.append(other[pairs], one[pairs])
    directions = (corners[ends] - corners[starts]) / np.tile(lengths[pairs], 2)[:, None]
    first, second = _close_pairs(corners[starts], _SAME_CORNER / 2)
    is_bent = abs(_cross(directions[first], directions[second])) > _LEAST_SINE
    first, second, merits = first[is_bent], second[is_bent], np.tile(gains[pairs], 2)
    best = np.argsort(-merits[first] * merits[second], kind="stable")[:_MOST_TRIPLES]
    return corners[np.column_stack([starts[first], ends[first], ends[second]])[best]]


def _segments(edges: EdgePicture) -> NDArray[np.float64]:
    """(N, 2, 2) ends, the longest first."""
    # An edgel has three bits, so a straight edge lies wholly in one of every other direction.
    parents = np.tile(np.arange(len(edges.bits), dtype=np.int32), (BINS // 2, 1))
    _join_in_line(edges.edgels.table, edges.edgels.numbers, edges.bits, parents)
    parents += np.arange(len(parents), dtype=np.int32)[:, None] * len(edges.bits)
    members = np.flatnonzero(np.bincount(parents.ravel())[parents] >= _SHORTEST_SEGMENT)
    _, owners, counts = np.unique(parents.ravel()[members], return_inverse=True, return_counts=True)
    x, y = edges.edgels.table[members % len(edges.bits)][:, [X, Y]].T.astype(np.float64)
    x, y, xx, xy, yy = (np.bincount(owners, power) / counts for power in (x, y, x * x, x * y, y * y))
    stretch = xx - x * x - yy + y * y + 2j * (xy - x * y)
    is_straight = (xx - x * x + yy - y * y - abs(stretch)) / 2 < _THICKEST_SEGMENT**2
    middles = (x + 1j * y)[is_straight]
    halves = np.sqrt(3 * stretch[is_straight])  # of rods with these moments
    longest = np.argsort(-abs(halves), kind="stable")[:_MOST_SEGMENTS]
    ends = middles[longest, None] + halves[longest, None] * [-1, 1]
    return np.stack([ends.real, ends.imag], axis=-1)


def _corners(segments: NDArray) -> NDArray[np.float64]:
    """Where two segments cross near an end of each, and then the ends of the longest."""
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).repeat(2)
    ends, inwards = segments.reshape(-1, 2), (segments[:, ::-1] - segments).reshape(-1, 2) / lengths[:, None]
    one, other = _close_pairs(ends, 2 * _LONGEST_GAP)
    sines = _cross(inwards[one], inwards[other])
    is_bent = abs(sines) > _LEAST_SINE
    one, other, sines = one[is_bent], other[is_bent], sines[is_bent]
    gap, other_gap = (_cross(ends[other] - ends[one], inwards[each]) / sines for each in (other, one))
    meets = np.maximum(abs(gap), abs(other_gap)) < _LONGEST_GAP
    crossings = (ends[one] + gap[:, None] * inwards[one])[meets]
    merits = np.append(np.sqrt(lengths[one] * lengths[other])[meets], lengths / 4)
    corners = np.concatenate([crossings, ends - inwards])[
        np.argsort(-merits, kind="stable")[: 3 * _MOST_CORNERS]
    ]
    return np.delete(corners, _close_pairs(corners, _SAME_CORNER)[1], axis=0)[:_MOST_CORNERS]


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


@inline
def _root(parents: NDArray, at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = int(parents[at])
    return at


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
                            a, b = _root(parents[turn], one), _root(parents[turn], other)
                            parents[turn, max(a, b)] = min(a, b)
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
    """The evidence of an edge between each two corners. It stays 0 if over two probes find none."""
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
