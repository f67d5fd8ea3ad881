"""Accuracy on the hard real sets. Rounding flips a photo or two between AVX2 and AVX-512, and each bound
holds on both.
"""

import pytest

import whatwhere as ww
from whatwhere.datasets import read_dataset
from whatwhere.evaluate import score_recognition

COVER_SETS = "dvds", "books", "paintings", "museum"
#: A book does lie behind these DVDs, though the set's truth omits it (model-labelled).
IN_BACKGROUND = {("dvd001_droid.jpg", "books/book065"), ("dvd009_droid.jpg", "books/book065")}

pytestmark = pytest.mark.filterwarnings("ignore::whatwhere.WhatwhereWarning")


def labels_found(catalog, photos):
    return [[each.label for each in found] for found in catalog.find_many(photos)]


@pytest.mark.parametrize(
    ("name", "photo_count", "min_right", "min_with_look_alikes"),
    [("grocery", 112, 85, 91), ("landmarks", 51, 39, 40), ("museum", 35, 33, 33)],
)
def test_the_best_answer_is_right(data, name, photo_count, min_right, min_with_look_alikes):
    """A few true objects are taken for look-alikes, which is the price of refusing the real ones."""
    dataset, catalog = read_dataset(data / name), ww.Catalog()
    catalog.add(dataset.objects, label_by=dataset.label_by)
    found = list(catalog.find_many(dataset.queries, similar=True))
    report = score_recognition(dataset.truth, ([each.label for each in own if each.exact] for own in found))
    ranked = (sorted(own, key=lambda each: -each.score) for own in found)
    assert (
        score_recognition(dataset.truth, ([each.label for each in own] for own in ranked)).right
        >= min_with_look_alikes
    )
    assert report.queries == photo_count
    assert report.right >= min_right


@pytest.mark.parametrize("name", COVER_SETS)
def test_no_photo_is_accepted_by_a_catalog_of_the_other_sets(data, name):
    """Saying no is slow, so this takes every fourth photo. The benchmark `rejection` takes them all."""
    catalog = ww.Catalog()
    for other in COVER_SETS:
        if other != name:
            for picture in sorted((data / other / "objects").iterdir()):
                catalog.add(picture, label=f"{other}/{picture.stem}")
    photos = read_dataset(data / name).queries[::4]
    assert len(photos) > 8
    answers = zip(photos, labels_found(catalog, photos), strict=True)
    assert {(photo.name, label) for photo, labels in answers for label in labels} <= IN_BACKGROUND
