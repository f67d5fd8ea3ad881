import io
import os
import sys

import numpy as np
import pytest
from catalogs import catalog_of, cover, found, write_covers
from pictures import encoded, textured
from PIL import Image

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.ingest import add
from whatwhere.errors import ArgumentError, CatalogError, ImageError, WhatwhereWarning


@pytest.fixture(params=["memory", "disk"])
def catalog(request, tmp_path):
    return Catalog(tmp_path / "shop.ww" if request.param == "disk" else None)


def test_labels_are_paths_below_the_folder(catalog, tmp_path):
    write_covers(tmp_path / "covers", [1])
    write_covers(tmp_path / "covers" / "books", [2, 3])
    for litter in "._01.png", ".DS_Store", "Thumbs.db":
        (tmp_path / "covers" / litter).write_bytes(bytes(4096))
    report = catalog.add(tmp_path / "covers")
    assert report.added == catalog.labels == ["01", "books/02", "books/03"]
    assert (report.refused, report.unchanged, len(catalog)) == ([], [], 3)
    assert "01" in catalog and "02" not in catalog and 1 not in catalog


def test_label_by_folder_gathers_views(catalog, tmp_path):
    write_covers(tmp_path / "toys" / "robot" / "red", [1, 2])
    write_covers(tmp_path / "toys", [3])
    catalog.add(tmp_path / "toys", label_by="folder")
    assert [(each.label, each.views) for each in catalog.objects()] == [("robot/red", 2), ("toys", 1)]


def test_an_explicit_label_gathers_views(catalog):
    catalog.add([cover(1), cover(2), cover(1)], label="box")
    catalog.add(cover(3), label="box")
    assert (len(catalog), catalog.objects()[0].views) == (1, 3)
    assert found(catalog, 2) == ["box"]


@pytest.mark.parametrize("form", [bytes, memoryview, Image.open, np.asarray])
def test_the_same_picture_changes_nothing_under_its_label_only(catalog, form):
    def picture():
        return form({Image.open: io.BytesIO(cover(1)), np.asarray: textured(1)}.get(form, cover(1)))

    catalog.add(picture(), label="a")
    snapshot = catalog.snapshot()
    assert catalog.add(picture(), label="a").unchanged == ["a"]
    assert catalog.snapshot() is snapshot
    assert catalog.add(picture(), label="b").added == ["b"]


def test_different_pictures_whose_names_give_one_label_are_both_refused(catalog, tmp_path):
    folder = write_covers(tmp_path / "covers", [1, 2])
    (folder / "01.jpg").write_bytes(cover(3))
    (folder / "02.jpg").write_bytes(cover(2))
    with pytest.warns(WhatwhereWarning, match="'01' is also that of"):
        report = catalog.add(folder)
    assert [refusal.image for refusal in report.refused] == [str(folder / "01.jpg"), str(folder / "01.png")]
    assert report.added == report.unchanged == catalog.labels == ["02"]


def test_a_name_never_replaces_a_stored_picture(catalog, tmp_path):
    catalog.add(cover(2), label="01")
    with pytest.raises(CatalogError, match=r"01\.png: its label '01' belongs to another picture"):
        catalog.add(write_covers(tmp_path / "covers", [1]) / "01.png")
    assert (found(catalog, 1), found(catalog, 2)) == ([], ["01"])


@pytest.mark.parametrize(
    "content",
    [None, b"", cover(1)[:5000], encoded(np.zeros((99, 99), np.uint8))],
    ids=lambda bad: f"{bad!r:.9}",
)
def test_a_bad_picture_raises_alone_and_is_reported_in_a_list(catalog, tmp_path, content):
    bad = tmp_path / "bad.png"
    if content is not None:
        bad.write_bytes(content)
    with pytest.raises(ImageError) as raised:
        catalog.add(bad)
    assert str(raised.value).startswith(f"{bad}: ") and " bytes>" not in str(raised.value)
    assert not (tmp_path / "shop.ww").exists()

    with pytest.warns(WhatwhereWarning, match=r"bad\.png"):
        report = catalog.add([bad, write_covers(tmp_path / "covers", [1])])
    assert [outcome.to_json() for outcome in report.outcomes] == [
        {"image": str(bad), "error": str(raised.value)},
        {"image": str(tmp_path / "covers" / "01.png"), "label": "01", "status": "added"},
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"label": ""},
        {"label": 3},
        {"label_by": "colour"},
        {"label": "a", "label_by": "folder"},
        {"label": "a", "metadata": [1]},
        {"label": "a", "metadata": {"price": float("nan")}},
        {"label": "a", "metadata": {"tags": {1}}},
    ],
)
def test_senseless_arguments_raise(options):
    with pytest.raises(ArgumentError):
        Catalog().add(cover(1), **options)


@pytest.mark.parametrize(
    "label", ["Käse brot", "ספר", "沙丘", "../up", "'; DROP TABLE views; --", "a\0b", "\udcff"]
)
def test_labels_stay_text(tmp_path, label):
    path = tmp_path / "Läden #1?%41 店.ww"
    Catalog(str(path)).add(cover(1), label=label, metadata={label: label})
    assert Catalog(path).labels == found(Catalog(path), 1) == [label]
    assert Catalog(path).metadata(label) == {label: label}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_undecodable_file_names_come_back(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    (tmp_path / f"{name}.png").write_bytes(cover(1))
    Catalog(tmp_path / name).add(tmp_path / f"{name}.png")
    assert Catalog(tmp_path / name).labels == [name]


def test_metadata_stays_until_it_is_replaced(catalog):
    catalog.add(cover(1), label="a", metadata={"price": 3})
    catalog.add(cover(2), label="a")
    assert catalog.metadata("a") == {"price": 3}
    catalog.set_metadata("a", {"price": 4})
    assert catalog.objects()[0].to_json() == {"label": "a", "views": 2, "metadata": {"price": 4}}


def test_the_mask_and_the_original_size_are_kept(catalog):
    mask = np.zeros((600, 800), bool)
    mask[:, :400] = True
    catalog.add(textured(1, 800, 600), label="a", mask=mask)
    stored = catalog.picture("a")
    assert (stored.size, Image.open(io.BytesIO(stored.jpeg)).size) == ((800, 600), (640, 480))
    assert np.asarray(Image.open(io.BytesIO(stored.mask))).mean() == 0.5
    with pytest.raises(ArgumentError, match=r"0\.\.0"):
        catalog.picture("a", 1)


def test_an_unfit_mask_is_named(tmp_path):
    (tmp_path / "mask.png").write_bytes(encoded(np.ones((9, 9), bool)))
    with pytest.raises(ImageError, match=r"mask\.png: the mask is 9 x 9"):
        Catalog().add(cover(1), label="a", mask=tmp_path / "mask.png")


def test_objects_come_in_pages():
    catalog = catalog_of([3, 1, 2])
    assert [each.label for each in catalog.objects(limit=2)] == ["01", "02"]
    assert [each.label for each in catalog.objects(after="02", limit=2)] == ["03"]


def test_an_interrupted_add_resumes_without_decoding_what_it_stored(catalog, tmp_path, monkeypatch):
    monkeypatch.setattr(add, "_FIRST_BATCH", 4)
    monkeypatch.setattr(add, "_BATCH", 2)
    monkeypatch.setattr(add, "MAX_SAMPLE", 0)
    folder = write_covers(tmp_path / "covers", range(12))

    def interrupt(done, total):
        if done == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catalog.add(folder, progress=interrupt)
    assert len(catalog) == 6

    prepared, steps, prepare = [], [], add.prepare
    monkeypatch.setattr(
        add, "prepare", lambda *given, **options: prepared.append(given) or prepare(*given, **options)
    )
    report = catalog.add(folder, progress=lambda *step: steps.append(step))
    assert len(prepared) == len(report.added) == len(report.unchanged) == 6
    assert [outcome.label for outcome in report.outcomes] == catalog.labels
    assert steps == [(done, 12) for done in range(1, 13)]
