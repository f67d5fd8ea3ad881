"""Proposing boxes from those labelled so far, and choosing the photo to label next.

A catalog that is taught the user's boxes finds the same objects from the first box on. A detector follows
once a few photos are done, and the photos about which it is least sure come first (uncertainty sampling
[1]_).

References
----------
.. [1] D. Lewis and W. Gale, "A sequential algorithm for training text classifiers", SIGIR 1994.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from whatwhere.catalog.catalog import Catalog
from whatwhere.detectors.detector import Detector
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image.io.decoding import upright_size
from whatwhere.metrics.iou import box_iou
from whatwhere.neural.choice import choose_networks
from whatwhere.progress import no_progress
from whatwhere.results import Detection, Progress
from whatwhere.server.labelling.boxes import BoxLabels, Edges, LabelledBox, clipped, has_area

FIRST_TRAINING = 5  # photos with boxes that are done. Each later training waits for twice as many.
_MAX_VIEWS = 12  # that the catalog is taught of one class
_MAX_RANKED = 200  # photos after each training
_MAX_PROPOSALS = 100  # in a photo
_MIN_SCORE = 0.3  # Rejecting a proposal is less work than drawing a box, so doubtful ones are shown too.
_SAME_OBJECT = 0.5  # IoU


class Proposal(NamedTuple):
    label: str
    box: Edges
    score: float


class Proposer:
    """Proposes boxes for a folder's photos. One thread may `train` while others ask."""

    def __init__(self, labels: BoxLabels, neural: bool | None = None) -> None:
        self._labels, self._lock = labels, threading.Lock()
        self._neural = choose_networks(neural, "proposals from keypoints and gradients only")
        self._catalog, self._taught = Catalog(neural=self._neural), set[tuple[str, LabelledBox]]()
        self.detector: Detector | None = None
        self._trained_on, self._uncertainty = 0, dict[str, float]()

    def propose(self, name: str) -> list[Proposal]:
        """The objects in a photo that have no box yet. Those of the catalog come first, as they fit best."""
        path, known = self._labels.photos[name], self._labels.labelled.get(name)
        if known and known.is_done:
            return []
        with self._lock:
            self._teach()
            found = list(self._catalog.find(path)) if len(self._catalog) else []
        if detector := self.detector:
            labels = {label for each in self._labels.present().values() for label, _ in each.boxes}
            found += [each for each in detector.detect(path, _MIN_SCORE) if each.label in labels]
        size, proposals = upright_size(path), list[Proposal]()
        taken = [box for _, box in known.boxes] if known else []
        for each in found[:_MAX_PROPOSALS]:
            box = clipped([edge + 0.5 for edge in each.box], size)
            if has_area(box) and not (taken and box_iou([box], taken).max() > _SAME_OBJECT):
                taken.append(box)
                proposals.append(Proposal(each.label, box, round(float(each.score), 4)))
        return proposals

    def queue(self) -> list[str]:
        """The photos that are not done: first those that were begun, then the least certain."""
        labelled, done, uncertainty = self._labels.labelled, self._labels.done(), self._uncertainty
        names = (name for name in self._labels.photos if name not in done)
        return sorted(names, key=lambda name: (name not in labelled, -uncertainty.get(name, 0)))

    def is_training_due(self) -> bool:
        return self._examples() >= max(FIRST_TRAINING, 2 * self._trained_on) and bool(self.queue())

    def train(self, progress: Progress = no_progress) -> None:
        """Train a quick detector on the photos that are done, and rank the others by it."""
        self._trained_on = self._examples()  # A training that fails is not tried again at once.
        method = "neural" if self._neural else "hog"
        self.detector = detector = Detector.train(self._labels.box_set(), method, progress=progress)
        names, uncertainty = self.queue(), {}
        names = names[:: len(names) // (_MAX_RANKED + 1) + 1]
        for number, name in enumerate(names):
            progress(number, len(names))
            with suppress(ImageError):  # The page says so when it comes to this photo.
                uncertainty[name] = uncertainty_of(detector.detect(self._labels.photos[name], 0.05))
        self._uncertainty = uncertainty

    def _examples(self) -> int:
        return sum(bool(each.boxes) for each in self._labels.done().values())

    def _teach(self) -> None:
        """Bring the catalog up to date with the first boxes of each class."""
        counts, wanted = Counter[str](), []
        for name, photo in self._labels.present().items():
            for each in photo.boxes:
                counts[each.label] += 1
                if counts[each.label] <= _MAX_VIEWS:
                    wanted.append((name, each))
        if not self._taught.issubset(wanted):  # A box was corrected or removed.
            self._catalog, self._taught = Catalog(neural=self._neural), set()
        for name, each in wanted:
            if (name, each) not in self._taught:
                x0, y0, x1, y1 = each.box
                region = x0, y0, x1 - 1, y1 - 1  # A region names its first and last pixels.
                with suppress(ImageError, ArgumentError):  # What is too plain waits for the detector.
                    self._catalog.add(self._labels.photos[name], label=each.label, region=region)
                self._taught.add((name, each))


def uncertainty_of(detections: Sequence[Detection]) -> float:
    """1 where a score is a half, and 0 where all are 0 or 1. Finding nothing counts as half sure."""
    doubt = max((1 - abs(2 * each.score - 1) for each in detections), default=0.0)
    return doubt if any(each.score >= 0.5 for each in detections) else max(doubt, 0.5)
