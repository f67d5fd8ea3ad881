"""Ranking on `ukbench`: `Catalog.search` beside a plain tf-idf bag of words, on the same features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup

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


def pictures(setup: Setup) -> list[Path]:
    return setup.pictures("ukbench/images")[: 4 * GROUP if setup.quick else None]


def catalog_of(files: Sequence[Path], path: Path | None = None) -> ww.Catalog:
    catalog = ww.Catalog(path)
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
