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
from whatwhere.detectors.training.dataset import Lesson, Scene, instances
from whatwhere.detectors.training.hard_negatives import (
    MOST_PIXELS,
    Quarry,
    View,
    finest_pixels,
    magnified,
    mine,
    part_of,
    upside_down,
)
from whatwhere.detectors.training.positives import Positives, realigned, sample_positives
from whatwhere.progress import ProgressTracker

#: A round of mining takes scenes until their finest levels have this many pixels.
_PIXELS_A_ROUND = 24e6
_MOST_SCENES_A_ROUND = 100
#: More templates than this share their memory, though each keeps a fifth of its negatives.
_FULL_TEMPLATES = 5


@dataclass
class _Pupil:
    """A template in training. Its negatives are kept by scene, so that any scenes can be held out."""

    number: int
    layout: aspect_ratios.Layout
    positives: Positives
    negatives: dict[Scene, NDArray] = field(default_factory=dict)
    classifier: WindowClassifier | None = None
    suspect: float = math.inf


class WindowLearner:
    """The `Learner` of every window model. The first training mines in rounds, and later ones build on it."""

    def __init__(self, model: type[WindowModel], lesson: Lesson, tracker: ProgressTracker) -> None:
        self._lesson, self._model = lesson, model.suited_to(lesson)
        self._random = np.random.default_rng(lesson.seed)
        self._visits: Counter[Scene] = Counter()
        parts = enumerate(tracker.split(*[1] * len(lesson.labels)))
        self._pupils = [pupil for number, part in parts for pupil in self._pupils_of(number, part)]
        share = min(max(_FULL_TEMPLATES / len(self._pupils), 0.2), 1)
        self._most_negatives = round(share * self._model.most_negatives)

    def learn(self, scenes: Sequence[Scene], tracker: ProgressTracker) -> WindowFinder:
        last, is_final = self._model.rounds, len(scenes) == len(self._lesson.scenes)
        is_new = not self._visits
        stages = range(0 if is_new else last, last + 1)
        for stage, part in zip(stages, tracker.split(*(stage + 1 for stage in stages)), strict=True):
            unseen = [each for each in scenes if each not in self._visits]
            mining, fitting = part.split(1, 1)
            self._mine(scenes if is_new or is_final else unseen, 0.25 if stage == 0 else 1, mining)
            fitting.map_tracked(partial(self._fit, set(scenes), stage), self._pupils)
        templates = (
            Template(each.number, each.layout.inner, each.classifier)
            for each in self._pupils
            if each.classifier
        )
        return WindowFinder(self._model, tuple(templates))

    def _pupils_of(self, number: int, tracker: ProgressTracker) -> Iterator[_Pupil]:
        lesson, groups = (
            self._lesson,
            list(aspect_ratios.by_aspect(list(instances(self._lesson.scenes, number)))),
        )
        cells, mirrored = self._model.cells_across(lesson.small_sizes[number]), lesson.mirrored[number]
        for (aspect, own), part in zip(groups, tracker.split(*[1] * len(groups)), strict=True):
            layout = aspect_ratios.layout(aspect, cells, with_context=not lesson.from_crops[number])
            smallest = lesson.sizes_in(own[0][0])[number, 0]
            positives = sample_positives(self._model, own, layout, mirrored, smallest, self._random, part)
            yield _Pupil(number, layout, positives)

    def _mine(self, scenes: Sequence[Scene], effort: float, tracker: ProgressTracker) -> None:
        """In as many of the least visited scenes as a round affords. What is left buys other views."""
        if not scenes:
            return
        # Sheets of objects hold little background, so they get their turn half as often.
        turns = [(self._visits[each] + self._random.random()) * (1 + each.is_crops) for each in scenes]
        waiting = [scenes[at] for at in np.argsort(turns)[:_MOST_SCENES_A_ROUND]]
        batch = waiting[: 1 + int(self._costs(waiting).searchsorted(effort * _PIXELS_A_ROUND))]
        spare = effort * _PIXELS_A_ROUND - self._costs(batch)[-1]
        room = min(int(self._costs(batch).searchsorted(spare)), _MOST_SCENES_A_ROUND - len(batch))
        varied = batch[:room] if any(each.classifier for each in self._pupils) else []
        others = partial(upside_down, self._lesson.upright), magnified
        views: list[tuple[Scene, View]] = [(scene, part_of) for scene in batch]
        views += [(scene, view) for scene in varied for view in others]
        count = math.ceil(self._most_negatives / max(2 * (len(batch) + len(varied)), 24))
        quarries = [Quarry(each.number, each.layout, each.classifier, each.suspect) for each in self._pupils]

        def search(job: tuple[tuple[Scene, View], Generator]) -> list[list[NDArray]]:
            (scene, view), random = job
            share = MOST_PIXELS / max(self._finest(scene), MOST_PIXELS)
            seen = view(scene, share, random)
            return mine(self._model, seen, quarries, self._lesson.sizes_in(scene), count, random)

        mined = tracker.map(search, list(zip(views, self._random.spawn(len(views)), strict=True)))
        self._visits.update(batch)
        for (scene, _), by_pupil in zip(views, mined, strict=True):
            for pupil, parts in zip(self._pupils, by_pupil, strict=True):
                if parts:
                    earlier = [pupil.negatives[scene]] if scene in pupil.negatives else []
                    pupil.negatives[scene] = np.concatenate(earlier + parts)

    def _finest(self, scene: Scene) -> float:
        return finest_pixels(scene, self._model.cell, self._pupils, self._lesson.sizes_in(scene))

    def _costs(self, scenes: Sequence[Scene]) -> NDArray[np.float64]:
        """Of each scene and those before it."""
        return np.cumsum([min(self._finest(scene), MOST_PIXELS) for scene in scenes])

    def _fit(self, scenes: set[Scene], stage: int, pupil: _Pupil, tracker: ProgressTracker) -> None:
        copies = pupil.positives.windows[[scene in scenes for scene in pupil.positives.scenes]]
        if not len(copies):
            pupil.classifier = None
            return
        if pupil.classifier is not None:
            self._forget_easy(pupil, pupil.classifier)
            margins = pupil.classifier.margins(_flat(copies))
            copies = realigned(copies, margins, self._lesson.mirrored[pupil.number])
        negatives = [
            windows for scene, windows in pupil.negatives.items() if scene in scenes and len(windows)
        ]
        if not negatives:
            raise self._lesson.without_background(pupil.number)
        positives, shape, seed = _flat(copies), pupil.layout.shape, self._lesson.seed
        pupil.classifier = self._model.fit(positives, np.concatenate(negatives), shape, stage, seed, tracker)
        pupil.suspect = max(float(np.median(pupil.classifier.margins(positives))), 0.0)

    def _forget_easy(self, pupil: _Pupil, classifier: WindowClassifier) -> None:
        excess = sum(map(len, pupil.negatives.values())) - self._most_negatives
        if excess > 0:
            margins = [classifier.margins(windows) for windows in pupil.negatives.values()]
            ranks = np.concatenate(margins).argsort(kind="stable").argsort()
            kept = np.split(ranks >= excess, np.cumsum([len(each) for each in margins])[:-1])
            pairs = zip(pupil.negatives.items(), kept, strict=True)
            pupil.negatives = {scene: windows[own] for (scene, windows), own in pairs if own.any()}


def _flat(copies: NDArray) -> NDArray:
    return copies.reshape(-1, *copies.shape[2:])
