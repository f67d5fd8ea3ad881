import numpy as np
import pytest
from pictures import project

import whatwhere as ww
from whatwhere.geometry import PatternIndex
from whatwhere.geometry.hashing.hash_table import CodeTable
from whatwhere.geometry.hashing.invariants import affine_codes, similarity_codes

PATTERNS = {f"p{n}": points for n, points in enumerate(np.random.default_rng(0).uniform(0, 200, (30, 25, 2)))}
MAPS = {
    "similarity": np.array([[-1.2, 0.9, 500], [-0.9, -1.2, 40], [0, 0, 1]]),
    "affine": np.array([[-1.2, 0.9, 500], [-0.3, -0.9, 40], [0, 0, 1]]),
}


@pytest.mark.parametrize(
    ("model", "coder", "size"), [("similarity", similarity_codes, 4), ("affine", affine_codes, 5)]
)
def test_codes_depend_on_neither_view_nor_order(model, coder, size):
    random = np.random.default_rng(1)
    points, groups = random.random((200 * size, 2)), np.arange(200 * size).reshape(size, -1)
    ordered, codes = coder(points.T, groups)
    ordered_again, codes_again = coder(project(MAPS[model], points).T, random.permuted(groups, axis=0))
    np.testing.assert_array_equal(ordered, ordered_again)
    np.testing.assert_allclose(codes, codes_again, atol=1e-5)


def test_the_table_finds_what_a_full_search_does():
    points, groups = np.random.default_rng(2).random((2, 4000)), np.arange(4000).reshape(4, -1)
    ordered, codes = similarity_codes(points, groups)
    asking, filed = CodeTable(similarity_codes, points, groups, 0.2).hits(ordered, codes)
    near = np.argwhere(np.linalg.norm(codes[:, None] - codes[:, :, None], axis=0) < 0.2)
    assert len(near) > 1500
    assert sorted(zip(asking[:, 0], filed[:, 0], strict=True)) == sorted(map(tuple, ordered[0][near]))


@pytest.mark.parametrize("model", MAPS)
def test_a_pattern_is_found_among_clutter_with_points_missing(model):
    random = np.random.default_rng(3)
    shown = project(MAPS[model], PATTERNS["p7"][7:]) + random.normal(0, 0.4, (18, 2))
    clutter, index = (
        random.uniform(shown.min(axis=0), shown.max(axis=0), (25, 2)),
        PatternIndex(PATTERNS, model),
    )
    (found,) = index.find(np.vstack([shown, clutter]))
    assert found.label == "p7"
    assert len(found.pairs) >= 14 and (found.pairs[:, 0] == found.pairs[:, 1] + 7).all()
    assert abs(project(found.matrix, PATTERNS["p7"]) - project(MAPS[model], PATTERNS["p7"])).max() < 1
    assert index.find(clutter) == index.find(shown * (-1, 1)) == []


def test_every_copy_is_found_once():
    scene = np.vstack([PATTERNS["p1"], 2 * PATTERNS["p1"] + 300, 50 - PATTERNS["p2"]])
    assert sorted(found.label for found in PatternIndex(PATTERNS).find(scene)) == ["p1", "p1", "p2"]


@pytest.mark.parametrize("model", MAPS)
@pytest.mark.parametrize("scene", [[], np.ones((20, 2)), np.arange(40).reshape(-1, 2)])
def test_degenerate_scenes_hold_nothing(model, scene):
    assert PatternIndex({"a": PATTERNS["p0"], "dot": np.ones((6, 2))}, model).find(scene) == []


@pytest.mark.parametrize("arguments", [({},), ([[1, 2]],), ({"a": [[1, 2]]},), (PATTERNS, "projective")])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ww.ArgumentError):
        PatternIndex(*arguments)
