"""Following folders and product lists, and exporting."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from catalogs import contents, cover, found, write_covers

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError, ImageError, WhatwhereWarning


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_covers(Path("covers"), range(6))
    yield (catalog := Catalog("shop.ww"))
    assert catalog.check().ok


def changes(report):
    return sorted((change.status, change.label) for change in report.changes)


def write_list(*rows):
    Path("list.csv").write_text("\n".join(["sku,image,price", *rows]))
    return "list.csv"


def test_a_folder_is_followed_and_nothing_is_removed_unasked(catalog):
    catalog.add("covers")
    catalog.set_metadata("01", {"price": 3})
    Path("covers/00.png").write_bytes(cover(10))
    Path("covers/01.png").rename("covers/tea.png")
    Path("covers/02.png").unlink()
    Path("covers/03.png").unlink()
    Path("covers/03.jpg").write_bytes(cover(13))
    write_covers(Path("covers"), [7])
    before, plan = contents(catalog.path), catalog.sync("covers", dry_run=True)
    assert contents(catalog.path) == before
    assert changes(plan) == [
        ("added", "07"),
        ("missing", "02"),
        ("renamed", "tea"),
        ("replaced", "00"),
        ("replaced", "03"),
    ]
    assert catalog.sync("covers") == plan
    assert [found(catalog, seed) for seed in (0, 10, 1, 2, 3, 7)] == [[], ["00"], ["tea"], ["02"], [], ["07"]]
    assert catalog.metadata("tea") == {"price": 3}
    assert changes(catalog.sync("covers", remove=True)) == [("removed", "02")] and found(catalog, 2) == []
    assert repr(catalog.sync("covers", remove=True)) == "SyncReport(6 unchanged)"


def test_two_files_may_swap_their_names(catalog):
    catalog.sync("covers")
    Path("covers/00.png").write_bytes(cover(1))
    Path("covers/01.png").write_bytes(cover(0))
    assert changes(catalog.sync("covers")) == [("replaced", "00"), ("replaced", "01")]
    assert (found(catalog, 0), found(catalog, 1)) == (["01"], ["00"])


def test_a_taught_view_outlives_the_edits_of_its_object(catalog):
    catalog.sync("covers")
    catalog.add(write_covers(Path("photos"), [9]) / "09.png", label="00", region=(0, 0, 190, 140))
    for seed in 10, 11:
        Path("covers/00.png").write_bytes(cover(seed))
        assert changes(catalog.sync("covers", remove=True)) == [("replaced", "00")]
    assert [found(catalog, seed) for seed in (9, 10, 11)] == [["00"], [], ["00"]]


def test_views_are_followed_by_their_files(catalog):
    write_covers(Path("toys/car"), [0, 1, 2, 3])
    write_covers(Path("toys/robot"), [4])
    catalog.sync("toys", label_by="folder")
    Path("toys/car/00.png").unlink()
    Path("toys/car/01.png").write_bytes(cover(11))
    Path("toys/car/02.png").rename("toys/robot/02.png")
    write_covers(Path("toys/car"), [5])
    report = catalog.sync("toys", label_by="folder")
    assert report.summary == "1 replaced, 2 added, 1 missing, 1 moved, 2 unchanged"
    assert [found(catalog, seed) for seed in (0, 1, 11, 2)] == [["car"], [], ["car"], ["robot"]]
    (removed,) = catalog.sync("toys", label_by="folder", remove=True).changes
    assert (removed.to_json(), found(catalog, 0)) == ({"status": "removed", "label": "car", "view": 0}, [])


def test_a_new_file_replaces_none_of_several_views(catalog):
    catalog.add(write_covers(Path("toys/car"), [0, 1]), label="car")
    shutil.rmtree("toys")
    report = catalog.sync(write_covers(Path("toys/car"), [2]).parent, label_by="folder")
    assert (report.summary, catalog.entry("car").views) == ("1 added, 2 missing, 0 unchanged", 3)


def test_a_broken_or_clashing_file_never_costs_its_object(catalog):
    catalog.sync("covers")
    Path("covers/00.png").write_bytes(b"half saved")
    Path("covers/01.jpg").write_bytes(cover(11))
    with pytest.warns(WhatwhereWarning):
        assert changes(catalog.sync("covers", remove=True)) == [("refused", "00"), ("refused", "01")]
    shutil.rmtree("covers")
    with pytest.raises(ArgumentError, match="needs a folder"):
        catalog.sync("covers", remove=True)
    Path("covers").mkdir()
    with pytest.raises(ImageError, match="no pictures"):
        catalog.sync("covers", remove=True)
    assert (len(catalog), found(catalog, 0), found(catalog, 1)) == (6, ["00"], ["01"])


def test_a_list_adds_its_good_rows_and_names_the_bad(catalog):
    Path("covers/05.png").write_bytes(b"")
    rows = (
        "00417,covers/00.png,2.5",
        "00417,covers/01.png,",
        "b,gone.png,1",
        "c,covers/05.png,1",
        "d,02.png,1",
    )
    with pytest.warns(WhatwhereWarning):
        report = catalog.add(write_list(*rows), metadata={"shop": "north"})
    assert [str(each.error)[:16] for each in report.refused] == ["list.csv, line 4", "list.csv, line 5"]
    assert catalog.entry("00417").to_json() == {
        "label": "00417",
        "views": 2,
        "metadata": {"shop": "north", "price": 2.5},
    }
    with pytest.warns(WhatwhereWarning, match="line 3: an earlier row gave 'd' another 'price'"):
        assert catalog.add(write_list("d,02.png,7", "d,03.png,8")).updated == []
    assert catalog.metadata("d") == {"shop": "north", "price": 7}


def test_a_list_rules_its_own_columns_only(catalog):
    catalog.sync(write_list("a,00.png,1", "b,01.png,2", "c,02.png,3", "d,03.png,4", "e,04.png,5"))
    catalog.update_metadata("b", {"note": "mine"})
    with pytest.warns(WhatwhereWarning):
        report = catalog.sync(
            write_list("a,05.png,9", "b,01.png,", "C,02.png,3", ",03.png,4", "e,x.png,"), remove=True
        )
    assert report.summary == "1 renamed, 2 updated, 1 replaced, 2 refused, 2 unchanged"
    assert {each.label: each.metadata for each in catalog.objects()} == {
        "a": {"price": 9},
        "b": {"note": "mine"},
        "C": {"price": 3},
        "d": {"price": 4},
        "e": {"price": 5},
    }


@pytest.mark.parametrize("version", [1, 2])
def test_a_catalog_of_an_earlier_release_is_edited_and_exported(catalog, version):
    shutil.copytree(Path(__file__).parent / f"fixtures/format-{version}.ww", "shop.ww")
    first, second, *_ = catalog.labels
    catalog.replace(first, cover(30))
    catalog.merge(second, first)
    catalog.restore(catalog.remove(first))
    assert found(catalog, 30) == [first]
    assert catalog.sync(catalog.export("out"), remove=True).changes == []


def test_an_export_reads_back_into_a_new_catalog_and_its_own(catalog):
    mask = np.zeros((150, 200), bool)
    mask[:, 40:] = True
    labels = ["../up", "=1+1", "00417", "nul", "a/b", "a:b", "A_B"]
    for seed, label in enumerate(labels):
        catalog.add(cover(seed), label=label, metadata={"price": seed / 2, "code": "12", "tags": [label]})
    catalog.add(cover(9), label="00417", mask=mask)
    table, copy = catalog.export("out"), Catalog()
    assert len({file.name.lower() for file in Path("out/pictures").iterdir()}) == 8
    copy.add(table)
    assert copy.objects() == catalog.objects()
    assert (found(copy, 9), copy.picture("00417", 1).mask) == (["00417"], catalog.picture("00417", 1).mask)

    table.write_text(
        table.read_text("utf-8").replace("00417,,1.0", "00417,,7.0").replace("png,1.0", "png,7.0"), "utf-8"
    )
    assert changes(catalog.sync(table, remove=True)) == [("updated", "00417")]
    assert catalog.add(table).added == []
    with pytest.raises(ArgumentError, match="new or empty folder"):
        catalog.export("covers")
