"""Which pictures are for training, validation and testing, and which of those parts to take."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from whatwhere.datasets.formats.yolo import SETTINGS_SUFFIXES, find_place, places_in, read_settings
from whatwhere.datasets.paths import DatasetFolder, is_within, parts_of, split_named
from whatwhere.datasets.tables import DatasetError, read_lines
from whatwhere.errors import ArgumentError

Split: TypeAlias = Literal["train", "val", "test"]
_FALLBACK_SPLITS = {"train": ["train"], "val": ["val", "test"], "test": ["test", "val"]}


def check_split(split: str) -> None:
    """Refuse what is not the name of a split."""
    if split not in _FALLBACK_SPLITS:
        raise ArgumentError(f"split must be one of {', '.join(_FALLBACK_SPLITS)}, got {split!r}")


def choose_split(path: Path, wanted: str, present: Collection[str]) -> str:
    """`wanted`, or else the held-out split that there is. The training split is the last resort."""
    for split in (*_FALLBACK_SPLITS[wanted], "train"):
        if split in present:
            return split
    raise DatasetError(
        f"{path}: it has no train split, only {' and '.join(sorted(present))}: "
        "to train on one of those, give its own folder or file"
    )


def log_split(path: Path, split: str, splits: Collection[Collection[str]]) -> None:
    """Log how many pictures were taken, and how many of them training and testing share."""
    taken = [each for each in splits if split in each]
    message = f"{path}: using the {split} split, {len(taken)} of {len(splits)} pictures"
    if shared := sum("train" in each and len(each) > 1 for each in taken):
        message += f", of which {shared} are listed both for training and for testing"
    logging.getLogger("whatwhere").warning("%s", message)


def listed_splits(folder: DatasetFolder, settings: Path | None) -> dict[Path, set[str]]:
    """Each picture's splits, by lists such as ``ImageSets/Main/val.txt``, ``data.yaml`` and ``obj.data``."""
    splits, stated_lists = defaultdict(set), defaultdict(set)
    for file in [settings] if settings else folder.with_suffix(*SETTINGS_SUFFIXES):
        home = () if settings else folder.parts(file)[:-1]
        for split, wanted, samples in _places(file, folder, home):
            if wanted[-1].endswith(".txt") and not samples:
                message = "%s: its %s list, %s, is missing"
                logging.getLogger("whatwhere").warning(message, file, split, wanted[-1])
            for sample in samples:
                if sample.suffix.lower() == ".txt" and wanted[-1].endswith(".txt"):
                    stated_lists[sample].add(split)
                else:
                    splits[sample].add(split if settings else folder.split_of(file) or split)
    by_name = {file: _split_listed_in(file, folder) for file in folder.with_suffix(".txt")}
    lists = {file: {name} for file, name in by_name.items() if name}
    for file, named in (lists | stated_lists).items():
        above = folder.split_of(file)  # In test/, a train.txt is for testing.
        for picture in _listed_in(file, folder):
            splits[picture] |= {above} if above else named
    return splits


def _listed_in(file: Path, folder: DatasetFolder) -> list[Path]:
    lines = ((at, line.strip()) for at, line in enumerate(read_lines(file), 1))
    names = [(at, name.strip('"')) for at, name in lines if name]  # Windows copies a path in quotes.
    pictures = [folder.find_picture(name, file) for _, name in names]
    if unknown := [line for line, picture in zip(names, pictures, strict=True) if picture is None]:
        message = "%s, line %d: %r is no picture of the set: give each line one path (such lines: %d)"
        logging.getLogger("whatwhere").warning(message, file, *unknown[0], len(unknown))
    return list(filter(None, pictures))


def _split_listed_in(file: Path, folder: DatasetFolder) -> str | None:
    name, parents = file.stem.lower(), folder.parts(file)[:-1]
    if not name.isalpha() or (parents[-2:-1] == ("imagesets",) and parents[-1] != "main"):
        return None  # These are VOC's lists for one class, and for other tasks.
    if folder.has_picture(name) or (name == "trainval" and file.with_stem("train").exists()):
        return None
    return split_named(name)


def _places(
    file: Path, folder: DatasetFolder, home: tuple[str, ...]
) -> Iterator[tuple[str, tuple[str, ...], list[Path]]]:
    """For each path in a settings file: its split, its parts, and the files of `folder` that it names."""
    settings = read_settings(file)
    for split in _FALLBACK_SPLITS:
        for written in filter(parts_of, places_in(settings, split)):
            place, wanted = find_place(file, settings, written), parts_of(written)
            if place and is_within(place, folder.path):
                yield split, wanted, folder.below(folder.parts_to(place))
            else:
                yield split, wanted, _named_by(wanted, folder, home)


def _named_by(wanted: tuple[str, ...], folder: DatasetFolder, home: tuple[str, ...]) -> list[Path]:
    """The files at or below `wanted`, relative to `home`. Leading parts are dropped until some match."""
    for start in range(len(wanted)):
        if files := folder.below(home + wanted[start:]):
            return files
    return []
