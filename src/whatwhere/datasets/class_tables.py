"""A table with the class of each picture, as ``whatwhere label --classes`` saves it."""

import unicodedata
import warnings
from collections import defaultdict
from pathlib import Path

from whatwhere.datasets.annotations import DatasetWarning, class_name
from whatwhere.datasets.spreadsheets import unescape_formula
from whatwhere.datasets.tables import DatasetError, read_table

DEFAULT_NAME = "whatwhere-classes.csv"
COLUMNS = "file", "class"


def classes_by_name(table: Path) -> dict[str, str]:
    """The class of each picture that has one, by its path from the table's folder."""
    classes: dict[str, str] = {}
    for place, cells in read_table(table, COLUMNS):
        name, label = (";".join(map(unescape_formula, cell.split(";"))) for cell in cells)
        if label and classes.setdefault(name, label) != label:
            raise DatasetError(f"{place}: {name!r} has another class above")
    return classes


def pictures_by_class(table: Path) -> dict[str, list[Path]]:
    """The table keeps the rows of photos that have left its folder, so those are passed over."""
    classes: dict[Path, str] = {}
    missing = []
    for name, label in sorted(classes_by_name(table).items()):
        if (path := _file_named(table.parent, name)) is None:
            missing.append(name)
        elif path == table.parent / name or path not in classes:  # The page writes the exact name.
            classes[path] = class_name(label)
    if not classes:
        raise DatasetError(f"{table}: no row gives a class to a picture, by its path from this folder")
    if missing:
        message = f"{table}: {missing[0]!r} is not there, and is left out (such pictures: {len(missing)})"
        warnings.warn(message, DatasetWarning, stacklevel=3)
    pictures = defaultdict(list)
    for path, label in classes.items():
        pictures[label].append(path)
    return pictures


def _file_named(folder: Path, name: str) -> Path | None:
    """A table from Windows has backslashes, and macOS decomposes accents in the table or on the disk."""
    respelled = (unicodedata.normalize(form, name).replace("\\", "/") for form in ("NFC", "NFD"))
    return next(filter(Path.is_file, (folder / each for each in (name, *respelled))), None)
