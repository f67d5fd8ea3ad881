"""The memory budget's bookkeeping. ``benchmarks/interfaces/serving.py`` measures the memory itself."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from catalogs import cover
from pictures import encoded, textured
from PIL import Image
from services import photo

import whatwhere as ww
from whatwhere.server.memory import MemoryBudget, estimate_memory
from whatwhere.server.service import Service
from whatwhere.server.settings import Settings


@pytest.fixture
def threads():
    yield ww.set_threads
    ww.set_threads(None)


def test_readers_and_the_writer_share_one_budget(connect, catalog, monkeypatch, threads):
    threads(4)
    inside, counts, pair = [], [], threading.Barrier(2, timeout=60)

    def work(*_, **__):
        inside.append(None)
        pair.wait()  # Two jobs do fit together.
        time.sleep(0.05)  # A third would enter now, if it could.
        counts.append(len(inside))
        inside.pop()
        raise ww.ImageError("done")

    for method in "find", "search", "add":
        monkeypatch.setattr(catalog, method, work)
    budget = estimate_memory("JPEG", 520 * 340, len(photo(1))) * 5 // 2
    with connect(max_memory=budget) as client, ThreadPoolExecutor(4) as clients:

        def post(route):
            fields = {"label": "a"} if route == "/objects" else {}
            return client.post(route, files={"image": photo(1)}, data=fields).status_code

        assert set(clients.map(post, ["/find", "/objects", "/search", "/find"])) == {422}
        assert "whatwhere_reserved_bytes 0.0" in client.get("/metrics").text
    assert (len(counts), max(counts)) == (4, 2)


def test_a_small_job_does_not_overtake_a_large_one_that_waits():
    budget, order = MemoryBudget(10), []

    def job(size):
        with budget.reserve(size):
            order.append(size)

    with ThreadPoolExecutor(2) as jobs, budget.reserve(1):
        large = jobs.submit(job, 10)
        while not (budget._turnstile.locked() or large.done()):
            time.sleep(0.001)
        jobs.submit(job, 2)
        time.sleep(0.05)  # The small job would run now, if it could.
    assert order == [10, 2]


@pytest.mark.parametrize(("file_format", "status"), [("JPEG", 200), ("WEBP", 413)])
def test_a_picture_that_alone_exceeds_the_budget_is_refused(connect, file_format, status):
    content = encoded(textured(1, 100, 100).repeat(10, axis=0).repeat(10, axis=1), file_format)
    response = connect(max_memory=70_000_000).post("/search", files={"image": ("a", content)})
    assert response.status_code == status
    if status == 413:
        assert response.json()["error"] == (
            "a: 1,000 x 1,000 in WEBP needs 74 MB of memory, over the limit of 70 MB"
        )


def test_the_default_budget_fits_the_largest_photo_or_a_usual_one_on_each_thread(catalog, threads):
    def default_budget(thread_count):
        threads(thread_count)
        return Service({"shop": catalog}, Settings()).memory.total

    for file_format in "JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF":
        assert estimate_memory(file_format, Settings.max_pixels, Settings.max_bytes) <= default_budget(1)
    assert 2 * estimate_memory("WEBP", 119_000_000, 1_500_000) > default_budget(8)
    assert 64 * estimate_memory("JPEG", 12_000_000, 5_000_000) <= default_budget(64)


def test_a_picture_that_fails_to_decode_is_freed_without_garbage_collection(client):
    def pictures():
        return sum(issubclass(type(each), Image.Image) for each in gc.get_objects())

    content = cover(1)[:-2000]
    gc.collect()
    gc.disable()
    try:
        before = pictures()
        assert "truncated" in client.post("/find", files={"image": content}).json()["error"]
        assert pictures() == before
    finally:
        gc.enable()
