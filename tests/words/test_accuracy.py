"""Ranking on real pictures, before any geometry. ``pytest -s`` shows the figures."""

import csv

import numpy as np
import pytest

from whatwhere.image import load
from whatwhere.keypoints.describe.sift import best_features
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.recognition.reference import prepare
from whatwhere.words import InvertedFile, Segment, Vocabulary


def rankings(references, queries, top, trained_share):
    """For each query, the positions of its best references."""
    features = [prepare(path).features for path in references]
    sample = features[: int(trained_share * len(features))]
    vocabulary = Vocabulary.train(np.concatenate([each.descriptors for each in sample]))
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(features))])
    for path in queries:
        pixels = load(path).pixels
        space = ScaleSpace(pixels)
        if max(pixels.shape) < 500:
            space.double()
        yield [each.document for each in index.rank(best_features(space, 1500).descriptors, top)]


@pytest.mark.parametrize("trained_share", [1, 0.25])
def test_ukbench(data, trained_share):
    pictures = sorted((data / "ukbench/images").iterdir())
    found = np.array(list(rankings(pictures, pictures, 4, trained_share)))
    score = np.sum(found // 4 == np.arange(len(pictures))[:, None] // 4) / len(pictures)
    print(f"ukbench: {score:.3f} of the first four are right")
    assert score > 3.75


@pytest.mark.parametrize("trained_share", [1, 0.25])
def test_dvds(data, trained_share):
    covers = sorted((data / "dvds/objects").iterdir())
    truth = list(csv.DictReader((data / "dvds/truth.csv").read_text().splitlines()))
    found = rankings(covers, [data / "dvds/queries" / row["query"] for row in truth], 1, trained_share)
    right = sum(covers[best].stem == row["object"] for (best,), row in zip(found, truth, strict=True))
    print(f"dvds: {right} of {len(truth)} come first")
    assert right > 0.95 * len(truth)
