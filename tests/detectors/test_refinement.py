from functools import partial

import numpy as np
import pytest
from boxed import box_of, overlap, scattered, scene

from whatwhere.detectors.box_regression import BoxRegressionTrainer, apply_deltas
from whatwhere.detectors.box_voting import box_voting
from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.size_prior import Perspective, SizeRange
from whatwhere.detectors.training.augmentation import magnified, random_crop, upside_down
from whatwhere.detectors.training.cross_validation import FoldPredictions, calibrated, folds
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.metrics.detection import PictureBoxes, detection_curve


def test_near_losers_vote_by_how_close_they_came():
    boxes = np.array([[0, 0, 20, 20], [3, 0, 23, 20], [0, 2, 20, 22], [2, 2, 8, 8], [50, 0, 70, 20]], float)
    voted, margins = box_voting(boxes, np.array([1, 0.8, 0.1, 0.9, 0.3]), (0.3, 0.65))
    np.testing.assert_allclose(voted, [[1, 0, 21, 20], [50, 0, 70, 20]], atol=1e-5)
    np.testing.assert_array_equal(margins, [1, 0.3])


@pytest.mark.parametrize(("side", "survivors"), [(20, 2), (50, 1)])
def test_a_box_loses_to_a_better_one_inside_it_unless_that_is_a_speck(side, survivors):
    boxes = np.array([[10, 10, 10 + side, 10 + side], [0, 0, 100, 100]], float)
    assert len(box_voting(boxes, np.array([0.5, 0.2]), (0.3, 0.65))[0]) == survivors


def test_regression_brings_loose_boxes_nearer():
    objects = [scattered(at, ["face"]) for at in range(12)]
    scenes = [
        TrainingImage((scene(at, each),), box_of(*each[0])[None], np.zeros(1, int))
        for at, each in enumerate(objects)
    ]
    regression = BoxRegressionTrainer(DetectionDataset(("face",), scenes, True), 0).fit(scenes[:9])
    for held_out in scenes[9:]:
        loose = held_out.boxes + np.array([[4, -3, 6, 2], [-4, 3, -3, 0]])
        better = apply_deltas(loose, regression.deltas(held_out.frames[0], loose))
        for before, after in zip(loose, better, strict=True):
            assert overlap(after, held_out.boxes[0]) > overlap(before, held_out.boxes[0]) + 0.05


@pytest.mark.parametrize("view", [random_crop, magnified, partial(upside_down, [False])])
@pytest.mark.parametrize("seed", range(3))
def test_in_any_view_a_box_stays_on_its_object(view, seed):
    pixels, box = np.zeros((300, 400), np.uint8), np.array([[49.5, 69.5, 59.5, 77.5]])
    pixels[70:78, 50:60] = 255
    seen = view(TrainingImage((pixels,), box, np.zeros(1, int), box), 0.7, np.random.default_rng(seed))
    rows, columns = np.nonzero(seen.frames[0] > 127)
    expected = [[columns.min() - 0.5, rows.min() - 0.5, columns.max() + 0.5, rows.max() + 0.5]]
    np.testing.assert_array_equal([seen.boxes, seen.ignored], [expected] * 2)
    assert seen.frames[0].size < 0.71 * pixels.size


def test_only_what_has_a_way_up_is_background_when_upside_down():
    scenes = []
    for at in range(6):
        pixels, (y, x) = scene(at, [("face", 20, 30, 40)]).copy(), np.ogrid[:120, :160]
        pixels[np.hypot(x - 120, y - 60) < 15 + at / 2] = 250
        boxes = np.array([box_of("face", 20, 30, 40), [102, 42, 138, 78]])
        scenes.append(TrainingImage((pixels,), boxes, np.arange(2)))
    upright = DetectionDataset(("face", "ball"), scenes, True).upright
    assert upright == [True, False]
    assert upside_down(upright, scenes[0], 2, np.random.default_rng(0)).classes.tolist() == [1]


@pytest.mark.parametrize("is_ground", [True, False])
def test_the_row_constrains_the_size_only_where_the_boxes_say_so(is_ground):
    random = np.random.default_rng(0)
    feet = random.uniform(150, 450, 40)
    sizes = ((feet if is_ground else random.permutation(feet)) - 100) * 0.2 * random.uniform(0.9, 1.1, 40)
    boxes = np.column_stack([np.full(40, 100), feet - sizes, 100 + sizes, feet])
    perspective = Perspective.of(boxes, (640, 480))
    assert (perspective is not None) == is_ground
    extent, tried = (
        SizeRange((10, 80), (0.01, 0.2), perspective),
        np.array([[9, 340, 69, 400], [9, 110, 69, 170.0]]),
    )
    assert (extent.costs(tried, (640, 480)) > 1).tolist() == [False, is_ground]
    assert not extent.costs(tried, (600, 600)).any()


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_disjoint_and_leave_every_class_to_train_on(seed):
    classes = [[0]] * 7 + [[0, 1], [2], [2], []]
    scenes = [
        TrainingImage((np.zeros((9, 9)),), np.zeros((len(each), 4)), np.array(each, int)) for each in classes
    ]
    parts = folds(DetectionDataset(("a", "b", "c"), scenes, False, seed))
    assert len(parts) == 4
    assert len(set().union(*parts)) == sum(map(len, parts))
    for part in parts:
        assert {number for each in scenes if each not in part for number in each.classes} == {0, 1, 2}


@pytest.mark.parametrize("usual_alarm", [-0.9, -0.5])
def test_from_few_objects_the_threshold_lies_a_little_above_the_false_alarms(usual_alarm):
    """Of 200 more pictures like the four, few would have a false alarm, but not none."""
    random, kind = (
        np.random.default_rng(0),
        ClassModel("a", (9, 9), SizeRange((9, 9), (0.1, 0.1)), (0.3, 0.65)),
    )
    alarms = usual_alarm + random.exponential(0.1, (204, 10))
    boxes = np.array([0.0, 0, 9, 9]) + 20 * np.arange(11)[:, None]
    outcomes = [PictureBoxes(boxes, np.append(usual_alarm + 0.6, each), boxes[:1]) for each in alarms[:4]]
    sightings = [
        FoldPredictions(0, TrainingImage((np.zeros((9, 9)),)), boxes, each.scores) for each in outcomes
    ]
    threshold = calibrated(kind, detection_curve(outcomes), sightings).margin(0.5)
    assert 5 < (alarms[4:] > threshold).sum() < 80
