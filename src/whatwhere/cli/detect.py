"""``whatwhere train detector`` and ``whatwhere detect``."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import whatwhere as ww
from whatwhere.cli.detections import check_results_file, detection_rows
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import AsJson, Draw, Photos, Threads, mask_option, path_argument
from whatwhere.cli.outputs import prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Record, present, print_json
from whatwhere.cli.terminal import print_table, say

if TYPE_CHECKING:
    from whatwhere.detectors.validation import Validation


def train_detector(
    dataset: Annotated[
        Path, path_argument("DATASET", "COCO, Pascal VOC, YOLO, imglab, or positives/ and negatives/.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Save the detector here.")],
    method: Annotated[
        str, Option(metavar="NAME", help="Such as hog. By default, validation chooses.", show_default=False)
    ] = "auto",
    seed: Annotated[int, Option(metavar="N", min=0, help="For the random sampling.")] = 0,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save a picture of what it learned here.")
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector from boxes or crops, and say how it does on pictures that were held out."""
    from whatwhere.datasets import read_boxes

    ww.set_threads(threads)
    box_set = read_boxes(dataset)
    pictures = [each.path for each in box_set.pictures] + [
        path for crops in box_set.crops.values() for path in crops
    ]
    prepare_output(output, [dataset, *pictures])
    _check_model_file(output)
    drawings = Drawings(draw, [(output, output.stem)], pictures)
    with progress_bar("Training") as progress:
        detector = ww.Detector.train(box_set, method, progress=progress, seed=seed)
    detector.save(output)
    drawn = drawings.save(output, detector.draw)
    if as_json:
        validation = detector.validation.to_json()
        print_json({"output": str(output), "labels": detector.labels, "validation": validation} | drawn)
    else:
        say(f"Saved {output}" + (f", and drew it in {drawn['drawing']}" if drawn else ""))
        _print_validation(detector.labels, detector.validation)


def detect(
    model: Annotated[Path, path_argument("MODEL", "A trained detector, or one of OpenCV's cascade files.")],
    photos: Photos,
    min_score: Annotated[
        float, Option(metavar="X", min=0, max=1, help="The least score. 0.01 lists doubtful objects too.")
    ] = 0.5,
    mask: Annotated[Path | None, mask_option("Of the photos' size, and black where not to look.")] = None,
    min_size: Annotated[float | None, Option(metavar="PIXELS", help="Of the smallest object.")] = None,
    max_size: Annotated[float | None, Option(metavar="PIXELS", help="Of the largest object.")] = None,
    angles: Annotated[
        str | None, Option(metavar="A,B,...", help="Look for objects at these clockwise angles, in degrees.")
    ] = None,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Save the detections as COCO results.")] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Say where a detector's classes appear in each photo. A model of motion takes them in order."""
    ww.set_threads(threads)
    inputs, detector = Inputs(photos), ww.load(model)
    if not hasattr(detector, "detect_many"):
        raise ww.ModelError(f"{model}: this is no detector: `whatwhere train detector` makes one")
    options: dict[str, Any] = {
        "min_score": min_score,
        "mask": mask,
        "min_size": min_size,
        "max_size": max_size,
    }
    if angles is not None:
        if not isinstance(detector, ww.Detector):
            raise ww.ArgumentError("--angles is not for OpenCV's cascades")
        options["angles"] = _parse_angles(angles)
    if coco is not None:
        check_results_file(coco)
        prepare_output(coco, [])
    drawings, found = Drawings(draw, inputs.pictures, [model, mask]), dict[Path, list[ww.Detection]]()

    def describe(photo: Path, detections: list[ww.Detection]) -> Record:
        if coco is not None:
            found[photo] = detections
        drawn = drawings.save(
            photo, lambda: ww.draw_detections(_with_figures(detector, photo, detections), detections)
        )
        return {"detections": [detection.to_json() for detection in detections]} | drawn

    def records() -> Iterable[Record]:
        yield from inputs.records(detector.detect_many(inputs.paths, **options), describe)
        if coco is not None:
            _save_coco(coco, inputs.paths, found, detector.labels)

    present(records(), detection_rows, as_json, len(inputs))


def _check_model_file(path: Path) -> None:
    """Refuse to replace anything but an earlier model, and least of all a set's annotations."""
    from whatwhere.storage.models import SIGNATURE

    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) not in (SIGNATURE, b""):
                raise ww.ArgumentError(f"{path}: -o replaces only an earlier model: choose another name")


def _with_figures(detector: Any, photo: Path, detections: "list[ww.Detection]") -> Any:
    if not (isinstance(detector, ww.Detector) and detector.can_segment):
        return photo
    from whatwhere.detectors.parts.backprojection import tinted

    return tinted(photo, detector.segment(photo, detections), detections)


def _print_validation(labels: list[str], validation: "Validation") -> None:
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
    if validation.average_precision is None:
        print("Validation: none, as there are too few pictures to hold any out")
    else:
        print(
            f"Validation: mean AP {validation.average_precision:.3f} on {validation.objects} held-out objects"
        )


def _parse_angles(text: str) -> list[float]:
    with suppress(ValueError):
        return [math.radians(float(degrees)) for degrees in text.split(",")]
    raise ww.ArgumentError(f"--angles takes degrees such as -30,0,30, got {text!r}")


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
