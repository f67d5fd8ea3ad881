"""One query for each of many photos, in this process or on an executor's workers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from whatwhere.errors import ImageError
from whatwhere.image.parcels import Parcel
from whatwhere.image.picture import ImageLike
from whatwhere.simd import stream_in_parallel

Answer = TypeVar("Answer")


def is_remote(executor: Executor | None) -> bool:
    """Whether its workers may be other processes."""
    return not (executor is None or isinstance(executor, ThreadPoolExecutor))


def answer_each(
    query: Callable[[ImageLike], Answer], images: list[ImageLike], executor: Executor | None
) -> Iterator[Answer | ImageError]:
    """Each photo's answer, or why it cannot be read, in order."""
    photos: Iterable = map(_send, images) if is_remote(executor) else images
    return stream_in_parallel(partial(_answer, query), photos, executor)


def _send(image: ImageLike) -> Parcel | ImageError:
    try:
        return Parcel.of(image)
    except ImageError as error:
        return error


def _answer(
    query: Callable[[ImageLike], Answer], photo: ImageLike | Parcel | ImageError
) -> Answer | ImageError:
    if isinstance(photo, ImageError):
        return photo
    try:
        with photo.opened() if isinstance(photo, Parcel) else nullcontext(photo) as image:
            return query(image)
    except ImageError as error:
        return ImageError(str(error))  # without the traceback, which holds the pixels
