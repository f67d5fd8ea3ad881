import numpy as np
import pytest

from whatwhere.metrics.iou import box_iou


def naive_overlap(a, b, over):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)]
    return shared and shared / (min(areas) if over == "smaller" else sum(areas) - shared)


@pytest.mark.parametrize("over", ["union", "smaller"])
def test_box_iou_matches_naive(over):
    random = np.random.default_rng(0)
    corners = random.uniform(-100, 100, (60, 2))
    boxes = np.hstack([corners, corners + random.integers(0, 40, (60, 2))]).tolist()
    expected = [[naive_overlap(a, b, over) for b in boxes] for a in boxes[:25]]
    np.testing.assert_allclose(box_iou(boxes[:25], boxes, over), expected)
    assert box_iou([], boxes, over).shape == (0, 60)
