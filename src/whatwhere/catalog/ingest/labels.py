"""Expanding the argument of `Catalog.add` into pictures with labels."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, list_images, name_of

Images: TypeAlias = ImageLike | Iterable[ImageLike]
LabelBy: TypeAlias = Literal["name", "folder"]


class Source(NamedTuple):
    """A picture to add."""

    image: ImageLike
    label: str


def is_one_picture(images: Images) -> bool:
    """Whether `images` is a single picture, and not a folder or a list."""
    if isinstance(images, str | os.PathLike):
        return not os.path.isdir(images)  # noqa: PTH112 (Path.is_dir raises where access is denied)
    return isinstance(images, ImageLike) or not isinstance(images, Iterable)


def expand(images: Images) -> Iterator[tuple[ImageLike, str | None]]:
    """Each picture, folders opened, with the label that its name gives, if it has a name."""
    items: Any = [images] if isinstance(images, ImageLike) or not isinstance(images, Iterable) else images
    for image in items:
        if isinstance(image, str | os.PathLike):
            yield from list_images(image)
        elif isinstance(image, Source):
            yield image
        else:
            yield image, None


def label_pictures(images: Images, label: str | None, label_by: LabelBy) -> list[Source]:
    """Apply the labelling rules. Nothing is read but folders."""
    if label_by not in ("name", "folder"):
        raise ArgumentError(f"label_by must be 'name' or 'folder', got {label_by!r}")
    if label is not None:
        if not isinstance(label, str) or not label:
            raise ArgumentError(f"label must be text that is not empty, got {label!r}")
        if label_by != "name":
            raise ArgumentError("give either label or label_by, not both")
        return [Source(image, label) for image, _ in expand(images)]

    sources = []
    for image, name in expand(images):
        if name is None:
            raise ArgumentError(f"{name_of(image)}: a picture that is not a file needs label=...")
        sources.append(Source(image, name if label_by == "name" else _folder_of(image, name)))
    return sources


def _folder_of(image: ImageLike, name: str) -> str:
    """The path of its folder below the one given, or else the name of the folder that it lies in."""
    folder = Path(os.path.abspath(name_of(image))).parent  # noqa: PTH100 (resolve would follow links)
    return name.rpartition("/")[0] or folder.name or name
