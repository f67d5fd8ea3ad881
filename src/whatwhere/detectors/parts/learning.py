"""Training a part model: a codebook, the words of the instances and of the background, and its false alarms.

Words are the costly step, so they are found once, and serve every round and every fold.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.detectors.boxes import boxes_around
from whatwhere.detectors.parts.codebook import CELL, PATCH, Codebook, grey
from whatwhere.detectors.parts.examples import Examples, examples_of
from whatwhere.detectors.parts.finder import STEP, PartFinder, PartModel, PartTemplate, maxima
from whatwhere.detectors.parts.votes import GROUPS, Sample
from whatwhere.detectors.sliding_window.scan import Level, levels
from whatwhere.detectors.training.dataset import Lesson, Scene
from whatwhere.detectors.training.hard_negatives import MOST_PIXELS, finest_pixels, is_background
from whatwhere.image.resample.resize import cut
from whatwhere.progress import ProgressTracker
from whatwhere.simd import in_parallel

_WORDS, _WORDS_A_ROOT = (256, 768), 36  # Few instances cannot tell where many words belong.
_MOST_CELLS = 1_500_000  # of all scenes and levels in which false alarms are sought
_CODEBOOK_EXAMPLES, _CODEBOOK_BACKGROUNDS = 600, 200
_FALSE_ALARMS, _MOST_A_LEVEL = 3000, 300
_MOST_OVERLAP = 0.45
_FEWEST_TOLERATED = 40


class _Layer(NamedTuple):
    """The words of one level of a scene."""

    scene: Scene
    level: Level
    words: NDArray[np.int16]


class PartLearner:
    """The `Learner` of both part models."""

    def __init__(self, model: type[PartModel], lesson: Lesson, tracker: ProgressTracker) -> None:
        self._model, self._lesson, random = model, lesson, np.random.default_rng(lesson.seed)
        cutting, clustering, naming, scanning = tracker.split(1, 1, 1, 2)
        parts = enumerate(cutting.split(*[1] * len(lesson.labels)))
        self._examples = [each for at, part in parts for each in examples_of(lesson, at, random, part)]
        count = np.clip(_WORDS_A_ROOT * math.sqrt(sum(len(each.scenes) for each in self._examples)), *_WORDS)
        self._codebook = Codebook.learn(self._codebook_pictures(random), int(count), random)
        clustering.update(1)
        pairs = zip(self._examples, naming.split(*[1] * len(self._examples)), strict=True)
        self._words = [self._words_of(examples, part) for examples, part in pairs]
        jobs = [(scene, random.random()) for scene in self._affordable(random)]
        self._layers = [layer for own in scanning.map(lambda job: self._pyramid(*job), jobs) for layer in own]

    def learn(self, scenes: Sequence[Scene], tracker: ProgressTracker) -> PartFinder:
        shown, templates = set(scenes), []
        layers = [layer for layer in self._layers if layer.scene in shown] or self._layers
        counts = np.ones(len(self._codebook))
        for layer in layers:
            counts[1:] += np.bincount(layer.words.ravel(), minlength=len(counts))[1:]
        for at, part in enumerate(tracker.split(*[1] * len(self._examples))):
            examples = self._examples[at]
            words, misses = (each[[scene in shown for scene in examples.scenes]] for each in self._words[at])
            if len(words):
                sample = Sample(np.concatenate(words), _groups(*words.shape[:2]), counts / counts.sum())
                own = [layer for layer in layers if at in layer.level.wanted]
                templates.append(self._template(examples, sample, misses, own, part))
        return PartFinder(self._codebook, tuple(templates))

    def _template(
        self,
        examples: Examples,
        sample: Sample,
        misses: NDArray,
        layers: list[_Layer],
        tracker: ProgressTracker,
    ) -> PartTemplate:
        """Three instances in four get a margin above 1. At -1, each has one false alarm."""
        known = np.concatenate(misses)
        for turn in range(self._model.rounds + 1):
            model, right = self._model.fit(sample, known if turn else known[:0], self._lesson.seed)
            windows, wrong = self._false_alarms(model, examples, layers)
            known = np.concatenate([known, windows])
            tracker.update((turn + 1) / (self._model.rounds + 1))
        low = float(wrong[: max(len(misses), _FEWEST_TOLERATED)][-1])
        high = max(float(np.quantile(right, 0.25)), low + float(right.std()) + 1e-3)
        return PartTemplate(examples.number, examples.layout.inner, model, (low, high))

    def _false_alarms(
        self, model: PartModel, examples: Examples, layers: list[_Layer]
    ) -> tuple[NDArray[np.int16], NDArray]:
        """The words and scores of the worst, which come first."""

        def search(layer: _Layer) -> tuple[NDArray, NDArray]:
            scene, scores = layer.scene, model.scores(layer.words)
            places = np.array(maxima(scores, layer.level, examples.layout, -math.inf))[:, :_MOST_A_LEVEL]
            boxes = layer.level.boxes(places[0], places[1], examples.layout)
            rows, columns = places[:, is_background(boxes, scene, examples.number, _MOST_OVERLAP)]
            return sliding_window_view(layer.words, model.shape)[rows, columns], scores[rows, columns]

        roomy = [layer for layer in layers if np.greater_equal(layer.words.shape, model.shape).all()]
        found = in_parallel(search, roomy)
        if not any(len(scores) for _, scores in found):
            raise self._lesson.without_background(examples.number)
        windows, scores = map(np.concatenate, zip(*found, strict=True))
        worst = np.argsort(-scores, kind="stable")[:_FALSE_ALARMS]
        return windows[worst], scores[worst]

    def _codebook_pictures(self, random: np.random.Generator) -> list[NDArray[np.uint8]]:
        """Instances of every class, and random places, so that the background has words of its own."""
        pictures = []
        for examples in self._examples:
            copies = examples.pictures.reshape(-1, *examples.pictures.shape[2:])
            chosen = random.permutation(len(copies))[: 1 + _CODEBOOK_EXAMPLES // len(self._examples)]
            pictures += list(copies[chosen])
        scenes = [scene for scene in self._lesson.scenes if not scene.is_crops] or self._lesson.scenes
        for at in random.integers(len(scenes), size=_CODEBOOK_BACKGROUNDS):
            pixels, side = scenes[at].frames[0], random.choice(self._lesson.small_sizes)
            box = boxes_around(random.uniform(0, pixels.shape[1::-1]), side * random.uniform(0.6, 1.6))
            pictures.append(grey(cut(pixels, box, (4 * PATCH, 4 * PATCH))))
        return pictures

    def _words_of(self, examples: Examples, tracker: ProgressTracker) -> list[NDArray[np.int16]]:
        """Of the pictures, and of the misses."""
        stacks = np.concatenate([examples.pictures, examples.misses], axis=1)
        words = tracker.map(lambda copies: list(map(self._codebook.words, copies)), list(stacks))
        return np.split(np.array(words), [examples.pictures.shape[1]], axis=1)

    def _affordable(self, random: np.random.Generator) -> list[Scene]:
        """Sheets of objects hold little background, so they come last, and count for more."""
        scenes = [self._lesson.scenes[at] for at in random.permutation(len(self._lesson.scenes))]
        scenes.sort(key=lambda scene: scene.is_crops)
        costs = []
        for scene in scenes:
            pixels = min(
                finest_pixels(scene, CELL, self._examples, self._lesson.sizes_in(scene)), MOST_PIXELS
            )
            costs.append(2 * pixels / CELL**2 * (1 + scene.is_crops))
        return scenes[: 1 + int(np.cumsum(costs).searchsorted(_MOST_CELLS))]

    def _pyramid(self, scene: Scene, phase: float) -> list[_Layer]:
        """Every other level."""
        frames, sizes = (grey(scene.frames[0]),), self._lesson.sizes_in(scene)
        return [
            _Layer(
                scene, level._replace(frames=()), self._codebook.words_around(level.frames[0], level.margin)
            )
            for level in levels(frames, CELL, self._examples, sizes, STEP**2, phase, MOST_PIXELS)
        ]


def _groups(count: int, copies: int) -> NDArray[np.intp]:
    """Neighbours share one, as frames of a video are alike. A lone instance's copies judge each other."""
    if count == 1:
        count, copies = copies, 1
    return (np.arange(count) * GROUPS // count).repeat(copies)
