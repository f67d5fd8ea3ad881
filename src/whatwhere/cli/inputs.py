"""Opening what the command line names: pictures, catalogs, models and clusters."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import whatwhere as ww
from whatwhere.cli.options import LabelBy
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Record, failure
from whatwhere.errors import ImageError, WhatwhereError

if TYPE_CHECKING:
    from whatwhere.image import ImagePath

Answer = TypeVar("Answer")


def is_catalog(path: Path) -> bool:
    """Whether a stored catalog lies here."""
    from whatwhere.catalog.store.backends import MANIFEST

    return os.path.exists(path / MANIFEST)  # noqa: PTH110 (Path.exists raises where access is denied)


def open_catalog(path: Path, neural: bool | None = None) -> "ww.Catalog":
    """A stored catalog that exists. The library would take a mistyped path for an empty one."""
    catalog = ww.Catalog(path, neural)
    if not is_catalog(path):
        raise ww.CatalogError(f"{path}: there is no catalog here; `whatwhere add` makes one")
    return catalog


def open_objects(
    path: Path, label_by: LabelBy = "name", neural: bool | None = None, for_one_photo: bool = False
) -> "ww.Catalog":
    """A stored catalog, or one in memory of a picture or a folder of them."""
    from whatwhere.catalog.catalog import OneOffCatalog

    if is_catalog(path) or path.suffix == ".ww":
        return open_catalog(path, neural)
    if path.is_file() and is_model(path):
        raise ww.ModelError(f"{path}: this is a trained model: give it to `whatwhere detect` or `classify`")
    catalog = OneOffCatalog(neural) if for_one_photo else ww.Catalog(neural=neural)
    if path.exists():  # A mistyped path starts no download.
        catalog.ensure_weights()
    with progress_bar("Describing") as progress:
        catalog.add(path, label_by=label_by, progress=progress)
    if not catalog:
        raise ww.ImageError(f"{path}: none of its pictures can be used")
    return catalog


def open_model(path: Path) -> Any:
    """A classifier, a detector or a cascade."""
    if path.is_dir():
        use = (
            "a catalog is for `find`, `search` and `evaluate --catalog`"
            if is_catalog(path)
            else "the model comes first"
        )
        raise ww.ModelError(f"{path}: this is a folder, not a model's file: {use}")
    return ww.load(path)


def open_cluster(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    """The executor of a Dask cluster, or None for this machine's threads."""
    if scheduler is None:
        return nullcontext()
    from whatwhere.catalog.cluster import cluster

    return cluster(scheduler)


class Inputs:
    """Files and folders from the command line. A folder that gives no pictures fails in its place in the
    order.

    Attributes
    ----------
    arguments : list of Path
        The arguments without the folders that failed.
    pictures : list of ImagePath
        What the `arguments` hold.
    """

    def __init__(self, arguments: Iterable[Path]) -> None:
        from whatwhere.image import list_images

        self.arguments: list[Path] = []
        self.pictures: list[ImagePath] = []
        self._slots: list[Record | None] = []  # a folder's failure, or None for the next picture
        for argument in arguments:
            try:
                pictures = list_images(argument)
            except ImageError as error:
                misplaced = ImageError(f"{argument}: this is a catalog, which comes before the pictures")
                self._slots.append(failure(argument, misplaced if is_catalog(argument) else error))
            else:
                self.arguments.append(argument)
                self.pictures += pictures
                self._slots += [None] * len(pictures)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def paths(self) -> list[Path]:
        return [picture.path for picture in self.pictures]

    def in_order(self, records: Iterable[Record]) -> Iterator[Record]:
        """One record for each of the `pictures`, with the folders' failures put in between."""
        remaining = iter(records)
        yield from (slot or next(remaining) for slot in self._slots)
        yield from remaining  # A product list is one argument, and has a record for each row.

    def records(
        self, answers: Iterable[Answer | WhatwhereError], describe: Callable[[Path, Answer], Record]
    ) -> Iterator[Record]:
        """The records of each picture's answer or error. `describe` runs on all threads, as it may draw."""
        from whatwhere.simd import stream_in_parallel

        def record(answered: tuple[Path, Answer | WhatwhereError]) -> Record:
            path, answer = answered
            if isinstance(answer, WhatwhereError):
                return failure(path, answer)
            try:
                return {"image": str(path)} | describe(path, answer)
            except WhatwhereError as error:
                return failure(path, error)

        return self.in_order(stream_in_parallel(record, zip(self.paths, answers, strict=True)))


def is_model(path: Path) -> bool:
    """Whether this file is a saved model."""
    from whatwhere.storage.models import SIGNATURE
    from whatwhere.storage.outputs import has_signature

    return has_signature(path, rb"\A" + SIGNATURE)
