"""The XML of "CVAT for images": one file for all pictures, with shapes in pixels."""

import logging
import math
from pathlib import Path
from xml.etree.ElementTree import Element

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    BoxEdges,
    ImageAnnotation,
    bounding_edges,
    class_name,
    merge_groups,
    rotated,
    stated_size,
)
from whatwhere.datasets.paths import split_named
from whatwhere.datasets.tables import DatasetError, number

_WITH_BOX = "box", "polygon", "mask", "ellipse"
_WITHOUT_BOX = "points", "polyline", "skeleton", "cuboid"


def read_cvat(path: Path, root: Element) -> list[ImageAnnotation]:
    """An entry for each ``<image>`` below `root`, which is ``<annotations>``."""
    if root.find("track") is not None:
        message = '%s holds video tracks, which are not read: export it as "CVAT for images"'
        logging.getLogger("whatwhere").warning(message, path)
    return [_entry(path, image, count) for count, image in enumerate(root.iterfind("image"), 1)]


def _entry(path: Path, image: Element, count: int) -> ImageAnnotation:
    if not (name := image.get("name", "").strip()):
        raise DatasetError(f"{path}: image {count} has no name")
    subset = image.get("subset", "")  # A project's export has a folder of pictures for each subset.
    size = stated_size(image.get("width"), image.get("height"))
    names = [f"images/{subset}/{name}"]
    entry = ImageAnnotation(path, names, stated_size=size, split=split_named(subset), is_fallback=True)
    parts = []
    for shape in image:
        entry.skipped_shapes += shape.tag in _WITHOUT_BOX
        if shape.tag in _WITH_BOX:
            box = AnnotatedBox(
                class_name(shape.get("label")), _edges(shape, f"{path}, a {shape.tag} of {name}:")
            )
            is_part = shape.tag in ("polygon", "mask") and shape.get("group_id") != "0"
            parts.append((box, shape.get("group_id") if is_part else None))
    entry.boxes = merge_groups(parts)
    return entry


def _edges(shape: Element, place: str) -> BoxEdges:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key), f"{place} {key}") for key in keys]

    degrees = number(shape.get("rotation", 0), f"{place} rotation")
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return rotated((left, top, right, bottom), degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        half_width = math.hypot(radius_x * cosine, radius_y * sine)
        half_height = math.hypot(radius_x * sine, radius_y * cosine)
        return x - half_width, y - half_height, x + half_width, y + half_height
    points = [point.split(",") for point in shape.get("points", "").split(";")]
    if any(len(point) != 2 for point in points):
        raise DatasetError(f"{place} points must be x,y;x,y;...")
    return bounding_edges([number(value, f"{place} each coordinate") for point in points for value in point])
