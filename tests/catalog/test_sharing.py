"""Several threads and processes use one catalog at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from catalogs import catalog_of, cover, exit_code, forked, found, needs_fork, write_covers

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.ingest import index


def churn(catalog, seeds):
    """Leave the even seeds added."""
    for seed in seeds:
        catalog.add(cover(seed), label=f"{seed:02}")
        if seed % 2:
            catalog.remove(f"{seed:02}")
            catalog.compact()


@needs_fork
def test_processes_write_in_turn_while_another_reads(tmp_path):
    catalog = catalog_of(range(3), tmp_path)
    assert found(catalog, 1) == ["01"]
    writers = [forked(churn, catalog, range(start, start + 10)) for start in (10, 20)]
    while any(writer.is_alive() for writer in writers):
        catalog.close()  # so that the files are read afresh
        assert found(catalog, 1) == ["01"]
        assert found(catalog, 15) in ([], ["15"])
    assert list(map(exit_code, writers)) == [0, 0]
    assert catalog.labels == [f"{seed:02}" for seed in (0, 1, 2, *range(10, 30, 2))]
    assert catalog.check().ok


@needs_fork
def test_processes_that_create_one_catalog_add_each_picture_once(tmp_path):
    covers, path = write_covers(tmp_path / "covers", range(6)), tmp_path / "shop.ww"
    writers = [forked(lambda: Catalog(path).add(covers)) for _ in range(3)]
    assert list(map(exit_code, writers)) == [0, 0, 0]
    assert [each.views for each in Catalog(path).objects()] == [1] * 6


@pytest.mark.parametrize("stored", [False, True])
def test_threads_share_a_catalog(tmp_path, stored):
    catalog = catalog_of(range(3), tmp_path if stored else None)
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(churn, catalog, range(start, start + 6)) for start in (10, 20)]
        while not all(writer.done() for writer in writers):
            assert found(catalog, 1) == ["01"]
    assert [writer.exception() for writer in writers] == [None, None]
    assert len(catalog) == 9 and catalog.check().ok


@needs_fork
def test_readers_and_forks_go_on_during_retraining(tmp_path, monkeypatch):
    def wait_in_the_parent(*arguments):
        if threading.current_thread().name.startswith("writer"):
            training.set()
            finish.wait(60)
        write_segment(*arguments)

    catalog, write_segment = catalog_of(range(6), tmp_path), index.write_segment
    training, finish = threading.Event(), threading.Event()
    monkeypatch.setattr(index, "write_segment", wait_in_the_parent)
    with ThreadPoolExecutor(1, "writer") as pool:
        retraining = pool.submit(catalog.reindex)
        assert training.wait(60)
        child = forked(churn, catalog, [10])
        assert found(catalog, 2) == ["02"] and not retraining.done()
        finish.set()
    assert exit_code(child) == 0 and found(catalog, 10) == ["10"]
