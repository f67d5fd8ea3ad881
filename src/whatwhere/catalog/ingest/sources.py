"""A picture to add with all that goes with it, and the digest by which a catalog knows it again."""

import hashlib
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from whatwhere.catalog.objects import normalise
from whatwhere.catalog.reports import RemovedView
from whatwhere.catalog.store.manifest import to_blob
from whatwhere.catalog.store.origins import NO_FILE
from whatwhere.errors import ImageError, WhatwhereError
from whatwhere.image import ImageLike, load
from whatwhere.image.batch import SerialisedImage


class Source(NamedTuple):
    """A picture to add."""

    image: ImageLike
    label: str
    is_view: bool = False  # Its label was given on purpose, so it may join other pictures under it.
    metadata: Mapping[str, Any] = MappingProxyType({})
    mask: ImageLike | None = None
    region: Sequence[float] | None = None
    row: str = ""  # of a product list, for messages
    problem: str | None = None  # with that row
    replaces: int | None = None  # the id of a view
    restores: RemovedView | None = None

    @property
    def file(self) -> bytes:
        """What the catalog records as its origin."""
        is_file = isinstance(self.image, str | os.PathLike) and self.region is None
        return to_blob(normalise(Path(os.fsdecode(self.image)).name)) if is_file else NO_FILE  # type: ignore[arg-type]

    def refusal(self, error: WhatwhereError) -> WhatwhereError:
        """The error with its row, and without the traceback, which holds the pixels."""
        return type(error)(f"{self.row}: {error}" if self.row else str(error))


class Content(NamedTuple):
    """A source, read. `as_exported` is the length and checksum that its view has, if `export` wrote it."""

    picture: SerialisedImage
    mask: SerialisedImage | None
    digest: bytes
    as_exported: tuple[int, int] | None = None


class SourceReader:
    """Reads sources. Those without a mask of their own get `mask`, which is read once."""

    def __init__(self, mask: ImageLike | None = None) -> None:
        self._mask = _read_mask(mask)

    def read(self, source: Source) -> Content:
        if source.problem is not None:
            raise ImageError(source.problem)
        picture = SerialisedImage.of(source.image)
        if source.restores is not None:
            return Content(picture, None, source.restores.digest)
        mask, prefix = self._mask if source.mask is None else _read_mask(source.mask)
        prefix += b"" if source.region is None else repr(tuple(map(float, source.region))).encode()
        as_exported, mask_bytes = None, mask.content if mask else b""
        if source.row and isinstance(picture.content, bytes) and isinstance(mask_bytes, bytes):
            as_exported = len(picture.content), zlib.crc32(mask_bytes, zlib.crc32(picture.content))
        return Content(picture, mask, _digest(picture, prefix), as_exported)


def _read_mask(mask: ImageLike | None) -> tuple[SerialisedImage | None, bytes]:
    if mask is None:
        return None, b""
    serialised = SerialisedImage.of(mask)
    return serialised, _digest(serialised)


def _digest(picture: SerialisedImage, prefix: bytes = b"") -> bytes:
    """A hash of a file's bytes, or of the pixels of what is no file."""
    digest = hashlib.sha256(prefix)
    if isinstance(picture.content, bytes | bytearray):
        digest.update(picture.content)
    else:
        loaded = load(picture.content, colour=True)
        for part in repr(loaded.size).encode(), loaded.pixels, b"" if loaded.mask is None else loaded.mask:
            digest.update(bytes(part))
    return digest.digest()
