"""Data sets of objects and of photos that show them, with the finders that compete on each."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from harness.rows import Setup, Share
from harness.timing import Runs, in_turns

import whatwhere as ww
from recognition.opencv_pipeline import Pipeline
from whatwhere.datasets import read_dataset
from whatwhere.evaluate import RecognitionReport, score_recognition

PEER = "OpenCV pipeline"


class ObjectSet:
    """A folder with ``objects/``, ``queries/`` and ``truth.csv``.

    `truth` has a label for each instance, by the photo's file name. A quick run samples the `queries`.
    """

    def __init__(self, setup: Setup, name: str) -> None:
        self.name, self.folder = name, setup.folder(name)
        self.objects = {picture.stem: picture for picture in setup.pictures(f"{name}/objects")}
        dataset = read_dataset(self.folder)
        self.truth = {photo.name: labels for photo, labels in dataset.truth.items()}
        self.queries = setup.sample(dataset.queries, 5)

    def new_catalog(self, path: Path | None = None) -> ww.Catalog:
        catalog = ww.Catalog(path)
        catalog.add(self.folder / "objects")
        return catalog

    @cached_property
    def catalog(self) -> ww.Catalog:
        catalog = self.new_catalog()
        catalog.find(self.queries[0], thorough=True)  # loads the kernels of every stage
        return catalog

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(list(self.objects.values()))

    def race(self, photos: Sequence[Path]) -> list[Runs]:
        """Ours, then the peer, from file to answer."""
        return in_turns([self.catalog.find, self.pipeline.find], photos)

    def score(self, photos: Sequence[Path], answers: Sequence[list[ww.Detection]]) -> RecognitionReport:
        truth = {photo.name: self.truth[photo.name] for photo in photos}
        return score_recognition(truth, ([each.label for each in found] for found in answers))

    def accuracy(self, photos: Sequence[Path], answers: Sequence[list[ww.Detection]]) -> Share:
        return Share(self.score(photos, answers).right, len(photos))

    def is_held_out(self, photo: Path) -> bool:
        """Whether a photo is in the half that no setting was chosen on."""
        labels = self.truth[photo.name]
        if labels and self.name != "grocery":
            return sorted(self.objects).index(labels[0]) % 2 == 1
        return list(self.truth).index(photo.name) % 2 == 1


@cache
def object_set(setup: Setup, name: str) -> ObjectSet:
    """Benchmarks share a set, so that its objects are described once."""
    return ObjectSet(setup, name)
