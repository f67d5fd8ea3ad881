import io

import numpy as np
import openpyxl
import pytest
from catalogs import cover, found
from pictures import encoded

pytestmark = pytest.mark.filterwarnings("error::whatwhere.WhatwhereWarning")


def add(client, pictures, table=None, name="shop.csv", **fields):
    files = [("images", (file, cover(seed) if isinstance(seed, int) else seed)) for file, seed in pictures]
    return client.post(
        "/objects/batch", files=files + ([("list", (name, table))] if table else []), data=fields
    )


def outcomes(response):
    return [(each["label"], each.get("error", each["status"])) for each in response.json()["outcomes"]]


def test_names_give_labels_and_bad_pictures_are_named(client, catalog):
    pictures = [
        ("tea/a.png", 3),
        ("bad.jpg", b"no"),
        ("cut.png", cover(4)[:-999]),
        ("01.png", 1),
        ("02.png", 5),
    ]
    answers = add(client, [*pictures, ("x.png", 6), ("x.jpg", 7)], metadata='{"aisle": 4}').json()["outcomes"]
    assert [each["status"] for each in answers] == [
        "added",
        "refused",
        "refused",
        "updated",
        *["refused"] * 3,
    ]
    assert all(each["error"].startswith(f"{each['image']}: ") for each in answers if "error" in each)
    assert [each["image"] for each in answers[:5]] == [name for name, _ in pictures]
    assert catalog.labels == ["01", "02", "tea/a"] and catalog.metadata("tea/a") == {"aisle": 4}


@pytest.mark.parametrize(
    ("fields", "views"),
    [
        ({"label": "01"}, {"01": 4, "02": 1}),
        ({"label_by": "folder"}, {"01": 1, "02": 2, "new": 1}),
        ({"label_by": "folder", "if_exists": "refuse"}, {"01": 1, "02": 1, "new": 1}),
        ({"if_exists": "join"}, {"01": 2, "02": 1, "02/a": 1, "new/a": 1}),
    ],
)
def test_pictures_gather_as_asked(client, catalog, fields, views):
    assert add(client, [("02/a.png", 3), ("new/a.png", 4), ("01.png", 5)], **fields).is_success
    assert {each.label: each.views for each in catalog.objects()} == views


def test_a_list_labels_its_pictures_and_bad_rows_are_named(client, catalog):
    table = "SKU;Photo;Price\n00417;C:\\shop\\A.png;9,50\n00418;b.png;1,25\n"
    table += "00419;gone.png;2,00\n00417;c;3,00\n00420;;1,00\n"
    response = add(client, [("a.png", 3), ("drop/b.png", 4), ("c.png", 5), ("d.png", 6)], table)
    assert outcomes(response) == [
        ("00417", "added"),
        ("00418", "added"),
        ("00419", "shop.csv, line 4: no picture 'gone.png' was uploaded"),
        ("00417", "added"),
        ("00420", "shop.csv, line 6: it names no picture"),
        ("", "d.png: no row of the list names it"),
    ]
    assert [each[:26] for each in response.json()["warnings"]] == ["shop.csv, line 5: an earli"]
    assert catalog.metadata("00417") == {"Price": 9.5} and found(catalog, 4) == ["00418"]


def test_a_workbook_comes_with_its_pictures_in_several_requests(client, catalog):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ("picture", "code", "title"), ("a/front.png", "a", "Tea"), ("b/front.png", "b", "Mug"):
        book.active.append(row)
    book.save(file)
    unclear = add(client, [("a/front.png", 3)], file.getvalue(), "shop.xlsx")
    assert unclear.status_code == 422 and unclear.json()["error"].startswith(
        "shop.xlsx, row 1: it is unclear"
    )
    for label, seed in ("a", 3), ("b", 4):
        pictures = [(f"drop/{label}/front.png", seed)]
        response = add(client, pictures, file.getvalue(), "shop.xlsx", label_column="code", partial=True)
        assert outcomes(response) == [(label, "added")] and found(catalog, seed) == [label]


@pytest.mark.parametrize("names", [["front.png"], ["front.png", "front.png"], ["a/front.png", "a/front.png"]])
def test_no_picture_is_stored_under_a_guess(client, catalog, names):
    response = add(client, zip(names, (3, 4), strict=False), "picture,label\na/front.png,a\nb/front.png,b\n")
    assert "unclear which upload" in outcomes(response)[0][1] and catalog.labels == ["01", "02"]


def test_a_list_reads_nothing_on_the_server(client, catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.png").write_bytes(cover(4))
    (tmp_path / "mask.png").write_bytes(mask := encoded(np.full((150, 200), 255, np.uint8)))
    table = f"picture,label,mask\n{tmp_path / 'own.png'},a,\nown.png,b,\nup.png,c,{tmp_path / 'mask.png'}\n"
    assert all(error.endswith("was uploaded") for _, error in outcomes(add(client, [("up.png", 3)], table)))
    assert catalog.labels == ["01", "02"]
    assert outcomes(add(client, [("up.png", 3), ("mask.png", mask)], table))[2] == ("c", "added")


@pytest.mark.parametrize(
    "fields",
    [
        {"label": "a", "label_by": "folder"},
        {"partial": True},
        {"label": " "},
        {"table": "x\n"},
        {"table": b"\xff"},
    ],
)
def test_a_request_that_makes_no_sense_adds_nothing(client, catalog, fields):
    assert add(client, [("a/a.png", 3)], **fields).status_code == 422 and catalog.labels == ["01", "02"]


def test_a_list_counts_in_the_memory_budget(connect):
    response = add(connect(max_memory=60_000_000), [("a.png", 3)], "picture,label\n" + "a.png,a\n" * 200_000)
    assert response.status_code == 413 and response.json()["error"].startswith("shop.csv needs 96 MB")
