"""The answers for many pictures, each kept with its picture."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from whatwhere.answer_rows import FlatRow, answer_rows, count_rows
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image.picture import ImageLike
from whatwhere.results import Hit

Answer = TypeVar("Answer", covariant=True)


class Batch(Iterator[Answer | ImageError], Generic[Answer]):
    """Each picture's answer, or why it cannot be read, in order.

    Iterating yields the answers as they come, and keeps none. The methods keep them, so that several may be
    called on one batch.

    Attributes
    ----------
    images : list
        The pictures, with folders opened.
    """

    def __init__(self, images: Sequence[ImageLike], answers: Iterable[Answer | ImageError]) -> None:
        self.images = list(images)
        self._answers = iter(answers)
        self._kept: list[Answer | ImageError] = []
        self._position = 0

    def __next__(self) -> Answer | ImageError:
        answer = self._kept[self._position] if self._position < len(self._kept) else next(self._answers)
        self._position += 1
        return answer

    def items(self) -> Iterator[tuple[ImageLike, Answer | ImageError]]:
        """Each picture with its answer, as it comes."""
        for at, image in enumerate(self.images):
            if self._position > len(self._kept):
                raise ArgumentError("iterating has used up answers of this batch: loop over its items()")
            if at == len(self._kept):
                self._kept.append(next(self._answers))
            yield image, self._kept[at]

    def rows(self, *, counts: bool = False) -> list[FlatRow]:
        """A dictionary for each answer, with the `image`, its label, score and box, and each metadata key.

        `image` is a file's path, or else the picture's position. One with no answer has a row whose label is
        None, with an `error` if it cannot be read. With `counts`, a row is a picture, a label and its
        `count`.
        """
        flatten: Callable[..., list[FlatRow]] = count_rows if counts else answer_rows
        rows: list[FlatRow] = []
        for at, (image, answer) in enumerate(self.items()):
            name = os.fspath(image) if isinstance(image, str | os.PathLike) else at
            if isinstance(answer, ImageError):
                rows.append({"image": name, "label": None, "error": str(answer)})
                continue
            parts: list[Any] = answer if isinstance(answer, list) else [answer]
            ranked = {"ranked": True} if parts and isinstance(parts[0], Hit) and not counts else {}
            rows += flatten(name, [part.to_json() for part in parts], **ranked)
        return rows

    def to_frame(self, *, counts: bool = False) -> Any:
        """The `rows` as a ``pandas.DataFrame``. pandas must be installed."""
        import pandas  # type: ignore[import-untyped, import-not-found, unused-ignore]

        return pandas.DataFrame(self.rows(counts=counts))
