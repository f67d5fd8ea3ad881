import csv
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pictures import encoded, textured

from whatwhere.cli.commands import catalog


def test_add_list_remove_compact_check(command, monkeypatch):
    monkeypatch.setattr(catalog, "_PAGE", 2)
    assert [row[2] for row in command("add shop.ww covers").table] == ["status", "added", "added"]
    assert [record["status"] for record in command("add shop.ww covers --json").records] == ["unchanged"] * 2
    command("add shop.ww photos --label shelf --metadata", '{"price": 5}')
    assert command("list shop.ww --json").records == [
        {"label": "01", "views": 1, "metadata": {}},
        {"label": "02", "views": 1, "metadata": {}},
        {"label": "shelf", "views": 3, "metadata": {"price": 5}},
    ]

    removed = command("remove shop.ww 01 absent shelf")
    assert (removed.status, removed.table[1:]) == (1, [["01", "removed"], ["shelf", "removed"]])
    assert removed.errors == ["shop.ww: no object has the label 'absent'"]
    assert command("list shop.ww").table == [["label", "views"], ["02", "1"]]

    (sizes,) = command("compact shop.ww --json").records
    assert sizes["objects"] == 1 and sizes["bytes_after"] <= sizes["bytes_before"]
    assert command("check shop.ww") == (0, "ok  nothing is damaged\n", [])


def test_add_tells_of_each_bad_input_once_and_in_order(command):
    Path("empty").mkdir()
    Path("covers/015.jpg").touch()
    result = command("add shop.ww empty covers --json")
    assert (result.status, result.errors) == (1, [])
    assert ["error" in record for record in result.records] == [True, False, True, False]
    assert len(command("add shop.ww empty covers").errors) == 2


def test_adding_only_bad_inputs_creates_no_catalog(command):
    assert command("add shop.ww absent.jpg").status == 1
    assert not Path("shop.ww").exists()


def test_add_says_why_a_picture_is_weak(command):
    sparse = np.full((200, 200, 3), 128, np.uint8)
    sparse[80:125, 80:125] = textured(3, 45, 45)
    Path("sparse.png").write_bytes(encoded(sparse))
    grade = command("add one.ww sparse.png --json").records[0]["grade"]
    assert grade["level"] != "good"
    assert f"{grade['level']}: {grade['reasons'][0]}" in command("add two.ww sparse.png").out


def test_check_finds_and_repairs_a_damaged_index(command):
    shutil.copytree(Path(__file__).parents[1] / "catalog/fixtures/format-1.ww", "shop.ww")
    segment = min(Path("shop.ww").glob("*.segment"))
    segment.write_bytes(segment.read_bytes()[:100])
    damaged = command("check shop.ww")
    assert damaged.status == 1 and segment.name in damaged.out
    table = command("check shop.ww --csv")
    (row,) = csv.DictReader(table.out.splitlines())
    assert (table.status, row["status"]) == (1, "problem") and segment.name in row["detail"]
    (repaired,) = command("check shop.ww --repair --json").records
    assert repaired["ok"] and repaired["repaired"]


def test_a_label_that_is_given_again_forgets_its_old_picture_in_a_copy_too(command):
    for line in "add one.ww covers/01.png --label x", "remove one.ww x", "add one.ww covers/02.png --label x":
        command(line)
    shutil.copytree("one.ww", "two.ww")
    assert [row[1] for row in command("find two.ww photos").table[1:]] == ["(none)", "x", "(none)"]


def test_every_command_states_both_versions_of_an_unknown_format(command):
    command("add shop.ww covers")
    with closing(sqlite3.connect("shop.ww/manifest.sqlite")) as manifest:
        manifest.execute("PRAGMA user_version = 77")
    with_photos = "add", "find", "search", "search --by gist", "remove", "evaluate --catalog"
    for name in *with_photos, "list", "check", "compact", "duplicates", "cluster", "serve":
        result = command(f"{name} shop.ww" + " photos" * (name in with_photos))
        assert result.status == 1 and re.search(r"version 77\b.*\d", result.errors[0]), name


@pytest.mark.parametrize("absent", ["absent", "absent.ww"])
@pytest.mark.parametrize(
    "line",
    [
        "list {}",
        "check {}",
        "compact {}",
        "remove {} 01",
        "duplicates {}",
        "find {} photos",
        "search {} photos",
    ],
)
def test_a_catalog_that_is_absent_is_an_error_and_stays_absent(command, line, absent):
    result = command(line.format(absent))
    (error,) = result.errors
    assert (result.status, result.out, Path(absent).exists()) == (1, "", False)
    assert error.startswith(f"{absent}: ")
