"""Running one query on each of many pictures, in this process or on an executor's workers."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.image.answers import Batch
from whatwhere.image.picture import ImageLike, name_of
from whatwhere.simd import stream_in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")


class SerialisedImage(NamedTuple):
    """A picture's name and content, for a worker that may share no disk with the caller."""

    name: str
    content: ImageLike

    @classmethod
    def of(cls, image: ImageLike) -> "SerialisedImage":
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


def is_remote(executor: Executor | None) -> bool:
    """Whether its workers may be other processes."""
    return not (executor is None or isinstance(executor, ThreadPoolExecutor))


def answer_each(
    query: Callable[[ImageLike], Result], images: list[ImageLike], executor: Executor | None
) -> Batch[Result]:
    """Each photo's answer, or why it cannot be read, in order."""
    if is_remote(executor):
        return Batch(images, attempt_each(partial(_on_opened, query), map(_send, images), executor))
    return Batch(images, attempt_each(query, images, executor))


def attempt_each(
    work: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None = None
) -> Iterator[Result | ImageError]:
    """As `answer_each`, for any work that reads pictures. An executor gets the items as they are."""
    return stream_in_parallel(partial(attempt, work), items, executor)


def attempt(work: Callable[[Item], Result], item: Item) -> Result | ImageError:
    """The result of `work` on one item, or the `ImageError` that it raises."""
    try:
        return work(item)
    except ImageError as error:
        return ImageError(str(error))  # without the traceback, which holds the pixels


def usable(
    items: Iterable[Item], answers: Iterable[Result | ImageError], note: str = ": left out"
) -> Iterator[tuple[Item, Result]]:
    """Each item with its answer. One whose picture cannot be read is skipped, with its error and `note`."""
    for item, answer in zip(items, answers, strict=True):
        if isinstance(answer, ImageError):
            warnings.warn(f"{answer}{note}", WhatwhereWarning, stacklevel=4)
        else:
            yield item, answer


def unless_failed(answer: Result | ImageError) -> Result:
    """The answer, or else raise its error, for a job that cannot go on without the picture."""
    if isinstance(answer, ImageError):
        raise answer
    return answer


def _send(image: ImageLike) -> SerialisedImage | ImageError:
    try:
        return SerialisedImage.of(image)
    except ImageError as error:
        return error


def _on_opened(query: Callable[[ImageLike], Result], serialised: SerialisedImage | ImageError) -> Result:
    with unless_failed(serialised).opened() as image:
        return query(image)
