"""LabelMe's JSON: one file a picture, with shapes that are lists of points in pixels."""

import math
from pathlib import Path
from typing import Any

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    BoxEdges,
    ImageAnnotation,
    bounding_edges,
    class_name,
    merge_groups,
    stated_size,
)
from whatwhere.datasets.tables import DatasetError, number

_WITHOUT_AREA = "point", "points", "line", "linestrip"
_BACKGROUND, _IGNORE = "_background_", "__ignore__"  # LabelMe's own converters reserve these labels.


def is_labelme(content: object) -> bool:
    """Whether parsed JSON is a LabelMe file."""
    return isinstance(content, dict) and "shapes" in content and "imagePath" in content


def read_labelme(path: Path, content: dict[str, Any]) -> list[ImageAnnotation]:
    """The one entry of a LabelMe file. Shapes of one label and ``group_id`` are parts of one object."""
    # The file's own name comes first, because renaming a pair of files leaves `imagePath` stale.
    names = [str(path.with_suffix("")), str(content["imagePath"] or path.stem)]
    size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
    entry = ImageAnnotation(path, names, stated_size=size, has_own_file=True, is_fallback=True)
    if not isinstance(shapes := content["shapes"], list):
        raise DatasetError(f"{path}: shapes must be a list")
    parts = []
    for count, shape in enumerate(shapes, 1):
        place = f"{path}, shape {count}:"
        if not (isinstance(shape, dict) and "label" in shape):
            raise DatasetError(f"{place} a shape needs a label and points")
        if shape.get("shape_type") in _WITHOUT_AREA:
            entry.skipped_shapes += 1
        elif (label := class_name(shape["label"])) != _BACKGROUND:
            parts.append((AnnotatedBox(label, _edges(shape, place), label == _IGNORE), shape.get("group_id")))
    entry.boxes = merge_groups(parts)
    return [entry]


def _edges(shape: dict[str, Any], place: str) -> BoxEdges:
    points = shape.get("points")
    if not (points and isinstance(points, list) and all(isinstance(p, list) and len(p) == 2 for p in points)):
        raise DatasetError(f"{place} points must be a list of [x, y]")
    values = [number(value, f"{place} each coordinate") for point in points for value in point]
    left, top, right, bottom = bounding_edges(values)  # A rectangle may be drawn from any corner.
    match shape.get("shape_type"), values:
        case "circle", [x, y, rim_x, rim_y]:
            radius = math.hypot(rim_x - x, rim_y - y)
            return x - radius, y - radius, x + radius, y + radius
        case "mask", _:  # Its points are the first and the last pixel.
            return left, top, right + 1, bottom + 1
    return left, top, right, bottom
