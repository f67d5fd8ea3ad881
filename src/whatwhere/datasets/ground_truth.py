"""The two layouts of a labelled folder: one for recognition, and one for retrieval."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from whatwhere.datasets.annotations import class_name
from whatwhere.datasets.formats.csv_boxes import MAX_FRACTION
from whatwhere.datasets.names import Names, pictures_in
from whatwhere.datasets.tables import (
    DatasetError,
    Row,
    find_header,
    read_lines,
    read_numbers,
    read_rows,
    read_table,
)
from whatwhere.image import list_images

_TRUTH = "truth.csv"
_OTHERS = "others.csv"
_BOX_COLUMNS = "xmin", "ymin", "xmax", "ymax"

_Box = tuple[float, float, float, float]


class TrueBox(NamedTuple):
    """A marked thing. Its `box` is like `Detection.box`, and its `label` is None if the catalog lacks it."""

    label: str | None
    box: _Box


@dataclass(frozen=True)
class RecognitionSet:
    """Reference pictures, and photos in which to find them.

    Attributes
    ----------
    objects : Path
        The folder of reference pictures.
    label_by : "name" or "folder"
        How `Catalog.add` gives them the labels that the truth uses.
    truth : dict
        For each photo, a label for each instance that it shows.
    boxes : dict
        For each photo in which something is marked, a list of `TrueBox`.
    """

    objects: Path
    label_by: Literal["name", "folder"]
    truth: dict[Path, list[str]] = field(repr=False)
    boxes: dict[Path, list[TrueBox]] = field(default_factory=dict, repr=False)

    @property
    def queries(self) -> list[Path]:
        """The photos, in the order of `truth`."""
        return list(self.truth)


@dataclass(frozen=True)
class RetrievalSet:
    """Pictures in groups, each of which should bring up the rest of its group.

    Attributes
    ----------
    images : Path
        The folder of pictures. Those in no group are only there to distract.
    truth : dict
        For each picture that shares a group, the labels of that group, its own first.
    """

    images: Path
    truth: dict[Path, list[str]] = field(repr=False)

    @property
    def queries(self) -> list[Path]:
        """The pictures that share a group, in the order of `truth`."""
        return list(self.truth)


def read_dataset(
    folder: str | os.PathLike, labels: Collection[str] | None = None
) -> RecognitionSet | RetrievalSet:
    """Read ``truth.csv`` beside ``objects/`` and ``queries/``, or beside ``images/``.

    The boxes of a recognition folder are read too, from ``truth.csv`` and from ``others.csv`` if it has one.

    Parameters
    ----------
    labels : collection of str, optional
        The labels of a catalog that stands in for the reference pictures.

    Raises
    ------
    DatasetError
        If something is missing, or a line of the table is unclear.
    """
    folder = Path(folder)
    known = None if labels is None else Names(zip(labels, labels, strict=True), "in the catalog")
    if (folder / "queries").is_dir():
        return _read_recognition(folder, known)
    if (folder / "images").is_dir():
        return _read_retrieval(folder, known)
    problem = "there is neither queries/ nor images/ in it" if folder.is_dir() else "no such folder"
    raise DatasetError(f"{folder}: {problem}")


def _read_recognition(folder: Path, known: Names[str] | None) -> RecognitionSet:
    rows = _read_boxed_rows(folder / _TRUTH, ["query", "object"])
    queries, objects = pictures_in(folder / "queries"), folder / "objects"
    by_folder = any(name and os.path.isdir(objects / name) for _, (_, name), _ in rows)  # noqa: PTH112 (never raises)
    known = known or _labels_in(objects, by_folder)

    truth: dict[Path, list[str]] = {}
    boxes: dict[Path, list[TrueBox]] = {}
    for place, (query, name), box in rows:
        photo, label = queries.resolve(query, place).path, known.resolve(name, place) if name else None
        truth.setdefault(photo, []).extend([] if label is None else [label])
        if box:
            boxes.setdefault(photo, []).append(TrueBox(label, box))
    if boxes and (folder / _OTHERS).exists():
        for place, (query,), box in _read_boxed_rows(folder / _OTHERS, ["query"]):
            if not box:
                raise DatasetError(f"{place}: there is no box: give {','.join(_BOX_COLUMNS)} in every row")
            if (photo := queries.resolve(query, place).path) in truth:
                boxes.setdefault(photo, []).append(TrueBox(None, box))
    return RecognitionSet(objects, "folder" if by_folder else "name", truth, boxes)


def _read_boxed_rows(path: Path, columns: list[str]) -> list[tuple[str, list[str], _Box | None]]:
    """Each row's place, its cells under `columns`, and its box if it has one."""
    lines = read_lines(path)
    header = find_header(path, lines, columns)
    header = header._replace(
        names=[re.sub(r"^([xy])[\W_](min|max)$", r"\1\2", name) for name in header.names]
    )
    box_columns = [name for name in _BOX_COLUMNS if name in header.names]
    if 0 < len(box_columns) < len(_BOX_COLUMNS):
        raise DatasetError(f"{path}, line {header.line}: a box needs the columns {','.join(_BOX_COLUMNS)}")
    rows, count = read_rows(path, lines, header, [*columns, *box_columns]), len(columns)
    boxed = [Row(place, cells[count:]) for place, cells in rows if any(cells[count:])]
    numbers = read_numbers(boxed, box_columns, header.delimiter == ";")
    if numbers and max(map(max, numbers)) <= MAX_FRACTION:
        raise DatasetError(f"{boxed[0].place}: the boxes look like fractions of the picture: give pixels")

    boxes = {}
    for (place, _), (left, top, right, bottom) in zip(boxed, numbers, strict=True):
        if right <= left or bottom <= top:
            raise DatasetError(f"{place}: xmax and ymax must be greater than xmin and ymin")
        boxes[place] = left - 0.5, top - 0.5, right - 0.5, bottom - 0.5  # Tables count from a pixel's corner.
    return [(place, cells[:count], boxes.get(place)) for place, cells in rows]


def _labels_in(objects: Path, by_folder: bool) -> Names[str]:
    if not objects.is_dir():
        raise DatasetError(f"{objects}: no such folder, and no catalog was given in its place")
    labels = [label.rpartition("/")[0] if by_folder else label for _, label in list_images(objects)]
    named = [(prefix + label, label) for label in labels for prefix in ("", f"{objects.name}/")]
    return Names(named, f"a folder in {objects}, as other objects are" if by_folder else f"in {objects}")


def _read_retrieval(folder: Path, known: Names[str] | None) -> RetrievalSet:
    images = pictures_in(folder / "images")
    group_of: dict[Path, str] = {}
    members: dict[str, dict[str, str]] = defaultdict(dict)  # It holds each label's line, by group.
    label_of = {}
    for place, (image, written) in read_table(folder / _TRUTH, ["image", "group"]):
        path, label = images.resolve(image, place)
        group = written and class_name(written)
        if group_of.setdefault(path, group) != group:
            raise DatasetError(f"{place}: {image!r} is already in group {group_of[path]!r}")
        if group:
            label_of[path] = known.resolve(label, place) if known else label
            members[group][label_of[path]] = place

    groups = {path: sorted(members[group_of[path]], key=label.__ne__) for path, label in label_of.items()}
    truth = {path: labels for path, labels in groups.items() if len(labels) > 1}
    if not truth:
        raise DatasetError(f"{folder / _TRUTH}: no group has two pictures")
    if lone := [(place, group) for group, at in members.items() if len(at) == 1 for place in at.values()]:
        message = "%s: group %r has only one picture, so it is not scored (such groups: %d)"
        logging.getLogger("whatwhere").warning(message, *lone[0], len(lone))
    return RetrievalSet(folder / "images", truth)
