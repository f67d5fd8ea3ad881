"""Filters, CSV, counts and COCO."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import whatwhere as ww
from whatwhere.datasets.spreadsheets import csv_text

NAME = '=HYPERLINK("x"),\nthé'


@pytest.fixture(autouse=True)
def shop(folder):
    catalog = ww.Catalog("shop.ww", neural=False)
    catalog.add("covers/01.png", metadata={"name": NAME, "price": 4.5, "count": -2})
    catalog.add("covers/02.png", label="milk, 1 l", metadata={"sku": "00417", "tags": ["a", "b"]})


def rows(result):
    return list(csv.DictReader(io.StringIO(result.out.removeprefix("\ufeff"), newline="")))


def test_counts_have_a_row_for_every_photo_and_a_column_for_every_key(command):
    result = command("find shop.ww photos absent.png --counts --csv")
    assert result.status == 1 and result.out.startswith("\ufeff")
    *found, absent = [{key: cell for key, cell in row.items() if cell} for row in rows(result)]
    a, b, c = (str(Path(f"photos/{name}.png")) for name in "abc")
    assert found == [
        {"image": a, "label": "01", "count": "1", "name": f"'{NAME}", "price": "4.5", "metadata.count": "-2"},
        {"image": b, "label": "milk, 1 l", "count": "1", "sku": "00417", "tags": '["a", "b"]'},
        {"image": c, "count": "0"},
    ]
    assert absent.keys() == {"image", "error"}
    assert command("find shop.ww photos/c.png --counts").table[1][1:] == ["(none)", "0"]
    assert command("find shop.ww photos/a.png --counts --json").records[0]["counts"][0]["count"] == 1


def test_csv_has_the_numbers_of_json(command):
    for name, key in ("find", "detections"), ("search", "hits"):
        answer = command(f"{name} shop.ww photos/b.png --json").records[0][key][0]
        row = rows(command(f"{name} shop.ww photos/b.png --csv"))[0]
        assert [float(row[column]) for column in ("score", "x0", "y0", "x1", "y1")] == [
            answer["score"],
            *answer["box"],
        ]
        assert row["sku"] == answer["metadata"]["sku"]
    assert [row["sku"] for row in rows(command("list shop.ww --csv"))] == ["", "00417"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-a", "@a", "\t=1", "a;=1", ["a;=1"]])
def test_no_cell_or_heading_starts_a_formula(text):
    written = csv_text([{"first": 1, str(text): text}])
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in line]
        assert not any(cell.startswith(tuple("=+-@\t")) for cell in cells)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--labels", "milk, 1 l"], ["milk, 1 l"]),
        (["--labels", "01,01", "--labels", "milk, 1 l"], ["01", "milk, 1 l"]),
        (["--where", "price=4.50"], ["01"]),
        (["--where", "sku=417"], []),
        (["--where", "sku=00417", "--where", "sku=1", "--where", "tags=b"], ["milk, 1 l"]),
    ],
)
def test_filters(command, options, expected):
    for name in "find", "search --min-score 0.5":
        result = command(f"{name} shop.ww photos --csv", *options)
        assert [row["label"] for row in rows(result) if row["label"]] == expected


@pytest.mark.parametrize(
    "options",
    ["--labels tea", "--where isle=4", "--where 4", "--show nme", "--json --csv", "--min-score 2"],
)
def test_wrong_usage_prints_no_answer(command, options):
    for name in "find", "search":
        assert command(f"{name} shop.ww photos {options}")[:2] == (2, "")


def test_a_shown_key_is_a_column_and_is_drawn(command):
    for name in "find", "search":
        head, first, *_ = command(f"{name} shop.ww photos/b.png --show sku --draw out").table
        assert head[-2:] == ["sku", "drawing"] and first[-2] == "00417" and Path(first[-1]).exists()


def test_coco_is_read_back_as_a_set_of_boxes(command):
    for _ in range(2):
        assert command("find shop.ww photos --coco sets/found.json").status == 0
    pictures = ww.datasets.read_boxes("sets/found.json").pictures
    assert [(each.path.name, *each.labels) for each in pictures] == [
        ("a.png", "01"),
        ("b.png", "milk, 1 l"),
        ("c.png",),
    ]
    np.testing.assert_allclose(pictures[0].boxes, [[99.5, 49.5, 299.5, 199.5]], atol=1)
    Path("mine.json").write_text('{"info": {}, "images": []}')
    assert command("find shop.ww photos --coco mine.json").status == 2
