"""Finding the files of a set from the path that a user gave.

``annotations/train.json``, ``labels/val`` and ``images/`` are each half a set, with the rest beside them.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whatwhere.datasets.formats.csv_boxes import CSV_SUFFIXES, is_box_table
from whatwhere.datasets.formats.yolo import SETTINGS_SUFFIXES, find_place, places_in, read_settings
from whatwhere.datasets.paths import DatasetFolder, is_within, split_named
from whatwhere.datasets.tables import DatasetError

_ANNOTATION_SUFFIXES = ".json", ".xml", ".txt"
_HALF_SET_FOLDERS = frozenset(
    {"annotations", "annotation", "annots", "labels", "xml", "xmls", "images", "jpegimages"}
)


@dataclass(frozen=True)
class Scope:
    """`path` as given, the `folder` of the whole set, and the `annotations` to read.

    Attributes
    ----------
    settings : Path or None
        The ``data.yaml`` or ``obj.data`` that was given.
    pictures : Path or None
        The only folder whose pictures are wanted.
    """

    path: Path
    folder: DatasetFolder
    annotations: list[Path]
    settings: Path | None = None
    pictures: Path | None = None

    @property
    def is_one_file(self) -> bool:
        return self.annotations == [self.path]

    @property
    def is_part(self) -> bool:
        """Whether the folder holds more than was asked for."""
        return self.path.is_dir() and self.path != self.folder.path

    @property
    def is_one_split(self) -> bool:
        """Whether `path` itself names the split, which is then taken whatever it is."""
        return (self.is_part or self.is_one_file) and any(map(split_named, self.folder.parts_to(self.path)))

    def holds(self, picture: Path) -> bool:
        return self.pictures is None or is_within(picture, self.pictures)


def scope_of(path: Path) -> Scope:
    """The scope of a folder or a file. Raises `DatasetError` if there is nothing at `path`."""
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    folder, suffix = DatasetFolder(path if path.is_dir() else path.parent), path.suffix.lower()
    whole = _whole_set(folder.path)
    if path.is_dir():
        annotations = _annotations_in(folder)
        if whole and not folder.pictures:
            within = whole.path / os.path.relpath(path, whole.path)
            return Scope(path, whole, [within / file.relative_to(path) for file in annotations])
        if whole and not annotations:
            return Scope(path, whole, _annotations_in(whole), pictures=path)
        return Scope(path, folder, annotations)
    if suffix in (".json", ".xml", *CSV_SUFFIXES):
        return Scope(path, whole if whole and not folder.pictures else folder, [path])
    if suffix not in SETTINGS_SUFFIXES or not (settings := read_settings(path)):
        raise DatasetError(
            f"{path}: give a folder, a JSON, XML or CSV file, an obj.data, or a data.yaml with names"
        )
    folder = _folder_described_by(path, settings)
    return Scope(path, folder, folder.with_suffix(".txt"), settings=path)


def _annotations_in(folder: DatasetFolder) -> list[Path]:
    return folder.with_suffix(*_ANNOTATION_SUFFIXES) + list(
        filter(is_box_table, folder.with_suffix(*CSV_SUFFIXES))
    )


def _folder_described_by(file: Path, settings: dict[str, Any]) -> DatasetFolder:
    """The folder of the splits that a ``data.yaml`` or ``obj.data`` names, wherever that file lies."""
    stated = Path(os.path.normpath(file.parent / next(iter(places_in(settings, "path")), "")))
    has_stated = os.path.isdir(stated)  # noqa: PTH112 (Unlike pathlib, os.path never raises.)
    bases = [file.parent, stated] if has_stated else [file.parent]
    written = [each for split in ("train", "val", "test") for each in places_in(settings, split)]
    places = filter(None, (find_place(file, settings, each) for each in written or ["images"]))
    roots = list(dict.fromkeys(_root_of(place, bases) for place in places)) or bases[-1:]
    if len(roots) == 1:
        return DatasetFolder(roots[0])
    roots = [Path(os.path.abspath(root)) for root in roots]  # noqa: PTH100 (It keeps links as they are.)
    try:
        return DatasetFolder(Path(os.path.commonpath(roots)), roots)
    except ValueError as error:
        raise DatasetError(f"{file}: its splits are on different drives: give the folder of one") from error


def _root_of(place: Path, bases: list[Path]) -> Path:
    """The first of `bases` that holds `place`, or else the folder that holds both it and its labels."""
    for base in bases:
        if is_within(place, base):
            return base
    above_images = (each.parent for each in (place, *place.parents) if each.name.lower() == "images")
    return next(above_images, place if place.is_dir() else place.parent)


def _whole_set(half: Path) -> DatasetFolder | None:
    """The set of which this folder holds only the pictures or only the annotations, judged by its name."""
    names = half.resolve().parts[:-3:-1]
    levels = [level for level, name in enumerate(names, 1) if name.lower() in _HALF_SET_FOLDERS]
    return DatasetFolder(Path(os.path.normpath(half.joinpath(*[".."] * levels[0])))) if levels else None
