"""Training a part model: a codebook, the words of the instances and of the background, and its false alarms.

Words are the costly step, so they are found once, and serve every round and every fold.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.detectors.parts.codebook import CELL, PATCH, Codebook, grey
from whatwhere.detectors.parts.examples import Examples, examples_of
from whatwhere.detectors.parts.finder import STEP, PartFinder, PartModel, PartTemplate, maxima
from whatwhere.detectors.parts.votes import GROUPS, WordGrids
from whatwhere.detectors.sliding_window.scan import Level, levels
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.hard_negatives import MAX_PIXELS, finest_pixels, is_background
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.geometry.boxes import boxes_around
from whatwhere.image.resample.resize import cut
from whatwhere.progress import ProgressTracker
from whatwhere.simd import in_parallel

#: The range of words, and how many for the square root of the instances. Few instances support few words.
_WORDS, _WORDS_PER_ROOT = (256, 768), 36
_MAX_CELLS = 1_500_000  # of all images and levels in which false alarms are sought
_CODEBOOK_EXAMPLES, _CODEBOOK_BACKGROUNDS = 600, 200
_MAX_FALSE_ALARMS = 3000  # in one round
_MAX_PER_LEVEL = 300  # false alarms
_MAX_IOU = 0.45  # of a false alarm with a true box
_MIN_FALSE_ALARMS = 40  # that lie above a margin of -1


class _Layer(NamedTuple):
    """The words of one level of an image."""

    image: TrainingImage
    level: Level
    words: NDArray[np.int16]


class PartTrainer:
    """The `MethodTrainer` of both part models."""

    def __init__(self, model: type[PartModel], dataset: DetectionDataset, tracker: ProgressTracker) -> None:
        self._model, self._dataset, random = model, dataset, np.random.default_rng(dataset.seed)
        cutting, clustering, quantising, scanning = tracker.split(1, 1, 1, 2)
        parts = enumerate(cutting.split(*[1] * len(dataset.labels)))
        self._examples = [each for at, part in parts for each in examples_of(dataset, at, random, part)]
        count = np.clip(
            _WORDS_PER_ROOT * math.sqrt(sum(len(each.images) for each in self._examples)), *_WORDS
        )
        self._codebook = Codebook.learn(self._codebook_pictures(random), int(count), random)
        clustering.update(1)
        pairs = zip(self._examples, quantising.split(*[1] * len(self._examples)), strict=True)
        self._words = [self._words_of(examples, part) for examples, part in pairs]
        jobs = [(image, random.random()) for image in self._within_budget(random)]
        self._layers = [layer for own in scanning.map(lambda job: self._pyramid(*job), jobs) for layer in own]

    def learn(self, images: Sequence[TrainingImage], tracker: ProgressTracker) -> PartFinder:
        shown, templates = set(images), []
        layers = [layer for layer in self._layers if layer.image in shown] or self._layers
        counts = np.ones(len(self._codebook))
        for layer in layers:
            counts[1:] += np.bincount(layer.words.ravel(), minlength=len(counts))[1:]
        for at, part in enumerate(tracker.split(*[1] * len(self._examples))):
            examples = self._examples[at]
            words, partials = (
                each[[image in shown for image in examples.images]] for each in self._words[at]
            )
            if len(words):
                sample = WordGrids(np.concatenate(words), _groups(*words.shape[:2]), counts / counts.sum())
                own = [layer for layer in layers if at in layer.level.wanted]
                templates.append(self._template(examples, sample, partials, own, part))
        return PartFinder(self._codebook, tuple(templates))

    def _template(
        self,
        examples: Examples,
        sample: WordGrids,
        partials: NDArray,
        layers: list[_Layer],
        tracker: ProgressTracker,
    ) -> PartTemplate:
        """Three instances in four exceed a margin of 1, and one false alarm per instance exceeds -1."""
        negatives = np.concatenate(partials)
        for iteration in range(self._model.rounds + 1):
            model, positive_scores = self._model.fit(
                sample, negatives if iteration else negatives[:0], self._dataset.seed
            )
            windows, negative_scores = self._false_alarms(model, examples, layers)
            negatives = np.concatenate([negatives, windows])
            tracker.update((iteration + 1) / (self._model.rounds + 1))
        low = float(negative_scores[: max(len(partials), _MIN_FALSE_ALARMS)][-1])
        high = max(float(np.quantile(positive_scores, 0.25)), low + float(positive_scores.std()) + 1e-3)
        return PartTemplate(examples.number, examples.layout.inner, model, (low, high))

    def _false_alarms(
        self, model: PartModel, examples: Examples, layers: list[_Layer]
    ) -> tuple[NDArray[np.int16], NDArray]:
        """The words and scores of the highest-scoring false alarms, highest first."""

        def search(layer: _Layer) -> tuple[NDArray, NDArray]:
            image, scores = layer.image, model.scores(layer.words)
            places = np.array(maxima(scores, layer.level, examples.layout, -math.inf))[:, :_MAX_PER_LEVEL]
            boxes = layer.level.boxes(places[0], places[1], examples.layout)
            rows, columns = places[:, is_background(boxes, image, examples.number, _MAX_IOU)]
            return sliding_window_view(layer.words, model.shape)[rows, columns], scores[rows, columns]

        roomy = [layer for layer in layers if np.greater_equal(layer.words.shape, model.shape).all()]
        found = in_parallel(search, roomy)
        if not any(len(scores) for _, scores in found):
            raise self._dataset.no_negatives_error(examples.number)
        windows, scores = map(np.concatenate, zip(*found, strict=True))
        worst = np.argsort(-scores, kind="stable")[:_MAX_FALSE_ALARMS]
        return windows[worst], scores[worst]

    def _codebook_pictures(self, random: np.random.Generator) -> list[NDArray[np.uint8]]:
        """Instances of every class, and random places, so that the background has words of its own."""
        pictures = []
        for examples in self._examples:
            copies = examples.pictures.reshape(-1, *examples.pictures.shape[2:])
            chosen = random.permutation(len(copies))[: 1 + _CODEBOOK_EXAMPLES // len(self._examples)]
            pictures += list(copies[chosen])
        images = [image for image in self._dataset.images if not image.is_crops] or self._dataset.images
        for at in random.integers(len(images), size=_CODEBOOK_BACKGROUNDS):
            pixels, side = images[at].frames[0], random.choice(self._dataset.small_sizes)
            box = boxes_around(random.uniform(0, pixels.shape[1::-1]), side * random.uniform(0.6, 1.6))
            pictures.append(grey(cut(pixels, box, (4 * PATCH, 4 * PATCH))))
        return pictures

    def _words_of(self, examples: Examples, tracker: ProgressTracker) -> list[NDArray[np.int16]]:
        """The words of the pictures, and those of the partials."""
        stacks = np.concatenate([examples.pictures, examples.partials], axis=1)
        words = tracker.map(lambda copies: list(map(self._codebook.words, copies)), list(stacks))
        return np.split(np.array(words), [examples.pictures.shape[1]], axis=1)

    def _within_budget(self, random: np.random.Generator) -> list[TrainingImage]:
        """The images to mine. Mosaics of objects have little background, so they come last and cost more."""
        images = [self._dataset.images[at] for at in random.permutation(len(self._dataset.images))]
        images.sort(key=lambda image: image.is_crops)
        costs = []
        for image in images:
            pixels = min(
                finest_pixels(image, CELL, self._examples, self._dataset.sizes_in(image)), MAX_PIXELS
            )
            costs.append(2 * pixels / CELL**2 * (1 + image.is_crops))
        return images[: 1 + int(np.cumsum(costs).searchsorted(_MAX_CELLS))]

    def _pyramid(self, image: TrainingImage, phase: float) -> list[_Layer]:
        """Every other level."""
        frames, sizes = (grey(image.frames[0]),), self._dataset.sizes_in(image)
        return [
            _Layer(
                image, level._replace(frames=()), self._codebook.words_around(level.frames[0], level.margin)
            )
            for level in levels(frames, CELL, self._examples, sizes, STEP**2, phase, MAX_PIXELS)
        ]


def _groups(count: int, copies: int) -> NDArray[np.intp]:
    """Each copy's fold. Neighbours share one, as video frames are alike. A lone instance is split."""
    if count == 1:
        count, copies = copies, 1
    return (np.arange(count) * GROUPS // count).repeat(copies)
