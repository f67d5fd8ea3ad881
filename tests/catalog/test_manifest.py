import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from altered_catalogs import copy_to, execute
from catalogs import contents, cover, exit_code, forked, found, needs_fork

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError, CatalogError


def nested(depth, wrap):
    value = 0
    for _ in range(depth - 1):
        value = wrap(value)
    return {"a": value}


@pytest.mark.parametrize(
    "wrap", [lambda inner: [1, inner], lambda inner: (inner,), lambda inner: {"a": inner}]
)
def test_metadata_is_stored_only_as_deep_as_it_can_be_read(tmp_path, wrap):
    catalog = Catalog(path := copy_to(tmp_path / "copy"))
    catalog.set_metadata("01", deepest := nested(100, wrap))
    assert catalog.metadata("01") == json.loads(json.dumps(deepest))
    before = contents(path)
    for depth in 101, 600, 985, 5000:
        with pytest.raises(ArgumentError, match="at most 100 deep"):
            catalog.set_metadata("01", nested(depth, wrap))
        with pytest.raises(ArgumentError, match="at most 100 deep"):
            catalog.add(cover(9), label="09", metadata=nested(depth, wrap))
    assert contents(path) == before


def test_deep_metadata_that_is_already_stored_is_no_damage(tmp_path):
    execute(
        path := copy_to(tmp_path / "copy"), "UPDATE objects SET metadata = ?", '{"a":' * 985 + "0" + "}" * 985
    )
    catalog = Catalog(path)
    assert catalog.check().ok and list(catalog.metadata("01")) == ["a"]
    for options in [], ["--json"]:  # in a process of its own, whose stack is a user's
        subprocess.run([sys.executable, "-m", "whatwhere", "list", path, *options], check=True)
    catalog.set_metadata("01", {})
    catalog.remove("02")
    assert catalog.metadata("01") == {} and "02" not in catalog


def test_compacting_shrinks_the_manifest(tmp_path):
    writer, reader = Catalog(path := copy_to(tmp_path / "copy")), Catalog(path)
    size, version = (path / "manifest.sqlite").stat().st_size, execute(path, "PRAGMA user_version")
    writer.set_metadata("02", {"text": "long " * 99_999})
    writer.remove("02")
    writer.compact()
    assert (path / "manifest.sqlite").stat().st_size <= size
    assert execute(path, "PRAGMA user_version") == version
    assert reader.check().ok and found(reader, 1) == ["01"]


@needs_fork
@pytest.mark.parametrize("read_only", [".", "journal", "^tmp"], ids=["all", "journal", "folder"])
def test_a_read_only_catalog_with_an_interrupted_write_names_the_remedy(tmp_path, read_only):
    def use(path):
        if os.getuid() == 0:  # who may write anywhere
            os.setuid(65534)
        with pytest.raises(CatalogError, match=r"journal holds an interrupted write.*on a writable copy"):
            Catalog(path)

    labels = Catalog(source := copy_to(tmp_path / "copy")).labels
    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's folders.
        with closing(sqlite3.connect(source / "manifest.sqlite")) as writer:
            writer.execute("PRAGMA cache_size = 0")  # The transaction then reaches the file half done.
            writer.execute("UPDATE objects SET metadata = ?", ["x" * 99_999])
            path = Path(shutil.copytree(source, name, dirs_exist_ok=True))
        for file in *path.iterdir(), path:
            file.chmod(0o555 if re.search(read_only, file.name) else 0o777)
        assert exit_code(forked(use, path)) == 0

        for file in *path.iterdir(), path:
            file.chmod(0o777)
        assert Catalog(path).check().ok and Catalog(path).labels == labels
