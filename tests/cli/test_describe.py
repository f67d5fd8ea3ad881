import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import whatwhere as ww


def test_csv_prints_what_a_csv_file_would_hold(command):
    shutil.copy("photos/a.png", "photos/d;=1.png")
    line = "describe photos absent.png --feature hu_moments --csv"
    printed, saved = command(line), command(f"{line} -o all.csv")
    assert printed.out.encode() == Path("all.csv").read_bytes() and ";=" not in printed.out
    assert (printed.status, len(printed.errors), len(printed.out.splitlines())) == (1, 1, 5)
    assert [row["rows"] for row in csv.DictReader(saved.out.splitlines())] == ["1", "1", "1", "1", ""]
    listed = csv.DictReader(command("describe --list --csv").out.lstrip("\ufeff").splitlines())
    assert "hu_moments" in [row["feature"] for row in listed]
    assert command(f"{line} --json")[:2] == (2, "")


@pytest.mark.parametrize("name", ["harris", "lbp"])
def test_every_format_holds_the_librarys_values(command, name):
    results = [getattr(ww.features, name)(f"photos/{each}.png") for each in "abc"]
    column = "points" if name == "harris" else "values"
    parts = [each.points if name == "harris" else each[None] for each in results]
    expected = np.concatenate(parts)
    for suffix in "npz", "csv", "json":
        assert command(f"describe photos --feature {name} -o out/all.{suffix}").status == 0

    arrays = np.load("out/all.npz")
    np.testing.assert_array_equal(arrays[column], expected, strict=True)
    assert arrays["images"][arrays["image"][-1]] == "photos/c.png"
    assert np.bincount(arrays["image"]).tolist() == list(map(len, parts))

    rows = list(csv.DictReader(Path("out/all.csv").read_text("utf-8-sig").splitlines()))
    cells = [[value for key, value in row.items() if key.startswith(column)] for row in rows]
    np.testing.assert_array_equal(np.float32(cells), expected)

    for records in (
        json.loads(Path("out/all.json").read_text()),
        command(f"describe photos --feature {name} --json").records,
    ):
        np.testing.assert_array_equal(np.float32([row for each in records for row in each[column]]), expected)


def test_the_list_needs_no_picture(command):
    assert {"sift", "haralick", "chain_code"} < {row[0] for row in command("describe --list").table}


@pytest.mark.parametrize("options", ["--list --json", "--json --list"])
def test_the_list_as_json(command, options):
    records = command(f"describe {options}").records
    assert [each["feature"] for each in records] == [row[0] for row in command("describe --list").table][
        -len(records) :
    ]
    assert len(records) > 30 and all(each.keys() == {"feature", "family", "use"} for each in records)


def test_options_a_grid_and_a_drawing(command):
    line = "describe photos/a.png --feature colour_histogram --set space=rgb --set joint=False --set bins=4"
    (record,) = command(f"{line} --grid 2x3 --draw out --json").records
    assert np.shape(record["values"]) == (6, 12) and np.shape(record["boxes"]) == (6, 4)
    assert Image.open(record["drawing"]).width > 800


def test_a_bad_picture_fails_alone_and_a_name_is_no_formula(command):
    Path("photos/b.png").rename("=1+1.png")
    result = command("describe =1+1.png missing.png --feature hu_moments -o all.csv")
    assert result.status == 1 and "missing.png" in result.errors[0]
    assert [line.split(",")[0] for line in Path("all.csv").read_text("utf-8-sig").splitlines()] == [
        "image",
        "./=1+1.png",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--feature sfit", "try sift"),
        ("--feature lbp --set radii=2", "it has radius"),
        ("--feature harris --set max_features=many", "max_features"),
        ("--feature orb --grid 2", "vector"),
        ("--feature lbp --grid two", "ROWSxCOLUMNS"),
        ("--feature lbp -o photos/a.png", ".npz"),
    ],
)
def test_wrong_usage_is_one_line(command, options, message):
    result = command(f"describe photos/a.png {options}")
    assert result.status == 2 and len(result.errors) == 1 and message in result.errors[0]
