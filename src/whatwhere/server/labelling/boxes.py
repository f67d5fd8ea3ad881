"""The boxes that a user has drawn or accepted, kept in a COCO file."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whatwhere.datasets import BoxedPicture, BoxSet
from whatwhere.datasets.annotations import class_name
from whatwhere.datasets.tables import DatasetError, read_json
from whatwhere.errors import ArgumentError
from whatwhere.image.io.decoding import upright_size
from whatwhere.server.labelling.files import LabelFile, photos_in

_INFO = {"description": "Labelled with whatwhere"}

Edges = tuple[float, float, float, float]


class LabelledBox(NamedTuple):
    """Its edges `x0, y0, x1, y1` count from the upright photo's corner, as in COCO."""

    label: str
    box: Edges


class PhotoLabels(NamedTuple):
    """A photo `is_done` once the user says that no object in it lacks a box."""

    size: tuple[int, int]
    boxes: tuple[LabelledBox, ...]
    is_done: bool


class BoxLabels:
    """A folder's photos and their boxes.

    Attributes
    ----------
    photos : dict
        Each photo's path by its name.
    labelled : dict
        `PhotoLabels` by name, also of photos that have left the folder. An edit replaces the dict, so other
        threads can read it without a lock.
    """

    def __init__(self, folder: Path, path: Path) -> None:
        self.photos, self.file, self._lock = photos_in(folder, path), LabelFile(path), threading.Lock()
        self.labelled = _read(path) if self.file.content else {}

    def set(self, name: str, boxes: Sequence[LabelledBox], is_done: bool) -> None:
        """Replace one photo's boxes, and save. If saving fails, nothing changes."""
        size = upright_size(self.photos[name])
        checked = tuple(LabelledBox(class_name(label), clipped(box, size)) for label, box in boxes)
        if not all(has_area(box) for _, box in checked):
            raise ArgumentError(f"{name}: each box must cover some of the photo")
        with self._lock:
            labelled = self.labelled | {name: PhotoLabels(size, checked, is_done)}
            self.file.save(json.dumps(_as_coco(labelled)).encode())
            self.labelled = labelled

    def present(self) -> dict[str, PhotoLabels]:
        """The labels of the photos that are in the folder."""
        return {name: each for name, each in self.labelled.items() if name in self.photos}

    def done(self) -> dict[str, PhotoLabels]:
        return {name: each for name, each in self.present().items() if each.is_done}

    def box_set(self) -> BoxSet:
        """The photos that are done. In any other, an object without a box would be learned as background."""
        pictures = []
        for name, (size, boxes, _) in sorted(self.done().items()):
            edges, no_flags = np.reshape([box for _, box in boxes], (-1, 4)) - 0.5, np.zeros(len(boxes), bool)
            labels = tuple(label for label, _ in boxes)
            pictures.append(BoxedPicture(self.photos[name], size, edges, labels, no_flags, no_flags))
        return BoxSet(pictures)


def clipped(box: Sequence[float], size: tuple[int, int]) -> Edges:
    x0, y0, x1, y1 = np.clip(box, 0, size * 2).round(2).tolist()
    return x0, y0, x1, y1


def has_area(box: Edges) -> bool:
    return box[2] - box[0] >= 1 and box[3] - box[1] >= 1


def _as_coco(labelled: dict[str, PhotoLabels]) -> dict[str, Any]:
    """Photos that are not done stand under a key of their own, which COCO's readers pass over."""
    labels = sorted({label for each in labelled.values() for label, _ in each.boxes})
    ids = {label: number for number, label in enumerate(labels, 1)}
    done, unfinished = ({"images": list[Any](), "annotations": list[Any]()} for _ in range(2))
    for number, (name, ((width, height), boxes, is_done)) in enumerate(labelled.items(), 1):
        part = done if is_done else unfinished
        part["images"].append({"id": number, "file_name": name, "width": width, "height": height})
        for label, (x0, y0, x1, y1) in boxes:
            sides = round(x1 - x0, 2), round(y1 - y0, 2)
            part["annotations"].append(
                {"id": len(part["annotations"]) + 1, "image_id": number, "category_id": ids[label]}
                | {"bbox": [x0, y0, *sides], "area": round(sides[0] * sides[1], 2), "iscrowd": 0}
            )
    categories = [{"id": number, "name": label} for label, number in ids.items()]
    return {"info": _INFO, "categories": categories, **done, "unfinished": unfinished}


def _read(path: Path) -> dict[str, PhotoLabels]:
    """Only a file that would be written back without loss is taken."""
    content = read_json(path)
    try:
        labelled = _from_coco(content)
        if _holds(_as_coco(labelled), content):
            return labelled
    except (LookupError, TypeError, ValueError, AttributeError):
        pass
    raise DatasetError(
        f"{path}: `whatwhere label` did not write all that this holds, and will not replace it: "
        "choose another file with --annotations"
    )


def _from_coco(content: dict[str, Any]) -> dict[str, PhotoLabels]:
    labels, photos = {each["id"]: str(each["name"]) for each in content["categories"]}, {}
    for part in content, content["unfinished"]:
        boxes: dict[int, list[LabelledBox]] = {image["id"]: [] for image in part["images"]}
        for each in part["annotations"]:
            x, y, width, height = map(float, each["bbox"])
            edges = x, y, round(x + width, 2), round(y + height, 2)
            boxes[each["image_id"]].append(LabelledBox(labels[each["category_id"]], edges))
        for image in part["images"]:
            size, own = (int(image["width"]), int(image["height"])), tuple(boxes[image["id"]])
            photos[image["id"]] = image["file_name"], PhotoLabels(size, own, part is content)
    return dict(photos[number] for number in sorted(photos))


def _holds(ours: Any, theirs: Any) -> bool:
    """Whether `ours` has every field and as many entries. Values may differ, as a class may be renamed."""
    if isinstance(theirs, dict):
        return all(_holds(ours[key], value) for key, value in theirs.items())
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_holds, ours, theirs))
    return True
