"""Filters, metadata, the boxes of hits, and batches."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from catalogs import catalog_of, cover
from pictures import corners_of, place, textured
from PIL import Image

import whatwhere as ww
from whatwhere.answer_rows import count_rows
from whatwhere.recognition import shortlist
from whatwhere.recognition.localisation import box_in_reference


def shelf(*pictures):
    scene = np.full((220, 40 + 240 * len(pictures), 3), 128, np.uint8)
    for at, picture in enumerate(pictures):
        place(scene, picture, corners_of(picture) + np.array([40 + 240 * at, 30]))
    return scene


def pack(seed):
    return textured(seed, 200, 150)


def labels(answers):
    return sorted(each.label for each in answers)


SHELF = shelf(pack(1), pack(2), pack(1))


@pytest.fixture(scope="module")
def shop():
    catalog = catalog_of(range(8), neural=False)
    for seed in range(8):
        catalog.set_metadata(f"{seed:02}", {"aisle": seed % 2, "label": f"Tea {seed}"})
    return catalog


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["01", "01", "02"]),
        ({"labels": "02"}, ["02"]),
        ({"labels": ["01 ", "05"]}, ["01", "01"]),
        ({"labels": []}, []),
        ({"where": {"aisle": "0"}}, ["02"]),
        ({"where": {"aisle": 9}}, []),
        ({"where": {"aisle": 0}, "labels": ["01"]}, []),
        ({"min_score": 1}, []),
    ],
)
def test_find_is_filtered(shop, options, expected):
    assert labels(shop.find(SHELF, **options)) == expected
    assert labels(shop.explain(SHELF, **options).detections) == expected


@pytest.mark.parametrize(
    "options",
    [{"labels": "absent"}, {"labels": [1]}, {"where": {"isle": 1}}, {"where": "a"}, {"min_score": 50}],
)
def test_a_mistyped_filter_is_refused(shop, options):
    for ask in shop.find, shop.search:
        with pytest.raises(ww.ArgumentError, match=next(iter(options))):
            ask(SHELF, **options)


def test_a_filter_follows_edits():
    catalog = catalog_of([1, 2], neural=False)
    for label in "01", "02":
        catalog.set_metadata("01", {"sale": label == "01"})
        catalog.set_metadata("02", {"sale": label == "02"})
        assert {each.label for each in catalog.find(SHELF, where={"sale": True})} == {label}
        assert labels(catalog.search(SHELF, where={"sale": True})) == [label]


def test_a_filter_applies_before_the_shortlist_is_cut(shop, monkeypatch):
    """The shortlist holds one view, and a fresh one is not drawn, so only a filter reaches the others."""
    monkeypatch.setattr(shortlist.shortlist, "__defaults__", (1, None))
    monkeypatch.setattr("whatwhere.recognition.sources.keypoints.confident", lambda *_: [])
    monkeypatch.setattr("whatwhere.recognition.retrieval._SPARE_VIEWS", 0)
    assert "02" not in labels(shop.find(SHELF))
    assert set(labels(shop.find(SHELF, labels="02"))) == {"02"}
    assert [(hit.label, hit.verified) for hit in shop.search(SHELF, 1, labels=["02", "04"])] == [("02", True)]


@pytest.mark.parametrize("others", [0, 6])
def test_a_sibling_that_is_filtered_out_keeps_its_place(others):
    catalog, sibling = catalog_of(range(10, 10 + others), neural=False), pack(1).copy()
    sibling[100:130, 140:190] = pack(2)[100:130, 140:190]
    catalog.add(sibling, label="lemon")
    photo = shelf(pack(1))
    assert labels(catalog.find(photo, similar=True)) == ["lemon"]
    catalog.add(pack(1), label="plain")
    for least in 0.5, 0.001:
        assert catalog.find(photo, labels="lemon", similar=True, min_score=least) == []


def test_a_low_min_score_adds_weaker_answers_and_changes_no_other(shop):
    weak_ones = 0
    for side in 66, 72, 78:
        hidden = pack(9).copy()  # Only a patch of it shows.
        hidden[40 : 40 + side, 60 : 60 + side] = pack(2)[40 : 40 + side, 60 : 60 + side]
        photo = shelf(pack(1), hidden)
        sure, more = (
            [(each.label, each.score) for each in shop.find(photo, min_score=least)] for least in (0.5, 0.001)
        )
        assert more[: len(sure)] == sure and all(0.001 <= score < 0.5 for _, score in more[len(sure) :])
        assert [label for label, _ in more].count("01") == 1
        weak_ones += len(more) - len(sure)
    assert weak_ones


def test_answers_carry_their_metadata(shop):
    for answer in shop.find(cover(3))[0], shop.search(cover(3))[0]:
        assert answer.metadata == answer.to_json()["metadata"] == {"aisle": 1, "label": "Tea 3"}
        assert pickle.loads(pickle.dumps(answer)).metadata == answer.metadata
    assert "metadata" not in catalog_of([3], neural=False).find(cover(3))[0].to_json()


def test_a_drawing_shows_a_key_in_place_of_the_label(shop):
    (found,) = shop.find(SHELF, labels="02")
    renamed = ww.Detection("Tea 2", found.score, found.corners, found.transform, outline=found.outline)
    assert ww.draw_detections(SHELF, [found], show="label") == ww.draw_detections(SHELF, [renamed])
    assert ww.draw_detections(SHELF, [found], show="absent") == ww.draw_detections(SHELF, [found])


def test_a_hit_says_where_in_the_original_of_which_view():
    catalog, page = catalog_of(range(6), neural=False), textured(50, 1280, 960)
    page[500:800, 200:600] = np.array(Image.fromarray(pack(20)).resize((400, 300)))
    catalog.add([pack(21), page], label="page")
    first, *others = catalog.search(shelf(pack(20)), region=(40, 30, 240, 180))
    assert (first.label, first.view, first.verified) == ("page", 1, True) and first.score >= 0.5
    np.testing.assert_allclose(first.box, (200, 500, 600, 800), atol=6)
    assert others and all(hit.box is None and not hit.verified and hit.score < 0.5 for hit in others)
    assert catalog.search(pack(20), min_score=0.5) == catalog.search(pack(20), 1)


def test_a_box_is_that_of_the_pixels_which_the_query_shows():
    rng, stored = np.random.default_rng(0), SimpleNamespace(size=(200, 150))
    reference = SimpleNamespace(stored=stored, from_original=np.eye(3))
    pixels = np.mgrid[:200, :150, 1:2].reshape(3, -1)
    for _ in range(50):
        matrix = np.eye(3) + rng.normal(size=(3, 3)) * [[0.3, 0.3, 15], [0.3, 0.3, 15], [0.001, 0.001, 0]]
        x, y, depth = matrix @ pixels
        seen = pixels[:2, (depth > 0) & (abs(x / depth - 59.5) < 60) & (abs(y / depth - 39.5) < 40)]
        box = box_in_reference(reference, matrix * rng.choice([-2, 1]), (120, 80))
        np.testing.assert_allclose(box, [*seen.min(axis=1), *seen.max(axis=1)], atol=3)


def test_a_batch_keeps_each_answer_with_its_picture(shop, monkeypatch):
    photos = [SHELF, "absent.png", cover(30)]
    batch = shop.find_many(photos, labels=iter(["01", "02"]))
    counts = batch.rows(counts=True)
    assert "absent.png" in counts[2].pop("error")
    assert counts == [
        {"image": 0, "label": "01", "count": 2, "aisle": 1, "metadata.label": "Tea 1"},
        {"image": 0, "label": "02", "count": 1, "aisle": 0, "metadata.label": "Tea 2"},
        {"image": "absent.png", "label": None},
        {"image": 2, "label": None, "count": 0},
    ]
    assert [row["image"] for row in batch.rows()] == [0, 0, 0, "absent.png", 2]
    images = [image for image, _ in batch.items()]
    assert images[0] is SHELF and str(images[1]) == "absent.png" and images[2] is photos[2]
    assert isinstance(list(batch)[1], ww.ImageError)
    monkeypatch.setitem(sys.modules, "pandas", SimpleNamespace(DataFrame=tuple))
    assert batch.to_frame() == tuple(batch.rows())
    assert [(row["rank"], row["label"]) for row in shop.search_many([cover(4)], 1).rows()] == [(1, "04")]


def test_a_batch_that_is_used_up_says_so(shop):
    batch = shop.find_many([cover(1)])
    assert labels(next(batch)) == ["01"]
    with pytest.raises(ww.ArgumentError, match="used up"):
        batch.rows()


def test_look_alikes_are_not_counted():
    assert count_rows("a", [{"label": "tea", "exact": False}]) == [{"image": "a", "label": None, "count": 0}]
