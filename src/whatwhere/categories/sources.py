"""Named pictures from a folder, a list, a dictionary or a catalog, each read only when it is needed."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, list_images, load_masked, name_of


@runtime_checkable
class StoredImages(Protocol):
    """What is needed of a `Catalog`."""

    @property
    def is_neural(self) -> bool: ...

    def snapshot(self) -> Any: ...

    def objects(self) -> Sequence[Any]: ...

    def picture(self, label: str, view: int = 0) -> Any: ...


PictureSource: TypeAlias = (
    "str | os.PathLike | Iterable[ImageLike] | Mapping[str, ImageLike] | StoredImages | ImageCollection"
)


class ImageCollection:
    """Labelled pictures, which are read on demand.

    Files are labelled as in a catalog, or by their paths where two would share a label. Any other image in a
    list is labelled by its position.

    Attributes
    ----------
    labels : list of str
        One for each picture. Only a catalog's repeat, once a view.
    sources : list
        Each image as it was given, or the number of a catalog's view.
    catalog : Catalog or None
    """

    labels: list[str]
    sources: list[Any]

    def __init__(self, pictures: PictureSource) -> None:
        self.catalog: StoredImages | None = None
        entries: list[tuple[str, Any]]
        if isinstance(pictures, ImageCollection):
            self.catalog, entries = (
                pictures.catalog,
                list(zip(pictures.labels, pictures.sources, strict=True)),
            )
        elif isinstance(pictures, StoredImages):
            self.catalog = pictures
            entries = [(each.label, view) for each in pictures.objects() for view in range(each.views)]
        elif isinstance(pictures, Mapping):
            entries = [(str(label), image) for label, image in pictures.items()]
        else:
            entries = _named([pictures] if isinstance(pictures, str | os.PathLike) else pictures)
        self.labels, self.sources = [label for label, _ in entries], [source for _, source in entries]

    def __len__(self) -> int:
        return len(self.labels)

    def image(self, number: int) -> ImageLike:
        if self.catalog is None:
            return self.sources[number]
        stored = self.catalog.picture(self.labels[number], self.sources[number])
        return stored.jpeg if stored.mask is None else load_masked(stored.jpeg, stored.mask, colour=True)


def _named(images: Iterable[ImageLike]) -> list[tuple[str, ImageLike]]:
    if isinstance(images, ImageLike) or not isinstance(images, Iterable):
        raise ArgumentError(
            f"expected a folder, a catalog, or a list or dictionary of images: {name_of(images)}"
        )
    entries: list[tuple[str, ImageLike]] = []
    for position, image in enumerate(images):
        if isinstance(image, str | os.PathLike):
            entries += [(label, path) for path, label in list_images(image)]
        else:
            entries.append((str(position), image))
    uses = Counter(label for label, _ in entries)
    return [
        (name_of(image) if uses[label] > 1 and isinstance(image, os.PathLike) else label, image)
        for label, image in entries
    ]
