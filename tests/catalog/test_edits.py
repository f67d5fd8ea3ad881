import random
import sqlite3
import unicodedata
from contextlib import closing
from functools import cache

import numpy as np
import pytest
from catalogs import catalog_of, contents, cover, found
from pictures import corners_of, encoded, place, textured
from PIL import Image

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError, CatalogError, ImageError


@pytest.fixture(params=[2, 7], ids=["exhaustive", "indexed"])
def catalog(request, tmp_path):
    catalog = catalog_of(range(request.param), tmp_path / "shop.ww")
    catalog.add(cover(10), label="00", metadata={"price": 3})
    yield catalog
    assert catalog.check().ok


def seeds_of(catalog, label, among=range(20)):
    """Which cover each view is."""
    seeds = {stored(seed): seed for seed in among}
    return [seeds[catalog.picture(label, view).jpeg] for view in range(catalog.entry(label).views)]


@cache
def stored(seed):
    return catalog_of([seed]).image(f"{seed:02}")


def test_a_renamed_object_keeps_its_views_and_metadata(catalog):
    assert found(catalog, 10) == ["00"]
    catalog.rename("00", "tea")
    assert (found(catalog, 10), seeds_of(catalog, "tea"), catalog.metadata("tea")) == (
        ["tea"],
        [0, 10],
        {"price": 3},
    )
    assert "00" not in catalog
    with pytest.raises(CatalogError, match="'01' is taken: merge"):
        catalog.rename("tea", "01 ")


def test_merged_views_follow_those_of_the_target_without_twins(catalog, caplog):
    catalog.add(cover(10), label="01", metadata={"price": 4, "aisle": 1})
    catalog.update_metadata("00", {"name": "Tea"})
    catalog.merge("00", into="01")
    catalog.add(cover(11), label="01")
    assert (seeds_of(catalog, "01"), found(catalog, 0), "00" in catalog) == ([1, 10, 0, 11], ["01"], False)
    assert catalog.metadata("01") == {"price": 4, "aisle": 1, "name": "Tea"} and "{'price': 3}" in caplog.text


def test_a_replacement_stands_where_the_old_picture_stood(catalog):
    catalog.replace("00", cover(11))
    catalog.replace("00", cover(12))
    assert (seeds_of(catalog, "00"), catalog.metadata("00")) == ([12, 10], {"price": 3})
    assert (found(catalog, 0), found(catalog, 11)) == ([], [])
    assert [(each.label, each.view) for each in catalog.find(cover(12))] == [("00", 0)]


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda catalog: catalog.replace("00", b"no picture"), ImageError),
        (lambda catalog: catalog.replace("00", cover(10)), CatalogError),
        (lambda catalog: catalog.replace("00", cover(11), view=2), ArgumentError),
        (lambda catalog: catalog.replace("00", cover(11), region=(900, 0, 999, 99)), ArgumentError),
        (lambda catalog: catalog.remove("00", view=-1), ArgumentError),
        (lambda catalog: catalog.rename("00", " "), ArgumentError),
        (lambda catalog: catalog.rename("absent", "tea"), CatalogError),
        (lambda catalog: catalog.merge("00", "00 "), ArgumentError),
        (lambda catalog: catalog.merge("00", "absent"), CatalogError),
        (lambda catalog: catalog.update_metadata("00", {"a": {1}}), ArgumentError),
    ],
)
def test_a_refused_edit_changes_nothing(edit, error, tmp_path):
    catalog = catalog_of(range(2), tmp_path)
    catalog.add(cover(10), label="00")
    before = contents(tmp_path)
    with pytest.raises(error):
        edit(catalog)
    assert contents(tmp_path) == before


def test_a_removal_can_be_undone_after_it_is_erased(catalog):
    view = catalog.remove("00", view=0)
    assert (seeds_of(catalog, "00"), found(catalog, 0)) == ([10], [])
    rest = catalog.remove("00", view=0)
    assert "00" not in catalog
    catalog.compact()
    for removal in rest, view, view:
        catalog.restore(removal)
    assert (seeds_of(catalog, "00"), catalog.metadata("00"), found(catalog, 0)) == (
        [0, 10],
        {"price": 3},
        ["00"],
    )
    assert catalog.add(cover(0), label="00").unchanged == ["00"]


def test_a_restored_textureless_view_is_still_found_by_its_outline():
    picture = np.full((200, 200, 3), 255, np.uint8)
    picture[40:160, 50:80] = picture[130:160, 50:150] = 30
    catalog = Catalog()
    catalog.add(picture, label="bracket")
    catalog.restore(catalog.remove("bracket"))
    assert len(catalog.snapshot().textureless_views) == 1


def test_metadata_that_comes_with_a_picture_joins_the_old(catalog):
    report = catalog.add(cover(0), label="00", metadata={"aisle": 4})
    assert (report.updated, report.added, report.unchanged) == (["00"], [], [])
    catalog.add(cover(11), label="00", metadata={"name": "Tea"})
    assert catalog.add(cover(0), label="00", metadata={"aisle": 4}).unchanged == ["00"]
    assert catalog.metadata("00") == {"price": 3, "aisle": 4, "name": "Tea"}
    catalog.update_metadata("00", {"aisle": 5}, unset=["price"])
    assert catalog.metadata("00") == {"aisle": 5, "name": "Tea"}


DECOMPOSED = unicodedata.normalize("NFD", "Käse")


def test_new_labels_that_look_alike_are_one():
    catalog = Catalog()
    for seed, label in enumerate([DECOMPOSED + " ", "Käse", "\xa0Käse"]):
        catalog.add(cover(seed), label=label)
    assert (catalog.labels, catalog.entry(DECOMPOSED).views, " Käse" in catalog) == (["Käse"], 3, True)


@pytest.mark.parametrize("old", [DECOMPOSED, "Käse ", " Käse", DECOMPOSED + "\xa0", "\u3000Käse\n"])
def test_a_stored_label_keeps_its_form_and_gains_no_twin(old, tmp_path):
    def store_as_it_came(label, given):
        with closing(sqlite3.connect(tmp_path / "manifest.sqlite")) as manifest, manifest:
            for table in "objects", "views":
                manifest.execute(
                    f"UPDATE {table} SET label = ? WHERE label = ?", (given.encode(), label.encode())
                )

    catalog = catalog_of(range(2), tmp_path)
    store_as_it_came("00", old)
    catalog.add(cover(2), label="Käse")
    assert set(catalog.labels) == {old, "01"} and catalog.entry(old).views == 2
    store_as_it_came("01", "Käse")
    assert (seeds_of(catalog, old, range(3)), seeds_of(catalog, "Käse", range(3))) == ([0, 2], [1])
    catalog.merge(old, "Käse")
    assert catalog.labels == ["Käse"] and catalog.check().ok


def test_a_region_of_a_photo_is_learned_alone(tmp_path):
    photo = np.full((300, 600, 3), 128, np.uint8)
    for seed, left in (1, 40), (2, 340):
        place(photo, textured(seed, 200, 150), corners_of(textured(seed, 200, 150)) + np.array([left, 50]))
    (file := tmp_path / "shelf.png").write_bytes(encoded(photo))
    catalog = Catalog()
    catalog.add(file, label="tea", region=(40, 50, 239, 199))
    assert (found(catalog, 1), found(catalog, 2), catalog.picture("tea").size) == (["tea"], [], (200, 150))
    np.testing.assert_allclose(catalog.find(photo)[0].box, (40, 50, 239, 199), atol=1)
    assert catalog.add(file, label="tea", region=[40.0, 50, 239, 199]).unchanged == ["tea"]
    mask = np.ones((300, 600), bool)
    mask[:, :390] = False
    catalog.add(file, label="tea", region=(340, 50, 539, 199), mask=mask)
    assert found(catalog, 2) == ["tea"] and catalog.picture("tea", 1).mask
    with pytest.raises(ArgumentError, match=r"shelf\.png: region .* is outside"):
        catalog.add(file, label="tea", region=(700, 0, 800, 99))
    with pytest.raises(ImageError, match=r"shelf\.png: its region: too little detail"):
        catalog.add(file, label="tea", region=(0, 220, 99, 299))


def test_many_like_views_do_not_lower_their_object_in_search():
    pixels, noise = textured(0, 200, 150), np.random.default_rng(0)
    photo = np.asarray(Image.fromarray(pixels).rotate(20, Image.BICUBIC, expand=True).resize((200, 175)))
    catalog = catalog_of(range(12))
    (before,) = catalog.search(photo, 1)
    catalog.add(
        [(pixels + noise.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8) for _ in range(300)],
        label="00",
    )
    (after,) = catalog.search(photo, 1)
    assert after.label == before.label == "00" and after.score > before.score - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_match_a_dictionary_of_lists(seed):
    pick, catalog, model = random.Random(seed), Catalog(), {}
    for _ in range(60):
        label, other, picture = pick.choice("abcd"), pick.choice("abcd"), pick.randrange(8)
        views, action = (
            model.get(label, []),
            pick.choice(["add", "add", "replace", "remove", "move", "compact"]),
        )
        if action == "add" or not views:
            catalog.add(cover(picture), label=label)
            model[label] = list(dict.fromkeys([*views, picture]))
        elif action == "replace" and picture not in views:
            catalog.replace(label, cover(picture), view=(view := pick.randrange(len(views))))
            views[view] = picture
        elif action == "remove":
            catalog.remove(label, view := pick.randrange(len(views)))
            del views[view]
        elif action == "move" and other != label:
            (catalog.merge if model.get(other) else catalog.rename)(label, other)
            model[other] = list(dict.fromkeys(model.get(other, []) + model.pop(label)))
        elif action == "compact":
            catalog.compact()
        assert {each: seeds_of(catalog, each, range(8)) for each in catalog.labels} == {
            each: seeds for each, seeds in model.items() if seeds
        }
        assert catalog.check().ok
