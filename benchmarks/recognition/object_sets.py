"""Data sets of objects and of photos that show them, with the finders that compete on each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from harness.rows import Setup, Share
from harness.timing import Runs, in_turns

import whatwhere as ww
from recognition.opencv_pipeline import Pipeline
from whatwhere.datasets import read_dataset
from whatwhere.evaluate import RecognitionReport, score_localisation, score_recognition

PEER = "OpenCV pipeline"


class ObjectSet:
    """A folder with ``objects/``, ``queries/`` and ``truth.csv``.

    `truth` has a label for each instance, by the photo's file name. A quick run samples the `queries`.
    """

    def __init__(self, setup: Setup, name: str) -> None:
        self.name, self.folder = name, setup.folder(name)
        self.dataset = dataset = read_dataset(self.folder)
        self.pictures = sorted(path for path in dataset.objects.rglob("*") if path.is_file())
        self.labels = [
            path.parent.name if dataset.label_by == "folder" else path.stem for path in self.pictures
        ]
        self.objects = dict(zip(self.labels, self.pictures, strict=True))
        self.truth = {photo.name: labels for photo, labels in dataset.truth.items()}
        self.queries = setup.sample(dataset.queries, 5)

    def new_catalog(self, path: Path | None = None, neural: bool | None = None) -> ww.Catalog:
        catalog = ww.Catalog(path, neural=neural)
        catalog.add(self.dataset.objects, label_by=self.dataset.label_by)
        return catalog

    @cached_property
    def catalog(self) -> ww.Catalog:
        catalog = self.new_catalog()
        catalog.find(self.queries[0], thorough=True)  # loads the kernels of every stage
        return catalog

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.pictures, self.labels)

    def race(self, photos: Sequence[Path]) -> list[Runs]:
        """Ours, then the peer, from file to answer, in CPU time on one thread."""
        return in_turns([self.catalog.find, self.pipeline.find], photos, clock=time.process_time)

    def score(self, photos: Sequence[Path], answers: Sequence[list[ww.Detection]]) -> RecognitionReport:
        truth = {photo.name: self.truth[photo.name] for photo in photos}
        return score_recognition(truth, ([each.label for each in found] for found in answers))

    def localisation(
        self, photos: Sequence[Path], answers: Sequence[list[ww.Detection]]
    ) -> RecognitionReport:
        truth = {photo: self.dataset.truth[photo] for photo in photos}
        boxes = {photo: marked for photo, marked in self.dataset.boxes.items() if photo in truth}
        return score_localisation(replace(self.dataset, truth=truth, boxes=boxes), answers)

    def accuracy(self, photos: Sequence[Path], answers: Sequence[list[ww.Detection]]) -> Share:
        return Share(self.score(photos, answers).right, len(photos))

    def is_held_out(self, photo: Path) -> bool:
        """Whether a photo is in the half that no setting was chosen on."""
        labels = self.truth[photo.name]
        if labels and self.name not in ("grocery", "cards", "snacks", "linemod"):
            return sorted(self.objects).index(labels[0]) % 2 == 1
        return list(self.truth).index(photo.name) % 2 == 1


@cache
def object_set(setup: Setup, name: str) -> ObjectSet:
    """Benchmarks share a set, so that its objects are described once."""
    return ObjectSet(setup, name)
