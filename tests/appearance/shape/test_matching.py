import cmath
import math

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.sparse.csgraph import shortest_path
from silhouettes import blob, drawn, posed
from skimage.measure import points_in_poly

from whatwhere.appearance.shape.context import shape_context
from whatwhere.appearance.shape.inner_distance import inner_distance_shape_context, inner_paths
from whatwhere.appearance.shape.matching import match_shapes, shape_distances
from whatwhere.appearance.shape.thin_plate import ThinPlateSpline
from whatwhere.errors import ArgumentError

SHAPES = [drawn(posed(blob(seed))) for seed in range(9)]
METHODS = ["inner_distance", "shape_context"]


def test_shape_contexts_agree_with_plain_counting():
    found = shape_context(SHAPES[0], 30, upright=True)
    points, expected = found.points @ [1, 1j], np.zeros((30, 5, 12))
    mean = abs(points[:, None] - points).mean()
    for at, point in enumerate(points):
        for offset in np.delete(points, at) - point:
            ring = sum(abs(offset) / mean > radius for radius in (1 / 8, 1 / 4, 1 / 2, 1))
            expected[at, ring, round(math.degrees(cmath.phase(offset)) / 30) % 12] += 1 / 29
    np.testing.assert_allclose(found.histograms, expected.reshape(30, 60), atol=1e-6)


def test_inner_distances_agree_with_a_search_among_sampled_segments():
    points = np.random.default_rng(0).uniform(20, 100, 21) * np.exp(2j * np.pi * np.arange(21) / 21)
    samples = (
        points[:, None, None] + (points - points[:, None])[..., None] * np.linspace(1e-3, 0.999, 500)
    ).ravel()
    inside = points_in_poly(np.c_[samples.real, samples.imag], np.c_[points.real, points.imag])
    sees = inside.reshape(21, 21, -1).all(axis=2) | np.roll(np.eye(21, dtype=bool), 1, axis=1)
    expected, before = shortest_path(
        abs(points - points[:, None]) * sees, directed=False, return_predecessors=True
    )
    lengths, first_stops = inner_paths(points)
    np.testing.assert_allclose(lengths, expected, rtol=1e-4)
    np.testing.assert_array_equal(first_stops[before.T >= 0], before.T[before.T >= 0])


def test_a_bent_limb_changes_inner_contexts_far_less():
    def limb(bend):
        turn = np.exp(1j * bend)
        joint = 3j * np.exp(0.5j * bend) / np.cos(bend / 2)
        return drawn(
            np.array([-80 - 3j, -joint, (80 - 3j) * turn, (80 + 3j) * turn, joint, -80 + 3j]) + 100 + 100j
        )

    changes = []
    for describe in inner_distance_shape_context, shape_context:
        straight, bent = describe(limb(0)).histograms, describe(limb(1.6)).histograms
        changes.append(min(abs(straight - np.roll(bent, start, axis=0)).sum() for start in range(100)))
    assert changes[0] < 0.7 * changes[1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("angle", "mirror"), [(0, False), (2.1, False), (4, True)])
def test_the_pose_is_recovered(method, angle, mirror):
    source, target = posed(blob(1)), posed(blob(1), angle, 70, mirror)
    match = match_shapes(drawn(source), drawn(target), method)
    assert match.mirrored == mirror
    assert abs(match.warp(np.c_[source.real, source.imag]) @ [1, 1j] - target).mean() < 3
    assert len(match.points_a) == len(match.points_b) > 80
    assert match.distance < 0.7 * min(
        match_shapes(each, drawn(target), method).distance for each in SHAPES[2:5]
    )


def test_ordered_matching_agrees_with_a_plain_table():
    a, b = (np.sqrt(inner_distance_shape_context(each, 24).histograms) for each in SHAPES[:2])
    reflected = b[::-1].reshape(24, 8, 12)[..., (6 - np.arange(12)) % 12].reshape(24, 96)
    totals = []
    for other in [np.roll(each, -start, axis=0) for each in (b, reflected) for start in range(0, 24, 3)]:
        table = 0.3 * np.add.outer(np.arange(25), np.arange(25))
        for i, j in np.ndindex(24, 24):
            table[i + 1, j + 1] = min(
                table[i, j] + 1 - a[i] @ other[j], table[i, j + 1] + 0.3, table[i + 1, j] + 0.3
            )
        totals.append(table[-1, -1] / 24)
    assert match_shapes(*SHAPES[:2], points=24).distance == pytest.approx(min(totals), rel=0.02)


def test_distances_between_lists_are_those_of_each_pair():
    table = shape_distances(SHAPES[:2], map(inner_distance_shape_context, SHAPES))
    np.testing.assert_allclose(
        table, [[match_shapes(a, b).distance for b in SHAPES] for a in SHAPES[:2]], 1e-6
    )
    square = shape_distances(SHAPES)
    np.testing.assert_array_equal(square[0], table[0])
    np.testing.assert_array_equal(square, square.T)
    assert table[0, 0] == 0
    assert shape_distances([], SHAPES[:1]).shape == (0, 1)


def test_the_spline_agrees_with_scipy_and_only_bending_costs():
    source, target, others = np.random.default_rng(0).uniform(0, 99, (3, 12, 2))
    np.testing.assert_allclose(
        ThinPlateSpline(source, target, 0)(others), RBFInterpolator(source, target)(others), atol=1e-3
    )
    assert (
        ThinPlateSpline(source, source @ [[2, 1], [0, 3]] + 5).bending
        < 1e-9
        < ThinPlateSpline(source, target).bending
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("picture", [np.zeros((9, 9)), np.ones((1, 1), bool), np.ones((1, 64), bool)])
def test_degenerate_shapes_give_valid_results(method, picture):
    for pair in (picture, SHAPES[0]), (SHAPES[0], picture), (picture, picture):
        match = match_shapes(*pair, method)
        assert np.isfinite([match.distance, *match.warp([3, 4])]).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda shape: shape_context(shape, 10**6),
        lambda shape: match_shapes(shape, shape, "hausdorff"),
        lambda shape: shape_distances(shape),
        lambda shape: shape_distances([shape_context(shape)]),
        lambda shape: shape_distances([shape], [inner_distance_shape_context(shape, 50)]),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ArgumentError):
        call(SHAPES[0])


def test_hard_classes_of_real_silhouettes_are_told_apart(data):
    names = "crown", "hammer", "hat", "jar", "key", "misk"
    files = [file for name in names for file in sorted((data / "mpeg7_shapes" / name).glob("*.png"))[::2]]
    nearest = np.argsort(shape_distances(files), axis=1)[:, 1]
    assert np.mean(nearest // 10 == np.arange(60) // 10) >= 0.9
