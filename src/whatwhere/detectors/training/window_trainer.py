"""Training a window model: choose the windows, sample the positives, and mine negatives in rounds."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from whatwhere.detectors.protocols import WindowClassifier, WindowModel
from whatwhere.detectors.sliding_window.scan import Template, WindowFinder
from whatwhere.detectors.training import aspect_ratios
from whatwhere.detectors.training.augmentation import Augmentation, magnified, random_crop, upside_down
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.hard_negatives import MAX_PIXELS, MiningTarget, finest_pixels, mine
from whatwhere.detectors.training.images import TrainingImage, instances
from whatwhere.detectors.training.positives import Positives, realigned, sample_positives
from whatwhere.progress import ProgressTracker

_PIXELS_PER_ROUND = 24e6  # A round of mining takes images until their finest levels have this many.
_MAX_IMAGES_PER_ROUND = 100
_FULL_TEMPLATES = 5  # More templates share the negatives' memory of this many, down to a fifth each.


@dataclass
class _TemplateState:
    """A template in training. Its negatives are kept by image, so that any images can be held out."""

    number: int
    layout: aspect_ratios.Layout
    positives: Positives
    negatives: dict[TrainingImage, NDArray] = field(default_factory=dict)
    classifier: WindowClassifier | None = None
    unlabelled_margin: float = math.inf


class WindowTrainer:
    """The `MethodTrainer` of window models. The first fold mines in rounds, and later ones build on it."""

    def __init__(self, model: type[WindowModel], dataset: DetectionDataset, tracker: ProgressTracker) -> None:
        self._dataset, self._model = dataset, model.for_dataset(dataset)
        self._random = np.random.default_rng(dataset.seed)
        self._visits: Counter[TrainingImage] = Counter()
        parts = enumerate(tracker.split(*[1] * len(dataset.labels)))
        self._templates = [
            template for number, part in parts for template in self._templates_of(number, part)
        ]
        share = min(max(_FULL_TEMPLATES / len(self._templates), 0.2), 1)
        self._most_negatives = round(share * self._model.max_negatives)

    def learn(self, images: Sequence[TrainingImage], tracker: ProgressTracker) -> WindowFinder:
        last, is_final = self._model.rounds, len(images) == len(self._dataset.images)
        is_new = not self._visits
        stages = range(0 if is_new else last, last + 1)
        for stage, part in zip(stages, tracker.split(*(stage + 1 for stage in stages)), strict=True):
            unseen = [each for each in images if each not in self._visits]
            mining, fitting = part.split(1, 1)
            self._mine(images if is_new or is_final else unseen, 0.25 if stage == 0 else 1, mining)
            fitting.map_tracked(partial(self._fit, set(images), stage), self._templates)
        templates = (
            Template(each.number, each.layout.inner, each.classifier)
            for each in self._templates
            if each.classifier
        )
        return WindowFinder(self._model, tuple(templates))

    def _templates_of(self, number: int, tracker: ProgressTracker) -> Iterator[_TemplateState]:
        dataset, groups = (
            self._dataset,
            list(aspect_ratios.by_aspect(list(instances(self._dataset.images, number)))),
        )
        cells, mirrored = self._model.cells_across(dataset.small_sizes[number]), dataset.mirrored[number]
        for (aspect, own), part in zip(groups, tracker.split(*[1] * len(groups)), strict=True):
            layout = aspect_ratios.layout(aspect, cells, with_context=not dataset.from_crops[number])
            smallest = dataset.sizes_in(own[0][0])[number, 0]
            positives = sample_positives(self._model, own, layout, mirrored, smallest, self._random, part)
            yield _TemplateState(number, layout, positives)

    def _mine(self, images: Sequence[TrainingImage], effort: float, tracker: ProgressTracker) -> None:
        """Mine the least visited images that the budget allows, and spend the rest on augmented views."""
        if not images:
            return
        # Mosaics of objects and stock photos say little of the usual background, and are mined half as often.
        priorities = [
            (self._visits[each] + self._random.random()) * (1 + (each.is_crops or each.is_stock))
            for each in images
        ]
        waiting = [images[at] for at in np.argsort(priorities)[:_MAX_IMAGES_PER_ROUND]]
        batch = waiting[: 1 + int(self._costs(waiting).searchsorted(effort * _PIXELS_PER_ROUND))]
        spare = effort * _PIXELS_PER_ROUND - self._costs(batch)[-1]
        room = min(int(self._costs(batch).searchsorted(spare)), _MAX_IMAGES_PER_ROUND - len(batch))
        augmented = batch[:room] if any(each.classifier for each in self._templates) else []
        others = partial(upside_down, self._dataset.upright), magnified
        views: list[tuple[TrainingImage, Augmentation]] = [(image, random_crop) for image in batch]
        views += [(image, view) for image in augmented for view in others]
        count = math.ceil(self._most_negatives / max(2 * (len(batch) + len(augmented)), 24))
        targets = [
            MiningTarget(each.number, each.layout, each.classifier, each.unlabelled_margin)
            for each in self._templates
        ]

        def search(job: tuple[tuple[TrainingImage, Augmentation], Generator]) -> list[list[NDArray]]:
            (image, view), random = job
            share = MAX_PIXELS / max(self._finest(image), MAX_PIXELS)
            seen = view(image, share, random)
            return mine(self._model, seen, targets, self._dataset.sizes_in(image), count, random)

        mined = tracker.map(search, list(zip(views, self._random.spawn(len(views)), strict=True)))
        self._visits.update(batch)
        for (image, _), by_template in zip(views, mined, strict=True):
            for template, parts in zip(self._templates, by_template, strict=True):
                if parts:
                    earlier = [template.negatives[image]] if image in template.negatives else []
                    template.negatives[image] = np.concatenate(earlier + parts)

    def _finest(self, image: TrainingImage) -> float:
        return finest_pixels(image, self._model.cell, self._templates, self._dataset.sizes_in(image))

    def _costs(self, images: Sequence[TrainingImage]) -> NDArray[np.float64]:
        """The cumulative number of pixels to scan."""
        return np.cumsum([min(self._finest(image), MAX_PIXELS) for image in images])

    def _fit(
        self, images: set[TrainingImage], stage: int, template: _TemplateState, tracker: ProgressTracker
    ) -> None:
        copies = template.positives.windows[[image in images for image in template.positives.images]]
        if not len(copies):
            template.classifier = None
            return
        if template.classifier is not None:
            self._drop_easy_negatives(template, template.classifier)
            margins = template.classifier.margins(_flat(copies))
            copies = realigned(copies, margins, self._dataset.mirrored[template.number])
        negatives = [
            windows for image, windows in template.negatives.items() if image in images and len(windows)
        ]
        if not negatives:
            raise self._dataset.no_negatives_error(template.number)
        positives, shape, seed = _flat(copies), template.layout.shape, self._dataset.seed
        template.classifier = self._model.fit(
            positives, np.concatenate(negatives), shape, stage, seed, tracker
        )
        template.unlabelled_margin = max(float(np.median(template.classifier.margins(positives))), 0.0)

    def _drop_easy_negatives(self, template: _TemplateState, classifier: WindowClassifier) -> None:
        excess = sum(map(len, template.negatives.values())) - self._most_negatives
        if excess > 0:
            margins = [classifier.margins(windows) for windows in template.negatives.values()]
            ranks = np.concatenate(margins).argsort(kind="stable").argsort()
            kept = np.split(ranks >= excess, np.cumsum([len(each) for each in margins])[:-1])
            pairs = zip(template.negatives.items(), kept, strict=True)
            template.negatives = {image: windows[own] for (image, windows), own in pairs if own.any()}


def _flat(copies: NDArray) -> NDArray:
    return copies.reshape(-1, *copies.shape[2:])
