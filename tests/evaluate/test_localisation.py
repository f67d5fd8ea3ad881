import json
import math
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from whatwhere import Detection
from whatwhere.datasets import RecognitionSet, TrueBox
from whatwhere.evaluate import score_localisation
from whatwhere.evaluate.failure_drawings import draw_comparison
from whatwhere.image.drawing import PALETTE

LEFT, RIGHT, AWAY = (0, 0, 10, 10), (20, 0, 30, 10), (50, 50, 60, 60)


def detection(label, box):
    x0, y0, x1, y1 = box
    return Detection(label, 0.9, np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float), np.eye(3))


def score(truth, answers, photo=Path("photo")):
    labels = [label for label, _ in truth if label]
    boxes = [TrueBox(label, box) for label, box in truth if box]
    dataset = RecognitionSet(Path("objects"), "name", {photo: labels}, {photo: boxes})
    return score_localisation(dataset, [answers and [detection(*answer) for answer in answers]])


@pytest.mark.parametrize(
    ("truth", "answers", "figures"),
    [
        ([("a", LEFT)], [("a", LEFT)], (1, 1, 0)),
        ([("a", LEFT)], [("a", (0, 0, 20, 10))], (1, 1, 0)),
        ([("a", LEFT)], [("a", (-10, -10, 20, 20))], (1, 0, 0)),
        ([("a", LEFT)], [("a", AWAY), ("b", AWAY)], (0, 0, 0)),
        ([("a", LEFT)], None, (0, 0, 0)),
        ([("a", LEFT)], [("a", LEFT), ("a", LEFT), ("b", LEFT)], (1, 1, 1 / 2)),
        ([("a", LEFT), ("a", LEFT)], [("a", LEFT)], (1 / 2, 1 / 2, 0)),
        ([("a", LEFT), ("b", LEFT)], [("a", LEFT)], (1 / 2, 1 / 2, 0)),
        ([("a", LEFT), ("b", RIGHT)], [("a", RIGHT), ("b", LEFT)], (0, 0, 1)),
        ([("a", LEFT), (None, RIGHT)], [("a", RIGHT), ("a", LEFT)], (1, 1, 1 / 2)),
        ([("a", LEFT), ("b", None)], [("a", LEFT), ("b", AWAY)], (1, 1, 0)),
    ],
)
def test_named_boxed_and_misnamed(truth, answers, figures):
    report = score(truth, answers)
    record = json.loads(json.dumps(report.to_json()))
    assert (record["named"], record["boxed"], record["misnamed"]) == figures
    assert record["best"] == record["accuracy"] == bool(answers)
    assert bool(report.failures) == (figures != (1, 1, 0))


def test_a_set_without_boxes_has_no_such_figures():
    report = score([("a", None)], [("a", LEFT)])
    assert report.accuracy == 1 and math.isnan(report.named) and "named" not in report.to_json()


def iou(a, b):
    a, b = ({(x, y) for x in range(x0, x1) for y in range(y0, y1)} for x0, y0, x1, y1 in (a, b))
    return len(a & b) / len(a | b)


def lies_on(box, true):
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return (true[0] <= x <= true[2] and true[1] <= y <= true[3]) or iou(box, true) >= 0.5


def most_pairs(truth, answers, fits):
    if not truth:
        return 0
    (label, true), *rest = truth
    taken = [at for at, (answer, box) in enumerate(answers) if answer == label and fits(box, true)]
    counts = [1 + most_pairs(rest, answers[:at] + answers[at + 1 :], fits) for at in taken]
    return max([most_pairs(rest, answers, fits), *counts])


@pytest.mark.parametrize("seed", range(30))
def test_counts_are_those_of_an_exhaustive_search(seed):
    random = np.random.default_rng(seed)

    def things(labels):
        starts, sides = random.integers(0, 7, (5, 2)), random.integers(4, 9, (5, 2))
        return list(zip(labels, np.hstack([starts, starts + sides]).tolist(), strict=True))

    truth, answers = things(["a", "a", "a", "b", None]), things("aaabc")
    report = score(truth, answers)
    assert report.named_objects == most_pairs(truth, answers, lies_on)
    assert report.boxed_objects == most_pairs(truth, answers, lambda *boxes: iou(*boxes) >= 0.5)
    under = [(answer, {label for label, true in truth if lies_on(box, true)}) for answer, box in answers]
    assert report.misnamed_answers == sum(bool(labels) and answer not in labels for answer, labels in under)


def test_a_drawing_colours_truth_and_answers_by_their_verdicts(tmp_path):
    Image.new("RGB", (400, 300)).save(tmp_path / "shelf.png")
    boxes = [(x, 100, x + 80, 200) for x in (20, 160, 300)]
    truth, answers = (
        zip("abc", boxes, strict=True),
        [("a", boxes[0]), ("a", boxes[1]), ("c", (320, 120, 360, 180))],
    )
    report = score(list(truth), answers, tmp_path / "shelf.png")
    drawing = draw_comparison(report.dataset, tmp_path / "shelf.png", report.detections[0])
    row = [tuple(pixel) for pixel in np.asarray(drawing)[200].tolist()]
    green, yellow, red = PALETTE[0], PALETTE[1], PALETTE[8]
    lines = [colour for colour, _ in groupby(row) if colour in (green, yellow, red)]
    assert lines[::2] == [green, red, yellow, green, red, green]
    assert report.draw(tmp_path) == [tmp_path / "shelf.jpg"]


def test_an_unreadable_photo_has_no_drawing(tmp_path):
    assert score([("a", LEFT)], None, tmp_path / "gone.png").draw(tmp_path) == []
