"""Positive windows: each box, jittered by about a scan's stride, and mirrored where the class allows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.patches import cut_blurred
from whatwhere.detectors.protocols import Shape, WindowModel
from whatwhere.detectors.training.aspect_ratios import Layout
from whatwhere.detectors.training.images import Instance, TrainingImage
from whatwhere.geometry.boxes import centres_of, sides_of
from whatwhere.progress import ProgressTracker

_MAX_COPIES = 16  # of one box
_MIN_BLUR = -0.7  # The blur's strength is drawn from here to 1, and none is applied below 0.
_TARGET_SHARE = 0.25  # of the model's `max_positives`, up to which copies are made
_SHIFT_JITTER, _SCALE_JITTER = 0.05, 0.08  # as shares of the object's size


class Positives(NamedTuple):
    """(boxes, copies, ...) windows, and each box's image. In a mirrored class, odd copies are flipped."""

    windows: NDArray
    images: list[TrainingImage]


def sample_positives(
    model: WindowModel,
    boxes: Sequence[Instance],
    layout: Layout,
    mirrored: bool,
    smallest: float,
    random: np.random.Generator,
    tracker: ProgressTracker,
) -> Positives:
    """Some copies are as blurred as an object of the `smallest` size is once enlarged to the window."""
    sides = 1 + mirrored
    chosen = np.sort(random.permutation(len(boxes))[: model.max_positives // sides])
    count = (
        int(np.clip(_TARGET_SHARE * model.max_positives / len(chosen), sides, _MAX_COPIES)) // sides * sides
    )
    jitters = random.uniform(-1, 1, (len(chosen), count, 4))
    jitters[:, 0] = 0
    min_detail = min(smallest / (model.cell * math.sqrt(math.prod(layout.inner))), 1)
    details = min_detail ** random.uniform(_MIN_BLUR, 1, (len(chosen), count)).clip(0)

    def copy(at: int, number: int) -> NDArray:
        image, box = boxes[chosen[at]]
        place = _placed(box, layout, jitters[at, number])
        return _window(model, image, *place, layout.shape, number % sides, details[at, number])

    windows = tracker.map(lambda at: np.concatenate([copy(at, n) for n in range(count)]), range(len(chosen)))
    return Positives(np.stack(windows), [boxes[at][0] for at in chosen])


def realigned(windows: NDArray, margins: NDArray, mirrored: bool) -> NDArray:
    """The better half of each box's copies, so that loose boxes and varied poses come into line.

    It is the latent step of Felzenszwalb et al. (PAMI 2010), over a fixed set of placements.
    """
    sides = 1 + mirrored
    by_side = margins.reshape(len(windows), -1, sides)
    best = np.argsort(-by_side, axis=1, kind="stable")[:, : -(-by_side.shape[1] // 2)] * sides + np.arange(
        sides
    )
    return windows[np.arange(len(windows))[:, None], best.reshape(len(windows), -1)]


def _placed(box: NDArray, layout: Layout, jitter: NDArray) -> tuple[NDArray, NDArray]:
    """A window's centre and its cells' sides. The longer side counts more, as a pose changes it less."""
    inner = np.array(layout.inner)
    exact = np.log(sides_of(box) / inner)
    even = exact @ inner**2 / (inner**2).sum()
    stretch = np.clip(exact - even, -0.2, 0.2) * abs(jitter[3])
    cell_sides = np.exp(even + stretch + _SCALE_JITTER * jitter[2])
    return centres_of(box) + _SHIFT_JITTER * math.sqrt(inner.prod()) * cell_sides * jitter[:2], cell_sides


def _window(
    model: WindowModel,
    image: TrainingImage,
    centre: NDArray,
    cell_sides: NDArray,
    shape: Shape,
    mirror: int,
    detail: float,
) -> NDArray:
    """One window's features, from a patch with a ring of context that ends at the picture's border."""
    ring, sides = max(2, math.ceil(6 / model.cell)), np.array(shape[::-1])
    corner = centre - sides * cell_sides / 2
    room = np.array(image.frames[0].shape[1::-1]) - 0.5
    first = np.maximum(np.ceil((-0.5 - corner) / cell_sides - 0.5), -ring).astype(int)
    end = np.minimum(np.floor((room - corner) / cell_sides + 0.5), sides + ring).astype(int)
    end = np.maximum(end, first + 1)
    box = np.concatenate([corner + first * cell_sides, corner + end * cell_sides])
    width, height = ((end - first) * model.cell).tolist()
    frames = [cut_blurred(each, box, (width, height), detail) for each in image.frames]
    margin = int(max(first.max(), (sides - end).max(), 0))
    planes = model.planes(tuple(np.ascontiguousarray(each[:, :: 1 - 2 * mirror]) for each in frames), margin)
    column = margin + (end[0] - sides[0] if mirror else -first[0])
    return model.windows(planes, np.array([margin - first[1]]), np.array([column]), shape)
