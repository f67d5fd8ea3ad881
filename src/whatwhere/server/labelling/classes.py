"""The classes that a user has given to whole photos, kept in a table."""

import threading
from collections.abc import Iterable
from pathlib import Path

from whatwhere.datasets.annotations import class_name
from whatwhere.datasets.class_tables import COLUMNS, classes_by_name
from whatwhere.datasets.spreadsheets import csv_text
from whatwhere.datasets.tables import DatasetError, find_header, read_lines
from whatwhere.errors import ArgumentError
from whatwhere.server.labelling.files import LabelFile, photos_in


class ClassLabels:
    """A folder's photos and their classes.

    Attributes
    ----------
    photos : dict
        Each photo's path by its name.
    labelled : dict
        The class by name, also of photos that have left the folder. An edit replaces the dict.
    """

    def __init__(self, folder: Path, path: Path) -> None:
        self.photos, self.file, self._lock = photos_in(folder, path), LabelFile(path), threading.Lock()
        self.labelled = _read(path) if self.file.content else {}

    def set(self, names: Iterable[str], label: str) -> None:
        """Give photos a class, or none if `label` is blank, and save. If saving fails, nothing changes."""
        if len(label.strip().splitlines()) > 1:
            raise ArgumentError("a class's name must be one line")
        with self._lock:
            merged = self.labelled | dict.fromkeys(names, label.strip() and class_name(label))
            labelled = {name: each for name, each in sorted(merged.items()) if each}
            text = csv_text([dict(zip(COLUMNS, row, strict=True)) for row in labelled.items()])
            self.file.save(text.encode("utf-8-sig") if text else b"")
            self.labelled = labelled

    def present(self) -> dict[str, str]:
        """The classes of the photos that are in the folder."""
        return {name: label for name, label in self.labelled.items() if name in self.photos}


def _read(path: Path) -> dict[str, str]:
    header = find_header(path, read_lines(path), COLUMNS)
    if header.line != 1 or len(header.names) != len(COLUMNS):
        raise DatasetError(
            f"{path}: it holds more than the columns file and class, and will not be replaced: "
            "choose another file with --annotations"
        )
    return classes_by_name(path)
