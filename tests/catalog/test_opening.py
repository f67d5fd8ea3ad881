import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from catalogs import catalog_of, contents, cover, exit_code, forked, found, needs_fork, ranking

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.store.manifest import FORMAT_VERSION
from whatwhere.errors import CatalogError

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.ww"


def test_only_adding_creates_a_catalog(tmp_path):
    path = tmp_path / "deep" / "shop.ww"
    with Catalog(path) as catalog:
        assert (len(catalog), catalog.labels, catalog.objects(), found(catalog, 1)) == (0, [], [], [])
        catalog.add([])
        catalog.compact()
        catalog.reindex()
        with pytest.raises(CatalogError, match="no object has the label 'a'"):
            catalog.remove("a")
        with pytest.raises(CatalogError, match="there is no catalog here"):
            catalog.check()
        assert list(tmp_path.iterdir()) == []
        Catalog(path).add(cover(1), label="a")
        assert found(catalog, 1) == ["a"]


@pytest.mark.parametrize("others", [0, 8])
def test_a_label_can_be_given_to_another_picture(tmp_path, others):
    catalog = catalog_of(range(10, 10 + others), tmp_path)
    catalog.add(cover(1), label="a", metadata={"old": True})
    assert found(catalog, 1) == ["a"]
    catalog.remove("a")
    catalog.add(cover(2), label="a")
    for each in catalog, Catalog(tmp_path):
        assert (found(each, 1), found(each, 2), each.metadata("a")) == ([], ["a"], {})
        assert each.check().ok


def test_a_copy_gives_the_same_answers(tmp_path):
    catalog = catalog_of(range(7), tmp_path / "a")
    expected = ranking(catalog.snapshot(), 6)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    assert ranking(Catalog(tmp_path / "b").snapshot(), 6) == expected


def test_an_open_catalog_follows_a_replaced_folder(tmp_path):
    catalog = catalog_of([1], tmp_path / "live")
    assert found(catalog, 1) == ["01"]
    catalog_of([2], tmp_path / "next")
    (tmp_path / "live").rename(tmp_path / "old")
    (tmp_path / "next").rename(tmp_path / "live")
    assert (found(catalog, 1), found(catalog, 2)) == ([], ["02"])


def test_a_catalog_of_the_first_format_still_works(tmp_path):
    catalog = Catalog(shutil.copytree(FIXTURE, tmp_path / "shop.ww"))
    assert catalog.check().ok
    assert catalog.labels == ["00", "01", "02", "03", "Käse"]
    assert catalog.metadata("Käse") == {"price": 3.5}
    assert [found(catalog, seed) for seed in (0, 4, 5, 6)] == [["00"], [], ["Käse"], ["Käse"]]
    # The very file that was added, since each Pillow may encode `cover(0)` differently.
    assert catalog.add(FIXTURE.with_name("00.png"), label="00").unchanged == ["00"]


def test_another_format_is_refused_with_both_versions(tmp_path):
    catalog_of([1], tmp_path)
    with closing(sqlite3.connect(tmp_path / "manifest.sqlite")) as manifest:
        manifest.executescript("PRAGMA user_version = 99; DROP TABLE state")
    before = contents(tmp_path)
    with pytest.raises(CatalogError, match=f"format version 99, .* reads version {FORMAT_VERSION}"):
        Catalog(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("path", ["", "holiday.png", "holiday.png/below"])
def test_what_is_no_catalog_is_left_alone(tmp_path, path):
    (tmp_path / "holiday.png").write_bytes(cover(1))
    with pytest.raises(CatalogError, match="not a catalog"):
        Catalog(tmp_path / path)
    assert contents(tmp_path) == {"holiday.png": cover(1)}


def test_a_folder_that_fills_after_opening_is_left_alone(tmp_path):
    catalog = Catalog(tmp_path)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    with pytest.raises(CatalogError, match="not a catalog"):
        catalog.add(cover(1), label="a")
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_foreign_files_in_a_catalog_are_kept(tmp_path):
    catalog = catalog_of([1], tmp_path)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    catalog.remove("01")
    assert set(contents(tmp_path)) == {"manifest.sqlite", "writer.lock", "notes.txt"}


@needs_fork
def test_a_read_only_catalog_answers_and_refuses_writes():
    def use(path):
        if os.getuid() == 0:  # who may write anywhere
            os.setuid(65534)
        catalog = Catalog(path)
        assert found(catalog, 3) == ["03"] and catalog.check().ok
        with pytest.raises(CatalogError, match="cannot write to the catalog"):
            catalog.remove("03")

    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's folders.
        catalog_of(range(6), path := Path(name))
        assert found(Catalog(path), 3) == ["03"]
        for file in *path.iterdir(), path:
            file.chmod(0o555)
        assert exit_code(forked(use, path)) == 0


def test_pickles_carry_the_path_and_share_the_opened_catalog(tmp_path):
    pickled = pickle.dumps(catalog_of([1], tmp_path))
    assert len(pickled) < 500 and pickle.loads(pickled).labels == ["01"]
    assert pickle.loads(pickled) is pickle.loads(pickled)
    with pytest.raises(CatalogError, match="in memory"):
        pickle.dumps(Catalog())


def test_a_closed_catalog_opens_again(tmp_path):
    for path in None, tmp_path:
        with catalog_of([1], path) as catalog:
            pass
        assert found(catalog, 1) == ["01"]


def test_reading_imports_nothing_heavy():
    script = (
        f"import sys; from whatwhere.catalog.catalog import Catalog; Catalog({str(FIXTURE)!r}).labels;"
        "print(*{'numba', 'filelock', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
