"""The files of labels: what other readers get from them, and what they never lose."""

import json

import numpy as np
import pytest
from catalogs import contents

import whatwhere as ww
from whatwhere.cli.app import run
from whatwhere.cli.commands.label import _unused
from whatwhere.server.labelling.boxes import BoxLabels
from whatwhere.server.labelling.classes import ClassLabels


def test_the_reader_of_coco_gets_the_photos_that_are_done(scenes):
    folder, boxes = scenes
    labels = BoxLabels(folder, folder / "l.json")
    labels.set("1.jpg", [("b", boxes["1.jpg"]), (" a ", (-5, 200, 30, 999))], True)
    labels.set("2.jpg", [("c", boxes["2.jpg"])], False)
    labels.set("3.jpg", [], True)
    for box_set in ww.datasets.read_boxes(folder), labels.box_set():
        first, empty = box_set.pictures
        assert (first.path.name, first.size, empty.path.name, empty.labels) == (
            "1.jpg",
            (320, 240),
            "3.jpg",
            (),
        )
        found = dict(zip(first.labels, (first.boxes + 0.5).tolist(), strict=True))
        assert found == {"b": list(boxes["1.jpg"]), "a": [0, 200, 30, 240]}


def test_any_edits_are_resumed_even_of_photos_that_left(scenes, tmp_path):
    (folder, boxes), rng = scenes, np.random.default_rng(0)
    labels = BoxLabels(folder, tmp_path / "l.json")
    for _ in range(30):
        drawn = [
            (rng.choice(["a", "é", "<b>"]), rng.random(4) * 90 + [0, 0, 99, 99])
            for _ in range(rng.integers(3))
        ]
        labels.set(f"photos/{rng.choice(list(boxes))}", drawn, bool(rng.integers(2)))
        assert BoxLabels(folder, tmp_path / "l.json").labelled == labels.labelled
    (folder / "0.jpg").unlink()
    BoxLabels(folder, tmp_path / "l.json").set("photos/1.jpg", [], True)
    again = BoxLabels(folder, tmp_path / "l.json")
    assert again.labelled["photos/0.jpg"] == labels.labelled["photos/0.jpg"]
    assert "photos/0.jpg" not in again.present()


@pytest.mark.parametrize("label", ["=1+1", 'a;=b,"c"', "猫", "007"])
def test_classes_are_resumed_as_written_and_are_no_formulas(scenes, label):
    folder, _ = scenes
    (folder / "0.jpg").rename(folder / "=0.jpg")
    labels = ClassLabels(folder, folder / "l.csv")
    labels.set(["=0.jpg", "1.jpg"], label)
    labels.set(["1.jpg"], " ")
    assert ClassLabels(folder, folder / "l.csv").labelled == {"=0.jpg": label}
    assert "=" not in (folder / "l.csv").read_text("utf-8-sig").replace("'=", "")
    labels.set(["=0.jpg"], "")
    assert ClassLabels(folder, folder / "l.csv").labelled == {}


def test_a_second_writer_is_refused_and_changes_nothing(scenes):
    folder, _ = scenes
    first, second = (BoxLabels(folder, folder / "l.json") for _ in range(2))
    first.set("0.jpg", [], True)
    with pytest.raises(ww.WhatwhereError, match="something else changed it"):
        second.set("1.jpg", [], True)
    assert not second.labelled
    assert list(BoxLabels(folder, folder / "l.json").labelled) == ["0.jpg"]


def test_fields_that_another_tool_added_are_not_dropped(scenes):
    folder, boxes = scenes
    BoxLabels(folder, path := folder / "l.json").set("0.jpg", [("a", boxes["0.jpg"])], True)
    content = json.loads(path.read_text())
    content["annotations"][0]["segmentation"] = [[1, 2, 3, 4, 5, 6]]
    path.write_text(json.dumps(content))
    with pytest.raises(ww.WhatwhereError, match="will not replace it"):
        BoxLabels(folder, path)


@pytest.mark.parametrize(
    ("options", "content", "cause"),
    [
        (
            "--annotations mine.json",
            '{"images": [], "categories": [], "annotations": []}',
            "will not replace",
        ),
        ("--annotations mine.json", "[1]", "will not replace"),
        ("--annotations mine.json", "notes", "not valid JSON"),
        ("--classes --annotations mine.csv", "file,class,price\n0.jpg,a,3\n", "will not be replaced"),
        ("--annotations mine.txt", "notes", "ends in .json"),
        ("-o mine.model", "notes", "no model that whatwhere wrote"),
    ],
)
def test_the_command_replaces_no_file_of_the_user(scenes, monkeypatch, capsys, options, content, cause):
    folder, _ = scenes
    monkeypatch.chdir(folder)
    monkeypatch.setattr("whatwhere.server.running.run", lambda *_: pytest.fail("it started"))
    (folder / options.split()[-1]).write_text(content)
    before = contents(folder)
    assert run(["label", ".", *options.split()]) != 0
    assert cause in capsys.readouterr().err
    assert contents(folder) == before


def test_a_model_takes_a_new_name(tmp_path):
    (tmp_path / "detector.model").touch()
    assert _unused(tmp_path, "detector") == tmp_path / "detector-2.model"
