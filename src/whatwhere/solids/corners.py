"""A photo's corners, where straight edges end or meet, and the triples of them that edges join.

Straight edges are connected pixels of one direction. J. Burns, A. Hanson and E. Riseman, "Extracting
straight lines", PAMI 8(4), 1986.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label

from whatwhere.solids.edge_picture import BINS, EdgePicture, direction_bins

_SHORTEST_SEGMENT, _THICKEST_SEGMENT, _MOST_SEGMENTS = 9, 0.6, 600
_LONGEST_GAP, _LEAST_SINE = 11, 0.25
_MOST_CORNERS, _SAME_CORNER = 500, 2.5
_SHORTEST_SIDE, _PROBES = 14, 12
_MOST_SIDES, _MOST_TRIPLES = 900, 4000


def joined_triples(edges: EdgePicture) -> NDArray[np.float64]:
    """(N, 3, 2): a corner, and two others that edges join it to. The best first."""
    corners = _corners(_segments(edges.thin))
    corners = corners[((corners > 0) & (corners < np.subtract(edges.thin.shape[::-1], 1))).all(axis=1)]
    one, other = np.triu_indices(len(corners), 1)
    offsets = corners[other] - corners[one]
    lengths, bins, misses = np.hypot(*offsets.T), direction_bins(*offsets.T), np.zeros(len(one))
    pairs, gains = np.flatnonzero(lengths > _SHORTEST_SIDE), np.zeros(len(one))
    for share in np.linspace(0.12, 0.88, _PROBES)[np.arange(_PROBES) * 5 % _PROBES]:
        columns, rows = np.rint(corners[one[pairs]] + share * offsets[pairs]).astype(np.intp).T
        words = np.array([edges.loose[rows, columns], edges.tight[rows, columns]])
        is_seen = words >> bins[pairs] & 1
        misses[pairs] += 1 - is_seen[0]
        gains[pairs] += (is_seen * (words >> BINS)).sum(axis=0)
        pairs = pairs[misses[pairs] <= 2]
    pairs = pairs[np.argsort(-gains[pairs], kind="stable")[:_MOST_SIDES]]

    # Each side from both of its ends, and then all pairs of sides that start at one corner.
    starts, ends = np.append(one[pairs], other[pairs]), np.append(other[pairs], one[pairs])
    directions = (corners[ends] - corners[starts]) / np.tile(lengths[pairs], 2)[:, None]
    first, second = np.nonzero(np.triu(starts[:, None] == starts, 1))
    is_bent = abs(_cross(directions[first], directions[second])) > _LEAST_SINE
    first, second, merits = first[is_bent], second[is_bent], np.tile(gains[pairs], 2)
    best = np.argsort(-merits[first] * merits[second], kind="stable")[:_MOST_TRIPLES]
    return corners[np.column_stack([starts[first], ends[first], ends[second]])[best]]


def _segments(thin: NDArray[np.uint16]) -> NDArray[np.float64]:
    """(N, 2, 2) ends, the longest first."""
    rows, columns = np.nonzero(thin)
    found = []
    for direction in range(0, BINS, 2):  # A pixel has three bits, so a straight edge lies wholly in one.
        parts, count = label(thin & 1 << direction, np.ones((3, 3)))
        owners = parts[rows, columns]
        powers = None, columns, rows, columns**2, columns * rows, rows**2
        sums = np.array([np.bincount(owners, power, count + 1)[1:] for power in powers])
        x, y, xx, xy, yy = sums[1:, sums[0] >= _SHORTEST_SEGMENT] / sums[0, sums[0] >= _SHORTEST_SEGMENT]
        stretch = xx - x * x - yy + y * y + 2j * (xy - x * y)
        is_straight = (xx - x * x + yy - y * y - abs(stretch)) / 2 < _THICKEST_SEGMENT**2
        half = np.sqrt(3 * stretch)  # of a rod with these moments
        found.append(((x + 1j * y)[:, None] + half[:, None] * [-1, 1])[is_straight])
    ends = np.concatenate(found)
    ends = ends[np.argsort(-abs(ends[:, 1] - ends[:, 0]), kind="stable")[:_MOST_SEGMENTS]]
    return np.dstack([ends.real, ends.imag])


def _corners(segments: NDArray) -> NDArray[np.float64]:
    """Where two segments cross near an end of each, and then the ends of the longest."""
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).repeat(2)
    ends, inwards = segments.reshape(-1, 2), (segments[:, ::-1] - segments).reshape(-1, 2) / lengths[:, None]
    places = ends @ [1, 1j]
    one, other = np.nonzero(np.triu(abs(places[:, None] - places) < 2 * _LONGEST_GAP, 1))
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
    places = corners @ [1, 1j]
    return corners[~np.tril(abs(places[:, None] - places) < _SAME_CORNER, -1).any(axis=1)][:_MOST_CORNERS]


def _cross(a: NDArray, b: NDArray) -> NDArray[np.float64]:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
