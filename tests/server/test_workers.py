import asyncio
import threading

import pytest

import whatwhere as ww
from whatwhere.server.answers import Refusal, failure
from whatwhere.server.workers import Workers
from whatwhere.simd import thread_count


@pytest.fixture
def workers():
    ww.set_threads(2)
    yield Workers(capacity=2)
    ww.set_threads(None)


def beside(workers, blocked, job, **options):
    """Run `job` while `blocked` other jobs wait, and return its result."""

    async def run():
        release = threading.Event()
        others = [asyncio.create_task(workers.run(release.wait, **options)) for _ in range(blocked)]
        await asyncio.sleep(0)
        try:
            return await workers.run(job)
        finally:
            release.set()
            await asyncio.gather(*others)

    return asyncio.run(run())


def test_only_a_lone_request_has_all_threads(workers):
    assert [beside(workers, others, thread_count) for others in (0, 1, 0)] == [2, 1, 2]


def test_an_upload_that_is_still_arriving_takes_no_thread_from_a_lone_request(workers):
    async def upload():
        with workers.queue_slot():
            await asyncio.Event().wait()

    async def run():
        task = asyncio.create_task(upload())
        await asyncio.sleep(0)
        assert (await workers.run(thread_count), workers.load) == (2, 1)
        task.cancel()

    asyncio.run(run())


def test_a_full_queue_answers_503_and_recovers(workers):
    with pytest.raises(Refusal) as refused:
        beside(workers, 2, thread_count)
    response = failure(refused.value)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert beside(workers, 1, lambda: "served") == "served"


def test_waiting_writers_hold_up_no_query():
    assert beside(Workers(capacity=100), 99, lambda: "served", lane="write") == "served"
