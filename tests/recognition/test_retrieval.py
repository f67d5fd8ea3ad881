import numpy as np
import pytest
from catalogs import catalog_of, cover
from pictures import corners_of, encoded, place, textured
from PIL import Image

from whatwhere import ArgumentError, Catalog
from whatwhere.recognition.reference import Reference

BLANK = np.full((100, 100), 128, np.uint8)


def labels(hits):
    return [hit.label for hit in hits]


@pytest.fixture(scope="module")
def catalog():
    return catalog_of(range(12))


@pytest.mark.parametrize("count", [0, 1, 4, 5, 12])
def test_fills_top_with_the_own_picture_first(count):
    hits = catalog_of(range(count)).search(cover(count // 2), top=8)
    scores = [hit.score for hit in hits]
    assert len(set(labels(hits))) == len(hits) == min(count, 8)
    assert labels(hits)[:1] == [f"{count // 2:02}"][:count]
    assert scores == sorted(scores, reverse=True)
    assert all(0.9 < score <= 1 for score in scores[:1]) and all(0 <= score < 0.5 for score in scores[1:])


@pytest.mark.parametrize("count", [3, 7])
def test_a_blank_query_still_gets_a_ranking(count):
    catalog = catalog_of(range(count))
    catalog.remove("00")
    hits = catalog.search(BLANK)
    assert labels(hits) == catalog.labels
    assert {hit.score for hit in hits} == {0}


def test_ranks_a_slanted_view_without_describing_a_picture(catalog, monkeypatch):
    monkeypatch.setattr(Reference, "features", property(lambda _: pytest.fail("a picture was described")))
    scene = textured(100, 400, 300)
    place(scene, textured(7, 200, 150), [(90, 40), (300, 80), (270, 230), (60, 210)])
    assert labels(catalog.search(scene, top=3))[0] == "07"


def test_one_label_with_many_views_does_not_crowd_out_the_next():
    picture, catalog = textured(0, 200, 150), catalog_of(range(1, 6))
    catalog.add([picture[:, shift:] for shift in range(40)], label="many")
    catalog.add(np.hstack([picture[:, :70], textured(9, 130, 150)]), label="part")
    assert labels(catalog.search(picture, top=2)) == ["many", "part"]


def test_expansion_reaches_a_view_that_shares_nothing_with_the_query():
    picture, catalog = textured(50, 360, 200), catalog_of(range(8))
    query = picture.copy()
    query[:, 110:250] = 128
    for label, view in ("own", query), ("whole", picture), ("hidden", picture[:, 125:235]):
        catalog.add(view, label=label)
    hits = catalog.search(query, top=4)
    assert labels(hits)[:3] == ["own", "whole", "hidden"]
    assert hits[2].score < 0.5 < hits[1].score


@pytest.fixture(scope="module")
def big_photo():
    """Two small covers in 12 megapixels, stored on its side."""
    scene = np.full((3000, 4000, 3), 128, np.uint8)
    scene[2500:2650, 3600:3800], scene[:150, :200] = textured(3, 200, 150), textured(8, 200, 150)
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(np.rot90(scene), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("region", "label"), [((3600, 2500, 3800, 2650), "03"), ([-50.5, -1e9, 220, 170], "08")]
)
def test_searches_for_a_small_region_of_a_big_photo(catalog, big_photo, region, label):
    first, second = catalog.search(big_photo, top=2, region=region)
    assert first.label == label
    assert second.score < 0.5 and first.score > 0.9


def test_a_region_leaves_out_the_rest(catalog):
    scene = np.hstack([textured(seed, 200, 150) for seed in (2, 5)])
    (x0, y0), _, (x1, y1), _ = corners_of(scene)
    assert set(labels(catalog.search(scene, top=2, region=(x0, y0, x1, y1)))) == {"02", "05"}
    first, second = catalog.search(scene, top=2, region=(200, y0, x1, y1))
    assert first.label == "05" and second.score < 0.5
    assert len(catalog.search(scene, region=(5, 5, 5.1, 5.1))) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "at least 1"),
        ({"top": 2.5}, "whole number"),
        ({"region": (1, 2, 3)}, "four numbers"),
        ({"region": "left"}, "four numbers"),
        ({"region": (50, 0, 10, 40)}, "x0 < x1"),
        ({"region": (0, 0, np.nan, 40)}, "finite"),
        ({"region": (0, 150, 50, 190)}, "outside its 200 x 150 pixels"),
        ({"region": (-90, 0, -10, 40)}, "outside"),
    ],
)
def test_refuses_bad_arguments(catalog, options, message):
    with pytest.raises(ArgumentError, match=message):
        catalog.search(cover(0), **options)


def test_ukbench(data):
    catalog, pictures = Catalog(), sorted((data / "ukbench/images").iterdir())
    catalog.add(pictures)
    groups = np.array([[int(hit.label[-5:]) // 4 for hit in catalog.search(path)[:4]] for path in pictures])
    right = np.sum(groups == np.arange(len(pictures))[:, None] // 4) / len(pictures)
    print(f"ukbench: {right:.3f} of the first four are right")
    assert right >= 3.85
