import os
import shutil

import numpy as np
import pytest
from altered_catalogs import ALTERATIONS, copy_to, execute, use, with_every_optional_table
from catalogs import catalog_of, contents, cover, found

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import CatalogError, WhatwhereWarning


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


DAMAGES = {
    "flipped": flip_a_bit,
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: file.unlink(),
}


@pytest.fixture
def path(tmp_path):
    catalog_of(range(7), tmp_path).close()
    return tmp_path


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("kind", ["segment", "vocabulary"])
def test_a_damaged_index_is_named_and_can_be_rebuilt(path, kind, damage):
    DAMAGES[damage](file := min(path.glob(f"*.{kind}")))
    before, catalog = contents(path), Catalog(path)
    with pytest.raises(CatalogError, match=f"{file.name} is (damaged|missing): .* --repair") as raised:
        found(catalog, 1)
    assert len(catalog) == 7 and catalog.check().problems == [str(raised.value)]
    assert contents(path) == before

    assert catalog.check(repair=True).repaired == [str(raised.value)]
    assert catalog.check().ok and found(catalog, 1) == ["01"]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_picture_costs_only_its_object(path, damage):
    DAMAGES[damage](file := min(path.glob("*.pictures")))
    catalog = Catalog(path)
    report = catalog.check(repair=True)
    assert not report and report.damaged_labels == ["00"] and file.name in report.problems[0]
    with pytest.raises(CatalogError, match=file.name):
        catalog.picture("00")

    catalog.remove("00")
    catalog.add(cover(0), label="00")
    catalog.compact()
    assert catalog.check().ok and found(catalog, 0) == ["00"]


def test_merging_does_not_hide_damage(path, monkeypatch):
    monkeypatch.setattr("whatwhere.catalog.store.records._MAX_EAGER_VERIFY_BYTES", 0)
    flip_a_bit(file := max(path.glob("*.segment")))
    catalog = Catalog(path)
    with pytest.warns(WhatwhereWarning, match=f"the change is saved, .*{file.name}"):
        catalog.add([cover(7), cover(8)], label="new")
    assert "new" in catalog and not catalog.check().ok


@pytest.mark.parametrize("content", [None, b"", b"no database" * 500])
def test_a_lost_manifest_destroys_nothing(path, content):
    (path / "manifest.sqlite").unlink()
    if content is not None:
        (path / "manifest.sqlite").write_bytes(content)
    before = contents(path)
    with pytest.raises(CatalogError, match=r"manifest\.sqlite is .*restore the catalog"):
        Catalog(path).add(cover(9), label="09")
    assert contents(path) == before


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("DELETE FROM objects WHERE label = CAST('01' AS BLOB)", "counts of objects and views disagree"),
        ("DELETE FROM files WHERE kind = 'segment' AND views = 1", "the index does not match"),
        ("UPDATE views SET pack = '../other' WHERE id = 1", "its column pack holds '../other'"),
        ("UPDATE views SET width = 0", "its column width holds 0"),
        ("UPDATE objects SET metadata = '{'", "the metadata '{' is no JSON"),
        ("DELETE FROM files WHERE kind = 'vocabulary'", "the index does not match"),
        ("DELETE FROM files WHERE number = 0", "does not list all its files"),
    ],
)
def test_a_manifest_that_contradicts_itself_fails_the_check(path, statement, problem):
    execute(path, statement)
    (reported,) = Catalog(path).check().problems
    assert problem in reported


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE state SET next_file = 0", "counters are lost or wrong"),  # It would overwrite file 0.
        ("UPDATE state SET next_view = 1", "counters are lost or wrong"),
        ("DELETE FROM state", "counters are lost or wrong"),
        ("UPDATE state SET views = 'many'", "its column views holds 'many'"),
        ("ALTER TABLE views ADD more", "a table is missing or altered"),
        ("PRAGMA user_version = 1", "does not fit its tables"),  # Its plain view would never be found.
        ("DELETE FROM files WHERE kind = 'vocabulary'", "the index does not match"),
    ],
)
def test_a_write_to_a_damaged_manifest_changes_nothing(tmp_path, statement, problem):
    execute(path := copy_to(tmp_path / "copy"), statement)
    before = contents(path) | {"writer.lock": b""}
    with pytest.raises(CatalogError, match=problem):
        Catalog(path).add(cover(9), label="09")
    assert contents(path) | {"writer.lock": b""} == before


@pytest.mark.parametrize(
    "statement", ["DELETE FROM files WHERE number = 8", "UPDATE files SET first_view = 1 WHERE number = 6"]
)
def test_an_index_without_some_views_is_not_searched_but_rebuilt(tmp_path, statement):
    execute(path := copy_to(tmp_path / "copy"), statement)
    with pytest.raises(CatalogError, match="--repair"):
        found(catalog := Catalog(path), 5)
    assert catalog.check(repair=True).repaired and found(catalog, 5) == ["Käse"]


def test_pictures_in_use_outlast_the_row_of_their_file(tmp_path):
    execute(path := copy_to(tmp_path / "copy"), "DELETE FROM files WHERE number = 0")
    Catalog(path).set_metadata("01", {})
    assert found(Catalog(path), 0) == ["00"]


def test_a_wrong_count_does_not_keep_merging_for_ever(tmp_path):
    execute(path := copy_to(tmp_path / "copy"), "UPDATE state SET views = 2")
    with pytest.raises(CatalogError, match="makes no progress"):
        Catalog(path).compact()


@pytest.fixture(scope="module", params=["format 2", "format 3", "grown"])
def sound(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "shop.ww"
    if request.param == "grown":
        return with_every_optional_table(path)
    if request.param == "format 3":
        request.getfixturevalue("weights")
    return copy_to(path, int(request.param[-1]))


def test_without_damage_no_step_of_the_fuzzing_is_refused(sound, tmp_path):
    assert use(shutil.copytree(sound, tmp_path / "copy")) == 0


@pytest.mark.parametrize("alter", ALTERATIONS)
def test_any_damage_is_a_clear_error_or_harmless(sound, tmp_path, alter):
    refused = 0
    for seed in range(int(os.environ.get("FUZZ_ROUNDS", 10))):
        alter(path := shutil.copytree(sound, tmp_path / str(seed)), np.random.default_rng(seed))
        refused += use(path)
        shutil.rmtree(path)
    assert refused
