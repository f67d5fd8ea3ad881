import numpy as np
import pytest

from whatwhere import ArgumentError
from whatwhere.metrics.box_matching import FALSE_ALARM, IGNORED
from whatwhere.metrics.detection import BoxMatching, PictureBoxes, coco_average_precision, detection_curve


def random_outcomes(seed):
    """Crowded pictures, with objects that are found twice, loosely or not at all."""
    rng, outcomes = np.random.default_rng(seed), []
    for objects in rng.permutation(9):
        starts = rng.uniform(0, 40, (objects + 2, 2))
        boxes = np.hstack([starts, starts + rng.uniform(20, 50, starts.shape)])
        found = boxes[rng.integers(0, len(boxes), rng.choice([0, 5, 20, 120]))]
        found = found + rng.normal(0, 2, found.shape)
        outcomes.append(
            PictureBoxes(found, rng.random(len(found)), boxes[2:], *[rng.random(objects) < 0.2] * 2)
        )
    return outcomes


def naive_voc(outcomes, least):
    def overlap(a, b):
        shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
        return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)

    found = [(s, at, box) for at, o in enumerate(outcomes) for box, s in zip(o.boxes, o.scores, strict=True)]
    taken, hits = set(), []
    for _, at, box in sorted(found, key=lambda each: -each[0]):
        best, index = max(
            ((overlap(box, b), i) for i, b in enumerate(outcomes[at].true_boxes)), default=(0, 0)
        )
        if best < least:
            hits.append(False)
        elif not outcomes[at].ignored[index]:
            hits.append((at, index) not in taken)
            taken.add((at, index))
    precisions = [sum(hits[:count]) / count for count in range(1, len(hits) + 1)]
    objects = sum(not flag for outcome in outcomes for flag in outcome.ignored)
    return sum(max(precisions[at:]) for at, hit in enumerate(hits) if hit) / objects


@pytest.mark.parametrize(("seed", "overlap"), [(0, 0.3), (1, 0.5), (2, 0.8)])
def test_voc_agrees_with_a_naive_version(seed, overlap):
    outcomes = [outcome._replace(crowds=False) for outcome in random_outcomes(seed)]
    assert detection_curve(outcomes, overlap).average_precision == pytest.approx(naive_voc(outcomes, overlap))


@pytest.mark.parametrize("seed", range(5))
def test_coco_agrees_with_faster_coco_eval(seed):
    peer = pytest.importorskip("faster_coco_eval")
    outcomes, true, found = random_outcomes(seed), [], []

    def record(image, box):
        return {"image_id": image, "category_id": 1, "bbox": np.r_[box[:2], box[2:] - box[:2]].tolist()}

    for at, each in enumerate(outcomes, 1):
        for box, crowd in zip(each.true_boxes, each.crowds, strict=True):
            true.append(record(at, box) | {"id": len(true) + 1, "iscrowd": int(crowd), "area": 1})
        found += [
            record(at, box) | {"score": s} for box, s in zip(each.boxes, each.scores.tolist(), strict=True)
        ]
    images = [{"id": at} for at in range(1, len(outcomes) + 1)]
    truth = peer.COCO({"images": images, "annotations": true, "categories": [{"id": 1, "name": "a"}]})
    evaluation = peer.COCOeval_faster(truth, truth.loadRes(found), "bbox")
    evaluation.run()
    assert coco_average_precision(outcomes) == pytest.approx(evaluation.stats[0], abs=1e-9)


def test_a_curve_by_hand():
    a, b, c, nothing = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))
    curve = detection_curve([PictureBoxes([b, a], [0.7, 0.9], [a, b, c]), PictureBoxes([nothing], [0.8], [])])
    np.testing.assert_allclose(curve.precision, [1, 1 / 2, 2 / 3])
    np.testing.assert_allclose(curve.miss_rate, [2 / 3, 2 / 3, 1 / 3])
    np.testing.assert_allclose(curve.false_alarms_per_picture, [0, 0.5, 0.5])
    assert curve.recall_at_equal_error == pytest.approx(2 / 3)
    assert curve.log_average_miss_rate == pytest.approx(((2 / 3) ** 7 * (1 / 3) ** 2) ** (1 / 9))


def test_a_crowd_hides_what_is_in_it_but_takes_no_hit_from_an_object():
    found = [[50, 50, 60, 60], [0, 0, 10, 11], [200, 0, 210, 10]]
    outcome = PictureBoxes(found, [0.1, 0.3, 0.2], [[0, 0, 99, 99], [0, 0, 10, 10]], crowds=[True, False])
    assert BoxMatching.of([outcome]).true_boxes.tolist() == [IGNORED, 1, FALSE_ALARM]


@pytest.mark.filterwarnings("error")
def test_nothing_found_is_zero_and_nothing_to_find_is_undefined():
    missed = [PictureBoxes([], [], [[0, 0, 1, 1]])]
    assert detection_curve(missed).average_precision == coco_average_precision(missed) == 0
    for outcomes in [], [PictureBoxes([[0, 0, 1, 1]], [1], [])]:
        assert np.isnan([detection_curve(outcomes).average_precision, coco_average_precision(outcomes)]).all()


@pytest.mark.parametrize(
    "arguments",
    [
        ([PictureBoxes([[0, 0, 1]], [1], [])],),
        ([PictureBoxes([], [1], [])],),
        ([PictureBoxes([], [], [], [1])],),
        ([], 50),
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(ArgumentError):
        detection_curve(*arguments)
