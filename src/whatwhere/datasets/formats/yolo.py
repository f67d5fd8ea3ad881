"""YOLO's labels: a text file a picture, with rows ``class x y width height`` in fractions of its size."""

import logging
import os
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from whatwhere.datasets.annotations import (
    AnnotatedBox,
    BoxEdges,
    ImageAnnotation,
    bounding_edges,
    class_names,
    id_text,
)
from whatwhere.datasets.formats.darknet import DARKNET_SUFFIX, read_data_file
from whatwhere.datasets.paths import DatasetFolder
from whatwhere.datasets.tables import DatasetError, number, read_json, read_lines
from whatwhere.image.io.files import SUFFIXES, files_below, is_hidden

SETTINGS_SUFFIXES = ".yaml", ".yml", DARKNET_SUFFIX
MAX_COORDINATE = 3  # A box may leave its picture, but a larger value is in pixels and not a fraction.

_NAME_LISTS = "classes.txt", "labels.txt", "classes.labels", "_darknet.labels"
_NOTES = "notes.json"


@dataclass(frozen=True)
class _Classes:
    source: Path
    names: dict[str, str]
    has_keypoints: bool = False


class _LabelLine(NamedTuple):
    """`if_polygon` holds the edges of a row that was read as a box but could be a polygon too."""

    box: AnnotatedBox
    is_polygon: bool = False
    if_polygon: BoxEdges | None = None


def read_settings(path: Path) -> dict[str, Any]:
    """Read Ultralytics' ``data.yaml`` or Darknet's ``obj.data``. Any other file gives an empty dict."""
    if path.suffix.lower() == DARKNET_SUFFIX:
        return read_data_file(path)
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


def find_place(file: Path, settings: dict[str, Any], written: str) -> Path | None:
    """The list, or the folder of pictures, that a path in the settings `file` means."""
    parts = [part for part in written.split("/") if part not in ("", ".", "..")]
    tails = [file.parent.joinpath(*parts[start:]) for start in range(len(parts))]
    if os.path.isabs(written):  # noqa: PTH117 (A copy of a set wins over the original that this leads to.)
        candidates = [*tails, Path(written)]
    else:
        bases = [file.parent / base for base in (*places_in(settings, "path"), ".")]
        if file.suffix.lower() == DARKNET_SUFFIX:
            bases.append(file.parent / "..")  # Darknet runs in the folder above cfg/ and data/.
        # Roboflow writes ../train/images for a folder beside the file, so that reading comes first.
        candidates = [*tails[:1], *(base / written for base in bases), *tails[1:]]
    return next((Path(os.path.normpath(each)) for each in candidates if _is_list_or_pictures(each)), None)


def _is_list_or_pictures(place: Path) -> bool:
    if os.path.isdir(place):  # noqa: PTH112 (Unlike pathlib, os.path never raises.)
        return any(file.suffix.lower() in SUFFIXES for file in files_below(place))
    return os.path.isfile(place)  # noqa: PTH113


def read_yolo(files: list[Path], folder: DatasetFolder, settings: Path | None) -> list[ImageAnnotation]:
    """An entry for each of the text `files` that is a picture's labels.

    The names of the classes are in `settings`, or else in the nearest list beside or above each file.
    """
    classes_in, stated = cache(_classes_in), _classes_of(settings) if settings else None

    @cache
    def classes_for(parent: Path) -> _Classes | None:
        above = [parent, *parent.resolve().parents][: len(folder.parts_to(parent)) + 2]
        return stated if stated and stated.names else next(filter(None, map(classes_in, above)), None)

    labels = [file for file in files if _holds_labels(file, folder)]
    if labels and not any(classes_for(file.parent) for file in labels):
        message = "%s: there is no data.yaml, classes.txt or obj.names, so classes are named by their numbers"
        logging.getLogger("whatwhere").warning(message, folder.path)
    rows = {file: _rows(file, classes_for(file.parent)) for file in labels}
    has_polygons = any(row.is_polygon for in_file in rows.values() for row in in_file)
    return [_entry(file, in_file, has_polygons) for file, in_file in rows.items()]


def _holds_labels(file: Path, folder: DatasetFolder) -> bool:
    parts = folder.parts(file)
    if parts[-1] in _NAME_LISTS or "imagesets" in parts:
        return False
    return "labels" in parts[-3:-1] or folder.has_picture(file.stem)


def _classes_in(parent: Path) -> _Classes | None:
    names = os.listdir(parent) if os.access(parent, os.R_OK) else []  # noqa: PTH208 (speed)
    files = sorted(filter(Path.is_file, (parent / name for name in names if _may_list_classes(name))))
    found = [classes for classes in map(_classes_of, files) if classes and classes.names]
    # Darknet's obj.data says which list of names counts.
    if any(classes.source.suffix.lower() == DARKNET_SUFFIX for classes in found):
        found = [classes for classes in found if classes.source.suffix.lower() != ".names"]
    for notes in filter(
        None, (_label_studio_classes(parent / name) for name in names if name.lower() == _NOTES)
    ):
        found = _corrected_by(notes, found)
    for other in found[1:]:
        if other.names != found[0].names:
            raise DatasetError(f"{found[0].source} and {other.source} list different classes: keep one")
    return max(found, key=lambda classes: classes.has_keypoints, default=None)


def _label_studio_classes(file: Path) -> _Classes | None:
    match read_json(file):
        case {"categories": [{"id": _}, *_] as categories}:
            if not all(isinstance(each, dict) and "id" in each and "name" in each for each in categories):
                raise DatasetError(f"{file}: each category needs an id and a name")
            names = class_names({id_text(each["id"]): each["name"] for each in categories})
            if len(names) < len(categories):
                raise DatasetError(f"{file}: two categories have the same id")
            return _Classes(file, names, any(each.get("keypoints") for each in categories))
    return None


def _corrected_by(notes: _Classes, lists: list[_Classes]) -> list[_Classes]:
    """Label Studio writes ``classes.txt`` in the order of ``notes.json``, which may differ from id order."""
    if lists and list(notes.names) == [str(key) for key in range(len(notes.names))]:
        # The order is right, so names that a user changed in a list still count.
        return [replace(each, has_keypoints=each.has_keypoints or notes.has_keypoints) for each in lists]
    order = list(notes.names.values())
    return [notes, *(each for each in lists if list(each.names.values()) != order)]


def _may_list_classes(name: str) -> bool:
    return not is_hidden(name) and (
        name.lower().endswith((*SETTINGS_SUFFIXES, ".names")) or name.lower() in _NAME_LISTS
    )


def _classes_of(file: Path) -> _Classes:
    settings = read_settings(file) if file.suffix.lower() in SETTINGS_SUFFIXES else {"names": _names_in(file)}
    names = settings.get("names", [])
    for written in places_in(settings, "names_file"):
        if (listed := find_place(file, settings, written)) and listed.is_file():
            names = _names_in(listed)
    named = {str(key): name for key, name in (enumerate(names) if isinstance(names, list) else names.items())}
    if nested := [key for key, name in named.items() if not isinstance(name, str)]:
        raise DatasetError(f"{file}: class {nested[0]} must be one name: put one that holds ': ' in quotes")
    return _Classes(file, class_names(named), "kpt_shape" in settings)


def _names_in(file: Path) -> list[str]:
    """Read one name a line. Tools differ in whether a blank line among them is a class, so it is refused."""
    names = [(at, line) for at, line in enumerate(read_lines(file), 1) if line.strip()]
    for (before, _), (at, name) in pairwise(names):
        if at > before + 1:
            raise DatasetError(
                f"{file}, line {at - 1}: a blank line leaves the number of {name!r} unclear: "
                "remove it, or give that class a name"
            )
    return [name for _, name in names]


def _entry(file: Path, rows: list[_LabelLine], has_polygons: bool) -> ImageAnnotation:
    """A row that fits two readings is a polygon only in a set that has other polygons."""
    boxes = [box._replace(edges=other) if other and has_polygons else box for box, _, other in rows]
    return ImageAnnotation(file, [str(file)[: -len(".txt")]], boxes, in_fractions=True, has_own_file=True)


def _rows(file: Path, classes: _Classes | None) -> list[_LabelLine]:
    lines = [(at, line.split()) for at, line in enumerate(read_lines(file), 1)]
    return [
        _row(cells, classes, f"{file}, line {at}:") for at, cells in lines if cells and cells[0][0] != "#"
    ]


def _row(cells: list[str], classes: _Classes | None, place: str) -> _LabelLine:
    within = f"{place} each value"
    index, *values = [number(cell, within, decimal_comma=True) for cell in cells]
    count, has_keypoints = len(values), classes is not None and classes.has_keypoints
    may_be_polygon = count >= 6 and count % 2 == 0 and not has_keypoints
    is_box = (
        count in (4, 5)  # A fifth value is a score or a track id.
        or (count == 6 and cells[-1].isdecimal())  # Ultralytics' tracker adds a score and then the id.
        or (count > 4 and has_keypoints)
        or (count > 4 and count % 3 == 1 and set(values[6::3]) <= {0, 1, 2})  # Keypoints end in a visibility.
    )
    if not (is_box or may_be_polygon):
        raise DatasetError(f"{place} a row is a class and then x y width height, or the points of a polygon")
    if not is_box and cells[-1].isdecimal() and values[-1] > max(1, *values[:-1]) and values[0] <= 1:
        raise DatasetError(
            f"{place} it ends in a track id, and could be a polygon or a pose: save boxes alone"
        )
    if (largest := max(values[:4] if is_box else values)) > MAX_COORDINATE:
        raise DatasetError(f"{place} YOLO needs fractions of the picture's size, not {largest:g}")
    key = f"{index:g}"
    if not key.isdecimal():
        raise DatasetError(f"{place} a row begins with the number of a class, not {cells[0]!r}")
    if classes and key not in classes.names:
        raise DatasetError(f"{place} {classes.source} lists no class {key} (the first is 0)")
    label = classes.names[key] if classes else key
    if not is_box:
        return _LabelLine(AnnotatedBox(label, bounding_edges(values)), is_polygon=True)
    x, y, width, height = values[:4]
    box = AnnotatedBox(label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return _LabelLine(box, if_polygon=bounding_edges(values) if may_be_polygon and max(values) < 2 else None)
