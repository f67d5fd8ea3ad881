"""Reading a set of boxes, in whichever format and layout it has.

Every annotation file is read, and its pictures are found. Where the other pictures lie tells whether they
are crops, background or no part of the set. One split is then taken, and only its pictures are opened.
"""

import gc
import logging
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from whatwhere.datasets.annotations import ImageAnnotation, class_name
from whatwhere.datasets.box_sets import UNNAMED, BoxSet
from whatwhere.datasets.clipping import boxed_pictures
from whatwhere.datasets.formats.coco import read_coco, read_coco_results
from whatwhere.datasets.formats.coco_scanner import read_json_scanning
from whatwhere.datasets.formats.csv_boxes import CSV_SUFFIXES, read_csv_boxes
from whatwhere.datasets.formats.labelme import is_labelme, read_labelme
from whatwhere.datasets.formats.voc_imglab import read_xml
from whatwhere.datasets.formats.yolo import read_yolo
from whatwhere.datasets.paths import DatasetFolder, split_named
from whatwhere.datasets.scope import Scope, scope_of
from whatwhere.datasets.splits import Split, check_split, choose_split, listed_splits, log_split
from whatwhere.datasets.tables import DatasetError, read_json
from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.image.io.decoding import upright_size

_POSITIVES = re.compile(r"pos(itives?)?")
_NEGATIVES = re.compile(r"neg(atives?)?")
_FORMATS = (
    "COCO or LabelMe JSON, Pascal VOC, CVAT or imglab XML, YOLO labels, "
    "a UTF-8 CSV with the columns filename,xmin,ymin,xmax,ymax,class, or a folder positives/"
)


class _Sample(NamedTuple):
    """A picture of the set. It is `missing` if only its name is known. A crop has a `crop_label`."""

    path: Path
    entry: ImageAnnotation
    missing: bool = False
    crop_label: str | None = None


def read_boxes(path: str | os.PathLike, split: Split = "train") -> BoxSet:
    """Read COCO, Pascal VOC, YOLO, LabelMe, CVAT, dlib's imglab, a CSV of boxes, or ``positives/``.

    Boxes are clipped to their picture. A box without area, and a picture that is missing or unreadable, are
    skipped with a warning. ``docs/recognition/datasets.md`` lists the layouts.

    Parameters
    ----------
    path : path
        A folder, or an annotation file.
    split : "train", "val" or "test"
        The part to take if `path` holds several, which is logged. "val" and "test" stand in for each other.

    Raises
    ------
    DatasetError
        If there are no annotations, or they are damaged or could be read in several ways.
    """
    check_split(split)
    with _without_collection():
        return _opened(*_samples(path, split))


@contextmanager
def _without_collection() -> Iterator[None]:
    """A large set is millions of containers without cycles, which the collector would search many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _samples(path: str | os.PathLike, split: Split) -> tuple[list[_Sample], str | None]:
    """Those of one split in the order of their names, and which split that is."""
    try:
        scope = scope_of(Path(path))
        samples = _annotated(scope)
        samples += _unannotated(scope, samples)
        if not any(sample.entry.has_boxes or sample.crop_label for sample in samples):
            raise DatasetError(f"{path}: there are no boxes or crops in it: it needs {_FORMATS}")
        samples, taken = _in_split(scope, samples, split)
    except OSError as error:
        raise DatasetError(f"{error.filename}: {error.strerror}") from error
    samples.sort(key=lambda sample: scope.folder.name_of(sample.path))
    _refuse_conflicts(samples, path)
    return samples, taken


def _annotated(scope: Scope) -> list[_Sample]:
    readers = {".json": _read_json_entries, ".xml": read_xml}
    files = [(file, file.suffix.lower()) for file in scope.annotations]
    entries = [entry for file, suffix in files if suffix in readers for entry in readers[suffix](file)]
    entries += read_yolo([file for file, suffix in files if suffix == ".txt"], scope.folder, scope.settings)
    tables = [file for file, suffix in files if suffix in CSV_SUFFIXES]
    if tables and any(entry.has_boxes for entry in entries):  # Such a table is mostly a copy, or predictions.
        message = "%s is not read, as other files hold boxes: to use it, give it in place of %s"
        logging.getLogger("whatwhere").warning(message, tables[0], scope.path)
    else:
        entries += [entry for table in tables for entry in read_csv_boxes(table)]
    if not entries:  # Beside annotations, such a file holds predictions.
        results = (file for file, suffix in files if suffix == ".json")
        entries = [entry for file in results for entry in read_coco_results(file, read_json(file))]
    samples = []
    for entry in entries:
        for name in entry.names:
            if found := scope.folder.find_picture(name, entry.source):
                break
        sample = _Sample(found or entry.source.parent / entry.names[-1], entry, found is None)
        if scope.holds(sample.path):
            samples.append(sample)
    return _without_superseded(samples)


def _read_json_entries(file: Path) -> list[ImageAnnotation]:
    content = read_json_scanning(file)
    return read_labelme(file, content) if is_labelme(content) else read_coco(file, content)


def _without_superseded(samples: list[_Sample]) -> list[_Sample]:
    """People keep a labelling tool's own files beside those that they converted for training."""
    if not any(sample.entry.is_fallback for sample in samples):
        return samples
    converted = {sample.path: sample.entry.source for sample in samples if not sample.entry.is_fallback}
    if superseded := [sample for sample in samples if sample.entry.is_fallback and sample.path in converted]:
        message = "%s is used in place of %s (such pictures: %d)"
        first = superseded[0]
        logging.getLogger("whatwhere").warning(
            message, converted[first.path], first.entry.source, len(superseded)
        )
    return [sample for sample in samples if not (sample.entry.is_fallback and sample.path in converted)]


def _unannotated(scope: Scope, annotated: list[_Sample]) -> list[_Sample]:
    if scope.is_one_file:
        return []
    folder, known = scope.folder, {sample.path for sample in annotated}
    if not (others := [each for each in folder.pictures if each not in known and scope.holds(each)]):
        return []
    labelled_folders = {sample.path.parent for sample in annotated if sample.entry.has_own_file}
    boxed_folders = {sample.path.parent for sample in annotated if sample.entry.has_boxes}
    samples, left_out = [], []
    for picture in others:
        parents, label = folder.parts(picture)[:-1], _crop_label(picture, folder)
        if label and picture.parent not in boxed_folders:
            samples.append(_Sample(picture, ImageAnnotation(picture, []), crop_label=label))
        elif not label and (
            any(map(_NEGATIVES.fullmatch, parents))
            or picture.parent in labelled_folders
            or (labelled_folders and "images" in parents and not scope.is_part)
        ):
            samples.append(_Sample(picture, ImageAnnotation(picture, [])))
        else:
            left_out.append(picture)
    if left_out and not scope.is_part and (annotated or samples):
        message = "%s is in no annotation file, so it is left out (such pictures: %d)"
        logging.getLogger("whatwhere").warning(message, left_out[0], len(left_out))
    return samples


def _crop_label(picture: Path, folder: DatasetFolder) -> str | None:
    """A crop's class: its folder below ``positives/``, or below the split's folder there."""
    if not any(map(_POSITIVES.fullmatch, folder.parts(picture)[:-1])):
        return None
    parents = picture.relative_to(folder.path).parts[:-1]
    for depth, name in enumerate(parents, 1):
        if _POSITIVES.fullmatch(name.lower()):
            below = parents[depth:]
            if below and split_named(below[0]):
                siblings = folder.path.joinpath(*parents[:depth]).iterdir()
                below = below[len({split_named(each.name) for each in siblings} - {None}) > 1 :]
            return class_name(below[0]) if below else UNNAMED
    return None


def _in_split(scope: Scope, samples: list[_Sample], wanted: str) -> tuple[list[_Sample], str | None]:
    if scope.is_one_split:
        return samples, None
    folder, listed = scope.folder, listed_splits(scope.folder, scope.settings)
    splits = [_splits_of(sample, folder, listed) for sample in samples]
    if set().union(*splits) <= {"train"} and not all(splits):
        return samples, None
    has_training = any("train" in each for each in splits)
    for sample, each in zip(samples, splits, strict=True):
        is_shared_negative = any(map(_NEGATIVES.fullmatch, folder.parts(sample.path)[:-1]))
        if not each and (is_shared_negative or not has_training):
            each.add("train")
    pairs = list(zip(samples, splits, strict=True))
    present = set().union(*(each for sample, each in pairs if sample.entry.has_boxes or sample.crop_label))
    if not present:
        raise DatasetError(f"{scope.path}: none of its splits holds a picture with boxes")
    taken = choose_split(scope.path, wanted, present)
    by_picture: dict[Path, set[str]] = defaultdict(set)
    for sample, each in pairs:
        by_picture[sample.path] |= each
    log_split(scope.path, taken, by_picture.values())
    return [sample for sample, each in pairs if taken in each], taken


def _splits_of(sample: _Sample, folder: DatasetFolder, listed: dict[Path, set[str]]) -> set[str]:
    """A picture's splits: as its entry states, else by its file's name, by a list, or by its folders."""
    if sample.entry.split:
        return {sample.entry.split}
    source = sample.entry.source
    is_shared_file = sample.entry.names and not sample.entry.has_own_file
    if is_shared_file and (split := folder.split_of(source) or split_named(source.stem)):
        return {split}
    if listed and sample.path in listed:
        return listed[sample.path]
    by_folders = folder.splits_above(source) or folder.splits_above(sample.path)
    if sample.crop_label and split_named(sample.crop_label):
        by_folders = by_folders[:-1]  # That folder is a class, such as "train".
    return set(by_folders[:1])


def _refuse_conflicts(samples: list[_Sample], path: str | os.PathLike) -> None:
    if all(sample.missing for sample in samples if sample.entry.has_boxes or sample.crop_label):
        first = next(sample for sample in samples if sample.missing)
        raise DatasetError(
            f"{first.entry.source}: none of the pictures is there, such as {first.path.name!r}"
        )
    described: dict[Path, ImageAnnotation] = {}
    for picture, entry, *_ in samples:
        if (other := described.setdefault(picture, entry)) is not entry:
            if other.source == entry.source:
                raise DatasetError(f"{entry.source}: it lists {picture} twice")
            raise DatasetError(
                f"{picture} is annotated both in {other.source} and in {entry.source}: "
                f"keep one, or give its file or folder in place of {path}"
            )


def _opened(samples: list[_Sample], split: str | None) -> BoxSet:
    opened, crops, ids_by_file = [], defaultdict(list), {}
    for path, entry, missing, crop_label in samples:
        try:
            if missing:
                raise ImageError(f"{entry.source}: its picture {path.name!r} is missing")
            size = upright_size(path)
        except ImageError as error:
            warnings.warn(str(error), WhatwhereWarning, stacklevel=3)
            continue
        if crop_label:
            crops[crop_label].append(path)
        else:
            opened.append((path, size, entry))
            ids_by_file[entry.source] = entry.category_ids
    category_ids = {name: key for ids in ids_by_file.values() for name, key in ids.items()}
    return BoxSet(boxed_pictures(opened), dict(sorted(crops.items())), category_ids, split)
