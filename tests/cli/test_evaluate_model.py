import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import whatwhere as ww
from whatwhere.image import load


class Shades:
    labels = "dark", "$light_{$"

    def classify(self, image):
        light = load(image).pixels.mean() / 255
        scores = dict(zip(self.labels, (1 - light, light), strict=True))
        return ww.Prediction(max(scores, key=scores.get), max(scores.values()), scores)


class Corners:
    """Finds a box that overhangs the top-left corner, and a doubtful one, in every picture."""

    labels = ("object",)

    def detect(self, image, min_score=0.5):
        load(image)
        square = np.array([[0, 0], [40, 0], [40, 40], [0, 40]]) - 0.5
        found = [(0.9, square - 20), (0.2, square + 100)]
        return [ww.Detection(self.labels[0], *each, np.eye(3)) for each in found if each[0] >= min_score]


@pytest.fixture(autouse=True)
def sets(folder, monkeypatch):
    monkeypatch.setattr(ww, "load", lambda path: {"shades": Shades, "corners": Corners}[path.name]())
    for label, greys in zip(Shades.labels, [(10, 20, 200), (180, 250)], strict=True):
        Path("set/test", label).mkdir(parents=True)
        for grey in greys:
            Image.new("L", (8, 8), grey).save(f"set/test/{label}/{grey}.png")
    boxes = [[0, 0, 20, 20], [100, 100, 40, 60], [5, 5, 0, 0]]
    content = {
        "images": [{"id": 5, "file_name": "a.png"}, {"id": 3, "file_name": "b.png"}],
        "categories": [{"id": 9, "name": "car"}],
        "annotations": [{"image_id": 5, "category_id": 9, "bbox": box} for box in boxes],
    }
    Path("photos/boxes.json").write_text(json.dumps(content))


def test_a_classifier(command):
    result = command("evaluate shades set")
    assert result.status == 0 and "4 of 5 pictures (80.0%)" in result.out and "test split" in result.errors[0]
    (record,) = command("evaluate shades set --json").records
    assert (record["labels"], record["confusion"]) == (["$light_{$", "dark"], [[2, 0], [1, 2]])
    assert record["classes"]["dark"] == pytest.approx(
        {
            "pictures": 3,
            "right": 2,
            "accuracy": 2 / 3,
            "precision": 1,
            "roc_area": 5 / 6,
            "average_precision": 11 / 12,
        },
        abs=1e-4,
    )
    assert [Path(mistake["picture"]).name for mistake in record["mistakes"]] == ["200.png"]


def test_unknown_classes_and_unreadable_pictures_count_as_wrong(command):
    Path("set/test/other").mkdir()
    Path("set/test/other/bad.png").write_text("no picture")
    result = command("evaluate shades set --json")
    (record,) = result.records
    assert (result.status, record["right"], record["pictures"], record["unknown_to_model"]) == (
        1,
        4,
        6,
        ["other"],
    )
    assert record["classes"]["other"]["precision"] is None


def test_a_detector_of_one_class_is_scored_on_the_sets_one_class(command):
    result = command("evaluate corners photos --json --coco out/found.json")
    (record,) = result.records
    assert result.status == 0 and any("skipped boxes" in line for line in result.errors)
    assert record["mean_average_precision"] == pytest.approx((1 + 2 / 3) / 2, abs=1e-4)
    assert [record["classes"]["car"][key] for key in ("objects", "found", "false_alarms")] == [2, 1, 1]
    assert [miss["score"] for miss in record["misses"]] == [0.2]
    assert [Path(alarm["picture"]).name for alarm in record["false_alarms"]] == ["b.png"]
    saved = json.loads(Path("out/found.json").read_text())
    assert saved[1] == {"image_id": 5, "category_id": 9, "bbox": [100, 100, 40, 40], "score": 0.2}
    strict = command("evaluate corners photos --overlap 0.7 --coco out/found.json")
    assert strict.table[1][:5] == ["car", "2", "1", "1", "0.500"]


def test_a_detector_of_other_classes(command, monkeypatch):
    monkeypatch.setattr(Corners, "labels", ("bus", "van"))
    assert (
        "classes are 'car', but the model's are 'bus', 'van'" in command("evaluate corners photos").errors[-1]
    )
    monkeypatch.setattr(Corners, "labels", ("bus", "car"))
    (record,) = command("evaluate corners photos --json").records
    assert (record["mean_average_precision"], record["unknown_to_set"]) == (0, ["bus"])


@pytest.mark.parametrize("arguments", ["shades set", "corners photos"])
def test_plots_and_mistakes_are_drawn(command, arguments):
    (record,) = command(f"evaluate {arguments} --draw out --json").records
    assert len(record["drawings"]) == 4 and all(load(file).pixels.std() > 10 for file in record["drawings"])


@pytest.mark.parametrize(
    "arguments",
    [
        "corners photos --overlap 50",
        "corners photos --catalog shop.ww",
        "shades set --coco found.json",
        "set --overlap 0.7",
        "corners photos set",
    ],
)
def test_wrong_usage(command, arguments):
    result = command(f"evaluate {arguments}")
    assert (result.status, len(result.errors)) == (2, 1)
