from dataclasses import replace

import numpy as np
import pytest
from altered_models import accepted
from boxed import box_of, overlap, scattered, scene, write_crops, write_set
from skimage import data

import whatwhere as ww
from whatwhere.datasets.fingerprints import count_known
from whatwhere.detectors.centres import trainer
from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.size_prior import SizeRange
from whatwhere.detectors.training import train
from whatwhere.detectors.training.cross_validation import FoldPredictions, raised_above_strangers
from whatwhere.metrics.detection import PictureBoxes, detection_curve
from whatwhere.neural import sessions

FACE = "face", 70, 40, 40


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    objects = [scattered(at, ["face"]) for at in range(5)] + [[], []]
    return write_set(tmp_path_factory.mktemp("faces") / "set", objects, (180, 144))


@pytest.fixture(scope="module")
def detector(weights, faces):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_MIN_CELLS": 100, "_AUGMENTED_CELLS": 2000, "_STOCK_CELLS": 30}.items():
            patch.setattr(trainer, name, value)
        return ww.Detector.train(faces, "neural")


def test_it_finds_the_object_and_no_other_things(detector):
    (found,) = detector.detect(scene(50, [FACE]))
    assert overlap(found.box, box_of(*FACE)) > 0.5
    for other in scene(51, []), data.stereo_motorcycle()[0], data.moon(), np.zeros((1, 1), np.uint8):
        assert not detector.detect(other)


def test_it_finds_objects_in_a_wider_view_by_tiles(detector):
    small = "face", 300, 200, 40
    found = detector.detect(scene(52, [small], (480, 360)), 0.3)
    assert overlap(found[0].box, box_of(*small)) > 0.5


def test_it_knows_its_training_pictures_and_counts_the_empty_ones(detector, faces):
    assert count_known(detector.fingerprints, [*faces.glob("*.png"), scene(50, [FACE])]) == 7
    assert (detector.validation.empty_pictures, detector.validation.alarms) == (2, 0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_saved_one_answers_alike_and_an_altered_one_is_refused_or_gives_numbers(detector, tmp_path):
    picture = scene(50, [FACE])
    detector.save(tmp_path / "model")
    assert ww.load(tmp_path / "model").detect(picture)[0].box == detector.detect(picture)[0].box
    for _, altered in accepted((tmp_path / "model").read_bytes(), range(20), tmp_path / "altered"):
        assert all(0 <= each.score <= 1 for each in altered.detect(picture))
        altered.draw()
    with pytest.raises(ValueError, match="belong together"):
        replace(detector, validation=replace(detector.validation, method="hog"))


def test_without_the_weights_it_names_the_remedy(detector, monkeypatch, tmp_path):
    monkeypatch.setenv("WHATWHERE_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("WHATWHERE_CACHE", str(tmp_path))
    monkeypatch.setattr(sessions, "_sessions", {})
    monkeypatch.setattr(sessions, "cached", lambda _, build: build())
    with pytest.raises(ww.WeightsError, match="whatwhere download"):
        detector.detect(scene(50, [FACE]))


@pytest.fixture
def tried(monkeypatch):
    def names_of(folder, **options):
        def stop(dataset, names, tracker):
            raise StopIteration(names)

        monkeypatch.setattr(train, "train", stop)
        with pytest.raises(StopIteration) as stopped:
            ww.Detector.train(folder, **options)
        return stopped.value.value

    return names_of


def test_auto_tries_it_on_boxes_that_are_large_enough(networks_by_default, tried, faces, tmp_path):
    assert tried(faces) == ["hog", "channels", "neural"]
    tiny = write_set(tmp_path / "tiny", [[("face", 9, 9, 12)]] * 2, (640, 480))
    assert (
        tried(faces, neural=False)
        == tried(tiny)
        == tried(write_crops(tmp_path / "crops"))
        == ["hog", "channels"]
    )


def test_auto_goes_on_without_networks_unless_they_are_asked_for(tried, faces, monkeypatch, tmp_path):
    assert tried(faces) == ["hog", "channels"]
    monkeypatch.setenv("WHATWHERE_NEURAL", "1")
    monkeypatch.setenv("WHATWHERE_WEIGHTS", str(tmp_path))
    assert tried(faces) == ["hog", "channels"]
    for options in {"neural": True}, {"method": "neural"}:
        with pytest.raises(ww.WeightsError):
            ww.Detector.train(faces, **options)
    with pytest.raises(ww.ArgumentError, match="turned off"):
        ww.Detector.train(faces, "neural", neural=False)


@pytest.mark.parametrize(
    ("highest", "low", "high"),
    [
        ([-1.0] * 12, -0.35, -0.35),
        ([3.0] + [0.2] * 11, 0.6, 0.7),
        ([0.7] * 12, 0.8, 0.85),
        ([0.9] * 12, -0.35, -0.35),
    ],
)
def test_stock_photos_raise_the_threshold_as_far_as_the_objects_allow(highest, low, high, caplog):
    boxes = np.arange(11)[:, None] * 20.0 + [0, 0, 10, 10]
    curve = detection_curve([PictureBoxes(boxes, np.linspace(1.5, 0.5, 11), boxes)])
    strangers = [FoldPredictions(0, None, boxes[:1], np.array([margin])) for margin in highest]
    model = ClassModel("face", (10, 10), SizeRange((10, 10)), (0.3, 0.65))
    assert low <= raised_above_strangers(model, curve, strangers).sigmoid.middle <= high
    assert ("expect false alarms" in caplog.text) == (min(highest) == 0.9)
