from pathlib import Path

import numpy as np
from PIL import Image
from swatches import COLOURS, swatch, write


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
    (record,) = command("duplicates covers --json --draw out").records
    assert (record["group"], record["labels"]) == (1, ["02", "copy"]) and Path(record["drawing"]).exists()
    sizes = [str(Path("covers", name).stat().st_size) for name in ("02.png", "copy.jpg")]
    assert command("duplicates covers").table == [
        ["group", "label", "keep", "edits", "width", "height", "bytes", "path"],
        ["1", "02", "yes", "200", "150", sizes[0], str(Path("covers/02.png"))],
        ["1", "copy", "no", "resaved", "200", "150", sizes[1], str(Path("covers/copy.jpg"))],
    ]
    command("add shop.ww covers --no-neural")
    assert command("duplicates shop.ww --csv").out.splitlines()[1:] == [
        "1,02,yes,,200,150",
        "1,copy,no,resaved,200,150",
    ]


def test_duplicates_refuses_no_picture_for_its_name(command):
    for name in "01 (1)", "01 ", " ":
        Path(f"covers/{name}.png").write_bytes(Path("covers/01.png").read_bytes())
    Path("covers/01  .png").write_bytes(Path("photos/c.png").read_bytes())
    result = command("duplicates covers --json")
    (record,) = result.records
    assert (result.status, [each["edits"] for each in record["copies"]]) == (0, [["identical"]] * 3)
    assert "(1)" not in record["keeper"]["path"]


def test_duplicates_in_a_folder_may_differ_in_suffix_alone_or_be_blurred(command):
    with Image.open("covers/02.png") as cover:
        cover.save("covers/02.jpg")
    for name, grey in ("blank", 90), ("blank again", 90), ("other blank", 200):
        Image.new("L", (200, 150), grey).save(f"covers/{name}.png")
    result = command("duplicates covers --json")
    assert [record["labels"] for record in result.records] == [["02.jpg", "02.png"], ["blank", "blank again"]]
    assert len(result.errors) == 1 and "other blank" in result.errors[0]


def test_search_by_look_takes_plain_pictures_a_region_and_a_catalog(command):
    write(Path("plain"), {colour: np.full((40, 40, 3), rgb, np.uint8) for colour, rgb in COLOURS.items()})
    result = command("search plain plain/green.png --by colour_layout --region 0,0,20,20 --draw out --json")
    (record,) = result.records
    assert (result.status, record["hits"][0]["label"]) == (0, "green") and Path(record["drawing"]).exists()
    command("add shop.ww covers")
    assert command("search shop.ww covers/02.png --by gist --top 1 --draw out").table[1][2] == "02"
    assert command("search plain plain/green.png --by smell").status == 2


def test_cluster_lists_groups_and_spares_other_files(command):
    write(Path("all"), {f"{colour}/{seed}": swatch(seed, colour) for colour in COLOURS for seed in range(3)})
    Path("out").mkdir()
    Path("out/group-1.jpg").write_text("mine")
    for _ in range(2):
        records = command("cluster all --by colour_histogram --draw out --json").records
    assert [{Path(image).parent.name for image in each["images"]} for each in records] == [
        {colour} for colour in sorted(COLOURS)
    ]
    assert Path("out/group-1.jpg").read_text() == "mine" and len(list(Path("out").iterdir())) == 4
    assert {row[0] for row in command("cluster all --by pixels --groups 2").table} == {"group", "1", "2"}
