from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from boxed import box_of, overlap, scattered, scene, write_crops, write_set
from PIL import Image

import whatwhere as ww
from whatwhere.detectors.parts.backprojection import tinted
from whatwhere.detectors.parts.implicit_shape import ImplicitShape

OBJECTS = [("face", 20, 30, 40), ("letter", 100, 50, 36)]
PHOTO = scene(100, OBJECTS)
both = pytest.mark.parametrize("method", ["ism", "constellation"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_set(tmp_path_factory.mktemp("parts") / "set", [scattered(at) for at in range(6)])
    return cache(lambda method: ww.Detector.train(folder, method))


@both
def test_each_object_is_found_once_also_after_saving(trained, method, tmp_path):
    detector = trained(method)
    found = sorted(detector.detect(PHOTO), key=lambda each: each.label)
    assert [each.label for each in found] == ["face", "letter"]
    assert min(overlap(each.box, box_of(*true)) for each, true in zip(found, OBJECTS, strict=True)) > 0.7
    assert detector.detect(scene(101, [])) == []
    assert detector.validation.average_precision > 0.9
    assert np.asarray(detector.draw()).std() > 10

    detector.save(tmp_path / "model")
    again = ww.load(tmp_path / "model").detect(PHOTO, 0.01)
    assert [each.to_json() for each in again] == [each.to_json() for each in detector.detect(PHOTO, 0.01)]


@both
@pytest.mark.parametrize("side", [29, 51, 66])
def test_sizes_beyond_the_boxes_are_measured(trained, method, side):
    best = trained(method).detect(scene(102, [("face", 41, 23, side)]), 0.01)[0]
    assert best.label == "face"
    assert overlap(best.box, box_of("face", 41, 23, side)) > 0.75


@both
def test_a_half_hidden_object_is_listed_with_a_lower_score(trained, method):
    whole = scene(103, [("face", 40, 30, 44)])
    hidden = whole.copy()
    hidden[:, 64:] = scene(7, [])[:, 64:]
    sure, doubtful = (
        next(each for each in trained(method).detect(photo, 0.01) if each.label == "face")
        for photo in (whole, hidden)
    )
    assert overlap(doubtful.box, sure.box) > 0.5
    assert doubtful.score < sure.score


@both
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (17, 23), (60, 60)])
def test_plain_and_odd_pictures_hold_nothing(trained, method, shape):
    assert trained(method).detect(np.full(shape, 90, np.uint8)) == []


@both
def test_crops_give_the_same_model_on_any_number_of_threads(method, tmp_path):
    folder = write_crops(tmp_path / "set", count=4, backgrounds=1)
    try:
        for threads in 1, 3:
            ww.set_threads(threads)
            (detector := ww.Detector.train(folder, method)).save(tmp_path / str(threads))
    finally:
        ww.set_threads(None)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    assert (
        overlap(detector.detect(scene(9, [("face", 30, 20, 70)]), 0.01)[0].box, box_of("", 30, 20, 70)) > 0.7
    )


@both
def test_a_single_box_teaches_something(method, tmp_path):
    detector = ww.Detector.train(write_set(tmp_path / "set", [OBJECTS[:1]]), method)
    (found,) = detector.detect(scene(5, [("face", 70, 50, 44)]))
    assert overlap(found.box, box_of("face", 70, 50, 44)) > 0.7


def test_the_figure_is_what_can_be_seen_of_the_object(trained):
    detector, photo = trained("ism"), scene(104, [("face", 30, 20, 70)])
    found = detector.detect(photo, 0.01)[:1]
    hidden = photo.copy()
    hidden[:, 68:] = scene(7, [])[:, 68:]
    whole, half = (detector.segment(each, found) == 1 for each in (photo, hidden))
    assert whole[20:90, 30:100].mean() > 0.85
    assert whole[20:90, 30:100].sum() > 0.85 * whole.sum()
    assert half[20:90, 30:60].mean() > 0.7 > 0.25 > half[20:90, 78:100].mean()


def test_figures_are_numbered_and_turn_with_their_detections(trained):
    detector, turned = trained("ism"), np.rot90(PHOTO, -1)
    found = detector.detect(PHOTO)
    numbers = detector.segment(PHOTO, found)
    assert {found[numbers[y, x] - 1].label for x, y in [(40, 50), (118, 68)]} == {"face", "letter"}
    apply_deltas = [
        replace(each, corners=each.corners[:, ::-1] * [-1, 1] + [len(PHOTO) - 1, 0]) for each in found
    ]
    assert (detector.segment(turned, apply_deltas) != np.rot90(numbers, -1)).sum() < 0.1 * (numbers > 0).sum()
    assert not detector.segment(PHOTO, []).any()


def test_only_figures_are_tinted(trained):
    detector = trained("ism")
    found = detector.detect(PHOTO)
    numbers = detector.segment(PHOTO, found)
    changed = (tinted(PHOTO, numbers, found) != np.asarray(Image.fromarray(PHOTO).convert("RGB"))).any(axis=2)
    np.testing.assert_array_equal(changed, numbers > 0)


def test_segmenting_needs_an_implicit_shape_and_its_own_detections(trained):
    found = trained("ism").detect(PHOTO)
    with pytest.raises(ww.ArgumentError, match="'ism'"):
        trained("constellation").segment(PHOTO, found)
    with pytest.raises(ww.ArgumentError, match="cannot have found"):
        trained("ism").segment(PHOTO, [replace(found[0], label="car")])


def test_votes_for_too_few_words_are_refused(trained):
    finder = trained("ism").finder
    template = finder.templates[0]
    with pytest.raises(ValueError, match="each word has votes"):
        replace(finder, templates=(replace(template, model=ImplicitShape(template.model.votes[:-1])),))
