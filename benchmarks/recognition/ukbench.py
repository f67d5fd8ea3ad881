"""Ranking on `ukbench` and `belongings`: `Catalog.search` with and without the networks, and plain tf-idf.

The fusion's weights were chosen on the even-numbered objects of each set, in the order of their names.
"""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup, Share, skippable
from harness.timing import Runs, in_turns

import whatwhere as ww
from whatwhere.words import InvertedFile, Segment, Vocabulary

GROUP = 4  # So many consecutive pictures show one object.


def rows(setup: Setup) -> Iterator[Row]:
    files = pictures(setup)
    catalog = catalog_of(files)
    snapshot = catalog.snapshot()
    features = [snapshot.reference(snapshot.views_of(file.stem)[0]).features for file in files]
    vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in features]))
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(features))])
    plain = [
        [files[hit.document].stem for hit in index.rank(each.descriptors, GROUP, plain=True)]
        for each in features
    ]
    ours = score(files, [first_four(catalog, file) for file in files])
    yield Row(
        "`ukbench`: right among the first four", ours, score(files, plain), "plain tf-idf", target="3.85"
    )
    yield from skippable("the networks", _with_networks(setup))


def _with_networks(setup: Setup) -> Iterator[Row]:
    files = pictures(setup)
    objects = {file.stem: str(position // GROUP).zfill(4) for position, file in enumerate(files)}
    yield from _fused("ukbench", files, {file: objects[file.stem] for file in files}, objects, GROUP, "3.97")

    files, folder = setup.pictures("belongings/objects"), setup.folder("belongings")
    objects = {file.stem: file.stem for file in files}
    with (folder / "truth.csv").open(newline="") as table:
        truth = {folder / "queries" / row["query"]: row["object"] for row in csv.DictReader(table)}
    queries = setup.sample([photo for photo, name in truth.items() if name in objects], 12)
    yield from _fused("belongings", files, {photo: truth[photo] for photo in queries}, objects, 1, "98%")


def _fused(
    name: str, files: Sequence[Path], truth: dict[Path, str], objects: dict[str, str], top: int, target: str
) -> Iterator[Row]:
    """`truth` has each query's object, and `objects` that of each label."""
    catalogs = [catalog_of(files, neural=neural) for neural in (True, False)]
    runs = in_turns([partial(catalog.search, top=top) for catalog in catalogs], list(truth))
    chosen_on = sorted(set(objects.values()))[::2]

    def right(run: Runs, is_chosen_on: bool) -> float | Share:
        counts = [
            sum(objects[hit.label] == shown for hit in hits)
            for shown, hits in zip(truth.values(), run.answers, strict=True)
            if (shown in chosen_on) == is_chosen_on
        ]
        return Share(sum(counts), len(counts)) if top == 1 else float(np.mean(counts))

    for half, is_chosen_on in ("the half tuned on", True), ("the other half", False):
        figures = (right(run, is_chosen_on) for run in runs)
        yield Row(f"`{name}`: right in the first {top}, {half}", *figures, "`neural=False`", target=target)
    yield Row(f"`{name}`: a search for the first {top}", *(run.mean for run in runs), "`neural=False`", "ms")


def pictures(setup: Setup) -> list[Path]:
    return setup.pictures("ukbench/images")[: 4 * GROUP if setup.quick else None]


def catalog_of(files: Sequence[Path], path: Path | None = None, neural: bool = False) -> ww.Catalog:
    catalog = ww.Catalog(path, neural)
    catalog.add(files)
    return catalog


def first_four(catalog: ww.Catalog, file: Path) -> list[str]:
    return [hit.label for hit in catalog.search(file, GROUP)]


def score(files: Sequence[Path], rankings: Sequence[Sequence[str]]) -> float:
    """How many of the first four labels are of the query's object, itself included, on average."""
    groups = {file.stem: position // GROUP for position, file in enumerate(files)}
    answers = zip(files, rankings, strict=True)
    return sum(
        groups[label] == groups[file.stem] for file, labels in answers for label in labels[:GROUP]
    ) / len(files)
