"""A writer meets a full disk, or is killed, at each of its steps in turn."""

import errno
import os
import shutil
import stat
import warnings
from functools import partial
from pathlib import Path

import pytest
from catalogs import catalog_of, contents, cover, needs_fork, write_covers
from interruptions import at_step, before_each_call, copies_of, killed_copies

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.store.backends import FolderStore
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import draft_files
from whatwhere.errors import CatalogError


def add(catalog):
    catalog.add(cover(9), label="09")


def add_another(catalog):
    catalog.add(cover(99), label="99")


def remove(catalog):
    catalog.remove("00")


def restore(catalog, removal):
    catalog.restore(removal)


#: How many objects there are before, and the write.
WRITES = {
    "create": (0, add),
    "train": (4, add),
    "add and merge": (8, add),
    "begin a draft": (20, add_another),
    "extend a draft": (32, add_another),
    "publish a draft": (37, add_another),
    "remove and erase": (5, remove),
    "compact": (7, Catalog.compact),
    "rename": (2, lambda catalog: catalog.rename("00", "tea")),
    "merge objects": (2, lambda catalog: catalog.merge("00", "01")),
    "replace": (5, lambda catalog: catalog.replace("00", cover(9))),
    "replace without an index": (2, lambda catalog: catalog.replace("00", cover(9))),
    "remove a view": (6, lambda catalog: catalog.remove("00", view=0)),
    "update metadata": (1, lambda catalog: catalog.update_metadata("00", {"price": 3})),
    "add with metadata": (1, lambda catalog: catalog.add(cover(9), label="00", metadata={"price": 3})),
    "teach": (5, lambda catalog: catalog.add(cover(9), label="00", region=(20, 10, 180, 140))),
    "restore an object": (6, restore),
    "restore a view": (2, restore),
    "reindex": (5, Catalog.reindex),
}


def held(catalog):
    """Each object's metadata and pictures."""
    return {
        each.label: (each.metadata, [catalog.picture(each.label, view) for view in range(each.views)])
        for each in catalog.objects()
    }


@pytest.fixture(params=WRITES)
def trial(request, tmp_path):
    """A catalog to copy, the write, and what is held before and after it."""
    count, write = WRITES[request.param]
    (path := tmp_path / "original").mkdir()
    original = catalog_of(range(count), path)
    if request.param in ("remove a view", "restore a view"):
        original.merge("01", "00")
    if request.param.startswith("restore"):
        write = partial(write, removal=original.remove("00", view=0))
    write(written := Catalog(shutil.copytree(path, tmp_path / "written")))
    before, after = held(original), held(written)
    assert (before == after) == (request.param in ("compact", "reindex"))
    return path, write, before, after


def assert_sound(path, *possible):
    catalog = Catalog(path)
    assert held(catalog) in possible
    catalog.add(cover(20), label="next")
    assert catalog.check().ok
    listed = catalog._manifest.rows("SELECT * FROM files") + draft_files(catalog._manifest)
    assert len(contents(path)) == 2 + len(listed)  # nothing spare


def test_a_full_disk_leaves_the_catalog_as_it_was_or_as_acknowledged(trial):
    def fail():
        failures.append(step)
        raise OSError(errno.ENOSPC, "No space left on device")

    (original, write, before, after), failures = trial, []
    for step, path in enumerate(copies_of(original)):
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            hook = at_step(step, fail)
            for owner, name in (os, "fsync"), (Path, "replace"), (FolderStore, "write"), (Manifest, "commit"):
                before_each_call(patch, owner, name, hook)
            try:
                write(Catalog(path))
                expected = after
            except CatalogError as error:
                assert "No space left on device" in str(error)
                expected = before
        assert_sound(path, expected)
        if step not in failures:
            break
    assert failures


def test_a_manifest_that_cannot_grow_leaves_the_catalog_as_it_was(tmp_path):
    catalog = catalog_of(range(5), tmp_path)
    before = contents(tmp_path)
    catalog._manifest.rows("PRAGMA max_page_count = 1")
    with pytest.raises(CatalogError, match="disk is full"):
        catalog.add(cover(9), label="09", metadata={"text": "long " * 9999})
    assert contents(tmp_path) == before and len(catalog) == 5


@needs_fork
def test_a_killed_writer_leaves_the_catalog_before_or_after_its_write(trial):
    original, write, before, after = trial
    for path in killed_copies(original, write):
        last = held(Catalog(path))
        assert_sound(path, before, after)
    assert last == after


@needs_fork
def test_a_killed_sync_loses_no_listed_picture_and_the_next_one_finishes(tmp_path):
    def sync(catalog):
        return catalog.sync(tmp_path / "list.csv", remove=True)

    def write_list(*rows):
        (tmp_path / "list.csv").write_text("\n".join(["label,image,price", *rows]))

    def pictures_in(objects):
        return {picture for _, pictures in objects.values() for picture in pictures}

    write_covers(tmp_path, range(8))
    write_list(
        "kept,00.png,1", "old,01.png,2", "edited,02.png,3", "gone,03.png,4", "two,04.png,", "two,05.png,"
    )
    sync(original := Catalog(tmp_path / "original"))
    write_list(
        "kept,00.png,9", "new,01.png,2", "edited,06.png,3", "more,07.png,", "two,04.png,", "more,05.png,"
    )
    report = sync(written := Catalog(shutil.copytree(original.path, tmp_path / "written")))
    statuses = {change.status for change in report.changes}
    assert statuses == {"updated", "renamed", "replaced", "removed", "added", "moved"}
    before, after = held(original), held(written)
    for path in killed_copies(original.path, sync):
        left = held(catalog := Catalog(path))
        assert catalog.check().ok and left["edited"] in (before["edited"], after["edited"])
        assert pictures_in(before) & pictures_in(after) <= pictures_in(left)
        sync(catalog)
        assert_sound(path, after)


@pytest.mark.skipif(os.name != "posix", reason="folders are not synced")
def test_files_reach_the_disk_before_the_manifest_names_them(tmp_path, monkeypatch):
    def record_sync(descriptor):
        events.append("sync folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "sync file")

    events, covers = [], write_covers(tmp_path / "covers", range(5))
    before_each_call(monkeypatch, os, "fsync", record_sync)
    before_each_call(monkeypatch, Path, "replace", lambda *_: events.append("rename"))
    before_each_call(monkeypatch, Manifest, "commit", lambda *_: events.append("commit"))
    catalog = Catalog(tmp_path / "shop.ww")
    catalog.add(covers)
    assert events == ["sync folder", *["sync file", "rename", "sync folder"] * 4, "commit", "sync folder"]
    assert catalog._manifest.column("PRAGMA synchronous") == [3]


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP])
def test_a_disk_that_cannot_sync_a_folder_holds_a_catalog(tmp_path, monkeypatch, code):
    def refuse_folders(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    before_each_call(monkeypatch, os, "fsync", refuse_folders)
    catalog = catalog_of(range(2), tmp_path / "new/shop.ww")
    assert catalog._manifest.column("PRAGMA synchronous") == [2]  # At 3, SQLite itself would fail.
    assert_sound(catalog.path, held(catalog_of(range(2))))
