"""A table with the class of each picture, as ``whatwhere label --classes`` saves it."""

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
    pictures, missing = defaultdict(list), []
    for name, label in sorted(classes_by_name(table).items()):
        if (table.parent / name).is_file():
            pictures[class_name(label)].append(table.parent / name)
        else:
            missing.append(name)
    if not pictures:
        raise DatasetError(f"{table}: no row gives a class to a picture, by its path from this folder")
    if missing:
        message = f"{table}: {missing[0]!r} is not there, and is left out (such pictures: {len(missing)})"
        warnings.warn(message, DatasetWarning, stacklevel=3)
    return pictures
