"""``whatwhere train detector`` and ``whatwhere detect``."""

import json
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs, open_model
from whatwhere.cli.options import (
    Angles,
    AsCsv,
    AsJson,
    Coco,
    Draw,
    Mask,
    MinScore,
    ModelOutput,
    Neural,
    Photos,
    Seed,
    Threads,
    parse_angles,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    conclude,
    detection_rows,
    flat_rows,
    form_of,
    present,
)
from whatwhere.cli.terminal import print_table

if TYPE_CHECKING:
    from whatwhere.detectors.training.cross_validation import Validation


def train_detector(
    dataset: Annotated[
        Path, path_argument("DATASET", "COCO, VOC, YOLO, LabelMe, CVAT, imglab, CSV, or positives/.")
    ],
    output: ModelOutput,
    method: Annotated[
        str, Option(metavar="NAME", help="Such as hog. By default, validation chooses.", show_default=False)
    ] = "auto",
    neural: Neural = None,
    seed: Seed = 0,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector from boxes or crops, and say how it does on pictures that were held out.

    --draw saves a picture of what it learned.
    """
    ww.set_threads(threads)
    prepare_output(output, "model", [dataset])
    with progress_bar("Training") as progress:
        box_set = ww.datasets.read_boxes(dataset)
        crops = (path for paths in box_set.crops.values() for path in paths)
        drawings = Drawings(draw, [*(each.path for each in box_set.pictures), *crops])
        detector = ww.Detector.train(box_set, method, neural=neural, progress=progress, seed=seed)
    detector.save(output)
    record = {"output": str(output), "labels": detector.labels, "validation": detector.validation.to_json()}
    record |= drawings.save_as(output.stem, detector.draw)
    conclude(record, lambda: print_validation(detector.labels, detector.validation), as_json)


def detect(
    model: Annotated[Path, path_argument("MODEL", "A trained detector, or one of OpenCV's cascade files.")],
    photos: Photos,
    min_score: MinScore = 0.5,
    mask: Mask = None,
    min_size: Annotated[float | None, Option(metavar="PIXELS", help="Of the smallest object.")] = None,
    max_size: Annotated[float | None, Option(metavar="PIXELS", help="Of the largest object.")] = None,
    angles: Angles = None,
    coco: Coco = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say where a detector's classes appear in each photo. A model of motion takes them in order."""
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    inputs, detector = Inputs(photos), open_model(model)
    if not hasattr(detector, "detect_many"):
        raise ww.ModelError(f"{model}: this model is no detector: give it to `whatwhere classify`")
    options: dict[str, Any] = {
        "min_score": min_score,
        "mask": mask,
        "min_size": min_size,
        "max_size": max_size,
    }
    if angles is not None:
        if not isinstance(detector, ww.Detector):
            raise ww.ArgumentError("--angles is not for OpenCV's cascades")
        options["angles"] = parse_angles(angles)
    if coco is not None:
        prepare_output(coco, "file of COCO results", [model, mask, *inputs.paths])
    drawings, found = Drawings(draw, [model, mask], inputs.pictures), dict[Path, list[ww.Detection]]()

    def describe(photo: Path, detections: list[ww.Detection]) -> Record:
        if coco is not None:
            found[photo] = detections
        drawn = drawings.save(
            photo, lambda: ww.draw_detections(_with_segmentation(detector, photo, detections), detections)
        )
        return {"detections": [detection.to_json() for detection in detections]} | drawn

    def records() -> Iterable[Record]:
        yield from inputs.records(detector.detect_many(inputs.paths, **options), describe)
        if coco is not None and found:
            _save_coco(coco, inputs.paths, found, detector.labels)

    present(records(), detection_rows, form, len(inputs), flat_rows)


def _with_segmentation(detector: Any, photo: Path, detections: "list[ww.Detection]") -> Any:
    if not getattr(detector, "can_segment", False):
        return photo
    from whatwhere.detectors.parts.backprojection import tinted

    return tinted(photo, detector.segment(photo, detections), detections)


def print_validation(labels: list[str], validation: "Validation") -> None:
    rows = [
        {
            "class": label,
            "mirrored": "yes" if label in validation.mirrored else "no",
            "AP": f"{validation.by_class[label]:.3f}" if label in validation.by_class else "-",
        }
        for label in labels
    ]
    print_table(rows)
    others = [
        f"{name} {figure:.3f}" for name, figure in validation.by_method.items() if name != validation.method
    ]
    print(f"\nMethod: {validation.method}" + (f" (also tried: {', '.join(others)})" if others else ""))
    if validation.empty_pictures:
        print(
            f"Alarms: on {validation.alarms} of {validation.empty_pictures} held-out photos without objects"
        )
    else:
        print("Not measured: false alarms on photos without objects. Add some to the set, in negatives/")
    if validation.average_precision is None:
        print("Validation: none, as there are too few pictures to hold any out")
    else:
        print(
            f"Validation: mean AP {validation.average_precision:.3f} on {validation.objects} held-out objects"
        )


def _save_coco(
    path: Path, photos: list[Path], found: "dict[Path, list[ww.Detection]]", labels: list[str]
) -> None:
    """No annotation file gives ids here, so photos and classes count from 1, and their names come along."""
    import numpy as np

    from whatwhere.datasets import BoxedPicture, BoxSet, coco_results
    from whatwhere.storage import write_atomically

    no_flags, categories = np.empty(0, bool), dict[str, int | str](zip(labels, count(1)))
    results = []
    for number, photo in enumerate(photos, 1):
        picture = BoxedPicture(photo, (0, 0), np.empty((0, 4)), (), no_flags, no_flags, number)
        own = coco_results(BoxSet([picture], category_ids=categories), [found.get(photo)])
        results += [
            each | {"file_name": str(photo), "label": labels[each["category_id"] - 1]} for each in own
        ]
    write_atomically(path, [json.dumps(results).encode()])
