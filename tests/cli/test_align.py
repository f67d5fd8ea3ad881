from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize("model", ["projective", "affine", "similarity", "euclidean", "translation"])
def test_the_matrix_maps_a_to_b(command, model):
    (record,) = command(f"align covers/01.png photos/a.png --model {model} --json").records
    assert set(record) == {"matrix", "inliers"}
    np.testing.assert_allclose(record["matrix"], [[1, 0, 100], [0, 1, 50], [0, 0, 1]], atol=0.5)


def test_the_table_shows_the_matrix_and_names_the_drawing(command):
    heading, *rows = command("align covers/01.png photos/a.png --draw out").table
    assert heading == ["matrix", "inliers", "drawing"]
    assert [round(float(row[2])) for row in rows] == [100, 50, 1]
    assert Path("out/01-a.jpg").exists()


def test_unrelated_pictures_are_an_answer(command):
    result = command("align covers/01.png covers/02.png --json")
    assert (result.status, result.records) == (0, [{"matrix": None, "inliers": 0}])
    assert "do not match" in command("align covers/01.png covers/02.png --draw out").out


@pytest.mark.parametrize("pair", ["absent.png covers/01.png", "covers/01.png absent.png"])
def test_the_bad_picture_is_named(command, pair):
    result = command(f"align {pair} --json")
    assert (result.status, result.records[0]["image"]) == (1, "absent.png")


def test_features_are_chosen_by_name(command):
    line = "align covers/01.png photos/a.png --json --features"
    (orb,), (sift,) = (command(f"{line} {name}").records for name in ("orb", "sift"))
    np.testing.assert_allclose(orb["matrix"], sift["matrix"], atol=0.5)
    assert orb["inliers"] != sift["inliers"]
    assert command(f"{line} hog").status == 2


@pytest.mark.parametrize(("show", "grey"), [("", 0), ("--show overlay", 128), ("--show difference", 0)])
def test_the_output_has_the_frame_of_b(command, show, grey):
    (record,) = command(f"align covers/01.png photos/a.png -o out/a.png --json {show}").records
    saved, b = (np.array(Image.open(name), int)[..., :3] for name in (record["output"], "photos/a.png"))
    assert saved.shape == b.shape and (saved[:40] == grey).all()
    assert abs(saved - b * ("difference" not in show))[60:190, 110:290].mean() < 8


@pytest.mark.parametrize(("more", "status"), [("-o a.png", 1), ("-o a.txt", 2), ("--show overlay", 2)])
def test_no_output_is_an_error(command, more, status):
    result = command(f"align covers/01.png covers/02.png {more}")
    assert (result.status, len(result.errors), Path("a.png").exists()) == (status, 1, False)


def test_explain_names_the_reason(command):
    result = command("align covers/01.png covers/02.png --explain --json")
    assert result.records[0]["reason"] == "unrelated"
    assert "Too few of their edges agree" in result.errors[-1]
    (record,) = command("align covers/01.png photos/a.png --explain --json -o out/a.png").records
    assert record["reason"] is None
    assert "output" in record
