"""The two layouts of a labelled folder: one for recognition, and one for retrieval."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from whatwhere.datasets.names import Names, pictures_in
from whatwhere.datasets.tables import DatasetError, read_table
from whatwhere.image import list_images

_TRUTH = "truth.csv"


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
    """

    objects: Path
    label_by: Literal["name", "folder"]
    truth: dict[Path, list[str]] = field(repr=False)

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
    rows = read_table(folder / _TRUTH, ["query", "object"])
    queries, objects = pictures_in(folder / "queries"), folder / "objects"
    by_folder = any(name and os.path.isdir(objects / name) for _, (_, name) in rows)  # noqa: PTH112 (never raises)
    known = known or _labels_in(objects, by_folder)

    truth: dict[Path, list[str]] = {}
    for place, (query, name) in rows:
        shown = truth.setdefault(queries.resolve(query, place).path, [])
        if name:
            shown.append(known.resolve(name, place))
    return RecognitionSet(objects, "folder" if by_folder else "name", truth)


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
    for place, (image, group) in read_table(folder / _TRUTH, ["image", "group"]):
        path, label = images.resolve(image, place)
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
