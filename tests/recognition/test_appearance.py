"""Finding, ranking, tracking and grading by appearance, with the real networks."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from catalogs import smooth
from pictures import textured
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import whatwhere as ww
from whatwhere.metrics.iou import box_iou
from whatwhere.recognition import appearance_ranking
from whatwhere.recognition.options import DEFAULTS
from whatwhere.recognition.sources.appearance import AppearanceSource

pytestmark = pytest.mark.usefixtures("weights")
OBJECTS = Path(__file__).parents[2] / "examples" / "objects"
SIZE = 640, 480


@cache
def example(name):
    return Image.open(OBJECTS / f"{name}.jpg").convert("RGB")


@cache
def examples(neural=True):
    catalog = ww.Catalog(neural=neural)
    catalog.add(OBJECTS)
    return catalog


@cache
def crumpled(name, width=220, creases=13):
    """Each point is moved by a random field, and lit by another."""
    picture, random = ImageOps.contain(example(name), (width, width)), np.random.default_rng(0)

    def field():
        coarse = Image.fromarray(random.uniform(-1, 1, (14, 14)).astype(np.float32))
        return np.asarray(coarse.resize(picture.size, Image.Resampling.BICUBIC))

    y, x = np.indices(picture.size[::-1]) + creases * np.array([field(), field()])
    moved = np.asarray(picture)[
        y.clip(0, picture.height - 1).astype(int), x.clip(0, picture.width - 1).astype(int)
    ]
    return Image.fromarray((moved * (1 + 0.2 * field()[..., None])).clip(0, 255).astype(np.uint8))


def scene(*shown):
    """Each is ``(picture, x, y)``, on a soft grey ground."""
    photo = Image.fromarray(textured(3, *SIZE) // 4 + 100).convert("L").convert("RGB")
    photo = photo.filter(ImageFilter.GaussianBlur(4))
    for picture, *corner in shown:
        photo.paste(picture, corner)
    return photo


def overlap(found, picture, x, y):
    return box_iou([found.box], [(x, y, x + picture.width, y + picture.height)])[0, 0]


def two_crumpled():
    return scene((crumpled("rocket"), 40, 60), (crumpled("astronaut"), 370, 240))


def named(detections):
    return sorted((each.label, each.basis) for each in detections)


@pytest.fixture
def searches(monkeypatch):
    """An entry for each time that the networks look at a photo."""
    queries, propose = [], AppearanceSource.propose
    monkeypatch.setattr(AppearanceSource, "propose", lambda *given: queries.append(1) or propose(*given))
    return queries


@pytest.mark.parametrize("name", ["rocket", "astronaut"])
def test_a_crumpled_object_that_keypoints_miss_is_named_and_boxed_without_a_pose(name):
    photo = scene((crumpled(name), 300, 120))
    assert examples(neural=False).find(photo) == []
    (found,) = examples().find(photo, camera=60, width=0.2)
    assert (found.label, found.basis, found.pose) == (name, "appearance", None)
    assert overlap(found, crumpled(name), 300, 120) > 0.6
    assert found.to_json()["basis"] == "appearance"


def test_a_smooth_object_is_found():
    soft, catalog = (
        example("coffee").resize((240, 160)).filter(ImageFilter.GaussianBlur(7)),
        ww.Catalog(neural=True),
    )
    catalog.add([OBJECTS / "cat.jpg", OBJECTS / "coins.jpg"])
    catalog.add(soft, label="soft")
    (found,) = catalog.find(scene((soft, 100, 200)))
    assert found.label == "soft" and overlap(found, soft, 100, 200) > 0.6


def test_unrelated_photos_show_nothing():
    for photo in scene(), textured(5, *SIZE), smooth(1), np.full((300, 400, 3), 255, np.uint8):
        assert examples().find(photo) == []


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (40, 30), (900, 3), (2, 700)])
def test_tiny_and_thin_photos_show_nothing_and_can_be_ranked(size):
    photo = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    assert examples().find(photo) == []
    assert len(examples().search(photo, top=3)) == 3


def test_a_contradicted_look_alike_is_not_brought_back(searches):
    other = np.array(ImageOps.contain(example("astronaut"), (260, 260)))
    other[130:] = other[130:, :, ::-1]  # a blue suit
    photo = scene((Image.fromarray(other), 200, 100))
    assert [(each.label, each.exact) for each in examples().find(photo, similar=True)] == [
        ("astronaut", False)
    ]
    assert examples().find(photo, thorough=True) == [] and searches


def test_a_mask_and_filters_choose_among_the_objects():
    photo, mask = two_crumpled(), np.zeros(SIZE[::-1], np.uint8)
    mask[:, :320] = 255
    assert named(examples().find(photo)) == [("astronaut", "appearance"), ("rocket", "appearance")]
    assert named(examples().find(photo, mask=mask)) == [("rocket", "appearance")]
    assert named(examples().find(photo, labels=["astronaut", "coins"])) == [("astronaut", "appearance")]
    assert examples().find(photo, min_score=0.999) == []


def test_a_search_of_the_mirror_image_too_gives_one_answer():
    (found,) = examples().find(scene((crumpled("rocket"), 40, 60)), mirrored=True)
    assert not found.mirrored and overlap(found, crumpled("rocket"), 40, 60) > 0.6


def test_a_large_catalog_shortlists_its_views():
    catalog = ww.Catalog(neural=True)
    for seed in range(DEFAULTS.appearance.max_views + 5):
        catalog.add(textured(seed, 120, 90), label=str(seed))
    catalog.add(OBJECTS)
    assert named(catalog.find(two_crumpled())) == [("astronaut", "appearance"), ("rocket", "appearance")]
    assert catalog.search(crumpled("rocket"), top=1)[0].label == "rocket"
    hits = catalog.search(crumpled("rocket"), top=100)
    assert sorted(hit.label for hit in hits) == sorted(catalog.labels)


def test_threads_change_nothing():
    answers = []
    try:
        for threads in 1, 3:
            ww.set_threads(threads)
            answers.append([(each.label, each.score, each.box) for each in examples().find(two_crumpled())])
    finally:
        ww.set_threads(None)
    assert answers[0] == answers[1] != []


def test_a_verified_cover_loads_no_runtime(tmp_path):
    ww.Catalog(tmp_path, neural=True).add(OBJECTS)
    program = f"""
import sys
import whatwhere as ww
catalog, cover = ww.Catalog(sys.argv[1]), {str(OBJECTS / "astronaut.jpg")!r}
assert catalog.is_neural and catalog.find(cover) and catalog.search(cover, top=1)[0].verified
assert catalog.search(cover, min_score=0.5) and catalog.grade("rocket")
tracker = ww.Tracker(catalog)
assert all(tracker.update(cover, time) for time in range(0, 12, 2))
assert "onnxruntime" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


def test_an_explanation_counts_the_regions_and_draws_them():
    explanation = examples().explain(two_crumpled())
    looks, appearance, *verdicts = explanation.lines
    assert "appearance" not in looks and appearance.startswith("Appearance: ") and "regions" in appearance
    assert sum("found by appearance" in line and "similarity" in line for line in verdicts) == 2
    assert explanation.picture().width > 400
    assert not any("Appearance" in line for line in examples(neural=False).explain(two_crumpled()).lines)


def test_search_ranks_by_appearance_below_what_is_verified():
    for name in "cat", "coffee", "rocket":
        hits = examples().search(crumpled(name), top=5)
        assert hits[0].label == name and hits[0].score > hits[1].score
        assert not any(hit.verified or hit.box or hit.score >= 0.5 for hit in hits)
    first, *others = examples().search(example("astronaut"), top=3)
    assert first == examples(neural=False).search(example("astronaut"), top=1)[0]
    assert len(others) == 2 and all(0 < hit.score < 0.5 for hit in others)
    filtered = examples().search(crumpled("cat"), labels=["coins", "rocket"])
    assert sorted(hit.label for hit in filtered) == ["coins", "rocket"]


def test_search_fills_its_list_where_one_label_has_the_nearest_views(monkeypatch):
    monkeypatch.setattr(appearance_ranking, "_RERANKED", 2)
    catalog = ww.Catalog(neural=True)
    catalog.add([crumpled("rocket", width) for width in (180, 200, 240)], label="rocket")
    for seed in range(2):
        catalog.add(smooth(seed), label=str(seed))
    assert sorted(hit.label for hit in catalog.search(crumpled("rocket"), top=3)) == ["0", "1", "rocket"]


def test_a_grade_names_a_twin_that_keypoints_cannot_see():
    soft = example("coffee").resize((240, 160)).filter(ImageFilter.GaussianBlur(9))
    twin, catalog = soft.copy(), ww.Catalog(neural=True)
    ImageDraw.Draw(twin).line((0, 0, 3, 3), "white")
    catalog.add(OBJECTS / "cat.jpg")
    catalog.add(crumpled("cat", creases=4), label="cat")
    catalog.add(soft, label="soft")
    (outcome,) = catalog.add(twin, label="twin", grade=True).outcomes
    assert any("'soft'" in reason for reason in outcome.grade.reasons)
    assert not any("twin" in reason for reason in catalog.grade("cat").reasons)


def test_a_track_by_appearance_is_followed_between_a_few_searches(searches):
    tracker, thing = ww.Tracker(examples(), camera=60, width=0.2), crumpled("rocket")
    offsets = []
    for step in range(50):
        x, y = 40 + 6 * step, 150 + round(40 * np.sin(step / 6))
        (track,) = tracker.update(scene((thing, x, y)))
        assert (track.id, track.label, track.basis, track.pose) == (1, "rocket", "appearance", None)
        assert overlap(track, thing, x, y) > 0.6
        offsets.append(track.corners.mean(axis=0) - (x, y))
    assert np.ptp(offsets[:40], axis=0).max() < 3 and len(searches) == 2

    (earlier,) = tracker.trace_back(track, [(scene((thing, x - 8, y)), 48 / 30), (scene(), 47 / 30)])
    np.testing.assert_allclose(earlier.corners, track.corners - (8, 0), atol=2)
    assert tracker.update(scene()) == [] and len(searches) == 2
    assert [each.id for each in tracker.update(scene((thing, x, y)))] == [1]


def test_appearance_starts_a_track_later_and_keypoints_take_it_over():
    tracker, flat = ww.Tracker(examples()), ImageOps.contain(example("astronaut"), (220, 220))
    steps = [(scene(), 0), (scene((crumpled("astronaut"), 99, 99)), 1.5), (scene((flat, 99, 99)), 1.8)]
    answers = [[(each.id, each.basis) for each in tracker.update(*step)] for step in steps]
    assert answers == [[], [(1, "appearance")], [(1, "keypoints")]]


def test_a_track_by_appearance_outlives_one_failed_search_and_not_two(monkeypatch):
    tracker, frame = ww.Tracker(examples()), scene((crumpled("rocket"), 40, 60))
    assert tracker.update(frame, 0)
    monkeypatch.setattr(AppearanceSource, "propose", lambda *_: [])
    assert [len(tracker.update(frame, time)) for time in (1.5, 2.0, 3.0)] == [1, 1, 0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("photo", ["God-Morgon-Apple-Juice_005", "Yoggi-Vanilla-Yoghurt_005"])
def test_a_sibling_whose_weak_pose_is_contradicted_is_not_named_by_appearance(data, photo):
    product = photo.rsplit("_", 1)[0]
    siblings = [path for path in (data / "grocery/objects").glob(f"{product[:5]}*") if path.stem != product]
    catalog = ww.Catalog(neural=True)
    catalog.add(siblings)
    found = catalog.find(data / f"grocery/queries/{photo}.jpg", min_score=0.01, similar=True)
    assert found
    assert [each.label for each in found if each.exact and each.score >= 0.5] == []
