"""Pictures with a class each, by their folders or a table: what a classifier is trained and scored on."""

import logging
import os
from pathlib import Path

from whatwhere.datasets.class_tables import DEFAULT_NAME, pictures_by_class
from whatwhere.datasets.names import spelling
from whatwhere.datasets.paths import DatasetFolder, split_named
from whatwhere.datasets.splits import Split, check_split, choose_split
from whatwhere.datasets.tables import DatasetError
from whatwhere.image.io.files import SUFFIXES, entries_of


def read_classes(folder: str | os.PathLike, split: Split = "train") -> dict[str, list[Path]]:
    """The pictures of each subfolder, at any depth, under its name. Both are in order of name.

    Parameters
    ----------
    folder : path
        Or a table with the columns ``file`` and ``class``. A ``whatwhere-classes.csv`` in the folder, as
        ``whatwhere label --classes`` saves it, counts in place of the subfolders.
    split : "train", "val" or "test"
        The part to take if `folder` holds ``train/`` and ``test/`` or the like, which is logged.
        "val" and "test" stand in for each other. Only training needs more than one class.

    Raises
    ------
    DatasetError
        If there are too few classes, one is empty, or a picture is in none.
    """
    check_split(split)
    try:
        table = _table_of(Path(folder))
        path, taken = (table, None) if table else _split_folder(Path(folder), split)
        classes = pictures_by_class(table) if table else _by_subfolder(path)
    except OSError as error:
        raise DatasetError(f"{error.filename}: {error.strerror}") from error
    if len(classes) == 1 and split == "train":
        raise DatasetError(f"{path}: {min(classes)!r} is the only class: a classifier needs two or more")
    if path != Path(folder):
        source, count = table.name if table else f"the {taken} split", sum(map(len, classes.values()))
        logging.getLogger("whatwhere").warning("%s: using %s, %d pictures", folder, source, count)
    return dict(sorted(classes.items()))


def _table_of(path: Path) -> Path | None:
    """The labelling page leaves its table empty once no photo has a class."""
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv"):
        return path
    table = path / DEFAULT_NAME
    return table if table.is_file() and table.stat().st_size else None


def _by_subfolder(path: Path) -> dict[str, list[Path]]:
    classes = {spelling(each.name): DatasetFolder(each).pictures for each in _subfolders(path)}
    loose = [
        each for each in map(Path, entries_of(path)) if each.suffix.lower() in SUFFIXES and each.is_file()
    ]
    if not classes:
        raise DatasetError(
            f"{path}: it has no subfolders: put the pictures of each class in one of their own"
        )
    if loose:
        raise DatasetError(
            f"{loose[0]} is in no class: move it to a class's folder (such pictures: {len(loose)})"
        )
    for name, pictures in classes.items():
        if not pictures:
            raise DatasetError(f"{path / name}: this class has no pictures: add some, or remove the folder")
    return classes


def _subfolders(path: Path) -> list[Path]:
    return list(filter(Path.is_dir, map(Path, entries_of(path))))


def _split_folder(path: Path, wanted: str) -> tuple[Path, str | None]:
    """The folder of the classes, and its split. A ``train/`` beside ``bus/`` is a class, and no split."""
    subfolders = _subfolders(path)
    named = {each: split for each in subfolders if (split := split_named(each.name))}
    are_several = len(set(named.values())) > 1 and any(map(_subfolders, named))
    if not named or not (are_several or len(named) == len(subfolders)):
        return path, None
    split = choose_split(path, wanted, set(named.values()))
    first, *others = (each for each in named if named[each] == split)
    if others:
        raise DatasetError(
            f"{path}: {first.name} and {others[0].name} are both {split} splits: give one of them"
        )
    while [each.name for each in _subfolders(first)] == [first.name]:  # Archives often unpack so.
        first /= first.name
    return first, split
