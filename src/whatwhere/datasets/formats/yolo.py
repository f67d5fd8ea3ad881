"""YOLO's labels: a text file a picture, with rows ``class x y width height`` in fractions of its size."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from whatwhere.datasets.annotations import Box, Entry, around, class_name
from whatwhere.datasets.paths import Folder
from whatwhere.datasets.tables import DatasetError, number, read_lines
from whatwhere.image.io.files import is_hidden

YAML_SUFFIXES = ".yaml", ".yml"
_NAME_LISTS = "classes.txt", "labels.txt", "classes.labels", "_darknet.labels"
_LARGEST_FRACTION = 3  # A box may leave its picture, but beyond this the numbers are pixels.


@dataclass(frozen=True)
class _Classes:
    source: Path
    names: dict[str, str]
    has_keypoints: bool = False


def read_settings(path: Path) -> dict[str, Any]:
    """Ultralytics' ``data.yaml``, or nothing if this is some other YAML. Every value stays text."""
    import yaml

    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)  # Another loader reads a class "no" as False.
    except (yaml.YAMLError, OverflowError, RecursionError, ValueError) as error:
        raise DatasetError(f"{path}: this is not valid YAML: {' '.join(str(error).split())}") from error
    return content if isinstance(content, dict) and isinstance(content.get("names"), list | dict) else {}


def places_in(settings: dict[str, Any], key: str) -> list[str]:
    """The path, or the paths, under a key such as ``train``."""
    places = value if isinstance(value := settings.get(key), list) else [value]
    return [place.replace("\\", "/") for place in places if isinstance(place, str)]


def read_yolo(files: list[Path], folder: Folder, settings: Path | None) -> list[Entry]:
    """An entry for each of the text `files` that is a picture's labels.

    The names of the classes are in `settings`, or else in the nearest list beside or above each file.
    """
    classes_in = cache(_classes_in)

    @cache
    def classes_for(parent: Path) -> _Classes | None:
        above = [parent, *parent.resolve().parents][: len(folder.parts_to(parent)) + 2]
        return _classes_of(settings) if settings else next(filter(None, map(classes_in, above)), None)

    labels = [file for file in files if _holds_labels(file, folder)]
    if labels and not any(classes_for(file.parent) for file in labels):
        message = "%s: there is no data.yaml, classes.txt or obj.names, so classes are named by their numbers"
        logging.getLogger("whatwhere").warning(message, folder.path)
    return [_entry(file, classes_for(file.parent)) for file in labels]


def _holds_labels(file: Path, folder: Folder) -> bool:
    parts = folder.parts(file)
    if parts[-1] in _NAME_LISTS or "imagesets" in parts:
        return False
    return "labels" in parts[-3:-1] or folder.has_picture(file.stem)


def _classes_in(parent: Path) -> _Classes | None:
    names = os.listdir(parent) if os.access(parent, os.R_OK) else []  # noqa: PTH208 (speed)
    files = sorted(filter(Path.is_file, (parent / name for name in names if _may_list_classes(name))))
    found = [classes for classes in map(_classes_of, files) if classes and classes.names]
    for other in found[1:]:
        if other.names != found[0].names:
            raise DatasetError(f"{found[0].source} and {other.source} list different classes: keep one")
    return max(found, key=lambda classes: classes.has_keypoints, default=None)


def _may_list_classes(name: str) -> bool:
    return not is_hidden(name) and (
        name.lower().endswith((*YAML_SUFFIXES, ".names")) or name.lower() in _NAME_LISTS
    )


def _classes_of(file: Path) -> _Classes:
    settings = read_settings(file) if file.suffix.lower() in YAML_SUFFIXES else {"names": _names_in(file)}
    names = settings.get("names", [])
    named = {str(key): name for key, name in (enumerate(names) if isinstance(names, list) else names.items())}
    if nested := [key for key, name in named.items() if not isinstance(name, str)]:
        raise DatasetError(f"{file}: class {nested[0]} must be one name: put one that holds ': ' in quotes")
    return _Classes(file, {key: class_name(name) for key, name in named.items()}, "kpt_shape" in settings)


def _names_in(file: Path) -> list[str]:
    """A name a line. Tools differ in whether a blank line among them is a class, so it is refused."""
    names = [(at, line) for at, line in enumerate(read_lines(file), 1) if line.strip()]
    for (before, _), (at, name) in pairwise(names):
        if at > before + 1:
            raise DatasetError(
                f"{file}, line {at - 1}: a blank line leaves the number of {name!r} unclear: "
                "remove it, or give that class a name"
            )
    return [name for _, name in names]


def _entry(file: Path, classes: _Classes | None) -> Entry:
    rows = [(at, line.split()) for at, line in enumerate(read_lines(file), 1)]
    boxes = [
        _box(cells, classes, f"{file}, line {at}:") for at, cells in rows if cells and cells[0][0] != "#"
    ]
    return Entry(file, [str(file)[: -len(".txt")]], boxes, in_fractions=True, stands_alone=True)


def _box(cells: list[str], classes: _Classes | None, place: str) -> Box:
    within = f"{place} each value"
    index, *values = [number(cell, within, decimal_comma=True) for cell in cells]
    if len(values) in (4, 5) or (len(values) > 4 and classes and classes.has_keypoints):
        x, y, width, height = values = values[:4]  # A fifth is a score, or the number of a track.
        edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6 and len(values) % 2 == 0:
        edges = around(values)
    else:
        raise DatasetError(f"{place} a row is a class and then x y width height, or the points of a polygon")
    if max(values) > _LARGEST_FRACTION:
        raise DatasetError(f"{place} YOLO needs fractions of the picture's size, not {max(values):g}")
    key = f"{index:g}"
    if not key.isdecimal():
        raise DatasetError(f"{place} a row begins with the number of a class, not {cells[0]!r}")
    if classes and key not in classes.names:
        raise DatasetError(f"{place} {classes.source} lists no class {key} (the first is 0)")
    return Box(classes.names[key] if classes else key, edges)
