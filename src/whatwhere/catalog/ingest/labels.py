"""Expanding the argument of `Catalog.add` into pictures with labels."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from whatwhere.catalog import objects
from whatwhere.catalog.ingest.sources import Source
from whatwhere.errors import ArgumentError, WhatwhereWarning
from whatwhere.image import ImageLike, list_images, name_of
from whatwhere.image.io.files import is_spreadsheet

Images: TypeAlias = ImageLike | Iterable[ImageLike]
LabelBy: TypeAlias = Literal["name", "folder"]


class Labelled(NamedTuple):
    """The pictures to add, and the metadata keys that have a column in a product list among them."""

    sources: list[Source]
    keys: set[str]


def is_one_picture(images: Images) -> bool:
    """Whether `images` is a single picture, and not a folder or a list."""
    if isinstance(images, str | os.PathLike):
        # Path.is_dir raises where access is denied.
        return not (os.path.isdir(images) or is_spreadsheet(images))  # noqa: PTH112
    return isinstance(images, ImageLike) or not isinstance(images, Iterable)


def expand(images: Images) -> Iterator[tuple[ImageLike, str | None]]:
    """Each picture, folders opened, with the label that its name gives, if it has a name."""
    items: Any = [images] if isinstance(images, ImageLike) or not isinstance(images, Iterable) else images
    for image in items:
        if isinstance(image, str | os.PathLike):
            yield from list_images(image)
        elif isinstance(image, Source):
            yield image.image, image.label
        else:
            yield image, None


def label_pictures(
    images: Images, label: str | None, label_by: LabelBy, label_column: str | None = None
) -> Labelled:
    """Apply the labelling rules. Nothing is read but folders and product lists."""
    if label_by not in ("name", "folder"):
        raise ArgumentError(f"label_by must be 'name' or 'folder', got {label_by!r}")
    if label is not None:
        objects.check_label(label)
        if label_by != "name":
            raise ArgumentError("give either label or label_by, not both")

    sources: list[Source] = []
    keys: set[str] = set()
    for image, name in expand(images):
        if isinstance(image, Path) and is_spreadsheet(image):
            if label is not None or label_by != "name":
                raise ArgumentError(
                    f"{image}: a product list has its own labels: choose them with label_column"
                )
            listed = read_list(image, label_column)
            sources += listed.sources
            keys |= listed.keys
        elif label is not None:
            sources.append(Source(image, label, is_view=True))
        elif name is None:
            raise ArgumentError(f"{name_of(image)}: a picture that is not a file needs label=...")
        elif label_by == "folder":
            sources.append(Source(image, _folder_of(image, name), is_view=True))
        else:
            sources.append(Source(image, name))
    if label_column is not None and not any(source.row for source in sources):
        raise ArgumentError("label_column is for a product list, and none is given")
    return Labelled(sources, keys)


def _warn(message: str) -> None:
    warnings.warn(message, WhatwhereWarning, stacklevel=5)


def read_list(
    path: Path,
    label_column: str | None,
    find_picture: Callable[[str], Path] | None = None,
    warn: Callable[[str], None] = _warn,
) -> Labelled:
    """Rows with one label are views of one object, and share their metadata."""
    from whatwhere.datasets.product_lists import read_product_list  # `find` does not need its imports.

    listed, sources = read_product_list(path, label_column, find_picture), []
    by_label: dict[str, dict[str, Any]] = defaultdict(dict)
    for row, picture, label, metadata, mask, problem in listed.products:
        shared = by_label[label]
        try:
            for key, value in objects.as_stored(metadata).items():
                if shared.setdefault(key, value) != value:
                    warn(f"{row}: an earlier row gave {label!r} another {key!r}, so {value!r} is left out")
        except ArgumentError as error:
            problem = str(error)
        sources.append(Source(picture or row, label, True, shared, mask, row=row, problem=problem))
    return Labelled(sources, set(listed.keys))


def _folder_of(image: ImageLike, name: str) -> str:
    """The path of its folder below the one given, or else the name of the folder that it lies in."""
    folder = Path(os.path.abspath(name_of(image))).parent  # noqa: PTH100 (resolve would follow links)
    return name.rpartition("/")[0] or folder.name or name
