import multiprocessing
import os
import pickle
import signal
import socket
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from catalogs import catalog_of, cover, ranking, write_covers

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.cluster import cluster
from whatwhere.errors import CatalogError, ImageError, WhatwhereError


class Elsewhere(Executor):
    """Stands for another machine: tasks are pickled, and `folder` is not there while they run."""

    def __init__(self, folder):
        self.folder = folder

    def submit(self, function, *arguments):
        task, future = pickle.dumps((function, arguments)), Future()
        away = self.folder.rename(self.folder.with_name("away"))
        try:
            function, arguments = pickle.loads(task)
            future.set_result(function(*arguments))
        finally:
            away.rename(self.folder)
        return future


EXECUTORS = {
    "default": lambda covers: None,
    "threads": lambda covers: ThreadPoolExecutor(2),
    "processes": lambda covers: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
    "no shared disk": Elsewhere,
}


def labels(answers):
    return [[detection.label for detection in detections] for detections in answers]


@pytest.mark.parametrize("kind", EXECUTORS)
def test_every_executor_adds_and_finds_alike(tmp_path, kind):
    covers = write_covers(tmp_path / "covers", range(6))
    (tmp_path / "bad.png").write_bytes(b"no picture")
    catalog, expected, executor = Catalog(tmp_path / "shop.ww"), Catalog(), EXECUTORS[kind](covers)
    catalog.add(covers, executor=executor)
    catalog.reindex(executor=executor)
    expected.add(covers)
    assert ranking(catalog.snapshot(), 2) == ranking(expected.snapshot(), 2)

    photos = [tmp_path / "bad.png", tmp_path / "absent.png", covers / "03.png", cover(9), cover(1)]
    bad, absent, *answers = catalog.find_many(photos, executor)
    assert labels(answers) == [["03"], [], ["01"]]
    for error, photo in zip([bad, absent], photos, strict=False):
        assert isinstance(error, ImageError) and str(error).startswith(f"{photo}: ")


def test_a_catalog_in_memory_finds_on_threads_only(tmp_path):
    catalog = catalog_of([1])
    assert labels(catalog.find_many([cover(1)], ThreadPoolExecutor(1))) == [["01"]]
    with pytest.raises(CatalogError, match="give it a path"):
        catalog.find_many([cover(1)], Elsewhere(tmp_path))


def test_a_worker_without_the_catalog_does_not_answer_that_nothing_is_there(tmp_path):
    catalog = catalog_of([1], tmp_path / "shop.ww")
    with pytest.raises(CatalogError, match="a worker has no copy"):
        list(catalog.find_many([cover(1)], Elsewhere(catalog.path)))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(WhatwhereError, match=r"pip install 'whatwhere\[cluster\]'"), cluster("unused"):
        pass


def test_an_absent_scheduler_is_named():
    pytest.importorskip("distributed")
    with socket.socket() as silent:  # ours, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(WhatwhereError, match=f"{address}: cannot reach"), cluster(address, timeout=0.2):
            pass


def test_a_malformed_address_is_named():
    pytest.importorskip("distributed")
    with pytest.raises(WhatwhereError, match="port: cannot reach"), cluster("127.0.0.1:port"):
        pass


def test_a_dask_cluster_outlives_killed_workers(tmp_path):
    distributed = pytest.importorskip("distributed")
    covers, catalog = write_covers(tmp_path / "covers", range(40)), Catalog(tmp_path / "shop.ww")
    local = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    )

    def kill_a_worker(number):
        killed.append(local.workers[number].pid)
        os.kill(killed[-1], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    killed, answers = [], []
    with local, cluster(local.scheduler_address) as executor:
        report = catalog.add(
            covers, executor=executor, progress=lambda done, _: done == 2 and kill_a_worker(0)
        )
        for detections in catalog.find_many(covers, executor):
            answers.append(detections)
            if len(answers) == 2:
                kill_a_worker(1)
    assert len(killed) == 2 and len(report.added) == 40 and catalog.check().ok
    assert labels(answers) == [[label] for label in report.added]
