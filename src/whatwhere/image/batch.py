"""One query for each of many photos, in this process or on an executor's workers.

Pictures on their way to a worker, which may be on another machine and share no disk.
"""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.image.picture import ImageLike, name_of
from whatwhere.simd import stream_in_parallel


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


Item = TypeVar("Item")
Answer = TypeVar("Answer")


def is_remote(executor: Executor | None) -> bool:
    """Whether its workers may be other processes."""
    return not (executor is None or isinstance(executor, ThreadPoolExecutor))


def answer_each(
    query: Callable[[ImageLike], Answer], images: list[ImageLike], executor: Executor | None
) -> Iterator[Answer | ImageError]:
    """Each photo's answer, or why it cannot be read, in order."""
    if is_remote(executor):
        return attempt_each(partial(_on_opened, query), map(_send, images), executor)
    return attempt_each(query, images, executor)


def attempt_each(
    work: Callable[[Item], Answer], items: Iterable[Item], executor: Executor | None = None
) -> Iterator[Answer | ImageError]:
    """The same for any work that reads pictures. An executor gets the items as they are."""
    return stream_in_parallel(partial(attempt, work), items, executor)


def attempt(work: Callable[[Item], Answer], item: Item) -> Answer | ImageError:
    """The same for one item."""
    try:
        return work(item)
    except ImageError as error:
        return ImageError(str(error))  # without the traceback, which holds the pixels


def usable(items: Iterable[Item], answers: Iterable[Answer | ImageError]) -> Iterator[tuple[Item, Answer]]:
    """Each item with its answer. One whose picture cannot be read is left out, with a warning."""
    for item, answer in zip(items, answers, strict=True):
        if isinstance(answer, ImageError):
            warnings.warn(f"{answer}: left out", WhatwhereWarning, stacklevel=4)
        else:
            yield item, answer


def unless_failed(answer: Answer | ImageError) -> Answer:
    """For a job that cannot go on without the picture."""
    if isinstance(answer, ImageError):
        raise answer
    return answer


def _send(image: ImageLike) -> Parcel | ImageError:
    try:
        return Parcel.of(image)
    except ImageError as error:
        return error


def _on_opened(query: Callable[[ImageLike], Answer], parcel: Parcel | ImageError) -> Answer:
    with unless_failed(parcel).opened() as image:
        return query(image)
