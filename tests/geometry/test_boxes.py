import numpy as np
import pytest

from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import overlaps, suppress


def naive_overlap(a, b, over):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)]
    return shared and shared / (min(areas) if over == "smaller" else sum(areas) - shared)


def random_boxes(count):
    random = np.random.default_rng(count)
    corners = random.uniform(-100, 100, (count, 2))
    sides = random.integers(0, 40, (count, 2))
    return np.hstack([corners, corners + sides]).tolist(), random.integers(0, 50, count).tolist()


@pytest.mark.parametrize("over", ["union", "smaller"])
def test_overlaps_match_naive(over):
    boxes, _ = random_boxes(60)
    expected = [[naive_overlap(a, b, over) for b in boxes] for a in boxes[:25]]
    np.testing.assert_allclose(overlaps(boxes[:25], boxes, over), expected)
    assert overlaps([], boxes, over).shape == (0, 60)


@pytest.mark.parametrize(("over", "limit"), [("union", 0.31), ("smaller", 0.51), ("union", 0)])
@pytest.mark.parametrize("count", [0, 1, 2, 65, 700])
def test_suppression_matches_naive(count, over, limit):
    boxes, scores = random_boxes(count)
    kept = []
    for index in sorted(range(count), key=lambda index: -scores[index]):
        if all(naive_overlap(boxes[index], boxes[other], over) <= limit for other in kept):
            kept.append(index)
    assert suppress(boxes, scores, limit, over).tolist() == kept


@pytest.mark.parametrize(
    "arguments",
    [([[0, 0, 1]], [1]), ([[0, 0, 1, np.nan]], [1]), ([[0, 0, 1, 1]], []), ([], [], 2), ([], [], 0.3, "all")],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ArgumentError):
        suppress(*arguments)
