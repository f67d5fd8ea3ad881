"""What the networks add to the default training on 150 photos, in processor time."""

from collections.abc import Callable, Iterator
from functools import partial

from harness.rows import Row, Setup, skippable
from harness.timing import in_turns_on_processor

import whatwhere as ww
from training.any_pose import boxed_photos
from training.classification import labels_of, split
from whatwhere.datasets import BoxSet

PHOTOS = 150


def rows(setup: Setup) -> Iterator[Row]:
    yield from skippable("corel1000", _classifier(setup))
    yield from skippable("cards", _detector(setup))


def _classifier(setup: Setup) -> Iterator[Row]:
    def train(files: list, neural: bool) -> ww.Classifier:
        return ww.Classifier.train(files, labels_of(files), neural=neural)

    files = split(setup, "corel1000")[0]
    yield _compared("A classifier of corel1000", train, files, files[:30:5])


def _detector(setup: Setup) -> Iterator[Row]:
    def train(photos: list, neural: bool) -> ww.Detector:
        return ww.Detector.train(BoxSet(photos), neural=neural)

    photos = setup.sample(boxed_photos(setup.folder("cards"), None)[:PHOTOS], 4)
    yield _compared("A detector of cards", train, photos, photos[:2])


def _compared(title: str, train: Callable, photos: list, warm_up: list) -> Row:
    runs = [partial(train, neural=neural) for neural in (True, False)]
    default, classical = (each.mean / 1000 for each in in_turns_on_processor(runs, [photos], [warm_up]))
    return Row(f"{title}, {len(photos)} photos", default, classical, "without the networks", "s", "0.5x")
