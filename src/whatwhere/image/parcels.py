"""Pictures on their way to a worker, which may be on another machine and share no disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from whatwhere.errors import ImageError
from whatwhere.image.picture import ImageLike, name_of


class Parcel(NamedTuple):
    """A picture that needs no file, and what to call it."""

    name: str
    content: ImageLike

    @classmethod
    def of(cls, image: ImageLike) -> "Parcel":
        name = name_of(image)
        if not isinstance(image, str | os.PathLike):
            return cls(name, bytes(image) if isinstance(image, memoryview) else image)
        try:
            return cls(name, Path(name).read_bytes())
        except (OSError, ValueError) as error:
            raise ImageError(f"{name}: {getattr(error, 'strerror', error)}") from error

    @contextmanager
    def opened(self) -> Iterator[ImageLike]:
        """The content, for a block whose errors should name the file rather than its bytes."""
        try:
            yield self.content
        except ImageError as error:
            cause = str(error).removeprefix(f"{name_of(self.content)}: ")
            raise ImageError(f"{self.name}: {cause}") from error
