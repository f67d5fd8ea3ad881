"""Augmented views of a training image, in which to mine more negatives.

A few pictures hold nothing that has an object's colours and outline without being one, so a model would rely
on those alone. An object upside down is such a negative, and so are its magnified parts and surroundings.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.training.images import TrainingImage
from whatwhere.geometry.boxes import centres_of
from whatwhere.image.resample.resize import resize

#: Makes a view of an image, given the share of its area that may be scanned.
Augmentation: TypeAlias = Callable[[TrainingImage, float, np.random.Generator], TrainingImage]

_ZOOM = 3


def random_crop(image: TrainingImage, share: float, random: np.random.Generator) -> TrainingImage:
    """That `share` of the image's area, near one of its objects."""
    if share >= 1:
        return image
    whole = np.array(image.frames[0].shape[1::-1])
    sides = np.ceil(whole * math.sqrt(share)).astype(int)
    place = centres_of(random.choice(image.boxes)) if len(image.boxes) else random.uniform(0, whole)
    left, top = (place - sides * random.uniform(0.25, 0.75, 2)).clip(0, whole - sides).astype(int).tolist()
    frames = [each[top : top + sides[1], left : left + sides[0]].copy() for each in image.frames]
    return _moved(image, frames, 1, [-left, -top] * 2)


def magnified(image: TrainingImage, share: float, random: np.random.Generator) -> TrainingImage:
    """A small crop, enlarged to half of that `share`."""
    part = random_crop(image, share / 2 / _ZOOM**2, random)
    frames = [resize(each, (_ZOOM * each.shape[1], _ZOOM * len(each))) for each in part.frames]
    return _moved(part, frames, _ZOOM, [(_ZOOM - 1) / 2] * 4)


def upside_down(
    upright: Sequence[bool], whole: TrainingImage, share: float, random: np.random.Generator
) -> TrainingImage:
    """A flipped crop of half that `share`. Instances of the `upright` classes become background."""
    image = random_crop(whole, share / 2, random)

    def flipped(boxes: NDArray) -> NDArray:
        return boxes[:, [0, 3, 2, 1]] * [1, -1, 1, -1] + [0, len(image.frames[0]) - 1] * 2

    stays, frames = ~np.take(upright, image.classes), tuple(each[::-1].copy() for each in image.frames)
    boxes, ignored = flipped(image.boxes[stays]), flipped(image.ignored)
    return replace(image, frames=frames, boxes=boxes, classes=image.classes[stays], ignored=ignored)


def _moved(image: TrainingImage, frames: list[NDArray], zoom: int, shift: Sequence[float]) -> TrainingImage:
    boxes, ignored = (each * zoom + shift for each in (image.boxes, image.ignored))
    return replace(image, frames=tuple(frames), boxes=boxes, ignored=ignored)
