import shutil
from pathlib import Path

import pytest


@pytest.fixture
def recognition():
    shutil.copytree("covers", "set/objects")
    shutil.copytree("photos", "set/queries")
    Path("set/truth.csv").write_text("query,object\na.png,01\nb.png,01\nc.png,\n")


def test_recognition_lists_failures_and_figures(command, recognition):
    result = command("evaluate set")
    assert (result.status, result.table[1][1:]) == (0, ["wrong", "01", "02"])
    assert "2 of 3 queries (66.7%)" in result.out and "1 found, 1 missed, 1 wrong" in result.out


def test_a_catalog_stands_in_for_the_objects(command, recognition):
    command("add shop.ww covers/01.png")
    shutil.rmtree("set/objects")
    (record,) = command("evaluate set --catalog shop.ww --json").records
    assert (record["task"], record["found"], record["missed"], record["wrong"]) == ("recognition", 1, 1, 0)


def test_an_unreadable_query_is_a_failure(command, recognition):
    Path("set/queries/c.png").write_text("no picture")
    result = command("evaluate set --json")
    assert (result.status, len(result.errors), result.records[0]["right"]) == (1, 1, 1)


def test_retrieval_is_recognised(command):
    shutil.copytree("covers", "set/images")
    shutil.copytree("photos", "set/images", dirs_exist_ok=True)
    Path("set/truth.csv").write_text("image,group\n01,x\na,x\n02,y\nb,y\n")
    (record,) = command("evaluate set --json").records
    assert (record["queries"], record["mean_average_precision"], record["mean_right"]) == (4, 1, 2)
    assert "2.000 of 2" in command("evaluate set").out


def test_boxes_are_scored(command, recognition):
    Path("set/truth.csv").write_text(
        "query,object,xmin,ymin,xmax,ymax\na,01,0,0,9000,9000\nb,02,0,0,2,2\nc,\n"
    )
    Path("set/others.csv").write_text("query,xmin,ymin,xmax,ymax\nb,0,0,9000,9000\n")
    (record,) = command("evaluate set --json").records
    assert [record[key] for key in ("best", "named", "boxed", "misnamed")] == [1, 0.5, 0, 0.5]
    assert "1 of 2 marked objects (50.0%)" in command("evaluate set").out


def test_failed_photos_are_drawn_and_drawn_again(command, recognition):
    for _ in range(2):
        (record,) = command("evaluate set --draw out --json").records
        assert [*map(Path, record["drawings"])] == [*Path("out").iterdir()] == [Path("out/b.jpg")]


def test_retrieval_has_no_drawings(command):
    shutil.copytree("covers", "set/images")
    result = command("evaluate set --draw out")
    assert result.status == 2 and "not for retrieval" in result.errors[0]
