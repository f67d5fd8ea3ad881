"""Pose hypotheses by P3P, from three corners of a model and three of a photo, scored on its other edges.

Under weak perspective three pairs of points give two poses in closed form. Newton's method then makes each
exact for the true perspective. Each SIMD lane takes one triple of the model.

D. Huttenlocher and S. Ullman, "Recognizing solid objects by alignment with an image", IJCV 5(2), 1990.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import unit
from whatwhere.geometry.transforms import apply, cross, dot, minus, product, scaled, transposed
from whatwhere.meshes.corners import joined_triples
from whatwhere.meshes.edge_likelihood import BINS, GAIN_UNIT, MAX_EVIDENCE_LENGTH, MISS, OrientedEdgeMap
from whatwhere.meshes.surface import Surface
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    gather,
    lane_bits,
    lane_max,
    load,
    lowest_bit,
    maximum,
    minimum,
    scratch,
    splat,
    sqrt,
    store,
    where,
)

Triple: TypeAlias = tuple  # x, y and z, as vectors or numbers

_MAX_EDGES = 48  # the longest creases, on which a pose is scored
_MAX_TRIPLES = 160
_PROBES = 4  # points on each edge
_RESULTS = 13  # a score, the rotation by columns, and the translation
_ROOM = _RESULTS * LANES


def corner_triples(surface: Surface) -> NDArray[np.float64]:
    """(N, 3, 3): a corner and the far ends of two of its sharp edges, in both orders. The largest first."""
    ends = surface.creases.ends[: 20 * _MAX_EDGES]
    starts, stops = np.concatenate([ends, ends[:, ::-1]]).T
    first, second = np.nonzero(starts[:, None] == starts)
    triples = surface.vertices[np.column_stack([starts[first], stops[first], stops[second]])]
    sides = triples[:, 1:] - triples[:, :1]
    is_corner = abs(np.vecdot(*unit(sides).swapaxes(0, 1))) < 0.85
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)[is_corner]
    return triples[is_corner][np.argsort(-areas, kind="stable")[:_MAX_TRIPLES]]


def propose(
    surface: Surface, corners: NDArray, edges: OrientedEdgeMap, camera: NDArray
) -> tuple[NDArray, NDArray]:
    """The rotation and translation that suit each of the photo's triples best, the likeliest first.

    `corners` are the surface's `corner_triples`.
    """
    triples = (corners - surface.centre) / surface.size
    triples = np.resize(triples, (-(-len(triples) // LANES) * LANES, 3, 3))
    model = np.ascontiguousarray(triples.reshape(-1, 9).T, np.float32)
    ends, normals = surface.creases.ends[:_MAX_EDGES], surface.creases.normals[:_MAX_EDGES]
    lines = np.concatenate(
        [(surface.vertices[ends] - surface.centre) / surface.size, normals], 1, dtype=np.float32
    )

    intrinsics = camera[[0, 1, 0, 1], [0, 1, 2, 2]].astype(np.float32)
    seen = (joined_triples(edges) - intrinsics[2:]) / intrinsics[:2]
    rays = unit(np.dstack([seen, np.ones(seen.shape[:2])])).astype(np.float32)
    best = np.zeros((len(rays), _RESULTS), np.float32)
    in_parallel(
        lambda part: _align(rays, *part, model, lines, intrinsics, edges.loose, best), shares(len(rays), 50)
    )

    best = best[np.argsort(-best[:, 0], kind="stable")[: np.count_nonzero(best[:, 0])]].astype(np.float64)
    left, _, right = np.linalg.svd(best[:, 1:10].reshape(-1, 3, 3).swapaxes(1, 2))
    return left @ right, best[:, 10:] * surface.size - left @ right @ surface.centre


@inline
def _row(rows: NDArray, number: int) -> Triple:
    return rows[number, 0], rows[number, 1], rows[number, 2]


@inline
def _frame(first: Triple, second: Triple) -> tuple:
    """Right-handed unit axes, the first two in the plane of two vectors."""
    x = scaled(first, 1 / sqrt(dot(first, first)))
    rest = minus(second, scaled(x, dot(x, second)))
    y = scaled(rest, 1 / sqrt(dot(rest, rest)))
    return x, y, cross(x, y)


@inline
def _p3p_depths(rays: NDArray, first: Triple, second: Triple, tilt: float) -> Triple:
    """How far along three rays the points lie whose offsets from the first point are as given."""
    apex, one, other = _row(rays, 0), _row(rays, 1), _row(rays, 2)
    near_one, near_other, between = dot(apex, one), dot(apex, other), dot(one, other)
    u, v = minus(scaled(one, 1 / near_one), apex), minus(scaled(other, 1 / near_other), apex)
    uu, vv, uv = dot(u, u), dot(v, v), dot(u, v)
    aa, bb, ab = dot(first, first), dot(second, second), dot(first, second)
    linear, constant = aa * vv + bb * uu - ab * (2 * uv), aa * bb - ab * ab
    square = (
        constant * 2 / (linear + sqrt(maximum(linear * linear - constant * (4 * (uu * vv - uv * uv)), 0)))
    )
    rise, other_rise = sqrt(maximum(aa - square * uu, 0)) * tilt, sqrt(maximum(bb - square * vv, 0)) * tilt
    p = sqrt(square)
    q, r = (p + rise) / near_one, (p + where(ab < square * uv, -other_rise, other_rise)) / near_other
    for _ in range(3):  # on the law of cosines for each side, whose derivatives are pq, qp and so on
        pq, qp, pr, rp = p - q * near_one, q - p * near_one, p - r * near_other, r - p * near_other
        qr, rq = q - r * between, r - q * between
        e, f, g = p * pq + q * qp - aa, p * pr + r * rp - bb, q * qr + r * rq - (aa + bb - ab * 2)
        scale = 0.5 / (pq * rp * qr + qp * pr * rq)
        p -= (e * rp * qr + f * qp * rq - g * qp * rp) * scale
        q -= (e * pr * rq - f * pq * rq + g * pq * rp) * scale
        r -= (f * pq * qr - e * pr * qr + g * qp * pr) * scale
    return p, q, r


@inline
def _project(columns: tuple, shift: Triple, point: Triple, intrinsics: NDArray) -> tuple[Vector, Vector]:
    x, y, z = apply(transposed(columns), point)
    inverse_depth = 1 / (z + shift[2])
    return (x + shift[0]) * inverse_depth * intrinsics[0] + intrinsics[2], (
        y + shift[1]
    ) * inverse_depth * intrinsics[1] + intrinsics[3]


@inline
def _support(columns: tuple, shift: Triple, lines: NDArray, intrinsics: NDArray, edge_map: NDArray) -> Vector:
    """The evidence on the edges that have a face towards the camera."""
    eye = -dot(columns[0], shift), -dot(columns[1], shift), -dot(columns[2], shift)
    total, (height, width) = splat(np.float32(0)), edge_map.shape
    for line in lines:
        sight = minus(eye, _row(line, 0))
        shows = maximum(dot(sight, _row(line, 2)), dot(sight, _row(line, 3))) > 0
        x, y = _project(columns, shift, _row(line, 0), intrinsics)
        far_x, far_y = _project(columns, shift, _row(line, 1), intrinsics)
        dx, dy, found = far_x - x, far_y - y, splat(np.float32(0))
        rise = maximum(where(dx < 0, -dy, dy) / (abs(dx) + abs(dy)), -1)
        direction = convert((rise + 1) * (BINS / 2), np.int32) & (BINS - 1)
        for probe in range(_PROBES):
            share = (probe + 0.5) / _PROBES
            column, row = x + dx * share + 0.5, y + dy * share + 0.5
            inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            at = convert(where(inside, row, 0), np.int32) * width + convert(
                where(inside, column, 0), np.int32
            )
            word = where(inside, gather(edge_map, at), 0)
            found += where(word >> direction & 1 != 0, convert(word >> BINS, np.float32) * GAIN_UNIT, MISS)
        total += where(shows, found * minimum(sqrt(dx * dx + dy * dy), MAX_EVIDENCE_LENGTH), 0)
    return total


@kernel
def _align(
    rays: NDArray,
    start: int,
    stop: int,
    model: NDArray,
    lines: NDArray,
    intrinsics: NDArray,
    edge_map: NDArray,
    best: NDArray,
) -> None:
    """For the photo's (N, 3, 3) `rays` from `start` to `stop`, write the best score and pose to `best`.

    `model` is (9, triples), with the coordinates of the model's corners. `lines` is (edges, 4, 3), with each
    edge's ends and face normals. `intrinsics` is fx, fy, cx, cy, and `edge_map` is `OrientedEdgeMap.loose`.
    """
    results = scratch(_ROOM, np.float32)
    for seen in range(start, stop):
        for step in range(2 * model.shape[1] // LANES):
            at = step // 2 * LANES
            apex = load(model[0], at), load(model[1], at), load(model[2], at)
            first = minus((load(model[3], at), load(model[4], at), load(model[5], at)), apex)
            second = minus((load(model[6], at), load(model[7], at), load(model[8], at)), apex)
            p, q, r = _p3p_depths(rays[seen], first, second, step % 2 * 2.0 - 1)
            place = scaled(_row(rays[seen], 0), p)
            one, other = scaled(_row(rays[seen], 1), q), scaled(_row(rays[seen], 2), r)
            after, before = _frame(minus(one, place), minus(other, place)), _frame(first, second)
            columns = product(transposed(before), after)
            shift = minus(place, apply(transposed(columns), apex))
            scores = where(
                shift[2] > 0.55, maximum(_support(columns, shift, lines, intrinsics, edge_map), 0), 0
            )
            if lane_max(scores) > best[seen, 0]:
                values = (scores, *columns[0], *columns[1], *columns[2], *shift)
                lane = lowest_bit(lane_bits(scores == lane_max(scores)))
                for number in range(_RESULTS):
                    store(results, number * LANES, values[number])
                    best[seen, number] = results[number * LANES + lane]
