import json
from pathlib import Path

import numpy as np
import pytest
from boxed import box_of, overlap, scattered, scene, write_set
from PIL import Image

import whatwhere as ww

FACE = "face", 20, 30, 40


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("faces") / "set", [scattered(at, ["face"]) for at in range(4)])


@pytest.fixture(scope="module")
def model(faces):
    ww.Detector.train(faces, "hog").save(faces.parent / "faces.model")
    Image.fromarray(scene(9, [FACE])).save(faces.parent / "face.png")
    return f"{faces.parent / 'faces.model'} {faces.parent / 'face.png'}"


def test_training_saves_draws_and_ends_with_the_validation(command, faces):
    result = command(f"train detector {faces} -o out/a.model --method hog --draw learned")
    assert result.status == 0
    assert result.out.splitlines()[-1] == "Validation: mean AP 1.000 on 4 held-out objects"
    assert result.out.splitlines()[-2].startswith("Not measured: false alarms on photos without objects")
    assert ww.load("out/a.model").labels == ["face"]
    assert Path("learned/a.jpg").is_file()
    (record,) = command(f"train detector {faces} -o b.model --method wavelets --json").records
    assert (record["output"], record["validation"]["method"]) == ("b.model", "wavelets")


def test_detecting_goes_on_past_a_bad_picture_and_exports(command, model):
    Path("bad.png").touch()
    result = command(f"detect {model} bad.png --json --draw drawn --coco results.json --angles -20,0")
    good, bad = result.records
    (found,) = good["detections"]
    assert (result.status, "error" in bad, Path(good["drawing"]).is_file()) == (1, True, True)
    assert overlap(found["box"], box_of(*FACE)) > 0.7
    (exported,) = json.loads(Path("results.json").read_text())
    assert (exported["image_id"], exported["label"]) == (1, "face")
    np.testing.assert_allclose(exported["bbox"], [20, 30, 40, 40], atol=4)


def test_corrected_results_are_a_set_to_train_on(command, model, faces):
    detector = model.split()[0]
    assert command(f"detect {detector} {faces} --coco out/results.json").status == 0
    results = json.loads(Path("out/results.json").read_text())
    results[0] |= {"bbox": [10, 20, 30, 40]}
    results.append({"file_name": results[0]["file_name"], "label": "letter", "bbox": [90, 50, 40, 40]})
    Path("out/results.json").write_text(json.dumps(results))
    first, *others = ww.datasets.read_boxes("out/results.json").pictures
    assert (first.labels, len(others)) == (
        ("face", "letter"),
        len({each["file_name"] for each in results}) - 1,
    )
    np.testing.assert_allclose(first.boxes + 0.5, [[10, 20, 40, 60], [90, 50, 130, 90]])
    Path("out/results.json").write_text(json.dumps(results[:-1]))
    assert command("train detector out/results.json -o again.model --method hog --no-neural").status == 0
    Path("out/results.json").write_text(json.dumps([*results, {"bbox": [1, 2, 3, 4]}]))
    with pytest.raises(ww.datasets.DatasetError, match="needs a file_name and a label"):
        ww.datasets.read_boxes("out/results.json")


def test_options_constrain_the_table(command, model):
    assert command(f"detect {model}").table[1][1] == "face"
    assert command(f"detect {model} --min-size 80").table[1][1] == "(none)"


@pytest.mark.parametrize("options", ["--angles left", "--min-size 9 --max-size 5"])
def test_wrong_usage_is_one_line(command, model, options):
    result = command(f"detect {model} {options}")
    assert (result.status, len(result.errors)) == (2, 1)
