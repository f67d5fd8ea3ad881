"""Training the head: features of each picture, of augmented views, and of stock photos as negatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.centres.exemplars import Exemplars
from whatwhere.detectors.centres.features import FeatureMap, whole
from whatwhere.detectors.centres.finder import MAX_CELLS, CentreFinder
from whatwhere.detectors.centres.head import Example, cell_centres, fit
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import TrainingImage, instances
from whatwhere.detectors.training.stock_photos import stock_photos
from whatwhere.geometry.boxes import boxes_around, centres_of, sides_of, sizes_of
from whatwhere.image.resample.resize import cut
from whatwhere.learning.blas import serial_blas
from whatwhere.progress import ProgressTracker

_MIN_CELLS = 300
_MIN_CELLS_OF_MANY = 170  # Many pictures share `_AUGMENTED_CELLS`, which bounds the time of training.
_OBJECT_CELLS = 2.5  # Pictures get enough cells for their smaller objects to have this size.
_MIN_OBJECT_CELLS = 1.2  # With smaller objects the method is not worth trying.
_AUGMENTED_CELLS = 26_000  # Augmented views are added until all views have this many cells.
_MAX_TOTAL_CELLS = 60_000  # Further pictures are left out, since each cell takes 3 kB and 0.4 ms.
_MAX_VIEWS = 6  # of one picture
_STOCK_CELLS = 150
_ZOOMS = 0.75, 1.5
_MIN_VISIBLE = 0.6  # of an object's area in a view. With less it is ignored.
_EPOCHS, _STEPS = 12, (300, 1000)
_THUMBNAIL = 96  # pixels


class _View(NamedTuple):
    """A view of a training image, with the embedding and class of each object in it."""

    example: Example
    embeddings: NDArray[np.float32]
    classes: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class _FoldFinder(CentreFinder):
    """Takes the features of held-out pictures from the trainer, by the `id` of their pixels."""

    known: dict[int, FeatureMap] = field(default_factory=dict)

    def _feature_map(self, pixels: NDArray[np.uint8], region: NDArray) -> FeatureMap:
        if id(pixels) in self.known and np.array_equal(region, whole(pixels)):
            return self.known[id(pixels)]
        return super()._feature_map(pixels, region)


def is_suitable(dataset: DetectionDataset) -> bool:
    """Whether the objects are boxes in photos, and large enough for the grid."""
    return not any(dataset.from_crops) and _small_share(dataset) * math.sqrt(MAX_CELLS) >= _MIN_OBJECT_CELLS


class CentreTrainer:
    """The `MethodTrainer` of the method "neural". The network sees each view once, for all folds."""

    def __init__(self, model: type, dataset: DetectionDataset, tracker: ProgressTracker) -> None:
        if any(dataset.from_crops):
            from whatwhere.datasets import DatasetError

            raise DatasetError("the method 'neural' learns from boxes in photos, not crops: use 'auto'")
        self._dataset, random = dataset, np.random.default_rng(dataset.seed)
        fewest = min(max(_AUGMENTED_CELLS // len(dataset.images), _MIN_CELLS_OF_MANY), _MIN_CELLS)
        self._cells = int(np.clip((_OBJECT_CELLS / _small_share(dataset)) ** 2, fewest, MAX_CELLS))
        images = _in_turns(dataset, random)[: _MAX_TOTAL_CELLS // self._cells]
        shown = [image for image in images if len(image.boxes)]
        augmented = (shown * (_MAX_VIEWS - 1))[: max(_AUGMENTED_CELLS // self._cells - len(images), 0)]
        stock = [each.frames[0] for each in stock_photos(dataset.colour)]
        plain, more, other = tracker.split(len(images), len(augmented), len(stock) / 3)

        grids = plain.map(
            lambda each: FeatureMap.of(each.frames[0], whole(each.frames[0]), self._cells), images
        )
        self._known = {id(image.frames[0]): grid for image, grid in zip(images, grids, strict=True)}
        with serial_blas(with_scipy=False):
            self._views = {
                image: [self._view(image, grid)] for image, grid in zip(images, grids, strict=True)
            }
            jobs = list(zip(augmented, random.spawn(len(augmented)), strict=True))
            for image, view in zip(augmented, more.map(lambda job: self._augmented(*job), jobs), strict=True):
                self._views[image].append(view)
        self._stock = other.map(lambda pixels: FeatureMap.of(pixels, whole(pixels), _STOCK_CELLS), stock)

    def learn(self, images: Sequence[TrainingImage], tracker: ProgressTracker) -> CentreFinder:
        dataset, numbers = self._dataset, range(len(self._dataset.labels))
        views = [(at, view) for at, image in enumerate(images) for view in self._views.get(image, ())]
        pictures = np.concatenate([np.full(len(view.classes), at) for at, view in views])
        classes = np.concatenate([view.classes for _, view in views])
        embeddings = np.concatenate([view.embeddings for _, view in views])
        with serial_blas(with_scipy=False):
            exemplars = tuple(
                Exemplars.of(embeddings[classes == at], pictures[classes == at]) for at in numbers
            )
            examples = [view.example for _, view in views] + [
                _negative(each, exemplars) for each in self._stock
            ]
            head = fit(examples, int(np.clip(_EPOCHS * len(examples), *_STEPS)), dataset.seed, tracker)
        min_share = min(dataset.sizes_in(each)[:, 0].min() / _size(each) for each in dataset.images)
        parts = (
            head,
            self._cells,
            float(min_share),
            exemplars,
            tuple(_thumbnail(images, at) for at in numbers),
        )
        return (
            CentreFinder(*parts) if len(images) == len(dataset.images) else _FoldFinder(*parts, self._known)
        )

    def _augmented(self, image: TrainingImage, random: np.random.Generator) -> _View:
        """A zoomed and shifted view that keeps one of the objects, and is mirrored if its classes allow."""
        pixels, boxes, ignored = image.frames[0], image.boxes, image.ignored
        if all(self._dataset.mirrored[number] for number in image.classes) and random.random() < 0.6:
            boxes, ignored = (
                each[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [pixels.shape[1] - 1, 0] * 2
                for each in (boxes, ignored)
            )
            pixels = np.ascontiguousarray(pixels[:, ::-1])
        kept, full = boxes[random.integers(len(boxes))], np.array(pixels.shape[1::-1])
        zoom = np.exp(random.uniform(*np.log(_ZOOMS)) + random.uniform(-0.1, 0.1, 2))
        sides = np.maximum(full / zoom, sides_of(kept[None])[0])
        start = np.clip(random.random(2) * (full - sides) - 0.5, kept[2:] - sides, kept[:2])
        grid = FeatureMap.of(pixels, np.concatenate([start, start + sides]), self._cells)
        return self._view(TrainingImage((pixels,), boxes, image.classes, ignored), grid)

    def _view(self, image: TrainingImage, grid: FeatureMap) -> _View:
        boxes = grid.to_cells(image.boxes)
        visible = boxes.clip(0, np.tile(grid.features.shape[1::-1], 2))
        shown = sizes_of(visible) ** 2 >= _MIN_VISIBLE * sizes_of(boxes) ** 2
        ignored = np.concatenate([grid.to_cells(image.ignored), boxes[~shown]])
        boxes, classes = visible[shown], image.classes[shown]
        example = Example.of(grid.features, boxes, classes, ignored, len(self._dataset.labels))
        return _View(example, grid.embeddings(boxes), classes)


def _negative(grid: FeatureMap, exemplars: Sequence[Exemplars]) -> Example:
    """A stock photo is no negative for a class that it may show: one has a cat, and two have people."""
    places, nothing = cell_centres(*grid.features.shape[:2]), np.empty((0, 4))
    embeddings = np.concatenate(
        [grid.embeddings(boxes_around(places, np.full_like(places, side))) for side in (3, 6, 12)]
    )
    counted = np.array([[each.costs(embeddings).min() > 0 or each.min_similarity <= 0 for each in exemplars]])
    return Example.of(grid.features, nothing, np.empty(0), nothing, len(exemplars))._replace(counted=counted)


def _in_turns(dataset: DetectionDataset, random: np.random.Generator) -> list[TrainingImage]:
    """The images in a random order, in which the classes and the background take turns."""
    seen, ranks = np.zeros(len(dataset.labels) + 1), {}
    for at in random.permutation(len(dataset.images)):
        image = dataset.images[at]
        own = image.classes if len(image.classes) else [-1]
        seen[own] += 1
        ranks[image] = seen[own].min()
    return sorted(ranks, key=ranks.__getitem__)


def _small_share(dataset: DetectionDataset) -> float:
    """The size of the smallest class's smaller objects, over that of their pictures."""
    by_class = (
        [sizes_of(box[None])[0] / _size(image) for image, box in instances(dataset.images, number)]
        for number in range(len(dataset.labels))
    )
    return min(float(np.quantile(shares, 0.1)) for shares in by_class)


def _size(image: TrainingImage) -> float:
    return math.sqrt(math.prod(image.frames[0].shape[:2]))


def _thumbnail(images: Sequence[TrainingImage], number: int) -> NDArray[np.uint8]:
    """The first four objects of a class, two by two."""
    tiles = np.full((4, _THUMBNAIL, _THUMBNAIL, 3), 255, np.uint8)
    for tile, (image, box) in zip(tiles, instances(images, number), strict=False):
        square = boxes_around(centres_of(box[None]), np.full((1, 2), sides_of(box[None]).max()))[0]
        tile[:] = np.atleast_3d(cut(image.frames[0], square, (_THUMBNAIL, _THUMBNAIL)))
    return np.vstack([np.hstack([*tiles[:2]]), np.hstack([*tiles[2:]])])
