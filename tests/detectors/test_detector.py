import shutil
import threading
import time
from functools import cache

import numpy as np
import pytest
from boxed import box_of, overlap, scattered, scene, write_crops, write_set
from pictures import encoded, project
from PIL import Image

import whatwhere as ww
from whatwhere.cli.app import run
from whatwhere.datasets import DatasetError, read_boxes
from whatwhere.detectors.training.loading import load_dataset
from whatwhere.evaluate import evaluate_model
from whatwhere.progress import ProgressTracker

OBJECTS = [("face", 20, 30, 40), ("letter", 100, 50, 36)]
PHOTO = scene(100, OBJECTS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("boxes") / "set", [scattered(at) for at in range(6)])


@pytest.fixture(scope="module")
def trained(folder):
    return cache(lambda method: ww.Detector.train(folder, method))


@pytest.fixture
def detector(trained):
    return trained("hog")


def assert_finds(detections, objects, least=0.7):
    assert sorted(each.label for each in detections) == sorted(name for name, *_ in objects)
    for each in objects:
        assert (
            max(overlap(found.box, box_of(*each)) for found in detections if found.label == each[0]) > least
        )


@pytest.mark.parametrize("method", ["hog", "wavelets"])
def test_the_default_threshold_gives_each_object_once(trained, method, tmp_path):
    detector = trained(method)
    assert_finds(detector.detect(PHOTO), OBJECTS)
    assert detector.detect(scene(101, [])) == []
    assert detector.validation.method == method
    assert detector.validation.average_precision > 0.9
    assert np.asarray(detector.draw()).std() > 10

    detector.save(tmp_path / "model")
    answers = (
        [each.to_json() for each in one.detect(PHOTO, 0.01)]
        for one in (detector, ww.load(tmp_path / "model"))
    )
    assert next(answers) == next(answers)


def test_a_low_threshold_only_adds_doubtful_objects(detector):
    sure, listed = detector.detect(PHOTO), detector.detect(PHOTO, 0.01)
    scores = [each.score for each in listed]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] >= 0.01
    assert len(listed) == len(detector.detect(PHOTO, 0)) > len(sure)
    assert [each.to_json() for each in listed[: len(sure)]] == [each.to_json() for each in sure]


def test_the_transform_maps_the_usual_box_to_the_corners(detector):
    found = detector.detect(PHOTO)[0]
    width, height = detector.kinds[detector.labels.index(found.label)].reference_size
    usual = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    np.testing.assert_allclose(project(found.transform, usual), found.corners)


def test_only_what_is_symmetric_is_mirrored(detector):
    assert detector.validation.mirrored == ("face",)
    plain, mirrored = (
        {each.label: each.score for each in detector.detect(photo, 0.01)[::-1]}
        for photo in (PHOTO, PHOTO[:, ::-1])
    )
    assert mirrored["face"] == pytest.approx(plain["face"], abs=0.03)
    assert mirrored["letter"] < plain["letter"] - 0.1


def test_an_object_cut_by_the_border_is_found_and_ends_there(detector):
    best = detector.detect(scene(102, [("face", -8, 30, 40)]), 0.1)[0]
    assert overlap(best.box, box_of("", 0, 30, 32, 40)) > 0.7
    assert best.box[0] >= -0.5


def test_a_photo_of_higher_resolution_gives_its_own_coordinates(detector):
    large = encoded(np.asarray(Image.fromarray(PHOTO).resize((1280, 960))), "JPEG")
    best = detector.detect(large, min_size=200)
    assert_finds(best, [(name, *(8 * np.array(rest))) for name, *rest in OBJECTS])


def test_context_constrains_the_search(detector):
    left = np.zeros(PHOTO.shape[:2], bool)
    left[:, :80] = True
    assert_finds(detector.detect(PHOTO, mask=left), OBJECTS[:1])
    small, large = ("face", 10, 10, 30), ("face", 60, 20, 90)
    assert_finds(detector.detect(scene(103, [small, large]), min_size=60), [large])
    assert_finds(detector.detect(scene(103, [small, large]), max_size=45), [small])


def test_turned_objects_are_found_on_request_with_their_angle(detector):
    turned = Image.fromarray(scene(104, [("letter", 60, 60, 40)], (160, 160))).rotate(
        -60, Image.Resampling.BICUBIC
    )
    assert detector.detect(turned) == []
    (found,) = detector.detect(turned, angles=np.radians([-60, 0, 55, 60]))
    across = found.corners[1] - found.corners[0]
    assert np.degrees(np.arctan2(across[1], across[0])) == pytest.approx(60, abs=6)
    np.testing.assert_allclose(found.corners.mean(axis=0), 79.5, atol=3)


@pytest.mark.parametrize("method", ["hog", "wavelets"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (17, 19, 3), (90, 90)])
def test_tiny_and_constant_pictures_show_nothing(trained, method, shape):
    assert trained(method).detect(np.full(shape, 90, np.uint8)) == []


@pytest.mark.parametrize(
    "options",
    [
        {"min_score": 2},
        {"min_size": 0},
        {"min_size": 50, "max_size": 20},
        {"angles": []},
        {"angles": [np.nan]},
    ],
)
def test_bad_options_are_refused(detector, options):
    with pytest.raises(ww.ArgumentError, match=next(iter(options))):
        detector.detect(PHOTO, **options)


def test_many_pictures_keep_their_order_and_errors(detector):
    first, broken, last = detector.detect_many([PHOTO, b"no picture", scene(101, [])])
    assert (len(first), type(broken), last) == (2, ww.ImageError, [])


def test_the_model_depends_on_neither_place_nor_threads(detector, folder, tmp_path):
    steps = []
    ww.set_threads(3)
    try:
        again = ww.Detector.train(
            shutil.copytree(folder, tmp_path / "moved"), "hog", progress=lambda *step: steps.append(step)
        )
    finally:
        ww.set_threads(None)
    again.save(tmp_path / "a")
    detector.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]
    assert np.diff([done for done, _ in steps]).max() < 20


def test_boxes_of_two_shapes_get_a_window_each(tmp_path):
    shapes = [
        [("face", 6 + at, 20 + 4 * at, 64, 26), ("face", 110 + at, 10 + 3 * at, 26, 64)] for at in range(8)
    ]
    detector = ww.Detector.train(write_set(tmp_path / "set", shapes), "hog")
    assert len(detector.finder.templates) == 2
    assert_finds(detector.detect(scene(105, shapes[3])), shapes[3])


@pytest.mark.parametrize("flag", [None, {"iscrowd": 1}], ids=["unlabelled", "ignored"])
def test_instances_without_a_usable_box_do_no_harm(tmp_path, flag):
    pairs = [scattered(at, ("face", "face")) for at in range(8)]
    folder = write_set(tmp_path / "set", pairs, flags=lambda at, number: flag if number and at % 2 else {})
    assert_finds(ww.Detector.train(folder, "hog").detect(scene(106, pairs[1])), pairs[1])


@pytest.mark.parametrize("backgrounds", [4, 0])
def test_crops_give_a_detector_for_all_sizes(tmp_path, backgrounds):
    detector = ww.Detector.train(write_crops(tmp_path, backgrounds=backgrounds), "hog")
    objects = [("face", 10, 10, 27), ("face", 70, 20, 150)]
    assert_finds(
        detector.detect(scene(107, objects, (240, 180))), [("object", *rest) for _, *rest in objects], 0.6
    )


@pytest.mark.parametrize(("greys", "colour"), [([0], True), ([3], True), ([0, 1], False)])
def test_a_detector_is_grey_only_if_most_pictures_are(tmp_path, greys, colour):
    folder = write_set(tmp_path / "set", [OBJECTS] * 3 + [[]])
    for path in (folder / f"{at:02}.png" for at in greys):
        Image.open(path).convert("L").save(path)
    assert load_dataset(read_boxes(folder), False, 0, ProgressTracker()).colour == colour


@pytest.mark.parametrize("grey", ["positives", "negatives"])
def test_colour_is_not_used_where_it_alone_would_tell_crops_from_background(tmp_path, grey):
    for path in sorted(write_crops(tmp_path).glob(f"{grey}/*.png"))[1:]:
        Image.open(path).convert("L").save(path)
    assert not load_dataset(read_boxes(tmp_path), False, 0, ProgressTracker()).colour


def test_an_interruption_stops_the_other_threads_too():
    started, stopped = threading.Event(), []

    def work(_, part):
        if threading.current_thread() is threading.main_thread():
            started.wait(20)
            raise KeyboardInterrupt
        started.set()
        with pytest.raises(KeyboardInterrupt) as failure:
            for _ in range(2000):
                part.update(0)
                time.sleep(0.01)
        stopped.append(failure)

    ww.set_threads(2)
    try:
        with pytest.raises(KeyboardInterrupt):
            ProgressTracker().map_tracked(work, [0, 1])
    finally:
        ww.set_threads(None)
    assert stopped


def test_one_box_trains_without_validation(tmp_path):
    detector = ww.Detector.train(write_set(tmp_path / "set", [OBJECTS[:1]]))
    assert detector.validation.average_precision is None
    assert_finds(detector.detect(PHOTO), OBJECTS[:1])


def test_an_unreadable_picture_is_skipped_with_a_warning(tmp_path):
    folder = write_set(tmp_path / "set", [OBJECTS[:1]] * 2)
    (folder / "01.png").write_bytes((folder / "01.png").read_bytes()[:500])
    with pytest.warns(ww.WhatwhereWarning, match="01.png"):
        assert ww.Detector.train(folder, "hog").labels == ["face"]


def test_what_cannot_be_trained_is_refused(folder, tmp_path):
    with pytest.raises(ww.ArgumentError, match="one of auto, hog"):
        ww.Detector.train(folder, "yolo")
    with pytest.raises(DatasetError, match="no boxes"):
        ww.Detector.train(write_set(tmp_path / "empty", [[]]))
    with pytest.raises(DatasetError, match="at least 4 pixels"):
        ww.Detector.train(write_set(tmp_path / "specks", [[("face", 5, 5, 2)]]))


def test_four_photos_teach_faces(data):
    detector = ww.Detector.train(read_boxes(data / "dlib_faces/train"), "hog")
    report = evaluate_model(detector, data / "dlib_faces/test")
    assert report.mean_average_precision > 0.98
    assert report.classes["object"].found >= 24


@pytest.mark.parametrize("name", ["annotations.json", "00.png", "classes.txt"])
def test_training_replaces_no_file_of_its_set(name, tmp_path, capsys):
    folder = write_set(tmp_path / "set", [scattered(0)])
    (folder / "classes.txt").write_text("face\n")
    content = (folder / name).read_bytes()
    assert run(["train", "detector", str(folder), "-o", str(folder / name)]) == 2
    assert "choose another name" in capsys.readouterr().err
    assert (folder / name).read_bytes() == content


def test_training_replaces_an_earlier_model(detector, tmp_path):
    folder, model = write_set(tmp_path / "set", [scattered(0, ["face"])]), tmp_path / "model"
    detector.save(model)
    assert run(["train", "detector", str(folder), "-o", str(model), "--method", "hog"]) == 0
    assert ww.load(model).labels == ["face"]
