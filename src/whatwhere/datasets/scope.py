"""From the path that was given to the files that belong with it.

``annotations/train.json``, ``labels/val`` and ``images/`` are each half a set, with the rest beside them.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from whatwhere.datasets.formats.yolo import YAML_SUFFIXES, places_in, read_settings
from whatwhere.datasets.paths import Folder, split_named
from whatwhere.datasets.tables import DatasetError

_ANNOTATION_SUFFIXES = ".json", ".xml", ".txt"
_HALVES = frozenset({"annotations", "annotation", "annots", "labels", "xml", "xmls", "images", "jpegimages"})


@dataclass(frozen=True)
class Scope:
    """`path` as given, the `folder` of the whole set, and the `annotations` to read.

    Attributes
    ----------
    settings : Path or None
        The ``data.yaml`` that was given.
    pictures : Path or None
        The only folder whose pictures are wanted.
    """

    path: Path
    folder: Folder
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
        return self.pictures is None or Path(os.path.relpath(picture, self.pictures)).parts[0] != ".."


def scope_of(path: Path) -> Scope:
    """Raises `DatasetError` if there is nothing at `path`."""
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    folder, suffix = Folder(path if path.is_dir() else path.parent), path.suffix.lower()
    whole = _whole_set(folder.path)
    if path.is_dir():
        annotations = folder.with_suffix(*_ANNOTATION_SUFFIXES)
        if whole and not folder.pictures:
            within = whole.path / os.path.relpath(path, whole.path)
            return Scope(path, whole, [within / file.relative_to(path) for file in annotations])
        if whole and not annotations:
            return Scope(path, whole, whole.with_suffix(*_ANNOTATION_SUFFIXES), pictures=path)
        return Scope(path, folder, annotations)
    if suffix in (".json", ".xml"):
        return Scope(path, whole if whole and not folder.pictures else folder, [path])
    if suffix not in YAML_SUFFIXES or not (settings := read_settings(path)):
        raise DatasetError(f"{path}: give a folder, a COCO JSON file, an XML file, or a data.yaml with names")
    stated = path.parent / next(iter(places_in(settings, "path")), "")
    is_here = any(os.path.exists(path.parent / each) for each in places_in(settings, "train") or ["images"])  # noqa: PTH110
    if not is_here and os.path.isdir(stated):  # noqa: PTH112 (These never raise.)
        folder = Folder(Path(os.path.normpath(stated)))
    return Scope(path, folder, folder.with_suffix(".txt"), settings=path)


def _whole_set(half: Path) -> Folder | None:
    names = half.resolve().parts[:-3:-1]
    levels = [level for level, name in enumerate(names, 1) if name.lower() in _HALVES]
    return Folder(Path(os.path.normpath(half.joinpath(*[".."] * levels[0])))) if levels else None
