"""Writing a catalog's pictures into a folder, with a product list that `Catalog.add` reads back."""

import os
import re
from collections import Counter
from pathlib import Path

from whatwhere.catalog import objects
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import read_picture
from whatwhere.datasets.product_lists import Product, product_list_text
from whatwhere.errors import ArgumentError, CatalogError
from whatwhere.recognition.reference import StoredPicture
from whatwhere.results import Progress
from whatwhere.storage import write_atomically

LIST = "products.csv"
_MAX_STEM = 50  # letters, of up to four bytes each
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)$", re.I)


def export(manifest: Manifest, folder: Path, progress: Progress | None) -> Path:
    """The list is written last, so an export that has one is whole."""
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise ArgumentError(f"{folder}: this is in use: export into a new or empty folder")
    labels, products, uses = objects.labels(manifest), [], Counter[str]()
    try:
        for done, label in enumerate(labels, 1):
            with manifest.reading():  # one object at a time, so that writers never wait long
                entry = objects.find(manifest, label)
                views = objects.views_of(manifest, label) if entry else []
                pictures = [read_picture(manifest, view) for view in views]
            for picture in pictures:
                uses[(stem := _stem(label)).casefold()] += 1
                number = uses[stem.casefold()]
                file, mask = _write(folder, stem if number == 1 else f"{stem}.{number}", picture)
                products.append(Product("", file, label, entry.metadata if entry else {}, mask))
            if progress is not None:
                progress(done, len(labels))
        folder.mkdir(parents=True, exist_ok=True)
        # Excel takes a file for UTF-8 only if it has a byte order mark.
        write_atomically(folder / LIST, [product_list_text(products).encode("utf-8-sig", "backslashreplace")])
    except OSError as error:
        raise CatalogError(f"{error.filename or folder}: cannot export: {error.strerror}") from error
    return folder / LIST


def _stem(label: str) -> str:
    """A label as a file's name on any system. It has no dot, so that a number can follow one."""
    stem = re.sub(r"[^\w-]+", "_", objects.normalise(label))[:_MAX_STEM]
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def _write(folder: Path, stem: str, picture: StoredPicture) -> tuple[Path, Path | None]:
    file, mask = Path("pictures", f"{stem}.jpg"), Path("masks", f"{stem}.png")
    for path, content in (file, picture.jpeg), (mask, picture.mask):
        if content is not None:
            (folder / path.parent).mkdir(parents=True, exist_ok=True)
            with (folder / path).open("xb") as output:
                output.write(content)
    return file, None if picture.mask is None else mask
