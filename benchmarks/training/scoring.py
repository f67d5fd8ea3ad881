"""Reading a COCO file of 100,000 boxes, and scoring twice as many detections, beside faster-coco-eval.

The peer only parses the file, where we also find each picture and read its size. It scores one range of
areas and 100 detections, which is all that our figure needs, and we also score by VOC's rule.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from harness.rows import Row, Setup
from harness.timing import in_turns_on_processor
from PIL import Image

import whatwhere as ww
from whatwhere.datasets import BoxSet, coco_results, read_boxes
from whatwhere.evaluate.detection import score_detection

BOXES, CLASSES = 10, 20


def rows(setup: Setup) -> Iterator[Row]:
    pictures = 300 if setup.quick else 10_000
    file = _written(setup.work / f"scoring-{pictures}", pictures)
    ours, peer = in_turns_on_processor([read_boxes, COCO], [str(file)] * 3, warm_up=())
    yield Row(f"Reading {pictures * BOXES:,} boxes", ours.median, peer.median, "faster-coco-eval", "ms")

    box_set, truth = ours.answers[0], peer.answers[0]
    found = _near(box_set)
    results = coco_results(box_set, found)

    def evaluate(_: int) -> float:
        evaluation = COCOeval_faster(truth, truth.loadRes(results), "bbox")
        settings = evaluation.params
        settings.areaRng, settings.areaRngLbl, settings.maxDets = settings.areaRng[:1], ["all"], [100]
        evaluation.evaluate()
        evaluation.accumulate()
        return float(evaluation.eval["precision"].mean())

    ours, peer = in_turns_on_processor([lambda _: score_detection(box_set, found), evaluate], range(3))
    yield Row(f"Scoring {len(results):,} detections", ours.median, peer.median, "faster-coco-eval", "ms")
    yield Row("COCO's average precision", ours.answers[0].coco_average_precision, peer.answers[0], "the same")


def _written(folder: Path, pictures: int) -> Path:
    if not (file := folder / "boxes.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        blank, random = Image.new("L", (400, 400)), np.random.default_rng(0)
        for at in range(pictures):
            blank.save(folder / f"{at}.jpg")
        annotations = [
            {"id": at + 1, "image_id": at // BOXES, "category_id": at % CLASSES, "bbox": box, "area": 1}
            for at, box in enumerate(random.uniform(20, 190, (pictures * BOXES, 4)).round(2).tolist())
        ]
        images = [{"id": at, "file_name": f"{at}.jpg"} for at in range(pictures)]
        categories = [{"id": at, "name": str(at)} for at in range(CLASSES)]
        file.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return file


def _near(box_set: BoxSet) -> list[list[ww.Detection]]:
    """Twice as many as there are boxes, each a few pixels off one of them."""
    random, found, unmoved = np.random.default_rng(1), [], np.eye(3)
    for picture in box_set.pictures:
        picks = random.integers(BOXES, size=2 * BOXES)
        boxes = picture.boxes[picks] + random.uniform(-7, 7, (len(picks), 4))
        parts = picks, random.random(len(picks)).tolist(), boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        found.append(
            [ww.Detection(picture.labels[at], *rest, unmoved) for at, *rest in zip(*parts, strict=True)]
        )
    return found
