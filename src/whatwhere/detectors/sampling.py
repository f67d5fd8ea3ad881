"""Positive windows: each box, mirrored where the class allows, and jittered by about a scan's coarseness."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.lessons import Scene
from whatwhere.detectors.patches import centres_of, cut, sides_of
from whatwhere.detectors.protocols import Shape, WindowModel
from whatwhere.detectors.shapes import Layout
from whatwhere.simd import in_parallel

_MOST_COPIES = 16
_ENOUGH = 0.4  # of the most positives: copies are made up to this many
_SHIFT, _GROWTH = 0.05, 0.08  # as shares of the object's size


class Positives(NamedTuple):
    """(boxes, copies, ...) windows, and each box's scene. Copies alternate with their mirror images, if any."""

    windows: NDArray
    scenes: list[Scene]


def sample_positives(
    model: WindowModel,
    boxes: Sequence[tuple[Scene, NDArray]],
    layout: Layout,
    mirrored: bool,
    random: np.random.Generator,
) -> Positives:
    sides = 1 + mirrored
    chosen = np.sort(random.permutation(len(boxes))[: model.most_positives // sides])
    count = int(np.clip(_ENOUGH * model.most_positives / len(chosen), sides, _MOST_COPIES)) // sides * sides
    jitters = random.uniform(-1, 1, (len(chosen), count, 4))
    jitters[:, :sides] = 0

    def copies(at: int) -> NDArray:
        scene, box = boxes[chosen[at]]
        placed = enumerate(_placed(box, layout, jitter) for jitter in jitters[at])
        return np.concatenate([_window(model, scene, *place, layout.shape, n % sides) for n, place in placed])

    return Positives(np.stack(in_parallel(copies, range(len(chosen)))), [boxes[at][0] for at in chosen])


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
    """A window's centre, and the sides of its cells. The longer side counts more, as a pose changes it less."""
    inner = np.array(layout.inner)
    exact = np.log(sides_of(box) / inner)
    even = exact @ inner**2 / (inner**2).sum()
    stretch = np.clip(exact - even, -0.2, 0.2) * abs(jitter[3])
    cell_sides = np.exp(even + stretch + _GROWTH * jitter[2])
    return centres_of(box) + _SHIFT * math.sqrt(inner.prod()) * cell_sides * jitter[:2], cell_sides


def _window(
    model: WindowModel, scene: Scene, centre: NDArray, cell_sides: NDArray, shape: Shape, mirror: int
) -> NDArray:
    """Computed from a patch with a ring of cells around it, which ends where the picture does, as a level's."""
    ring, sides = max(2, math.ceil(6 / model.cell)), np.array(shape[::-1])
    corner = centre - sides * cell_sides / 2
    room = np.array(scene.frames[0].shape[1::-1]) - 0.5
    first = np.maximum(np.ceil((-0.5 - corner) / cell_sides - 0.5), -ring).astype(int)
    end = np.maximum(
        np.minimum(np.floor((room - corner) / cell_sides + 0.5), sides + ring).astype(int), first + 1
    )
    box = np.concatenate([corner + first * cell_sides, corner + end * cell_sides])
    width, height = ((end - first) * model.cell).tolist()
    frames = tuple(
        np.ascontiguousarray(cut(each, box, (width, height))[:, :: 1 - 2 * mirror]) for each in scene.frames
    )
    margin = int(max(first.max(), (sides - end).max(), 0))
    column = margin + (end[0] - sides[0] if mirror else -first[0])
    return model.windows(
        model.planes(frames, margin), np.array([margin - first[1]]), np.array([column]), shape
    )
