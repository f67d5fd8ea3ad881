"""Colour indexing: histogram intersection and backprojection.

M. Swain and D. Ballard, "Color indexing", IJCV 7(1), 1991. The paper knows the object's size, and takes the
peak of the blurred backprojection. Here boxes of every size are tried, and scored by the intersection.
"""

import itertools
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.colour.histogram import Binning, Bins, binning, cell_shares
from whatwhere.appearance.colour.visible import visible_colours
from whatwhere.errors import ArgumentError
from whatwhere.geometry.quadrilateral import outline
from whatwhere.image import ImageLike, load, load_masked
from whatwhere.image.colour_spaces import Space, load_colours
from whatwhere.image.draw.notebook import Detections
from whatwhere.image.filters.integral import integral
from whatwhere.image.io.arrays import in_parts
from whatwhere.results import Detection
from whatwhere.simd import kernel
from whatwhere.validation import check_fraction

_BINS = 16, 16, 8
_WORKING_SIDE = 256
_MIN_SIDE = 4
_SURROUND = 0.2  # of a box's width and height, on each side
_PEAKS_PER_SHAPE = 6
_MAX_CANDIDATES = 24
_MAX_PAIRS = 2**29  # of histograms
_MAX_OVERLAP = 0.3  # of the smaller box
_MOVES = np.concatenate([np.eye(4, dtype=int), -np.eye(4, dtype=int)])


def histogram_intersection(histograms: ArrayLike, model: ArrayLike) -> NDArray[np.floating]:
    """The share of the `model` histogram that each of `histograms` holds too, from 0 to 1.

    Bins run along the last axis, and the other axes broadcast.
    """
    histograms, model = np.atleast_1d(histograms, model)
    if histograms.shape[-1] != model.shape[-1]:
        raise ArgumentError(
            f"histograms of {histograms.shape[-1]} and {model.shape[-1]} bins cannot be compared"
        )
    total, (left, right) = model.sum(axis=-1), np.broadcast_arrays(histograms, model)
    if left.size > _MAX_PAIRS * left.shape[-1]:
        raise ArgumentError(f"at most {_MAX_PAIRS:,} pairs of histograms can be compared at once")
    if left.ndim > 2 and left.size:  # All the minima of a table of pairs would not fit the memory.
        shared = np.array([np.minimum(*rows).sum(axis=-1) for rows in zip(left, right, strict=True)])
    else:
        shared = np.minimum(histograms, model).sum(axis=-1)
    return shared / (total + (total == 0))


def backproject(
    image: ImageLike,
    model: ImageLike,
    space: Space = "opponent",
    bins: Bins = _BINS,
    *,
    mask: ImageLike | None = None,
    model_mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """An (H, W) map of how typical each pixel's colour is of the object in the picture `model`.

    A pixel holds its colour's share of the model over its share of the image, at most 1, and 0 where it is
    transparent or outside `mask`. `space` and `bins` are as for `colour_histogram`.
    """
    quantiser = binning(space, bins)
    return _backprojection(
        *load_colours(image, mask), cell_shares(visible_colours(model, model_mask), quantiser), quantiser
    )[0]


def locate_by_colour(
    image: ImageLike,
    model: ImageLike,
    space: Space = "opponent",
    bins: Bins = _BINS,
    *,
    min_score: float = 0.6,
    mask: ImageLike | None = None,
    model_mask: ImageLike | None = None,
) -> list[Detection]:
    """Upright boxes that hold the colours of the picture `model` in its proportions, best first.

    A score is the intersection of the box's histogram with the model's, not a probability. The label is the
    model's file name, or "model". The other arguments are as for `backproject`.
    """
    check_fraction("min_score", min_score)
    quantiser, reference = binning(space, bins), load(model, colour=True)
    model_histogram = cell_shares(visible_colours(reference, model_mask), quantiser)
    picture = load_masked(image, mask, colour=True, max_side=_WORKING_SIDE)
    scorer = _BoxScorer(
        *_backprojection(picture.pixels, picture.mask, model_histogram, quantiser), model_histogram
    )

    width, height = reference.size
    candidates = _nms(sorted(scorer.peaks(width / height), key=scorer.objective, reverse=True))
    boxes = _nms(sorted(map(scorer.refine, candidates), key=scorer.objective, reverse=True))
    label, found = Path(model).stem if isinstance(model, str | Path) else "model", []
    for box in boxes:
        if (score := scorer.intersection(box)) >= min_score:
            across, down = (box[2:] - box[:2]) / reference.size
            to_box = [[across, 0, box[0] + (across - 1) / 2], [0, down, box[1] + (down - 1) / 2], [0, 0, 1]]
            transform = picture.to_original @ to_box
            found.append(Detection(label, min(score, 1.0), outline(transform, reference.size), transform))
    return Detections(sorted(found, key=lambda each: -each.score)).shown_with(image)


class _BoxScorer:
    """Scores boxes ``(x0, y0, x1, y1)``, whose ends are exclusive."""

    def __init__(
        self, ratios: NDArray[np.float32], cells: NDArray[np.int32], model_histogram: NDArray[np.float32]
    ) -> None:
        self._sums, self._size = integral((ratios * 255).astype(np.uint8)), np.array(cells.shape[::-1])
        # Only the model's colours need telling apart. They are numbered from 1.
        numbers = np.append(np.cumsum(model_histogram > 0) * (model_histogram > 0), 0)
        self._colours, self._model = numbers[cells], model_histogram[model_histogram > 0]

    def peaks(self, aspect: float) -> list[NDArray]:
        """The boxes of each size, upright or on their side, that stand out most in the backprojection."""
        boxes = []
        sides = np.geomspace(2 * _MIN_SIDE, self._size.max(), 12)
        for side, stretch in itertools.product(sides, sorted({aspect**0.5, aspect**-0.5})):
            size = np.clip([side * stretch, side / stretch], 1, self._size).astype(int)
            xs, ys = map(np.arange, (0, 0), self._size - size + 1, np.maximum(size // 4, 2))
            xs, ys = (each.ravel() for each in np.meshgrid(xs, ys))
            grid = np.array([xs, ys, xs + size[0], ys + size[1]])
            contrast = self._contrast(grid)
            boxes += [
                grid[:, at]
                for at in np.argsort(-contrast, kind="stable")[:_PEAKS_PER_SHAPE]
                if contrast[at] > 0
            ]
        return boxes

    def refine(self, box: NDArray) -> NDArray:
        """Coordinate descent: move one edge at a time, in ever smaller steps, while the objective rises."""
        objective, step = self.objective(box), max(1, (box[2:] - box[:2]).max() // 4)
        while step:
            before = objective
            for move in _MOVES * step:
                moved = np.minimum(np.maximum(box + move, 0), np.tile(self._size, 2))
                if min(moved[2:] - moved[:2]) >= _MIN_SIDE and (new := self.objective(moved)) > objective:
                    box, objective = moved, new
            step = step if objective > before else step // 2
        return box

    def objective(self, box: NDArray) -> float:
        """Intersection and contrast together, as intersection alone accepts any part of a uniform object."""
        return self.intersection(box) ** 2 * float(self._contrast(box))

    def intersection(self, box: NDArray) -> float:
        inside = self._colours[box[1] : box[3], box[0] : box[2]].ravel()
        counts = np.bincount(inside, minlength=len(self._model) + 1)
        return float(np.minimum(counts[1:] / len(inside), self._model).sum())

    def _contrast(self, boxes: NDArray) -> NDArray:
        """The backprojection's mean within boxes, less its mean around them. Beyond the picture it is 0."""
        x0, y0, x1, y1 = boxes
        across, down = 1 + np.int64((x1 - x0) * _SURROUND), 1 + np.int64((y1 - y0) * _SURROUND)
        left, top = np.maximum(x0 - across, 0), np.maximum(y0 - down, 0)
        right, bottom = np.minimum(x1 + across, self._size[0]), np.minimum(y1 + down, self._size[1])
        inner, area = self._total(x0, y0, x1, y1), (x1 - x0) * (y1 - y0)
        ring = (x1 - x0 + 2 * across) * (y1 - y0 + 2 * down) - area
        return inner / area - (self._total(left, top, right, bottom) - inner) / ring

    def _total(self, x0: NDArray, y0: NDArray, x1: NDArray, y1: NDArray) -> NDArray:
        return self._sums[y1, x1] - self._sums[y0, x1] - self._sums[y1, x0] + self._sums[y0, x0]


def _nms(boxes: list[NDArray]) -> list[NDArray]:
    """Greedy non-maximum suppression of boxes, best first, by their intersection over the smaller area."""
    kept = np.empty((0, 4), int)
    for box in boxes:
        shared = (np.minimum(kept[:, 2:], box[2:]) - np.maximum(kept[:, :2], box[:2])).clip(0).prod(axis=1)
        smaller = np.minimum((kept[:, 2:] - kept[:, :2]).prod(axis=1), (box[2:] - box[:2]).prod())
        if len(kept) < _MAX_CANDIDATES and (shared <= _MAX_OVERLAP * smaller).all():
            kept = np.vstack([kept, box])
    return list(kept)


def _backprojection(
    pixels: NDArray[np.uint8],
    used: NDArray[np.bool_] | None,
    model_histogram: NDArray[np.float32],
    quantiser: Binning,
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The ratio map, and each pixel's bin. Pixels that are not `used` go to an extra, last bin."""
    cells, ratios = np.empty(pixels.shape[:2], np.int32), np.empty(pixels.shape[:2], np.float32)
    image_histogram = cell_shares(pixels.reshape(-1), quantiser, cells.reshape(-1))
    if used is not None:
        cells[~used] = quantiser.size
        image_histogram = (np.bincount(cells[used], minlength=quantiser.size) / max(used.sum(), 1)).astype(
            np.float32
        )
    by_cell = np.zeros(quantiser.size + 1, np.float32)
    np.divide(
        model_histogram, np.maximum(np.maximum(image_histogram, model_histogram), 1e-30), out=by_cell[:-1]
    )
    in_parts(lambda part: _look_up(by_cell, cells.ravel(), *part, ratios.ravel()), cells.size)
    return ratios, cells


@kernel
def _look_up(table: NDArray, cells: NDArray, start: int, stop: int, values: NDArray) -> None:
    for at in range(np.uint64(start), np.uint64(stop)):
        values[at] = table[np.uint32(cells[at])]
