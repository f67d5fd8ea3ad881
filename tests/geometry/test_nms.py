import numpy as np
import pytest

from whatwhere.errors import ArgumentError
from whatwhere.geometry.nms import nms
from whatwhere.metrics.iou import box_iou


def random_boxes(count):
    random = np.random.default_rng(count)
    corners = random.uniform(-100, 100, (count, 2))
    sides = random.integers(0, 40, (count, 2))
    return np.hstack([corners, corners + sides]).tolist(), random.integers(0, 50, count).tolist()


@pytest.mark.parametrize(("over", "limit"), [("union", 0.31), ("smaller", 0.51), ("union", 0)])
@pytest.mark.parametrize("count", [0, 1, 2, 65, 700])
def test_suppression_matches_naive(count, over, limit):
    boxes, scores = random_boxes(count)
    kept, ious = [], box_iou(boxes, boxes, over)
    for index in sorted(range(count), key=lambda index: -scores[index]):
        if all(ious[index, other] <= limit for other in kept):
            kept.append(index)
    assert nms(boxes, scores, limit, over).tolist() == kept


@pytest.mark.parametrize(
    "arguments",
    [([[0, 0, 1]], [1]), ([[0, 0, 1, np.nan]], [1]), ([[0, 0, 1, 1]], []), ([], [], 2), ([], [], 0.3, "all")],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ArgumentError):
        nms(*arguments)
