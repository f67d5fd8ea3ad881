"""The manual's recipes for a backup and a replica, as it prints them."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from catalogs import catalog_of, contents, cover, found

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.store.backends import FolderStore
from whatwhere.catalog.store.manifest import SCHEMA

DOCS = Path(__file__).parents[2] / "docs"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


pytestmark = needs("flock")


def recipe(page):
    (command,) = re.findall(r"`(?:``sh\n)?(flock [^`]+)`", (DOCS / page).read_text("utf-8"))
    return command


@pytest.fixture
def replicate(tmp_path):
    """From `shop.ww` to `replica.ww`, both on this machine."""
    command = recipe("running/cluster.md").replace("replica:/srv/shop.ww", "replica.ww").replace("/srv/", "")
    assert ":" not in command
    return lambda: subprocess.run(command, shell=True, check=True, cwd=tmp_path, timeout=60)


@needs("rsync")
def test_a_replica_follows_writes_within_one_second(tmp_path, replicate):
    catalog, replica = catalog_of(range(7), path := tmp_path / "shop.ww"), Catalog(tmp_path / "replica.ww")
    for label in "00", "01", "02", "03":
        catalog.remove(label)
        os.utime(path / "manifest.sqlite", (1e9, 1e9))
        replicate()
        assert contents(replica.path) == contents(path)
        assert replica.labels == catalog.labels and found(replica, 5) == ["05"]


@needs("rsync")
def test_a_replica_is_whole_after_each_step(tmp_path, replicate, monkeypatch):
    catalog = catalog_of(range(6), tmp_path / "shop.ww")
    replicate()
    catalog.remove("00")
    catalog.add(cover(9), label="09")
    catalog.compact()
    (spy := tmp_path / "rsync").write_text(
        f'#!/bin/sh\n{shutil.which("rsync")} "$@" && cp -r replica.ww/. "$(mktemp -d step.XXXXXX)"'
    )
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    replicate()
    steps = [Catalog(step) for step in tmp_path.glob("step.*")]
    assert steps and all(step.check().ok for step in steps)


def test_a_backup_waits_for_a_writer(tmp_path):
    catalog = catalog_of(range(2), path := tmp_path / "shop.ww")
    lock = (path / "writer.lock").stat().st_ino  # A waiting `flock` holds this very file open.
    with FolderStore(path).lock(SCHEMA):
        backup = subprocess.Popen(recipe("recognition/catalogs.md"), shell=True, cwd=tmp_path)
        with pytest.raises(subprocess.TimeoutExpired):
            backup.wait(0.3)
    assert backup.wait(60) == 0 and (path / "writer.lock").stat().st_ino == lock
    assert Catalog(tmp_path / "backup.ww").labels == catalog.labels


def test_a_writer_waits_for_a_backup_that_waited_for_a_writer(tmp_path):
    catalog = catalog_of(range(2), path := tmp_path / "shop.ww")
    command = [*recipe("recognition/catalogs.md").split()[:2], "sh", "-c", "echo; cat"]
    with ThreadPoolExecutor(1) as thread:
        with FolderStore(path).lock(SCHEMA):
            backup = subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with pytest.raises(subprocess.TimeoutExpired):
                backup.wait(0.3)
        with backup:
            backup.stdout.readline()
            removal = thread.submit(catalog.remove, "00")
            with pytest.raises(TimeoutError):
                removal.result(0.5)
        removal.result(60)
    assert catalog.labels == ["01"]
