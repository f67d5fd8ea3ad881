"""Full-size photos for the renderer: each is decoded when it is needed, and dropped after its last use."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from whatwhere.image import Picture, load
from whatwhere.simd import in_parallel, thread_count
from whatwhere.stitching.inputs import InputImage, decoded

_MAX_SHRINK = 1.3  # Interpolation alone shrinks by this much without aliasing.
_DECODING_BYTES = 10  # for each pixel, while it is decoded


def decode_on_demand(
    photos: list[InputImage], scales: Sequence[float], order: list[int], room: float
) -> Iterator[Picture]:
    """Yield the photos in `order`, at their `scales` or a little above, holding about `room` bytes at most.

    The order is known, so room is made by dropping the photo that is needed last (Belady's rule).
    """
    turns: list[list[int]] = [[] for _ in photos]
    for turn, number in enumerate(order):
        turns[number].append(turn)
    areas = [
        math.prod(photo.size) * min(scale * _MAX_SHRINK, 1) ** 2
        for photo, scale in zip(photos, scales, strict=True)
    ]
    at_once = min(thread_count(), max(int(room / 2 / (_DECODING_BYTES * max(areas))), 1))
    held: dict[int, Picture] = {}
    for turn, number in enumerate(order):
        if number not in held:
            upcoming = dict.fromkeys(order[turn : turn + 16 * at_once])
            due = [each for each in upcoming if each not in held][:at_once]
            needed = sum(_DECODING_BYTES * areas[each] for each in due)
            while held and needed + sum(picture.pixels.nbytes for picture in held.values()) > room:
                del held[max(held, key=lambda each: turns[each][bisect_left(turns[each], turn)])]
            held.update(
                zip(due, in_parallel(lambda each: _load(photos[each], scales[each]), due), strict=True)
            )
        yield held.pop(number) if turn == turns[number][-1] else held[number]


def _load(photo: InputImage, scale: float) -> Picture:
    side = math.ceil(max(photo.size) * scale)
    sides = side, math.ceil(side * _MAX_SHRINK)
    if photo.whole is None:
        return decoded(photo.image, photo.white, *sides)
    return load(photo.whole, colour=True, min_side=sides[0], max_side=sides[1], share=True)
