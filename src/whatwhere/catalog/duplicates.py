"""Groups of duplicates as a person reviews them: each picture's path, size and kind, and the one to keep."""

import filecmp
import hashlib
import os
import warnings
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.ingest.sources import Source
from whatwhere.catalog.store.backends import MANIFEST
from whatwhere.errors import ImageError, WhatwhereError, WhatwhereWarning
from whatwhere.image import ImageLike, ImagePath, list_images, load
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.image.drawing import contact_sheet
from whatwhere.image.io.decoding import upright_size
from whatwhere.recognition.copies import Edit
from whatwhere.recognition.duplicates import DuplicateGroup, find_groups
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Progress

_IDENTICAL, _RESAVED = ("identical",), ("resaved",)
_MAX_SHEET_PICTURES = 100
_THUMBNAIL_SIDE = 320  # pixels


@dataclass(frozen=True)
class DuplicatePicture:
    """One picture of a group.

    Attributes
    ----------
    label : str
    size : (width, height)
        Of the original.
    edits : tuple of str
        How it differs from the keeper: "identical", "resaved", or any of "resized", "mirrored", "rotated",
        "cropped", "framed", "overlaid" and "screenshot". The keeper has none.
    path, file_size : Path and int, or None
        Its file, and that file's bytes. A catalog keeps neither.
    """

    label: str
    size: tuple[int, int]
    edits: tuple[str, ...] = ()
    path: Path | None = None
    file_size: int | None = None
    _image: ImageLike = field(default=b"", repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        file = {} if self.path is None else {"bytes": self.file_size, "path": str(self.path)}
        width, height = self.size
        return {"label": self.label, "edits": list(self.edits), "width": width, "height": height} | file


@dataclass(frozen=True)
class Duplicates(SelfShown):
    """The best picture to keep, and its `copies`, each of which was verified against it."""

    keeper: DuplicatePicture
    copies: list[DuplicatePicture]

    @property
    def labels(self) -> list[str]:
        """Of all its pictures, sorted."""
        return sorted(each.label for each in (self.keeper, *self.copies))

    def draw(self) -> Image.Image:
        """A contact sheet of the keeper and up to 99 copies, each with its size and kind."""
        shown = [self.keeper, *self.copies][:_MAX_SHEET_PICTURES]
        captions = [
            f"{', '.join(each.edits) or 'KEEP'}: {each.label}, {each.size[0]} x {each.size[1]}"
            for each in shown
        ]
        return contact_sheet([each._image for each in shown], captions, side=_THUMBNAIL_SIDE)

    _picture = draw

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        copies = [each.to_json() for each in self.copies]
        return {"labels": self.labels, "keeper": self.keeper.to_json(), "copies": copies}


def find_duplicates(
    pictures: Catalog | str | os.PathLike, progress: Progress | None = None
) -> list[Duplicates]:
    """The groups of copies in a folder or a catalog, sorted by their labels. Nothing is deleted.

    `Catalog.duplicates` says what a copy is. A file that cannot be compared is warned about. `progress` is
    called with ``(done, total)``.
    """
    if not isinstance(pictures, Catalog) and os.path.exists(Path(pictures, MANIFEST)):  # noqa: PTH110
        pictures = Catalog(pictures, neural=False)
    groups = (
        pictures._ask(_reviewed, progress)
        if isinstance(pictures, Catalog)
        else _in_folder(pictures, progress)
    )
    return sorted(groups, key=lambda group: group.labels)


def _reviewed(store: ReferenceStore, progress: Progress | None) -> list[Duplicates]:
    return [_review(store, group) for group in find_groups(store, progress)]


def _review(store: ReferenceStore, group: DuplicateGroup) -> Duplicates:
    kept, copies = store.picture(group.views[group.keeper]), []
    for label, edit in sorted(group.copies.items()):
        stored = store.picture(group.views[label])
        edits = tuple(str(each.name).lower() for each in Edit if each & edit)
        edits = edits or (_IDENTICAL if stored == kept else _RESAVED)
        copies.append(DuplicatePicture(label, stored.size, edits, _image=stored.jpeg))
    return Duplicates(DuplicatePicture(group.keeper, kept.size, _image=kept.jpeg), copies)


def _in_folder(folder: str | os.PathLike, progress: Progress | None) -> list[Duplicates]:
    """The catalog knows the files by number, so that no name can clash with another."""
    # Of equal pictures the first is kept: the least compressed, and then the one without " (1)" or " copy".
    files = sorted(_labelled(list_images(folder)), key=lambda file: (-_bytes_in(file.path), len(file.label)))
    catalog, report = Catalog(neural=False), progress or (lambda *_: None)
    with warnings.catch_warnings(action="ignore", category=WhatwhereWarning):
        outcomes = catalog.add(
            [Source(file.path, str(number)) for number, file in enumerate(files)],  # type: ignore[misc]
            progress=lambda done, total: report(done, 2 * total),
        ).outcomes
    refused = [(file, outcome.error) for file, outcome in zip(files, outcomes, strict=True) if outcome.error]
    groups = _identical(refused)
    if not catalog and not groups:
        raise ImageError(f"{os.fspath(folder)}: none of its pictures can be used")

    total = 2 * len(files)
    for group in catalog._ask(_reviewed, lambda done, compared: report(total - compared + done, total)):
        keeper = _as_file(group.keeper, files[int(group.keeper.label)])
        copies = [_as_file(each, files[int(each.label)], keeper.path) for each in group.copies]
        groups.append(Duplicates(keeper, sorted(copies, key=lambda each: each.label)))
    return groups


def _labelled(files: list[ImagePath]) -> list[ImagePath]:
    """Files that would share a label, such as X.jpg and X.heic, keep their suffixes."""
    uses = Counter(name for path, label in files for name in (label, label + path.suffix))
    return [ImagePath(path, label + path.suffix * (uses[label] > 1)) for path, label in files]


def _as_file(picture: DuplicatePicture, file: ImagePath, keeper: Path | None = None) -> DuplicatePicture:
    edits = picture.edits
    if keeper is not None and edits == _IDENTICAL and not filecmp.cmp(keeper, file.path, shallow=False):
        edits = _RESAVED  # The pixels are the same, but one may have lost its EXIF.
    return replace(picture, label=file.label, edits=edits, path=file.path, file_size=_bytes_in(file.path))


def _identical(refused: list[tuple[ImagePath, WhatwhereError]]) -> list[Duplicates]:
    """The groups of byte-identical files among those with too little detail. The others are warned about."""
    by_content, groups = defaultdict(list), []
    for file, error in refused:
        by_content[_digest(file.path) or file.path].append((file, error))
    for (first, error), *others in by_content.values():
        if others:
            picture = DuplicatePicture("", upright_size(first.path), _image=first.path)
            copies = [_as_file(replace(picture, edits=_IDENTICAL), file) for file, _ in others]
            groups.append(Duplicates(_as_file(picture, first), copies))
        else:
            warnings.warn(str(error), WhatwhereWarning, stacklevel=4)
    return groups


def _digest(path: Path) -> bytes | None:
    """The hash of a picture's file. None if it is unreadable, as two broken files are no copies."""
    with suppress(OSError, ImageError):
        load(path, max_side=_THUMBNAIL_SIDE)
        return hashlib.sha256(path.read_bytes()).digest()
    return None


def _bytes_in(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
