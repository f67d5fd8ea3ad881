"""COCO's JSON: one file of images, categories and boxes ``[left, top, width, height]``; and its results."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    BoxEdges,
    BoxTable,
    ImageAnnotation,
    bounding_edges,
    class_name,
    class_names,
    id_text,
    is_set,
    rotated,
    stated_size,
)
from whatwhere.datasets.box_sets import BoxSet
from whatwhere.datasets.tables import DatasetError, number
from whatwhere.errors import ArgumentError
from whatwhere.results import Detection

Item = TypeVar("Item")


def read_coco(path: Path, content: object) -> list[ImageAnnotation]:
    """An entry for each image of parsed JSON, or no entries if it is not COCO."""
    if not (isinstance(content, dict) and "images" in content and "categories" in content):
        return []
    try:
        return _entries(path, content)
    except KeyError as error:
        raise DatasetError(f"{path}: an image, category or annotation has no {error}") from error
    except (AttributeError, TypeError) as error:
        raise DatasetError(f"{path}: images, categories and annotations must be lists of objects") from error


def read_coco_results(path: Path, content: object) -> list[ImageAnnotation]:
    """An entry for each picture in the list that ``detect --coco`` saves, or none if it is no such list.

    Only ``file_name``, ``label`` and ``bbox`` count, so a corrected box needs no more.
    """
    if not (isinstance(content, list) and any(map(_is_named_result, content))):
        return []
    entries: dict[str, ImageAnnotation] = {}
    for count, result in enumerate(content, 1):
        place = f"{path}, result {count}:"
        if not _is_named_result(result):
            raise DatasetError(f"{place} it needs a file_name and a label in text, and a bbox")
        # The name is as the command was given it, so it may start from the working directory.
        name = result["file_name"]
        entry = entries.setdefault(name, ImageAnnotation(path, [name, str(Path(name).absolute())]))
        entry.boxes.append(AnnotatedBox(class_name(result["label"]), _edges(result, place), False, False))
    return list(entries.values())


def _is_named_result(result: object) -> bool:
    match result:
        case {"file_name": str(), "label": str(), "bbox": _}:
            return True
    return False


def _entries(path: Path, content: dict[str, Any]) -> list[ImageAnnotation]:
    categories = _by_id(path, content["categories"], "categories")
    names = class_names({key: category["name"] for key, category in categories.items()})
    entries = {}
    for key, image in _by_id(path, content["images"], "images").items():
        name, size = image["file_name"], stated_size(image.get("width"), image.get("height"))
        if not (isinstance(name, str) and type(image["id"]) in (int, float, str)):
            raise DatasetError(
                f"{path}: image {key} needs a file_name in text, and a number or text as its id"
            )
        entries[key] = ImageAnnotation(path, [name.strip(), unquote(name)], stated_size=size, id=image["id"])

    annotations = content.get("annotations")
    if isinstance(annotations, np.ndarray):
        used = _add_scanned(path, annotations, entries, names)
    else:
        used = _add_parsed(path, annotations or [], entries, names)
    # Roboflow adds an unused parent category, often of the same name as a used one, which must win.
    category_ids = {names[key]: categories[key]["id"] for key in sorted(names, key=used.__contains__)}
    for entry in entries.values():
        entry.category_ids = category_ids
    return list(entries.values())


def _add_parsed(
    path: Path, annotations: list[dict[str, Any]], entries: dict[str, ImageAnnotation], names: dict[str, str]
) -> set[str]:
    """Give the `entries` their boxes, and return the ids of the categories that have one."""
    owners = _looked_up(path, [each["image_id"] for each in annotations], "image", entries)
    keys = _looked_up(path, [each["category_id"] for each in annotations], "category", _own_keys(names))
    used = set()
    for count, (annotation, entry, key) in enumerate(zip(annotations, owners, keys, strict=True), 1):
        if box := _box(annotation, names[key], f"{path}, annotation {count}:"):
            entry.boxes.append(box)
            used.add(key)
        else:
            entry.skipped_shapes += 1
    return used


def _add_scanned(
    path: Path, rows: NDArray[np.float64], entries: dict[str, ImageAnnotation], names: dict[str, str]
) -> set[str]:
    """The same for the `rows` of `coco_scanner`."""
    images, categories, crowds, left, top, width, height = rows.T
    positions = {key: position for position, key in enumerate(entries)}
    owners = np.array(_looked_up(path, images.tolist(), "image", positions))
    order = owners.argsort(kind="stable")
    keys = _looked_up(path, categories.tolist(), "category", _own_keys(names))
    labels = np.array(list(map(names.__getitem__, keys)), object)[order].tolist()
    values = np.column_stack([left, top, left + width, top + height, np.zeros(len(rows)), crowds == 1])[order]
    ends = np.bincount(owners, minlength=len(entries)).cumsum().tolist()
    for entry, (start, stop) in zip(entries.values(), pairwise([0, *ends]), strict=True):
        entry.table = BoxTable(labels[start:stop], values[start:stop])
    return set(keys)


def _own_keys(names: dict[str, str]) -> dict[str, str]:
    return {key: key for key in names}


def _looked_up(path: Path, ids: list[Any], kind: str, known: dict[str, Item]) -> list[Item]:
    """The image or the category that each annotation's id names."""
    found = {each: known.get(id_text(each)) for each in dict.fromkeys(ids)}
    for each, item in found.items():
        if item is None:
            raise DatasetError(
                f"{path}, annotation {ids.index(each) + 1}: no {kind} has the id {id_text(each)}"
            )
    return list(map(found.__getitem__, ids))  # type: ignore[arg-type]


def _box(annotation: dict[str, Any], label: str, place: str) -> AnnotatedBox | None:
    if _is_keypoints_only(annotation):
        return None
    difficult = is_set(annotation.get("ignore")) or is_set(annotation.get("difficult"))
    return AnnotatedBox(label, _edges(annotation, place), difficult, _is_crowd(annotation))


def _is_keypoints_only(annotation: dict[str, Any]) -> bool:
    """VIA writes a point region with keypoints, an empty box and an empty polygon."""
    return (
        "keypoints" in annotation
        and not annotation.get("bbox")
        and not any(annotation.get("segmentation") or ())
    )


def _is_crowd(annotation: dict[str, Any]) -> bool:
    """CVAT sets ``iscrowd`` on every run-length mask. Its annotations have the attribute ``occluded``."""
    if not is_set(annotation.get("iscrowd")):
        return False
    match annotation:
        case {"segmentation": {"counts": _}, "attributes": {"occluded": _}}:
            return False
    return True


def _by_id(path: Path, items: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(id_text(item["id"]), item) != item:
            raise DatasetError(f"{path}: two {kind} have the id {item['id']}")
    return found


def _edges(annotation: dict[str, Any], place: str) -> BoxEdges:
    box, attributes = annotation.get("bbox"), annotation.get("attributes")
    if isinstance(box, list) and len(box) == 4:
        within = f"{place} bbox"
        left, top, width, height = [number(value, within) for value in box]
        edges = left, top, left + width, top + height
        return rotated(edges, attributes.get("rotation")) if isinstance(attributes, dict) else edges
    match annotation.get("segmentation"):
        case [[_, _, *_], *_] as polygons if not box:
            return bounding_edges(
                [number(value, f"{place} segmentation") for part in polygons for value in part]
            )
    raise DatasetError(f"{place} bbox must be [left, top, width, height]")


def coco_results(box_set: BoxSet, detections: Iterable[Sequence[Detection] | None]) -> list[dict[str, Any]]:
    """Detections as COCO's tools read them, ready for `json.dump`.

    Ids are those of the set's COCO file. Other formats number pictures and classes from 1, in order.

    Parameters
    ----------
    detections : iterable
        The detections in each of ``box_set.pictures``. A label that the set lacks has no id, and is left out.
    """
    answers = list(detections)
    if len(answers) != len(box_set.pictures):
        raise ArgumentError(f"need detections for {len(box_set.pictures)} pictures, got {len(answers)}")
    categories = box_set.category_ids or {label: at for at, label in enumerate(box_set.classes, 1)}
    last_id = max((picture.id for picture in box_set.pictures if isinstance(picture.id, int)), default=0)
    results = []
    for picture, found in zip(box_set.pictures, answers, strict=True):
        last_id += picture.id is None
        for detection in found or ():
            x0, y0, x1, y1 = detection.box
            result = {
                "image_id": last_id if picture.id is None else picture.id,
                "category_id": categories.get(detection.label),
                "bbox": [round(value, 4) for value in (x0 + 0.5, y0 + 0.5, x1 - x0, y1 - y0)],
                "score": float(detection.score),
            }
            if detection.label in categories:
                results.append(result)
    return results
