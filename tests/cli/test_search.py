from pathlib import Path

from PIL import Image


def test_search_ranks_a_folder_and_draws_a_contact_sheet(command):
    result = command("search covers photos/b.png absent.png --draw out --json")
    first, second = result.records
    assert (result.status, [hit["label"] for hit in first["hits"]]) == (1, ["02", "01"])
    assert Path(first["drawing"]).exists() and "error" in second


def test_top_cuts_the_table(command):
    assert [row[1:3] for row in command("search covers photos/a.png --top 1").table] == [
        ["rank", "label"],
        ["1", "01"],
    ]


def test_a_region_outside_one_photo_fails_that_one(command):
    result = command("search covers covers/01.png photos/b.png --region 205,50,300,200 --json")
    small, large = result.records
    assert result.status == 1 and "outside" in small["error"]
    assert large["hits"][0]["label"] == "02"


def test_duplicates_are_listed_in_groups(command):
    assert command("duplicates covers") == (0, "", ["No duplicates."])
    with Image.open("covers/02.png") as cover:
        cover.save("covers/copy.jpg")
    assert command("duplicates covers --json").records == [{"group": 1, "labels": ["02", "copy"]}]
    assert command("duplicates covers").table[1:] == [["1", "02"], ["1", "copy"]]
