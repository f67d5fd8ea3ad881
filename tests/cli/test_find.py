import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import encoded, textured
from PIL import Image, ImageOps
from silhouettes import blob, drawn, posed


def labels(result):
    return [[found["label"] for found in record["detections"]] for record in result.records]


def test_json_has_a_line_for_each_photo(command):
    result = command("find covers photos --json")
    assert (result.status, result.errors, labels(result)) == (0, [], [["01"], ["02"], []])
    assert [Path(record["image"]) for record in result.records] == sorted(Path("photos").iterdir())
    (found,) = result.records[0]["detections"]
    assert set(found) == {"label", "score", "box", "corners", "basis", "outline"}
    np.testing.assert_allclose(found["box"], [99.5, 49.5, 299.5, 199.5], atol=2)


def test_the_table_has_a_row_for_each_detection_or_none(command):
    heading, *rows = command("find covers photos").table
    assert heading == ["photo", "label", "score", "box"]
    assert [row[1] for row in rows] == ["01", "02", "(none)"]


def test_objects_may_be_a_catalog_a_picture_or_folders_of_views(command):
    command("add shop covers")
    assert labels(command("find shop photos --json")) == [["01"], ["02"], []]
    assert labels(command("find covers/02.png photos --json")) == [[], ["02"], []]
    assert labels(command("find covers photos --label-by folder --json")) == [["covers"], ["covers"], []]


def test_a_plain_shape_is_added_and_found(command):
    shape, scene = drawn(posed(blob(1))), textured(9, 400, 300)
    scene[50:251, 100:301][np.rot90(shape) > 127] = 230, 30, 200
    Path("blob.png").write_bytes(encoded(shape))
    Path("scene.png").write_bytes(encoded(scene))
    assert command("add shop covers blob.png").status == 0
    assert labels(command("find shop scene.png photos --json")) == [["blob"], ["01"], ["02"], []]


@pytest.mark.parametrize("threads", [1, 3])
def test_bad_inputs_fail_in_their_turn(command, threads):
    Path("empty").mkdir()
    Path("text.jpg").write_text("no picture")
    line = f"find covers absent.png photos/b.png empty text.jpg photos/a.png --threads {threads}"
    result = command(line, "--json")
    assert (result.status, result.errors) == (1, [])
    assert [Path(record["image"]).stem for record in result.records] == ["absent", "b", "empty", "text", "a"]
    assert ["error" in record for record in result.records] == [True, False, True, True, False]

    result = command(line)
    assert (result.status, len(result.table)) == (1, 3)
    assert [error.split(":")[0] for error in result.errors] == ["absent.png", "empty", "text.jpg"]


def test_a_bad_object_is_one_warning_and_the_rest_are_found(command):
    Path("covers/bad.jpg").touch()
    result = command("find covers photos/a.png --json")
    (warning,) = result.errors
    assert (result.status, labels(result)) == (1, [["01"]])
    assert warning.startswith("warning: ") and "bad.jpg" in warning


def test_no_usable_object_is_an_error(command):
    Path("bad").mkdir()
    Path("bad/bad.jpg").touch()
    result = command("find bad photos")
    assert (result.status, result.out, result.errors[-1]) == (1, "", "bad: none of its pictures can be used")


def test_a_mask_hides_an_object(command):
    Path("mask.png").write_bytes(encoded(np.tri(300, 400, -250, bool)))
    assert labels(command("find covers photos/a.png --mask mask.png --json")) == [[]]


def test_mirror_images_are_found_on_request(command):
    with Image.open("photos/a.png") as photo:
        ImageOps.mirror(photo).save("mirror.png")
    assert "(none)" in command("find covers mirror.png").out
    assert "01 (mirrored)" in command("find covers mirror.png --mirrored --thorough").out


@pytest.mark.parametrize(("option", "place"), [("", "."), ("--draw out", "out")])
def test_explain_writes_lines_and_a_picture(command, option, place):
    result = command(f"find covers photos/a.png --explain --json {option}")
    assert (result.status, labels(result)) == (0, [["01"]])
    assert len(result.errors) > 1
    assert Path(place, "a.explained.jpg").exists()


def test_drawings_keep_folders_and_never_share_a_name(command):
    shutil.copytree("covers", "photos/inner")
    shutil.copy("photos/b.png", "A.png")
    for _ in range(2):  # A second run replaces the first's drawings.
        result = command("find covers photos A.png --draw out --json")
        drawings = [Path(record["drawing"]) for record in result.records]
        names = [drawing.relative_to("out").as_posix() for drawing in drawings]
        assert names == ["a.jpg", "b.jpg", "c.jpg", "inner/01.jpg", "inner/02.jpg", "A-2.jpg"]
    assert sorted(Path("out").rglob("*.jpg")) == sorted(drawings)


def test_drawings_replace_neither_an_input_nor_another_picture(command):
    shutil.copy("photos/a.png", "photos/a.jpg")
    command("find covers photos/b.png --draw photos")
    before = {file: file.read_bytes() for file in Path("photos").iterdir()}
    result = command("find covers photos/a.png photos/b.jpg --draw photos --json")
    assert [Path(record["drawing"]).name for record in result.records] == ["a-2.jpg", "b-2.jpg"]
    assert all(file.read_bytes() == content for file, content in before.items())


def test_a_drawing_that_cannot_be_saved_fails_its_photo_only(command):
    shutil.copytree("covers", "photos/inner")
    Path("out").mkdir()
    Path("out/inner").touch()
    result = command("find covers photos --draw out")
    assert (result.status, len(result.errors), len(result.table)) == (1, 2, 4)


def test_a_cluster_adds_and_finds(command):
    distributed = pytest.importorskip("distributed")
    Path("mask.png").write_bytes(encoded(np.ones((300, 400), bool)))
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        scheduler = f"--scheduler {cluster.scheduler_address}"
        assert command(f"add shop.ww covers {scheduler}").status == 0
        result = command(f"find shop.ww photos --mask mask.png --json {scheduler}")
    assert labels(result) == [["01"], ["02"], []]
