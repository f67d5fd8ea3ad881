"""Writing detections as a COCO data set, from which a detector can be trained."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, name_of
from whatwhere.image.io.decoding import upright_size
from whatwhere.results import Detection
from whatwhere.storage import write_atomically

#: Marks the file, so that a later run may replace it.
DESCRIPTION = "Found by whatwhere"


def write_coco(
    path: str | os.PathLike, answers: Iterable[tuple[ImageLike, Sequence[Detection] | ImageError]]
) -> None:
    """Save photos' detections as COCO annotations with scores, which `read_boxes` and labelling tools read.

    Each photo is named by its path from the file's folder, and boxes are cut off at its edges. Unreadable
    photos and look-alikes are left out.

    Parameters
    ----------
    answers : iterable of (photo's path, detections)
        Such as ``catalog.find_many(photos).items()``.
    """
    path, images, annotations = Path(path), list[dict[str, Any]](), list[dict[str, Any]]()
    for photo, detections in answers:
        if not isinstance(photo, str | os.PathLike):
            raise ArgumentError(f"{name_of(photo)}: COCO names its photos, so each must be a file")
        if isinstance(detections, ImageError):
            continue
        (width, height), number = upright_size(Path(photo)), len(images) + 1
        name = _name_from(path.parent, Path(photo))
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        found = (_annotation(each, width, height) for each in detections if each.exact)
        annotations += [{"image_id": number} | each for each in found if each["area"] > 0]

    ids = {label: at for at, label in enumerate(sorted({each["category_id"] for each in annotations}), 1)}
    content = {
        "info": {"description": DESCRIPTION},
        "images": images,
        "categories": [{"id": number, "name": label} for label, number in ids.items()],
        "annotations": [
            {"id": number} | each | {"category_id": ids[each["category_id"]]}
            for number, each in enumerate(annotations, 1)
        ],
    }
    write_atomically(path, [json.dumps(content).encode()])


def _name_from(folder: Path, photo: Path) -> str:
    with suppress(ValueError):  # Windows has no path from one drive to another.
        return Path(os.path.relpath(photo, folder)).as_posix()
    return photo.absolute().as_posix()


def _annotation(detection: Detection, width: int, height: int) -> dict[str, Any]:
    """With a label for its category. COCO counts from the first pixel's corner, and we from its centre."""
    corners = (np.reshape(detection.box, (2, 2)) + 0.5).clip(0, (width, height))
    box = np.append(corners[0], corners[1] - corners[0]).round(2).tolist()
    outline = (detection.outline + 0.5).clip(0, (width, height))
    return {
        "category_id": detection.label,
        "bbox": box,
        "area": round(box[2] * box[3], 2),
        "segmentation": [outline.round(2).ravel().tolist()],
        "iscrowd": 0,
        "score": round(float(detection.score), 4),
    }
