import json

import numpy as np
import pytest
from boxed import box_of, overlap, scattered, scene, write_set
from PIL import Image, ImageDraw

import whatwhere as ww
from whatwhere.cli.app import run

FACE = "face", 60, 30, 40


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("boxes") / "set", [scattered(at, ["face"]) for at in range(5)])


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr("whatwhere.detectors.boosted.acf._TREES", (16, 32, 32, 64))
    monkeypatch.setattr("whatwhere.detectors.boosted.viola_jones._STUMPS", (16, 32, 32, 32, 64))
    yield
    ww.set_threads(None)


@pytest.mark.parametrize("method", ["channels", "viola-jones"])
def test_it_finds_draws_and_saves_alike_on_any_threads(folder, method, tmp_path):
    for threads in 1, 3:
        ww.set_threads(threads)
        ww.Detector.train(folder, method).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    detector = ww.load(tmp_path / "1")
    (found,) = detector.detect(scene(100, [FACE]))
    assert overlap(found.box, box_of(*FACE)) > 0.7
    assert detector.detect(scene(101, [])) == []
    assert np.asarray(detector.draw()).std() > 10
    for shape in (1, 1), (1, 64), (2000, 3), (60, 60):
        assert detector.detect(np.full(shape, 90, np.uint8)) == []


def test_channels_tell_objects_apart_by_colour_alone(tmp_path):
    def with_discs(picture, red, green):
        picture = Image.fromarray(picture)
        for (_, x, y, side), colour in (red, (200, 60, 60)), (green, (40, 140, 60)):  # equally bright
            ImageDraw.Draw(picture).ellipse((x, y, x + side - 1, y + side - 1), colour)
        return picture

    places = [scattered(at)[:: 1 - at % 2 * 2] for at in range(7)]
    folder = write_set(tmp_path / "set", [[("face", *red[1:])] for red, _ in places[:6]])
    for at in range(6):
        with_discs(scene(at, []), *places[at]).save(folder / f"{at:02}.png")
    (found,) = ww.Detector.train(folder, "channels").detect(with_discs(scene(50, []), *places[6]))
    assert overlap(found.box, box_of(*places[6][0])) > 0.6


def test_space_time_tells_a_moving_object_from_its_parked_twin(tmp_path, capsys):
    def objects(at, top):
        return [("face", 10 + 4 * at, top, 32), ("face", 120 - 9 * (top % 7), 84 - top, 32)]

    # Each frame has its own clutter in `write_set`, so the frames are drawn again on one.
    clip = [objects(at, 8) for at in range(9)]
    folder = write_set(tmp_path / "set", clip, flags=lambda at, number: None if number or not at else {})
    later = tmp_path / "later"
    later.mkdir()
    for at, shown in enumerate(clip):
        Image.fromarray(scene(0, shown)).save(folder / f"{at:02}.png")
    for at in range(3):
        Image.fromarray(scene(1, objects(at + 5, 70))).save(later / f"{at}.png")

    model = str(tmp_path / "model")
    assert run(["train", "detector", str(folder), "-o", model, "--method", "space-time"]) == 0
    capsys.readouterr()
    assert run(["detect", model, str(later), "--json"]) == 0
    first, *others = (json.loads(line)["detections"] for line in capsys.readouterr().out.splitlines())
    assert first == []
    for at, (found,) in enumerate(others, 1):
        assert overlap(found["box"], box_of(*objects(at + 5, 70)[0])) > 0.6
    detector = ww.load(model)
    assert detector.detect(later / "1.png", previous=later / "0.png")[0].to_json() == others[0][0]
    assert np.asarray(detector.draw()).std() > 10

    capsys.readouterr()
    assert run(["evaluate", model, str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean_average_precision"] > 0.95
